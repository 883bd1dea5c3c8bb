package standin;

import com.android.build.api.dsl.ApkSigningConfig;
import com.android.build.api.dsl.ApplicationExtension;
import com.android.build.api.variant.SigningConfig;
import java.io.File;
import org.gradle.api.Named;
import org.gradle.api.NamedDomainObjectContainer;
import org.gradle.api.provider.Property;

/** The {@code android} block. It lists variants outright, where AGP multiplies flavours by build types. */
public interface Android extends ApplicationExtension {
    @Override
    NamedDomainObjectContainer<Key> getSigningConfigs();

    NamedDomainObjectContainer<VariantSettings> getVariants();

    interface Key extends ApkSigningConfig {
        void setStoreFile(File file);

        void setStoreType(String type);

        void setStorePassword(String password);

        void setKeyAlias(String alias);

        void setKeyPassword(String password);
    }

    interface VariantSettings extends Named, SigningConfig {
        Property<Boolean> getDebuggable();

        /** The key of {@code keys.p12} that signs the variant; without one it stays unsigned. */
        Property<String> getKeyAlias();
    }
}
