import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.TreeMap;

/** Calls every method of the named classes with unsuitable arguments, and prints the stack traces. */
public class Provoke {
    private static final Object[] OBJECTS = {null, "", 1};

    public static void main(String[] classNames) throws Exception {
        Field unsafe = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        unsafe.setAccessible(true);
        Method allocate = unsafe.getType().getMethod("allocateInstance", Class.class);
        for (String className : classNames) {
            Class<?> owner = Class.forName(className);
            TreeMap<String, Method> methods = new TreeMap<>();
            for (Method method : owner.getDeclaredMethods()) {
                methods.put(method.toString(), method);
            }
            for (Method method : methods.values()) {
                boolean isStatic = Modifier.isStatic(method.getModifiers());
                if (isStatic || !Modifier.isAbstract(owner.getModifiers())) {
                    for (int round = 0; round < OBJECTS.length; round++) {
                        call(method, isStatic ? null : allocate.invoke(unsafe.get(null), owner), round);
                    }
                }
            }
        }
    }

    private static void call(Method method, Object receiver, int round) throws Exception {
        Class<?>[] types = method.getParameterTypes();
        Object[] arguments = new Object[types.length];
        for (int i = 0; i < types.length; i++) {
            arguments[i] = argument(types[i], round, i);
        }
        method.setAccessible(true);
        try {
            method.invoke(receiver, arguments);
        } catch (InvocationTargetException thrown) {
            System.out.println(thrown.getCause().getClass().getName() + ": thrown");
            for (StackTraceElement frame : thrown.getCause().getStackTrace()) {
                if (frame.getClassName().equals(Method.class.getName())) {
                    break;
                }
                System.out.println("    at " + frame);
            }
            System.out.println();
        }
    }

    private static Object argument(Class<?> type, int round, int position) {
        if (type == boolean.class) {
            return round == 1;
        } else if (type == char.class) {
            return (char) round;
        } else if (type.isPrimitive()) {
            return (byte) (position == 0 ? 9 * round : round);
        }
        return type.isInstance(OBJECTS[round]) ? OBJECTS[round] : null;
    }
}
