package com.android.build.api.dsl;

import java.io.File;
import org.gradle.api.Named;

public interface ApkSigningConfig extends Named {
    File getStoreFile();

    String getStoreType();

    String getStorePassword();

    String getKeyAlias();

    String getKeyPassword();
}
