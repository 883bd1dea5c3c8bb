//! Criterion benchmarks of each stage of dexalloc.
