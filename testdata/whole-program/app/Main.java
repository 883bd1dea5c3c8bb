package app;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;

/** Runs the public methods of the classes that it is given, and prints what each returns or throws. */
public class Main {
    public static void main(String[] classes) throws Exception {
        for (String name : classes) {
            Method[] methods = Class.forName(name).getMethods();
            String[] names = new String[methods.length];
            for (int i = 0; i < names.length; i++) {
                names[i] = methods[i].getDeclaringClass() == Object.class ? "" : methods[i].getName();
            }
            Arrays.sort(names);
            for (String method : names) {
                if (!method.isEmpty()) {
                    System.out.println(method + ": " + outcome(Class.forName(name).getMethod(method)));
                }
            }
        }
    }

    private static Object outcome(Method method) throws IllegalAccessException {
        try {
            return method.invoke(null);
        } catch (InvocationTargetException wrapper) {
            for (StackTraceElement frame : wrapper.getCause().getStackTrace()) {
                if (frame.getMethodName().equals(method.getName())) {
                    return wrapper.getCause().getClass().getName() + " at line " + frame.getLineNumber();
                }
            }
            return wrapper.getCause().getClass().getName();
        }
    }
}
