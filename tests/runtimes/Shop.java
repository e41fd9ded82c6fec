import java.util.Arrays;

/** Calls whose paths are known: `// calls NAME` marks the only lines from which NAME is called. */
public class Shop {
    static long sink;
    static final int[] FROM = new int[4096], TO = new int[4096];

    static native long spin(long rounds);

    static native long callBack();

    interface Price {
        long of(long count);
    }

    static class Flat implements Price {
        public long of(long count) {
            return addUp(count); // calls addUp
        }
    }

    static class Double implements Price {
        public long of(long count) {
            return 2 * mix(count); // calls mix
        }
    }

    static class Free implements Price {
        public long of(long count) {
            return count;
        }
    }

    static final Price[] PRICES = {new Flat(), new Double(), new Free()};

    static long mix(long number) {
        return number * number % 7;
    }

    static long addUp(long count) {
        long total = 0;
        for (long number = 0; number < count; number++)
            total += mix(number); // calls mix
        return total;
    }

    static long calledBack() {
        return addUp(20000); // calls addUp
    }

    static long fibonacci(int number) {
        return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2); // calls fibonacci
    }

    static long charge() {
        long total = 0;
        for (int i = 0; i < 6000; i++)
            total += PRICES[i % 3].of(i % 4); // calls of
        return total;
    }

    static long tiny() {
        return spin(50000); // calls spin
    }

    static long outer() {
        return tiny() + 1; // calls tiny
    }

    static void copy() {
        for (int i = 0; i < 50; i++)
            System.arraycopy(FROM, 0, TO, 0, FROM.length - i);
        Arrays.fill(TO, 1);
    }

    static void serve() {
        sink += outer(); // calls outer
        sink += callBack(); // calls callBack
        sink += fibonacci(19); // calls fibonacci
        sink += charge(); // calls charge
        copy(); // calls copy
    }

    public static void main(String[] arguments) {
        System.load(System.getProperty("user.dir") + "/libnative.so");
        System.out.println("ready");
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
            serve(); // calls serve
    }
}
