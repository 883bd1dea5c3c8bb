//! The class hierarchy and type flow analysis of dexalloc.
