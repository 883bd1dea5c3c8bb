package hooks;

/** Hooks that end the program with status 9 unless each exit belongs to the latest entry of its thread. */
public class Balance {
    private static final ThreadLocal<int[]> STACKS = new ThreadLocal<>();
    public static long blocks;

    private static int[] stack() {
        int[] stack = STACKS.get();
        if (stack == null) STACKS.set(stack = new int[1 << 16]);
        return stack;
    }

    public static void enter(int site) {
        int[] stack = stack();
        stack[++stack[0]] = site;
    }

    public static void exit(int site) {
        int[] stack = stack();
        if (stack[0] == 0 || stack[stack[0]--] != site) {
            System.err.println("the exit of site " + site + " has no entry, or an inner entry had no exit");
            System.exit(9);
        }
    }

    public static void block(int site) {
        blocks++;
    }
}
