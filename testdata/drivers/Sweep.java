import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/**
 * Calls every public method of a class with seeded arguments, and prints what each returns or throws. Nothing that it
 * prints depends on addresses, lines, stack frames or identity hashes, so it is the same after any correct rewrite.
 */
final class Sweep {
    interface Task {
        Object run() throws Throwable;
    }

    private static final double[] DOUBLES = {0.25, 0.5, 0.75, 1, 1.5, 2, 3.25, 7, 0, -1, -0.3, 1e-9, 41.5};
    private static final int[] INTS = {0, 1, 1, 2, 2, 3, 4, 7, 12, -1};

    private final StringBuilder out = new StringBuilder();
    private final List<Task> makers = new ArrayList<>();
    private final List<Class<?>> madeTypes = new ArrayList<>();
    private final List<String> avoided;
    private final Random random = new Random(1);

    /** `avoided` names methods that take too long or whose results differ from run to run. */
    Sweep(String... avoided) {
        this.avoided = new ArrayList<>(Arrays.asList(avoided));
        this.avoided.add("hashCode");
    }

    /** Offers what `maker` makes as an argument wherever it fits. */
    void offer(Task maker) throws Throwable {
        madeTypes.add(maker.run().getClass());
        makers.add(maker);
    }

    void show(String label, Task task) {
        out.append(label).append(": ");
        try {
            describe(task.run(), 3);
        } catch (Throwable thrown) {
            Throwable cause = thrown instanceof InvocationTargetException ? thrown.getCause() : thrown;
            if (cause instanceof VerifyError || cause instanceof IncompatibleClassChangeError) {
                throw new AssertionError(label, cause);
            }
            out.append("throws ").append(cause.getClass().getName());
            // The runtime's own messages describe the instruction that failed.
            if (!cause.getClass().getName().startsWith("java.lang.")) {
                out.append(' ').append(cause.getMessage());
            }
        }
        out.append('\n');
    }

    /** Calls each public method `rounds` times, each time on a new receiver. */
    void methods(int rounds, Task receiver) throws Throwable {
        call(receiver.run().getClass(), rounds, receiver);
    }

    void statics(int rounds, Class<?>... types) throws Throwable {
        for (Class<?> type : types) {
            call(type, rounds, null);
        }
    }

    /** Makes objects with each public constructor, and calls the methods of the last that succeeds. */
    void objects(int rounds, Class<?>... types) throws Throwable {
        for (Class<?> type : types) {
            Task[] working = {null};
            for (Constructor<?> constructor : sorted(type.getConstructors())) {
                for (int attempt = 0; attempt < 4; attempt++) {
                    long seed = random.nextLong();
                    Task make = () -> constructor.newInstance(arguments(constructor, new Random(seed)));
                    if (arguments(constructor, new Random(seed)) != null) {
                        show(type.getSimpleName(), () -> {
                            Object made = make.run();
                            working[0] = make;
                            return made;
                        });
                    }
                }
            }
            call(type, rounds, working[0]);
        }
    }

    void print() {
        System.out.print(out);
    }

    private void call(Class<?> type, int rounds, Task receiver) throws Throwable {
        for (Method method : sorted(type.getMethods())) {
            boolean isStatic = Modifier.isStatic(method.getModifiers());
            boolean inherited = method.getDeclaringClass().getName().startsWith("java.");
            if (inherited || method.isSynthetic() || avoided.contains(method.getName()) || !isStatic && receiver == null) {
                continue;
            }
            method.setAccessible(true);
            for (int round = 0; round < (method.getParameterTypes().length == 0 ? 1 : rounds); round++) {
                Object[] arguments = arguments(method, random);
                if (arguments != null) {
                    show(type.getSimpleName() + "." + method.getName(), () -> {
                        Object self = isStatic ? null : receiver.run();
                        Object result = method.invoke(self, arguments);
                        return method.getReturnType() == void.class ? new Object[] {self, arguments} : result;
                    });
                }
            }
        }
    }

    private static <T extends Executable> Iterable<T> sorted(T[] members) {
        Map<String, T> byName = new TreeMap<>();
        for (T member : members) {
            byName.put(member.getName() + Arrays.toString(member.getParameterTypes()) + member.isSynthetic(), member);
        }
        return byName.values();
    }

    /** Null if some parameter has a type of which nothing is on offer. */
    private Object[] arguments(Executable member, Random choice) throws Throwable {
        Class<?>[] types = member.getParameterTypes();
        Object[] values = new Object[types.length];
        for (int i = 0; i < types.length; i++) {
            if ((values[i] = value(types[i], choice)) == null) {
                return null;
            }
        }
        return values;
    }

    private Object value(Class<?> type, Random choice) throws Throwable {
        double real = DOUBLES[choice.nextInt(DOUBLES.length)];
        int whole = INTS[choice.nextInt(INTS.length)];
        if (type == double.class) return real;
        if (type == float.class) return (float) real;
        if (type == int.class) return whole;
        if (type == long.class) return (long) whole;
        if (type == short.class) return (short) whole;
        if (type == byte.class) return (byte) whole;
        if (type == char.class) return (char) ('b' + whole);
        if (type == boolean.class) return choice.nextBoolean();
        if (type.isEnum()) return type.getEnumConstants()[choice.nextInt(type.getEnumConstants().length)];
        if (type.isArray()) {
            Object array = Array.newInstance(type.getComponentType(), 4);
            for (int i = 0; i < 4; i++) {
                Object element = type == double[].class ? i + choice.nextDouble() : value(type.getComponentType(), choice);
                if (element == null) return null;
                Array.set(array, i, element);
            }
            return array;
        }
        List<Task> fitting = new ArrayList<>();
        for (int i = 0; i < makers.size(); i++) {
            if (type.isAssignableFrom(madeTypes.get(i))) fitting.add(makers.get(i));
        }
        return fitting.isEmpty() ? null : fitting.get(choice.nextInt(fitting.size())).run();
    }

    /** Describes an object by its fields, which tell more than most `toString` methods and cost less. */
    private void describe(Object value, int depth) throws ReflectiveOperationException {
        if (value instanceof Double || value instanceof Float) {
            out.append(Long.toHexString(Double.doubleToLongBits(((Number) value).doubleValue())));
        } else if (value == null || value instanceof CharSequence || value instanceof Boolean || value instanceof Enum
                || value instanceof Character || value instanceof Class
                || value instanceof Number && value.getClass().getName().startsWith("java.")) {
            out.append(value);
        } else if (value.getClass().isArray()) {
            out.append('[');
            for (int i = 0; i < Math.min(Array.getLength(value), 16); i++) {
                describe(Array.get(value, i), depth);
                out.append(' ');
            }
            out.append(']');
        } else if (depth > 0 && value instanceof List) {
            describe(((List<?>) value).toArray(), depth - 1);
        } else if (depth > 0 && !value.getClass().getName().endsWith("Well19937c")) {
            // The generator that commons-math3 makes for itself is seeded from the clock.
            out.append('{');
            for (Class<?> type = value.getClass(); !type.getName().startsWith("java."); type = type.getSuperclass()) {
                for (java.lang.reflect.Field field : type.getDeclaredFields()) {
                    if (!Modifier.isStatic(field.getModifiers())) {
                        field.setAccessible(true);
                        describe(field.get(value), depth - 1);
                        out.append(' ');
                    }
                }
            }
            out.append('}');
        }
    }
}
