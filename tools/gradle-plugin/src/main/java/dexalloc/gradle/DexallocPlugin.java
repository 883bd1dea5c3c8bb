package dexalloc.gradle;

import java.io.File;
import org.gradle.api.GradleException;
import org.gradle.api.Plugin;
import org.gradle.api.Project;
import org.gradle.api.provider.Provider;
import org.gradle.api.provider.ProviderFactory;

/** Runs dexalloc on the APKs and the bundle of every variant that is not debuggable. */
public class DexallocPlugin implements Plugin<Project> {
    private static final String ANDROID_PLUGIN = "com.android.application";

    @Override
    public void apply(Project project) {
        DexallocExtension extension = project.getExtensions().create("dexalloc", DexallocExtension.class);
        extension.getExecutable().convention(project.getLayout().file(defaultExecutable(project)));

        // Only Variants names AGP's types, so that a project without AGP gets the message below.
        project.getPluginManager().withPlugin(ANDROID_PLUGIN, android -> new Variants(project, extension).register());
        project.afterEvaluate(evaluated -> {
            if (!evaluated.getPluginManager().hasPlugin(ANDROID_PLUGIN)) {
                throw new GradleException("Apply the dexalloc plugin to the module that has " + ANDROID_PLUGIN + ".");
            }
        });
    }

    /** The search waits until a task needs it, so a machine without dexalloc can still make debug builds. */
    private static Provider<File> defaultExecutable(Project project) {
        ProviderFactory providers = project.getProviders();
        File root = project.getRootDir();
        return providers
                .gradleProperty("dexalloc.executable")
                .map(path -> root.toPath().resolve(path).toFile())
                .orElse(providers.environmentVariable("PATH").orElse("").map(DexallocPlugin::findOnPath));
    }

    private static File findOnPath(String path) {
        String name = File.separatorChar == '\\' ? "dexalloc.exe" : "dexalloc";
        for (String folder : path.split(File.pathSeparator)) {
            File file = new File(folder, name);
            if (file.isAbsolute() && file.isFile() && file.canExecute()) {
                return file;
            }
        }
        throw new GradleException(
                name + " is not on the PATH. Install it, or name it with the Gradle property dexalloc.executable.");
    }
}
