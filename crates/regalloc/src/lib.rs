//! The register allocator of dexalloc.
