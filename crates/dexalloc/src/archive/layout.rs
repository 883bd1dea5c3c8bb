//! What the name of an entry means, in an APK or JAR and in an app bundle.

use crate::Error;
use dexalloc_package::manifest::Manifest;
use dexalloc_package::zip::{Archive, Entry};

pub(super) const BUNDLE_MAPPING: &str =
    "BUNDLE-METADATA/com.android.tools.build.obfuscation/proguard.map";
pub(super) const BUNDLE_R8_METADATA: &str = "BUNDLE-METADATA/com.android.tools/r8.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Apk,
    Jar,
    Bundle,
}

impl Layout {
    pub(super) fn of(archive: &Archive<'_>) -> Layout {
        let has = |name| archive.find(name).is_some();
        if has(Layout::Apk.manifest()) {
            Layout::Apk
        } else if has("BundleConfig.pb") || has(Layout::Bundle.manifest()) {
            Layout::Bundle
        } else {
            Layout::Jar
        }
    }

    /// In a bundle that of the base module, since no other module runs without it.
    pub(super) fn read_manifest(self, archive: &Archive<'_>) -> Result<Manifest, Error> {
        let Some(entry) = archive.find(self.manifest()) else {
            return Ok(Manifest::default());
        };
        Ok(Manifest::parse(&archive.read(entry)?).map_err(|error| error.in_entry(entry.name()))?)
    }

    fn manifest(self) -> &'static str {
        if self == Layout::Bundle {
            "base/manifest/AndroidManifest.xml"
        } else {
            "AndroidManifest.xml"
        }
    }

    /// The files that the runtime loads by itself. Others, as in `assets/`, may be tied to a hash and are left alone.
    pub(super) fn dex_entries<'a>(self, archive: &'a Archive<'_>) -> Vec<&'a Entry> {
        archive
            .entries()
            .iter()
            .filter(|entry| self.is_dex(&entry.name()))
            .collect()
    }

    pub(super) fn is_dex(self, name: &str) -> bool {
        let file = if self == Layout::Bundle {
            in_module(name).strip_prefix("dex/")
        } else {
            Some(name)
        };
        let number = file.and_then(|file| file.strip_prefix("classes")?.strip_suffix(".dex"));
        // The runtime counts from 2; bundletool renumbers the `classes1.dex` of early Gradle plugins.
        let is_counted =
            |number: &str| self == Layout::Bundle || (number != "1" && !number.starts_with('0'));
        number.is_some_and(|number| {
            number.bytes().all(|digit| digit.is_ascii_digit()) && is_counted(number)
        })
    }

    pub(super) fn is_profile(self, name: &str) -> bool {
        let asset = if self == Layout::Bundle {
            in_module(name)
        } else {
            name
        };
        asset == "assets/dexopt/baseline.prof"
            || name == "BUNDLE-METADATA/com.android.tools.build.profiles/baseline.prof"
    }

    /// An app may have no code, as a split with only resources has none. Any other archive without code is a mistake.
    pub(super) fn expect_code(self, archive: &Archive<'_>, code: &[&Entry]) -> Result<(), Error> {
        let has = |ends: &[&str]| {
            archive
                .entries()
                .iter()
                .any(|it| ends.iter().any(|end| it.name().ends_with(end)))
        };
        let hint = match self {
            _ if !code.is_empty() => return Ok(()),
            Layout::Apk if archive.find("classes.jar").is_some() => {
                "it is a library, whose classes.jar needs D8 first"
            }
            Layout::Apk | Layout::Bundle => return Ok(()),
            Layout::Jar if has(&[".class"]) => "compile its class files with D8 or dx first",
            Layout::Jar if has(&[".apk"]) => "unpack it, and pass each APK",
            Layout::Jar => "only classes.dex, classes2.dex and so on at its top level are read",
        };
        Err(Error::new(format!(
            "the archive has no classes.dex: {hint}"
        )))
    }
}

fn in_module(name: &str) -> &str {
    name.split_once('/')
        .filter(|(module, _)| *module != "BUNDLE-METADATA")
        .map_or("", |(_, rest)| rest)
}

/// The folder of a DEX entry, and the first free name in it. The runtime stops at the first number that is missing.
pub(super) fn next_dex_name(beside: &str, is_taken: impl Fn(&str) -> bool) -> (String, String) {
    let folder = &beside[..beside.rfind('/').map_or(0, |slash| slash + 1)];
    let mut names = (2u32..).map(|number| format!("classes{number}.dex"));
    let free = names.find(|name| !is_taken(&format!("{folder}{name}")));
    (folder.to_owned(), free.unwrap_or_default())
}

/// Those under `META-INF` are other versions of a class, which Android ignores.
pub(super) fn is_class(name: &str) -> bool {
    name.ends_with(".class") && !name.starts_with("META-INF/") && name != "module-info.class"
}

pub(super) fn is_code_transparency(name: &str) -> bool {
    name.ends_with("/code_transparency_signed.jwt")
}
