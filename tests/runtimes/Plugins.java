import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Runs one class after another, each in the memory that the one before it has given up. */
public class Plugins extends ClassLoader {
    static void run(String name, String template) throws Exception {
        byte[] bytes = template.replace("Plug00", name).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> plugin = new Plugins().defineClass(name, bytes, 0, bytes.length);
        java.lang.reflect.Constructor<?> constructor = plugin.getDeclaredConstructor();
        constructor.setAccessible(true);
        ((Runnable) constructor.newInstance()).run();
    }

    static void even(int round, String template) throws Exception {
        run("Even" + round, template);
    }

    static void odd(int round, String template) throws Exception {
        run("Odd_" + round, template);
    }

    public static void main(String[] arguments) throws Exception {
        String template = Files.readString(Paths.get("Plug00.class"), StandardCharsets.ISO_8859_1);
        for (int round = 10; round < 20; round++) {
            if (round % 2 == 0)
                even(round, template);
            else
                odd(round, template);
            System.gc();
        }
    }
}

class Plug00 implements Runnable {
    static long sink;

    public void run() {
        for (long end = System.nanoTime() + 150_000_000; System.nanoTime() < end;)
            sink++;
    }
}
