//! What the name of a class tells of the Android platform.

use hashbrown::HashMap;
use std::sync::LazyLock;

/// Each line has a package, an API level, and the classes that came with that level and are still in the API.
/// `scripts/platform-classes` makes it. A class that it lacks counts as missing, which is the safe side.
const API_CLASSES: &str = include_str!("platform-classes.txt");

/// Each line has a type that classes with a finaliser commonly extend or implement, and then the types directly above it
/// at any API level, apart from `Object`. They are from the SDK's `api-versions.xml` for level 29, and from the
/// declarations of levels 21 to 37. Every type that a line names has a line of its own.
const SUPERTYPES: &str = include_str!("platform-supertypes.txt");

/// The packages that Android's build allows on the boot class path, whose classes win over an app's copy.
///
/// It also allows all of `com.google.android`, where most of an app's libraries lie. Of that, only the packages that
/// the framework has had are listed.
const BOOT_PACKAGES: [&str; 35] = [
    "Landroid/",
    "Lcom/android/",
    "Lcom/google/android/collect/",
    "Lcom/google/android/gdata",
    "Lcom/google/android/gles_jni/",
    "Lcom/google/android/mms/",
    "Lcom/google/android/net/",
    "Lcom/google/android/rappor/",
    "Lcom/google/android/util/",
    "Lcom/google/i18n/phonenumbers/",
    "Lcom/google/vr/platform",
    "Lcom/google/wear/",
    "Lcom/sun/",
    "Ldalvik/",
    "Lgov/nist/",
    "Ljava/",
    "Ljavax/",
    "Ljdk/",
    "Ljunit/",
    "Llibcore/",
    "Lorg/apache/commons/codec/",
    "Lorg/apache/commons/logging/",
    "Lorg/apache/harmony/",
    "Lorg/apache/http/",
    "Lorg/apache/xalan/",
    "Lorg/apache/xml/",
    "Lorg/apache/xpath/",
    "Lorg/bouncycastle/",
    "Lorg/ccil/cowan/tagsoup/",
    "Lorg/chromium/arc/",
    "Lorg/json/",
    "Lorg/kxml2/",
    "Lorg/w3c/dom/",
    "Lorg/xml",
    "Lsun/",
];

/// Libraries that only apps carry, though they lie in those packages.
const BUNDLED_PACKAGES: [&str; 8] = [
    "Landroid/arch/",
    "Landroid/databinding/",
    "Landroid/support/",
    "Lcom/android/billingclient/",
    "Lcom/android/installreferrer/",
    "Lcom/android/tools/r8/",
    "Lcom/android/volley/",
    "Ljavax/inject/",
];

/// Whether a device may have a class of this name, which it would load in the place of the app's.
pub(crate) fn may_define(descriptor: &[u8]) -> bool {
    let is_in = |packages: &[&str]| {
        packages
            .iter()
            .any(|package| descriptor.starts_with(package.as_bytes()))
    };
    is_in(&BOOT_PACKAGES) && !is_in(&BUNDLED_PACKAGES)
}

/// The API level from which every device has the class, if that is known.
pub(crate) fn first_level(descriptor: &[u8]) -> Option<u8> {
    /// By package, each level with the names of its classes.
    type Packages = HashMap<&'static str, Vec<(u8, Vec<&'static str>)>>;
    static PACKAGES: LazyLock<Packages> = LazyLock::new(|| {
        let mut packages = Packages::new();
        for line in API_CLASSES.lines() {
            let mut words = line.split(' ');
            if let (Some(package), Some(Ok(level))) = (words.next(), words.next().map(str::parse)) {
                let rows = packages.entry(package).or_default();
                rows.push((level, words.collect()));
            }
        }
        packages
    });
    let path = descriptor.strip_prefix(b"L")?.strip_suffix(b";")?;
    let (package, name) = str::from_utf8(path).ok()?.rsplit_once('/')?;
    let mut rows = PACKAGES.get(package)?.iter();
    let (level, _) = rows.find(|(_, names)| names.binary_search(&name).is_ok())?;
    Some(*level)
}

/// The descriptors of all types of the API above this one, apart from `Object`, if they are known.
pub(crate) fn supertypes(descriptor: &[u8]) -> Option<Vec<String>> {
    let path = descriptor.strip_prefix(b"L")?.strip_suffix(b";")?;
    if path == b"java/lang/Object" {
        return Some(Vec::new());
    }
    let mut lines = SUPERTYPES.lines().map(|line| line.split(' '));
    let line = lines.find(|line| line.clone().next().map(str::as_bytes) == Some(path))?;
    let mut all = Vec::new();
    for name in line.skip(1) {
        let descriptor = format!("L{name};");
        all.extend(supertypes(descriptor.as_bytes())?);
        all.push(descriptor);
    }
    Some(all)
}

/// The names of the final methods of a class that apps can extend on every device. Any other class gives `None`.
pub(crate) fn final_methods(
    descriptor: &[u8],
) -> Option<impl Iterator<Item = &'static [u8]> + Clone + use<>> {
    const OF_OBJECT: [&str; 4] = ["getClass", "notify", "notifyAll", "wait"];
    let own: &[&str] = match descriptor {
        b"Ljava/lang/Object;" => &[],
        b"Ljava/lang/Enum;" => &[
            "clone",
            "compareTo",
            "describeConstable",
            "equals",
            "finalize",
            "getDeclaringClass",
            "hashCode",
            "name",
            "ordinal",
        ],
        b"Ljava/io/IOException;"
        | b"Ljava/lang/Error;"
        | b"Ljava/lang/Exception;"
        | b"Ljava/lang/IllegalArgumentException;"
        | b"Ljava/lang/IllegalStateException;"
        | b"Ljava/lang/RuntimeException;"
        | b"Ljava/lang/Throwable;" => &["addSuppressed", "getSuppressed"],
        _ => return None,
    };
    Some(OF_OBJECT.iter().chain(own).map(|name| name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_the_level_that_brought_it() {
        for (descriptor, level) in [
            ("Ljava/lang/Object;", Some(1)),
            ("Ljava/util/ArrayDeque;", Some(9)),
            ("Ljava/lang/ReflectiveOperationException;", Some(19)),
            ("Ljava/util/Optional;", Some(24)),
            ("Landroid/view/View$OnClickListener;", Some(1)),
            ("Landroid/window/OnBackAnimationCallback;", Some(34)),
            ("Lorg/apache/http/HttpEntity;", None),
            ("Ljava/util/NoSuchClass;", None),
        ] {
            assert_eq!(first_level(descriptor.as_bytes()), level, "{descriptor}");
        }
    }

    #[test]
    fn supertypes_are_known_all_the_way_up_or_not_at_all() {
        for name in SUPERTYPES.split_whitespace() {
            let descriptor = format!("L{name};");
            assert!(supertypes(descriptor.as_bytes()).is_some(), "{name}");
        }
        let above_a_service = supertypes(b"Landroid/app/IntentService;").unwrap();
        assert!(above_a_service.contains(&"Landroid/content/Context;".to_owned()));
        assert_eq!(supertypes(b"Landroid/widget/Button;"), None);
    }

    #[test]
    fn the_table_is_sorted_and_lies_in_the_boot_packages() {
        for line in API_CLASSES.lines() {
            let words: Vec<&str> = line.split(' ').collect();
            assert!(words[2..].is_sorted(), "{line}");
            assert!(may_define(format!("L{}/A;", words[0]).as_bytes()), "{line}");
        }
    }
}
