//! Turns dexalloc's allocated code into the shortest DEX encoding.

pub mod lines;
