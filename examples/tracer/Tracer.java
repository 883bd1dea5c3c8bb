package tracer;

import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;

/** Records each entry and exit. An app calls {@link #start} and {@link #stop}; a plain program sets -Dtracer.file. */
public final class Tracer {
    private static DataOutputStream out;

    static {
        String file = System.getProperty("tracer.file");
        if (file != null) {
            start(file);
            Runtime.getRuntime().addShutdownHook(new Thread() {
                @Override
                public void run() {
                    Tracer.stop();
                }
            });
        }
    }

    public static synchronized void start(String file) {
        try {
            out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(file)));
        } catch (IOException failure) {
            failure.printStackTrace();
        }
    }

    public static synchronized void stop() {
        try {
            if (out != null) out.close();
        } catch (IOException failure) {
            failure.printStackTrace();
        }
        out = null;
    }

    public static void enter(int site) {
        record(site);
    }

    public static void exit(int site) {
        record(~site);
    }

    /** A hook must not throw, so a failure to write ends the trace and not the app. */
    private static synchronized void record(int event) {
        if (out == null) return;
        try {
            out.writeInt(event);
            out.writeInt((int) Thread.currentThread().getId());
            out.writeLong(System.nanoTime());
        } catch (IOException failure) {
            failure.printStackTrace();
            out = null;
        }
    }
}
