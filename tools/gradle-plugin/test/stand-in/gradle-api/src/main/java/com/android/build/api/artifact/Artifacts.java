package com.android.build.api.artifact;

import org.gradle.api.Task;
import org.gradle.api.file.FileSystemLocation;
import org.gradle.api.provider.Provider;
import org.gradle.api.tasks.TaskProvider;

public interface Artifacts {
    <F extends FileSystemLocation> Provider<F> get(SingleArtifact<F> type);

    <T extends Task> TaskBasedOperation<T> use(TaskProvider<T> task);
}
