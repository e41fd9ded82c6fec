import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.MessageDigest;

/** Spends its time in the longest of the JVM's hand-written routines. */
class Stubs {
    static MethodHandle handle;
    static long sink;

    static int next(int number) {
        return number + 1;
    }

    public static void main(String[] arguments) throws Throwable {
        MethodType type = MethodType.methodType(int.class, int.class);
        handle = MethodHandles.lookup().findStatic(Stubs.class, "next", type);
        MessageDigest digest = MessageDigest.getInstance("SHA-512");
        byte[] block = new byte[4096];
        for (long end = System.nanoTime() + 1_500_000_000L; System.nanoTime() < end;) {
            sink += digest.digest(block)[0];
            for (int i = 0; i < 2000; i++)
                sink += (int) handle.invokeExact(i);
        }
    }
}
