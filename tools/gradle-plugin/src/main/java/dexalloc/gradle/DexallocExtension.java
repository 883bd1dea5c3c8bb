package dexalloc.gradle;

import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.provider.SetProperty;

/** The {@code dexalloc} block of a build script. Every setting is optional. */
public interface DexallocExtension {
    /** By default the Gradle property {@code dexalloc.executable}, or else the first one on the PATH. */
    RegularFileProperty getExecutable();

    /** More flags for {@code dexalloc optimize}, such as {@code --strict}. */
    ListProperty<String> getArguments();

    /** The names of variants to leave alone, such as {@code freeStaging}. */
    SetProperty<String> getSkippedVariants();

    /**
     * Setting this turns on {@code --debug-info addresses}. Stack traces then retrace only with the mappings that are
     * written into this folder, and no longer with R8's.
     */
    DirectoryProperty getAddressMappings();
}
