package dexalloc.gradle;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import javax.inject.Inject;
import org.gradle.api.DefaultTask;
import org.gradle.api.GradleException;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.FileSystemOperations;
import org.gradle.api.file.RegularFile;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.tasks.CacheableTask;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.InputFile;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.Optional;
import org.gradle.api.tasks.OutputDirectory;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.process.ExecOperations;
import org.gradle.process.ExecResult;

/** What the tasks for APKs and for bundles share: one run of {@code dexalloc optimize} for each file. */
@CacheableTask
public abstract class OptimizeTask extends DefaultTask {
    @InputFile
    @PathSensitive(PathSensitivity.NONE)
    public abstract RegularFileProperty getExecutable();

    /** The executable may be a launcher, as the Python package's is, whose bytes stay the same across releases. */
    @Input
    public String getExecutableVersion() {
        return dexalloc(List.of("--version"));
    }

    @Input
    public abstract ListProperty<String> getArguments();

    /** The certificate in the input decides which key signs, so no key or password is part of the cache key. */
    @Internal
    public abstract ListProperty<KeyLocation> getKeys();

    @InputFile
    @Optional
    @PathSensitive(PathSensitivity.NONE)
    public abstract RegularFileProperty getR8Mapping();

    /** Has a value only in {@code addresses} mode. */
    @OutputDirectory
    @Optional
    public abstract DirectoryProperty getMappingFolder();

    @OutputDirectory
    public abstract DirectoryProperty getReportFolder();

    @Inject
    protected abstract ExecOperations getExecOperations();

    @Inject
    protected abstract FileSystemOperations getFileSystemOperations();

    /** A mapping of an earlier build, under a name that is no longer made, could be uploaded by mistake. */
    void emptySideOutputs() {
        empty(getReportFolder());
        if (getMappingFolder().isPresent()) {
            empty(getMappingFolder());
        }
    }

    void empty(DirectoryProperty folder) {
        getFileSystemOperations().delete(spec -> spec.delete(folder));
        folder.get().getAsFile().mkdirs();
    }

    /** Writes an unsigned {@code output}, and patches the {@code .dm} files of {@code profiles} in place. */
    void optimize(File input, File output, List<File> profiles) {
        String name = withoutExtension(input);
        List<String> arguments = new ArrayList<>(List.of("optimize", input.getPath(), "--output=" + output));
        arguments.add("--report=" + getReportFolder().file(name + ".json").get());
        profiles.forEach(profile -> arguments.add("--dm=" + profile));
        RegularFile mapping = getMappingFolder().file(name + "-mapping.txt").getOrNull();
        if (mapping != null) {
            arguments.addAll(List.of("--debug-info=addresses", "--mapping-out=" + mapping));
            if (getR8Mapping().isPresent()) {
                arguments.add("--mapping=" + getR8Mapping().get());
            }
        }
        arguments.addAll(getArguments().get());

        getLogger().lifecycle(dexalloc(arguments));
        if (mapping != null) {
            getLogger().lifecycle("Retrace the stack traces of {} with {}, not with R8's mapping.", input.getName(), mapping);
        }
    }

    static String withoutExtension(File file) {
        return file.getName().replaceFirst("\\.[^.]*$", "");
    }

    /** Returns all that the command prints. */
    private String dexalloc(List<String> arguments) {
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        ByteArrayOutputStream messages = new ByteArrayOutputStream();
        ExecResult result = getExecOperations().exec(spec -> {
            spec.executable(getExecutable().get().getAsFile());
            spec.args(arguments);
            spec.setStandardOutput(printed);
            spec.setErrorOutput(messages);
            spec.setIgnoreExitValue(true);
        });
        String text = (printed.toString(StandardCharsets.UTF_8) + messages.toString(StandardCharsets.UTF_8)).strip();
        if (result.getExitValue() != 0) {
            throw new GradleException("dexalloc ended with status " + result.getExitValue() + ":\n" + text);
        }
        return text;
    }
}
