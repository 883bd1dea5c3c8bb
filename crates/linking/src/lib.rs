//! What a device will make of a name: the class hierarchy, and the resolution of fields and methods.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod class_file;
mod classes;
mod dex_file;
mod methods;
mod symbols;

pub use class_file::{define_class_file, is_class_file};
pub use classes::{
    Class, ClassTable, FieldDef, MethodDef, Name, Origin, ResolvedField, TypeId, TypeKind,
};
pub use methods::{ResolvedMethod, Signature, Unused};
pub use symbols::{FieldRef, Method, MethodRef, Proto, Symbols};
