package standin;

import com.android.build.api.artifact.ArtifactTransformationRequest;
import com.android.build.api.variant.BuiltArtifact;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import kotlin.jvm.functions.Function1;
import org.gradle.api.Action;
import org.gradle.api.Task;
import org.gradle.api.file.DirectoryProperty;

/**
 * Like AGP's request, it keeps the plugin's two functions, which the configuration cache must therefore store. Its
 * last action writes metadata with the new APKs and the input's profiles.
 */
final class ApkTransformation<T extends Task> implements ArtifactTransformationRequest<T>, Action<Task> {
    private final Function1<? super T, ? extends DirectoryProperty> input;
    private final Function1<? super T, ? extends DirectoryProperty> output;
    private Metadata result;

    ApkTransformation(
            Function1<? super T, ? extends DirectoryProperty> input,
            Function1<? super T, ? extends DirectoryProperty> output) {
        this.input = input;
        this.output = output;
    }

    @Override
    public void submit(T task, Function1<? super BuiltArtifact, ? extends File> transformer) {
        Metadata packaged = Metadata.load(input.invoke(task).get().getAsFile().toPath());
        List<Path> apks = packaged.apks().stream()
                .map(apk -> transformer.invoke((BuiltArtifact) apk::toString).toPath())
                .toList();
        result = new Metadata(apks, packaged.profiles());
    }

    @Override
    @SuppressWarnings("unchecked")
    public void execute(Task task) {
        result.save(output.invoke((T) task).get().getAsFile().toPath());
    }
}
