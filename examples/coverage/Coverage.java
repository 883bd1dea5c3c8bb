package coverage;

import java.io.FileOutputStream;
import java.io.IOException;

/** Notes which blocks have run. An app calls {@link #save}; a plain program sets -Dcoverage.file. */
public final class Coverage {
    /** One byte for each site, so that threads need no lock. It must be at least the `count` of the sites file. */
    private static final byte[] HAS_RUN = new byte[Integer.getInteger("coverage.sites", 1 << 22)];

    static {
        final String file = System.getProperty("coverage.file");
        if (file != null) {
            Runtime.getRuntime().addShutdownHook(new Thread() {
                @Override
                public void run() {
                    save(file);
                }
            });
        }
    }

    public static void block(int site) {
        if (site < HAS_RUN.length) HAS_RUN[site] = 1;
    }

    public static void save(String file) {
        try (FileOutputStream out = new FileOutputStream(file)) {
            out.write(HAS_RUN);
        } catch (IOException failure) {
            failure.printStackTrace();
        }
    }
}
