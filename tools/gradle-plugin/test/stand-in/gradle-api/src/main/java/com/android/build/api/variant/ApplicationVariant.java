package com.android.build.api.variant;

import com.android.build.api.artifact.Artifacts;

public interface ApplicationVariant {
    String getName();

    boolean getDebuggable();

    Artifacts getArtifacts();

    SigningConfig getSigningConfig();
}
