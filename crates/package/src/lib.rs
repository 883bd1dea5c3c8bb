//! Archives, manifests, baseline profiles and mapping files for dexalloc.
