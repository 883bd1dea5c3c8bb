import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Runs the cases `Case0` and up on several inputs, and prints one line for each case. */
public class Main {
    private static final int[] INPUTS = {1, 0, 2, 7, -1, 100, Integer.MIN_VALUE, 0x12345};
    private static final double[] REALS = {1.5, -0.0, Double.NaN, 3e9, -2.25, Double.POSITIVE_INFINITY, 0, 1e-3};

    static Object argument(Class<?> type, int round, int position) {
        int turn = (round + 3 * position) % INPUTS.length;
        if (type == int.class) return INPUTS[turn];
        if (type == long.class) return turn == 6 ? Long.MIN_VALUE : (long) INPUTS[turn] << 5 * position;
        if (type == float.class) return (float) REALS[turn];
        if (type == double.class) return REALS[turn];
        // Two arguments of one type are sometimes the same object, and the same that a static field holds.
        if (type == int[].class) return turn % 3 == 2 ? new int[] {5, 6, 7, 8} : World.ints;
        if (type == Cell.class) return turn == 7 ? null : turn % 3 == 2 ? World.derived : World.cell;
        return World.any;
    }

    static String call(Class<?> owner, Method method, int round) throws ReflectiveOperationException {
        World.reset(INPUTS[round]);
        Class<?>[] types = method.getParameterTypes();
        Object[] arguments = new Object[types.length];
        for (int i = 0; i < types.length; i++) {
            arguments[i] = argument(types[i], round, i);
        }
        String mark = " ";
        try {
            Object result = method.invoke(Modifier.isStatic(method.getModifiers()) ? null : owner.newInstance(), arguments);
            World.mix(result instanceof Number ? Integer.toString(result.hashCode()) : result);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof Error) throw e;
            World.mix(e.getCause());
            mark = " !";
        }
        World.mixAll();
        return mark + Long.toHexString(World.hash);
    }

    /** The arguments are the number of cases, and whether the lines of stack traces count. */
    public static void main(String[] arguments) throws ReflectiveOperationException {
        World.withLines = Boolean.parseBoolean(arguments[1]);
        for (int number = 0; number < Integer.parseInt(arguments[0]); number++) {
            Class<?> owner = Class.forName("Case" + number);
            StringBuilder line = new StringBuilder(owner.getName());
            for (Method method : owner.getDeclaredMethods()) {
                for (int round = 0; round < INPUTS.length && method.getName().equals("run"); round++) {
                    line.append(call(owner, method, round));
                }
            }
            System.out.println(line);
        }
    }
}
