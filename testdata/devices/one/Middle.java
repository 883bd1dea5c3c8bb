package one;

public class Middle extends other.Top {
    public int level() {
        return 2;
    }
}
