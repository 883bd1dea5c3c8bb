package com.android.build.api.variant;

import org.gradle.api.provider.Property;

public interface SigningConfig {
    Property<Boolean> getEnableV1Signing();

    Property<Boolean> getEnableV2Signing();

    Property<Boolean> getEnableV3Signing();

    Property<Boolean> getEnableV4Signing();
}
