package app;

import java.io.ObjectStreamClass;
import java.io.Serializable;
import other.Distant;

/**
 * A method named inlined* must end up calling only constructors and opaque*. One named kept* must keep its calls.
 * A field named widened* must lose its private flag, and no other may.
 */
public class Cases {
    static class Box {
        private int widenedNumber = 7;
        private long widenedWide = 1L << 40;
        private String widenedText = "text";
        private static int widenedCount = 2;
        private final int widenedFinal = opaque(9);
        private int neverInlined;
        private int guardedByLock;

        int getNumber() { return widenedNumber; }
        void setNumber(int number) { widenedNumber = number; }
        Box withWide(long wide) { widenedWide = wide; return this; }
        int getFinal() { return widenedFinal; }
        synchronized int getLocked() { return guardedByLock; }
        int getTwice() { return neverInlined + neverInlined * 3; }
        int seven() { return 7; }
        long large() { return 0x123456789abcdefL; }
        void nothing() {}
        int inlinedOnThis() { nothing(); return seven(); }
        static String name() { return "box"; }
        static Class<?> type() { return Box.class; }
        static int same(int value) { return value; }
        static int quotient(int a, int b) { return a / b; }
        static int sum(int a, int b) { return a + b; }
    }

    static <T> T opaque(T value) { System.out.print(""); return value; }
    static int opaque(int value) { System.out.print(""); return value; }
    static Box opaqueBox() { return opaque(new Box()); }
    static Box opaqueNull() { return opaque((Box) null); }

    public static String inlinedAccessors() {
        Box box = opaqueBox();
        box.widenedNumber = Box.widenedCount;
        box.widenedWide = box.widenedNumber;
        return box.widenedWide == 2 ? box.widenedText : null;
    }

    public static long inlinedGettersAndSetters() {
        Box box = opaqueBox();
        box.setNumber(box.getNumber() + box.getFinal());
        return box.withWide(box.getNumber()).widenedWide;
    }

    public static Object inlinedConstants() { return opaque(Box.same(0)) == 0 ? Box.name() : Box.type(); }
    public static int inlinedOnNewObject() { Box box = new Box(); box.nothing(); return box.seven(); }
    public static int keptLongerBody() { return new Box().getTwice(); }
    public static long keptLongerConstant() { return new Box().large(); }
    public static int keptDivision() { return Box.quotient(1, opaque(0)); }
    public static int keptSynchronized() { return opaqueBox().getLocked(); }

    public static int inlinedGetterOnNull() { return opaqueNull().getNumber(); }
    public static void inlinedSetterOnNull() { opaqueNull().setNumber(1); }
    public static int inlinedAccessorOnNull() { return opaqueNull().widenedNumber; }
    public static int keptConstantOnNull() { return opaqueNull().seven(); }
    public static void keptEmptyOnNull() { opaqueNull().nothing(); }

    public static int inlinedUnderHandlersAndLock() {
        int result = 1;
        synchronized (Cases.class) {
            try {
                result = Box.same(opaque(2));
                result = Box.sum(result, opaque(1));
                result = opaqueNull().getNumber();
            } catch (NullPointerException expected) {
                result += 10;
            }
        }
        return result;
    }

    public static int inlinedSoThatNoHandlerIsLeft() {
        int result = opaque(1);
        try {
            result = Box.same(result + 1);
        } catch (RuntimeException impossible) {
            result = opaque(result);
        }
        return result;
    }

    interface Sized { int size(); }
    static class Shape implements Sized {
        int sides = 1;
        public int size() { return sides; }
    }
    static class Square extends Shape {
        int edge = 4;
        public int size() { return edge; }
    }
    static class Red extends Square {}
    static class Blue extends Square {}
    static class Holder {
        Square square = new Square();
        Shape shape() { return square; }
    }

    public static int inlinedOnExactClass() { return new Shape().size(); }
    public static int inlinedThroughInterface() { Sized sized = new Square(); return sized.size(); }
    public static int inlinedAfterCast() { Shape shape = (Square) opaque((Object) new Red()); return shape.size(); }
    public static int inlinedOnElement() { Shape shape = new Square[] {new Red()}[opaque(0)]; return shape.size(); }
    public static int inlinedDownstream() { return opaque(new Holder()).shape().size(); }
    public static int keptOverridden() { return opaque((Shape) new Square()).size(); }
    public static int keptInterface() { return opaque((Sized) new Square()).size(); }

