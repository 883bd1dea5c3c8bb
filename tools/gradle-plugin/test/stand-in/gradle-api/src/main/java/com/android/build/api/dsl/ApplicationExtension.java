package com.android.build.api.dsl;

import org.gradle.api.NamedDomainObjectContainer;

public interface ApplicationExtension {
    NamedDomainObjectContainer<? extends ApkSigningConfig> getSigningConfigs();
}
