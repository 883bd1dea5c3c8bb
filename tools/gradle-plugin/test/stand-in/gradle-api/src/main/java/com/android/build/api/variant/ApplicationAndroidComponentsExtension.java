package com.android.build.api.variant;

import org.gradle.api.Action;

public interface ApplicationAndroidComponentsExtension {
    VariantSelector selector();

    void onVariants(VariantSelector selector, Action<ApplicationVariant> callback);
}
