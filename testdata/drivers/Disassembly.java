import java.io.File;
import java.io.StringWriter;
import org.jf.baksmali.Adaptors.ClassDefinition;
import org.jf.baksmali.BaksmaliOptions;
import org.jf.baksmali.formatter.BaksmaliWriter;
import org.jf.dexlib2.DexFileFactory;
import org.jf.dexlib2.iface.ClassDef;

/** Prints a hash of baksmali's text for the files 0.dex, 1.dex and so on of a folder, all in one JVM. */
public class Disassembly {
    public static void main(String[] arguments) {
        for (int number = 0; number < Integer.parseInt(arguments[1]); number++) {
            StringWriter text = new StringWriter();
            try {
                for (ClassDef each : DexFileFactory.loadDexFile(new File(arguments[0], number + ".dex"), null).getClasses()) {
                    new ClassDefinition(new BaksmaliOptions(), each).writeTo(new BaksmaliWriter(text));
                }
                System.out.println(text.toString().hashCode());
            } catch (Throwable unreadable) {
                System.out.println("unreadable");
            }
        }
    }
}
