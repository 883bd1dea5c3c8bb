#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| dexalloc_fuzz::manifest(data));
