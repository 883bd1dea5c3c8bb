package other;

public class Top {
    int level() {
        return 1;
    }
}