    public static int inlinedOnJoinedSubclasses() {
        Shape shape = new Red();
        int sum = 0;
        for (int i = opaque(0); i < 2; i++, shape = new Blue()) sum += shape.size();
        return sum;
    }

    public static int keptWhereALoopWidensTheType() {
        Shape shape = new Square();
        int sum = 0;
        for (int i = opaque(0); i < 2; i++, shape = new Shape()) sum = 10 * sum + shape.size();
        return sum;
    }

    public static int keptWhereAHandlerSeesTheOldValue() {
        Shape shape = new Shape();
        try {
            shape = opaque((Holder) null).square;
        } catch (NullPointerException expected) {
            opaque(0);
        }
        return shape.size();
    }

    static class Nothing {
        static java.util.ArrayList<?> list() { return null; }
        static int[] same(int[] array) { return array; }
        static void fence(Object object) {}
    }

    public static Object inlinedNull() { return Nothing.list(); }
    public static int keptNullArray() { return Nothing.same(null)[0]; }
    public static void keptFence() { Nothing.fence(new Object()); }

    /** The verifier would take a plain null for an AbstractList after the test. */
    public static void keptNullBeforeATypeTest() {
        java.util.ArrayList<?> list = Nothing.list();
        if (list instanceof java.util.AbstractList) list.trimToSize();
    }

    static class Loud {
        static { System.out.println("Loud is initialised"); }
        static void nothing() {}
    }
    static class LoudOwner {
        static { System.out.println("LoudOwner is initialised"); }
        private int value;
    }
    static class LoudStatic {
        static int value = 1;
        static { System.out.println("LoudStatic is initialised"); }
        static int get() { return value; }
    }
    static class LoudParent {
        static int value = 2;
        static { System.out.println("LoudParent is initialised"); }
    }
    static class QuietChild extends LoudParent {
        static int one() { return 1; }
    }
    static class LoudChild extends LoudParent {
        static { System.out.println("LoudChild is initialised"); }
        static int inherited() { return value; }
    }
    static class Inert {
        static int[] table = {1, 2, 3};
        static String name = "inert";
        static int one() { return 1; }
    }
    static class Failing {
        static { Escaped.instance = new Failing(); opaqueNull().nothing(); }
        static int one() { return 1; }
        int keptInFailedClass() { return one(); }
    }
    static class Escaped { static Failing instance; }

    public static void keptInitialiser() { Loud.nothing(); }
    public static int keptInitialiserBeforeNull() { return opaque((LoudOwner) null).value; }
    public static int keptInitialiserOfSuperclass() { return QuietChild.one(); }
    public static int keptInitialiserOfSubclass() { return LoudChild.inherited(); }
    public static int inlinedWhereTheFieldInitialises() { return LoudStatic.get(); }
    public static int inlinedPastInertInitialiser() { return Inert.one() + Inert.table[2]; }

    public static int keptForEscapedInstance() {
        try {
            return Failing.one();
        } catch (ExceptionInInitializerError expected) {
            return Escaped.instance.keptInFailedClass();
        }
    }

    public static class Stranger extends Distant {
        public int packageOnly() { return 2; }
    }

    public static int inlinedPublicField() { return new Distant().getOpen(); }
    public static int keptPrivateField() { return new Distant().getClosed(); }
    public static int keptPackageField() { return new Distant().getLocal(); }
    public static int keptProtectedField() { return new Distant().getInherited(); }
    public static Object keptHiddenClass() { return Distant.hidden(); }

    static class Unversioned implements Serializable {
        private int value;
    }
    static class UnversionedFault extends RuntimeException {
        private int value;
    }
    static class Versioned implements Serializable {
        private static final long serialVersionUID = 1;
        private int widenedValue;
    }

    public static int inlinedWithStatedVersion() { return new Versioned().widenedValue; }

    public static long keptForSerialVersion() {
        return new Unversioned().value + new UnversionedFault().value
                + ObjectStreamClass.lookup(Unversioned.class).getSerialVersionUID()
                + ObjectStreamClass.lookup(UnversionedFault.class).getSerialVersionUID();
    }
}
