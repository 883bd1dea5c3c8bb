//! The independent verifier and translation validator of dexalloc.
