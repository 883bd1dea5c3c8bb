import java.io.File;
import java.nio.file.Files;
import org.jacoco.core.analysis.*;
import org.jacoco.core.data.*;
import org.jacoco.core.instr.Instrumenter;
import org.jacoco.core.runtime.*;

/** Runs Subject from a folder of class files under JaCoCo, and prints its lines as LCOV does. */
public class WithJacoco {
    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[0]);
        IRuntime runtime = new LoggerRuntime();
        RuntimeData data = new RuntimeData();
        runtime.startup(data);
        ClassLoader loader = new ClassLoader() {
            @Override
            protected Class<?> findClass(String name) throws ClassNotFoundException {
                try {
                    byte[] plain = Files.readAllBytes(new File(folder, name + ".class").toPath());
                    byte[] code = new Instrumenter(runtime).instrument(plain, name);
                    return defineClass(name, code, 0, code.length);
                } catch (java.io.IOException missing) {
                    throw new ClassNotFoundException(name, missing);
                }
            }
        };
        loader.loadClass("Subject").getMethod("main", String[].class).invoke(null, (Object) new String[0]);

        ExecutionDataStore store = new ExecutionDataStore();
        data.collect(store, new SessionInfoStore(), false);
        CoverageBuilder coverage = new CoverageBuilder();
        new Analyzer(store, coverage).analyzeAll(folder);
        ISourceFileCoverage source = coverage.getSourceFiles().iterator().next();
        for (int line = source.getFirstLine(); line <= source.getLastLine(); line++) {
            int status = source.getLine(line).getStatus();
            if (status != ICounter.EMPTY) System.out.println("DA:" + line + "," + (status == ICounter.NOT_COVERED ? 0 : 1));
        }
    }
}
