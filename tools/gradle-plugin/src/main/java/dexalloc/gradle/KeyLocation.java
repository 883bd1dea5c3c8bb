package dexalloc.gradle;

import com.android.apksig.ApkSigner;
import com.android.build.api.dsl.ApkSigningConfig;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.gradle.api.provider.ProviderFactory;

/** Where a private key is, and how to open it. This is no record, because a record's text would show the passwords. */
public final class KeyLocation {
    private final File store;
    private final String storeType;
    private final String storePassword;
    private final String alias;
    private final String keyPassword;

    private KeyLocation(File store, String storeType, String storePassword, String alias, String keyPassword) {
        this.store = store;
        this.storeType = storeType;
        this.storePassword = storePassword;
        this.alias = alias;
        this.keyPassword = keyPassword;
    }

    /** The key that Android Studio or a command line passes in, and those of the build script. */
    static List<KeyLocation> all(ProviderFactory providers, Iterable<? extends ApkSigningConfig> configs) {
        List<KeyLocation> keys = new ArrayList<>();
        UnaryOperator<String> injected = name -> providers.gradleProperty("android.injected.signing." + name).getOrNull();
        if (injected.apply("store.file") != null) {
            keys.add(new KeyLocation(
                    new File(injected.apply("store.file")),
                    injected.apply("store.type"),
                    injected.apply("store.password"),
                    injected.apply("key.alias"),
                    injected.apply("key.password")));
        }
        for (ApkSigningConfig config : configs) {
            keys.add(new KeyLocation(
                    config.getStoreFile(),
                    config.getStoreType(),
                    config.getStorePassword(),
                    config.getKeyAlias(),
                    config.getKeyPassword()));
        }
        keys.removeIf(key -> Stream.of(key.store, key.storePassword, key.alias, key.keyPassword).anyMatch(Objects::isNull));
        return keys;
    }

    /** Returns null unless the key's certificate is one of {@code certificates}. */
    ApkSigner.SignerConfig openIfAmong(List<Certificate> certificates) throws IOException, GeneralSecurityException {
        KeyStore keyStore = KeyStore.getInstance(storeType == null ? KeyStore.getDefaultType() : storeType);
        try (InputStream bytes = new FileInputStream(store)) {
            keyStore.load(bytes, storePassword.toCharArray());
        }
        if (keyStore.getCertificate(alias) instanceof X509Certificate certificate
                && certificates.contains(certificate)
                && keyStore.getKey(alias, keyPassword.toCharArray()) instanceof PrivateKey key) {
            return new ApkSigner.SignerConfig.Builder("CERT", key, List.of(certificate)).build();
        }
        return null;
    }

    @Override
    public String toString() {
        return alias + " in " + store;
    }
}
