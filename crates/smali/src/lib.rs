//! Parses, prints and repairs smali method bodies for dexalloc.
