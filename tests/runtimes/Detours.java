// Leaves methods by other ways than a return, and enters ones that get no frame. Each method has
// one caller, and is named by its depth.
public class Detours {
    static final RuntimeException FAULT = new RuntimeException(null, null, false, false) {};
    static double sink;
    static int turn;

    static void depth5() {
        if (++turn % 4 != 0)
            throw FAULT;
        for (int i = 0; i < 8; i++)
            sink += Math.sin(turn + i);
    }

    static void depth4() {
        depth5();
        sink++;
    }

    static void depth3() {
        synchronized (FAULT) {
            depth4();
        }
    }

    static void depth2() {
        try {
            depth3();
        } finally {
            sink++;
        }
    }

    static void depth1() {
        try {
            depth2();
        } catch (RuntimeException fault) {
            sink++;
        }
    }

    static void depth0() {
        FAULT.hashCode(); // so that locking it takes a call into the JVM
        for (long end = System.nanoTime() + 600_000_000; System.nanoTime() < end;)
            depth1();
    }

    public static void main(String[] arguments) {
        depth0();
    }
}
