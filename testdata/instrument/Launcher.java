/** The oracle runs shutdown hooks only on System.exit. */
public class Launcher {
    public static void main(String[] arguments) {
        Subject.main(arguments);
        System.exit(0);
    }
}
