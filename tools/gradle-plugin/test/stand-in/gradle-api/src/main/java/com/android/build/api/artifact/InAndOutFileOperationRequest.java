package com.android.build.api.artifact;

import org.gradle.api.file.RegularFile;

public interface InAndOutFileOperationRequest {
    <A extends Artifact.Single<RegularFile> & Artifact.Transformable> void toTransform(A type);
}
