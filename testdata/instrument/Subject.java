/** A program with branches that run and branches that do not, and with calls that end in each possible way. */
public class Subject {
    static class Base {
        Base(int size) {
            if (size == 1) throw new IllegalArgumentException();
        }
    }

    static class Derived extends Base {
        Derived(int size) {
            super(checked(size));
            if (size == 2) throw new IllegalStateException();
        }
    }

    static int checked(int size) {
        if (size == 0) {
            throw new ArithmeticException();
        }
        return size;
    }

    static int locked(Object lock, int size) {
        synchronized (lock) {
            return checked(size);
        } // only by blocks
    }

    static String classify(Object value) {
        if (value instanceof String) {
            return "text";
        }
        switch (((Integer) value).intValue()) {
            case 1:
                return "one";
            case 2:
                return "two";
            default:
                return "many";
        }
    }

    static void unused() {
        System.out.println("never");
    }

    static int interrupted(int size) {
        int first = checked(size); // only by blocks
        return first + 1; // only by blocks
    }

    public static void main(String[] arguments) {
        int failures = 0;
        for (int size = 0; size < 4; size++) {
            try {
                new Derived(size);
            } catch (RuntimeException expected) {
                failures++;
            }
            try {
                locked(arguments, size);
            } catch (ArithmeticException expected) {
                failures++;
            }
        }
        try {
            interrupted(0); // only by blocks
        } catch (ArithmeticException expected) {
            failures++;
        }
        System.out.println(failures + " " + classify(1) + " " + classify(7));
    }
}
