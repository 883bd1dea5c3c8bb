/** Prints what a generated program computes. The methods are in tools/art-oracle/src/trace.cc. */
public class Trace {
    public static native void number(int value);

    public static native void object(Object value);

    public static native void locals();

    public static native void endLine();
}
