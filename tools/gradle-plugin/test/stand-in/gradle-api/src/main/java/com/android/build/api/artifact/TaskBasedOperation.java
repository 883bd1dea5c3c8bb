package com.android.build.api.artifact;

import kotlin.jvm.functions.Function1;
import org.gradle.api.Task;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.RegularFileProperty;

public interface TaskBasedOperation<T extends Task> {
    InAndOutFileOperationRequest wiredWithFiles(
            Function1<? super T, ? extends RegularFileProperty> input,
            Function1<? super T, ? extends RegularFileProperty> output);

    InAndOutDirectoryOperationRequest<T> wiredWithDirectories(
            Function1<? super T, ? extends DirectoryProperty> input,
            Function1<? super T, ? extends DirectoryProperty> output);
}
