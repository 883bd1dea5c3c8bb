//! Names from an app, as text.

use dexalloc_dex::decode_mutf8;
pub use dexalloc_dex::printable;

/// `com.example.Foo` for `Lcom/example/Foo;`.
pub(crate) fn class_name(descriptor: &[u8]) -> String {
    let name = descriptor
        .strip_prefix(b"L")
        .and_then(|name| name.strip_suffix(b";"))
        .unwrap_or(descriptor);
    decode_mutf8(name).replace('/', ".")
}
