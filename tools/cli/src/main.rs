//! The dexalloc command.

fn main() {}
