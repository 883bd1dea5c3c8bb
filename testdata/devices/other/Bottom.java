package other;

/** The JVM and ART disagree on what this overrides. */
public class Bottom extends one.Middle {
    public int level() {
        return 3;
    }
}
