//! Times dexalloc beside gzip.

fn main() {}
