import java.lang.reflect.Method;

/** Ordinary code that a rewrite can break. The test deletes the classes of `Newer`, which stand for a newer Android. */
public class Worlds {
    static class Newer {
        interface Callback {}

        static class Refusal extends RuntimeException {}
    }

    static class Widget {
        int size = 3;

        int size() {
            return size;
        }
    }

    static class Fancy extends Widget implements Newer.Callback {}

    static class Outline {
        static Fancy fancy;

        static Fancy build() {
            return new Fancy();
        }

        static void prepare() {}
    }

    static class Upcast {
        static Widget choose(int level) {
            if (level < 34) return new Widget();
            Object built = Outline.build();
            return (Widget) built;
        }
    }

    static class Handler {
        static Widget choose(int level) {
            try {
                if (level >= 34) Outline.prepare();
            } catch (Newer.Refusal ignored) {
                return Outline.build();
            }
            return new Widget();
        }
    }

    static class Getter {
        static int size(int level) {
            return level >= 34 ? Outline.fancy.size() : 0;
        }
    }

    static int events;

    interface Greeter {
        Integer FIRST = ++events;

        default int eventsWhileInitialising() {
            int earlier = events;
            Integer first = FIRST;
            return events - earlier;
        }
    }

    static class Early {
        static final int SEEN = new Late().eventsWhileInitialising();
    }

    static class Late extends Early implements Greeter {}

    static class Reflected {
        private int cube(int side) {
            return side * side * side + 1;
        }
    }

    static volatile boolean isReleased;

    static class Resource {
        long address = 1;

        @Override
        protected void finalize() {
            isReleased = true;
        }
    }

    static class KeepAlive {
        static long offset = 2;

        static boolean use() {
            Resource resource = new Resource();
            boolean wasReleased = collect(resource.address, offset + offset + offset);
            hold(resource, 0);
            return wasReleased;
        }

        static boolean collect(long address, long offset) {
            Runtime.getRuntime().gc();
            System.runFinalization();
            return isReleased;
        }

        private static void hold(Resource resource, int unread) {}
    }

    static class Narrowed {
        static Widget spare;

        static Widget pick(Widget widget) {
            if ((Object) widget instanceof Resource) {
                Greeter unread = (Greeter) (Object) widget;
            }
            return (Object) widget instanceof String ? (Widget) (Object) widget : spare;
        }
    }

    static class Threaded {
        static void show(int kind, boolean isOdd) {
            if (isOdd) {
                Outline.prepare();
                kind = 255;
            }
            if (kind == 0) Outline.prepare();
            else Trace.locals();
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(Upcast.choose(30).size + " " + Handler.choose(30).size + " " + Getter.size(30));
        new Late();
        System.out.println("initialised " + Early.SEEN);
        Method cube = Reflected.class.getDeclaredMethod("cube", int.class);
        cube.setAccessible(true);
        System.out.println("reflected " + cube.invoke(new Reflected(), 2));
        System.out.println("released " + KeepAlive.use());
        System.out.println("narrowed " + Narrowed.pick(null));
        one.Middle bottom = new other.Bottom();
        System.out.println("overridden " + bottom.level());
        System.loadLibrary("trace");
        Threaded.show(0, true);
        Trace.endLine();
    }
}
