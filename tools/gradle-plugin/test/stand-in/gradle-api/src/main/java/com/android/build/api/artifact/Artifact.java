package com.android.build.api.artifact;

import org.gradle.api.file.FileSystemLocation;

public abstract class Artifact<F extends FileSystemLocation> {
    public abstract static class Single<F extends FileSystemLocation> extends Artifact<F> {}

    public interface Transformable {}

    public interface ContainsMany {}
}
