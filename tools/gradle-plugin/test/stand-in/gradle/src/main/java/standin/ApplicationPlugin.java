package standin;

import com.android.build.api.variant.ApplicationAndroidComponentsExtension;
import com.android.build.api.variant.ApplicationVariant;
import com.android.build.api.variant.VariantSelector;
import java.util.ArrayList;
import java.util.List;
import org.gradle.api.Action;
import org.gradle.api.Plugin;
import org.gradle.api.Project;
import org.gradle.api.plugins.BasePlugin;

/** Like AGP, it calls other plugins back once the script has run, and only then makes its own tasks. */
public class ApplicationPlugin implements Plugin<Project> {
    @Override
    public void apply(Project project) {
        project.getPluginManager().apply(BasePlugin.class);
        Android android = project.getExtensions().create("android", Android.class);
        Components components = new Components();
        project.getExtensions().add(ApplicationAndroidComponentsExtension.class, "androidComponents", components);
        project.afterEvaluate(evaluated -> android.getVariants().forEach(settings -> {
            Variant variant = new Variant(project, settings);
            components.callbacks.forEach(callback -> callback.execute(variant));
            variant.createTasks();
        }));
    }

    private static final class Components implements ApplicationAndroidComponentsExtension, VariantSelector {
        private final List<Action<ApplicationVariant>> callbacks = new ArrayList<>();

        @Override
        public VariantSelector selector() {
            return this;
        }

        @Override
        public VariantSelector all() {
            return this;
        }

        @Override
        public void onVariants(VariantSelector selector, Action<ApplicationVariant> callback) {
            callbacks.add(callback);
        }
    }
}
