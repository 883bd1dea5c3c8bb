//! Test support for dexalloc: the ART oracle, generated programs and mutants.
