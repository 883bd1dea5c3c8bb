package android.app;

/** As much of the framework as the sample is compiled against. */
public class Activity {
    protected void onCreate(android.os.Bundle state) {}

    public void setTitle(CharSequence title) {}
}
