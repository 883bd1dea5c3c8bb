import java.io.StreamTokenizer;
import java.io.StringReader;

interface Shape {
    int area();
}

class Cell implements Shape {
    int number, other;
    long wide;
    float single;
    double real;
    byte small;
    char letter;
    short half;
    boolean flag;
    volatile int shared;
    Cell next = this;
    Object any = "any";
    private int secret;

    Cell(int number) {
        this.number = number;
    }

    @Override
    public int area() {
        return number;
    }

    int getOther() {
        return other;
    }

    final long getWide() {
        return wide;
    }

    final void setNumber(int number) {
        this.number = number;
    }

    int kind() {
        return 1;
    }

    final int seven() {
        return 7;
    }

    void nothing() {}

    final synchronized int locked() {
        return Thread.holdsLock(this) ? other : -1;
    }

    void disturb() {
        number++;
        wide--;
        next = next.next;
        World.disturb();
    }

    /** Makes javac write the accessors of `secret`. */
    class Peer {
        int swap(int value) {
            int old = secret;
            secret = value;
            return old;
        }
    }
}

final class Derived extends Cell {
    Derived(int number) {
        super(number);
        // These name inherited fields through this class.
        this.number += this.other;
    }

    @Override
    int getOther() {
        return -other;
    }

    @Override
    int kind() {
        return 2;
    }
}

/** The superclass of every case. */
class Base {
    static int inherited;
}

/** All that generated code can see and change. What it does ends up in `hash`. */
final class World {
    static long hash;
    static boolean withLines;

    static int number;
    static long wide;
    static volatile int shared;
    static Cell cell;
    static Derived derived;
    static Shape shape;
    static Object any;
    static int[] ints;
    static long[] longs;
    static byte[] bytes;
    static Object[] objects;
    static StreamTokenizer tokens = new StreamTokenizer(new StringReader(""));

    static void reset(int input) {
        hash = wide = shared = Base.inherited = number = tokens.ttype = input;
        cell = new Cell(input);
        shape = cell.next = derived = new Derived(input - 3);
        derived.next = cell;
        derived.any = cell;
        any = input % 3 == 0 ? "text" : input % 3 == 1 ? cell : derived;
        ints = new int[] {input, 2, -3, 4};
        longs = new long[] {1L << 40, input, -1, 7};
        bytes = new byte[] {1, -2, (byte) input, 4};
        // Never of a narrower type: the oracle may raise an ArrayStoreException at the wrong address.
        objects = new Object[] {cell, "b", derived, ints};
    }

    static void mixAll() {
        mix(number, wide, (float) shared, (double) Base.inherited, any);
        mix(tokens.ttype);
        for (Object object : new Object[] {cell, derived, ints, longs, bytes, objects}) {
            mix(object);
        }
    }

    static void disturb() {
        number += 3;
        Base.inherited ^= 5;
        cell.number += 7;
        derived.number -= 2;
        ints[0]++;
        ints[1]--;
    }

    static void mix(int value) {
        hash = hash * 1000003 + value;
    }

    static void mix(long value) {
        hash = hash * 1000003 + (value ^ value >>> 29);
    }

    static void mix(float value) {
        mix(Float.floatToRawIntBits(value));
    }

    static void mix(double value) {
        mix(Double.doubleToRawLongBits(value));
    }

    static void mix(Object value) {
        if (value == null) {
            mix(-1);
            return;
        }
        mix(value.getClass().getName().hashCode() + (Thread.holdsLock(value) ? 1 : 0));
        if (value instanceof Cell) {
            Cell c = (Cell) value;
            mix(c.number + 3 * c.other + 5 * c.small + 7 * c.letter + 11 * c.half + 13 * c.shared + (c.flag ? 17 : 0));
            mix(c.wide + Double.doubleToRawLongBits(c.real) + Float.floatToRawIntBits(c.single) + (c.next == c ? 1 : 0));
        } else if (value instanceof int[]) {
            for (int element : (int[]) value) mix(element);
        } else if (value instanceof long[]) {
            for (long element : (long[]) value) mix(element);
        } else if (value instanceof byte[]) {
            for (byte element : (byte[]) value) mix(element);
        } else if (value instanceof Object[]) {
            for (Object element : (Object[]) value) mix(element == any ? 1 : element == cell ? 2 : 3);
        } else if (value instanceof CharSequence || value instanceof Class) {
            mix(value.toString().hashCode());
        } else if (value instanceof Throwable && withLines) {
            // Inlining removes the frames above this one.
            for (StackTraceElement frame : ((Throwable) value).getStackTrace()) {
                if (frame.getMethodName().equals("run")) mix(frame.getLineNumber());
            }
        }
    }

    static long mix(int a, long b, float c, double d, Object e) {
        mix(a);
        mix(b);
        mix(c);
        mix(d);
        mix(e);
        return hash;
    }

    static int weigh(int a, int b, int c, int d, int e) {
        return a + 3 * b + 5 * c + 7 * d + 11 * e;
    }

    static int weigh(int a, int b, int c, int d, int e, int f, int g, int h) {
        return weigh(a, b, c, d, e) + 13 * f + 17 * g + 19 * h;
    }

    static double blend(long a, int b, double c) {
        return a - 2.0 * b + c / 3;
    }

    static long blend(long a, long b, int c, long d, double e, double f, Cell g, long h, float i, int j) {
        return a + 3 * b + 5 * c + 7 * d + (long) (e - 2 * f + i) + (g == cell ? h : -h) + j;
    }

    static int failOnMultipleOfFour(int value) {
        if (value % 4 == 0) throw new IllegalStateException();
        return value + 1;
    }

    static int identity(int value) {
        return value;
    }

    static Object same(Object value) {
        return value;
    }

    static int chain(int value, int ignored) {
        countDown(value & 3, ignored * 5);
        return value;
    }

    private static int countDown(int steps, int ignored) {
        number++;
        return steps == 0 ? ignored : countDown(steps - 1, ignored + 1) * 2;
    }

    /** Never called: it gives the DEX file the ids that generated code uses. */
    static Object[] ids(String text) {
        return new Object[] {
            new StringBuilder().append(1).append(1L).append(text).toString(), new String(text), text.length(),
            new StringBuffer().append(1).append(1L).append(text).toString(), shape.area(), text.hashCode(), "",
            ArithmeticException.class, NullPointerException.class, ClassCastException.class, RuntimeException.class,
            IndexOutOfBoundsException.class, "a",
        };
    }
}
