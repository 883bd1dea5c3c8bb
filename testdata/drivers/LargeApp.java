import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jf.dexlib2.DexFileFactory;
import org.jf.dexlib2.iface.ClassDef;
import org.jf.dexlib2.iface.DexFile;
import org.jf.dexlib2.iface.Method;
import org.jf.dexlib2.iface.debug.DebugItem;
import org.jf.dexlib2.iface.debug.LineNumber;
import org.jf.dexlib2.rewriter.DexRewriter;
import org.jf.dexlib2.rewriter.Rewriter;
import org.jf.dexlib2.rewriter.RewriterModule;
import org.jf.dexlib2.rewriter.Rewriters;
import org.jf.dexlib2.rewriter.TypeRewriter;
import org.jf.dexlib2.writer.pool.DexPool;

/**
 * Makes DEX files of unrelated apps fit into one app, for scripts/bench-scale. The classes of each file move into a
 * package of their own. Each file is replaced, and FILE.map is a mapping for it in which every line has an inlined frame.
 */
public class LargeApp {
    static final int LINES_PER_RANGE = 2;

    static String javaName(CharSequence descriptor) {
        String text = descriptor.toString();
        if (text.startsWith("[")) {
            return javaName(text.substring(1)) + "[]";
        }
        List<String> primitives = List.of("void", "boolean", "byte", "short", "char", "int", "long", "float", "double");
        int primitive = "VZBSCIJFD".indexOf(text);
        return primitive >= 0 ? primitives.get(primitive) : text.substring(1, text.length() - 1).replace('/', '.');
    }

    static DexFile moved(DexFile dex, String prefix) {
        Set<String> own = dex.getClasses().stream().map(ClassDef::getType).collect(Collectors.toSet());
        TypeRewriter mover = new TypeRewriter() {
            @Override
            protected String rewriteUnwrappedType(String type) {
                return own.contains(type) ? "L" + prefix + type.substring(1) : type;
            }
        };
        RewriterModule module = new RewriterModule() {
            @Override
            public Rewriter<String> getTypeRewriter(Rewriters rewriters) {
                return mover;
            }
        };
        return new DexRewriter(module).getDexFileRewriter().rewrite(dex);
    }

    static void writeRanges(Method method, PrintWriter mapping) {
        String parameters = method.getParameterTypes().stream().map(LargeApp::javaName).collect(Collectors.joining(","));
        String name = method.getName();
        Set<Integer> starts = new TreeSet<>();
        for (DebugItem item : method.getImplementation().getDebugItems()) {
            if (item instanceof LineNumber line && line.getLineNumber() > 0) {
                starts.add(line.getLineNumber() - (line.getLineNumber() - 1) % LINES_PER_RANGE);
            }
        }
        for (int start : starts) {
            String lines = start + ":" + (start + LINES_PER_RANGE - 1);
            String signature = javaName(method.getReturnType()) + " " + name + "(" + parameters + ")";
            mapping.println("    " + lines + ":void some.Helper.step(int):" + lines + " -> " + name);
            mapping.println("    " + lines + ":" + signature + ":" + start + " -> " + name);
        }
    }

    public static void main(String[] files) throws IOException {
        for (int number = 0; number < files.length; number++) {
            DexFile dex = moved(DexFileFactory.loadDexFile(new File(files[number]), null), "part" + number + "/");
            try {
                DexPool.writeTo(files[number], dex);
            } catch (IllegalArgumentException unsupported) {
                System.err.println(files[number] + " is left out, since dexlib2 cannot rewrite a call site");
                continue;
            }
            try (PrintWriter mapping = new PrintWriter(files[number] + ".map", "UTF-8")) {
                for (ClassDef type : dex.getClasses()) {
                    mapping.println("original." + javaName(type.getType()) + " -> " + javaName(type.getType()) + ":");
                    for (Method method : type.getMethods()) {
                        if (method.getImplementation() != null) {
                            writeRanges(method, mapping);
                        }
                    }
                }
            }
        }
    }
}
