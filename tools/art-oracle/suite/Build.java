import com.android.dx.command.dexer.DxContext;
import com.android.dx.command.dexer.Main;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import javax.tools.ToolProvider;
import org.jf.smali.Smali;
import org.jf.smali.SmaliOptions;

/**
 * Compiles run-tests of ART: {@code Build NAMES TESTS OUTPUT}. A test in Java alone becomes NAME.dex, and one with
 * smali NAME.jar. All share one JVM, since starting one for each tool and test takes several times as long.
 */
public class Build {
    private static final int API_LEVEL = 26;

    public static void main(String[] arguments) throws IOException {
        Path tests = Path.of(arguments[1]);
        Path output = Files.createDirectories(Path.of(arguments[2]));
        for (String name : Files.readAllLines(Path.of(arguments[0]))) {
            Path test = tests.resolve(name);
            Path work = Files.createDirectories(Path.of("work", name));
            Path javaDex = compileJava(test.resolve("src"), work);
            if (Files.isDirectory(test.resolve("smali"))) {
                // The smali comes first, so that its classes win over the Java stubs of the same names.
                pack(output.resolve(name + ".jar"), assemble(test.resolve("smali"), work), javaDex);
            } else {
                Files.move(javaDex, output.resolve(name + ".dex"));
            }
            Files.copy(test.resolve("expected.txt"), output.resolve(name + ".expected"));
        }
    }

    private static Path compileJava(Path sources, Path work) throws IOException {
        Path classes = Files.createDirectories(work.resolve("classes"));
        List<String> flags = new ArrayList<>(List.of("-g", "--release", "8", "-encoding", "UTF-8", "-proc:none"));
        flags.addAll(List.of("-cp", classes.toString(), "-d", classes.toString()));
        flags.addAll(files(sources, ".java"));
        require(ToolProvider.getSystemJavaCompiler().run(null, null, null, flags.toArray(String[]::new)) == 0, sources);

        Path dex = work.resolve("java.dex");
        DxContext context = new DxContext();
        Main.Arguments options = new Main.Arguments(context);
        options.parseFlags(new String[] {"--min-sdk-version=" + API_LEVEL, "--output=" + dex});
        options.fileNames = new String[] {classes.toString()};
        options.makeOptionsObjects();
        require(new Main(context).runDx(options) == 0, sources);
        return dex;
    }

    private static Path assemble(Path sources, Path work) throws IOException {
        Path dex = work.resolve("smali.dex");
        SmaliOptions options = new SmaliOptions();
        options.apiLevel = API_LEVEL;
        options.outputDexFile = dex.toString();
        require(Smali.assemble(options, files(sources, ".smali")), sources);
        return dex;
    }

    private static void pack(Path jar, Path first, Path second) throws IOException {
        try (ZipOutputStream archive = new ZipOutputStream(Files.newOutputStream(jar))) {
            archive.putNextEntry(new ZipEntry("classes.dex"));
            Files.copy(first, archive);
            archive.putNextEntry(new ZipEntry("classes2.dex"));
            Files.copy(second, archive);
        }
    }

    private static List<String> files(Path folder, String extension) throws IOException {
        try (Stream<Path> paths = Files.walk(folder)) {
            return paths.map(Path::toString).filter(path -> path.endsWith(extension)).sorted().toList();
        }
    }

    private static void require(boolean hasCompiled, Path sources) throws IOException {
        if (!hasCompiled) {
            throw new IOException(sources + " does not compile");
        }
    }
}
