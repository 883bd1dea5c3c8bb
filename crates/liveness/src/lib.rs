//! Block liveness and sparse liveness for dexalloc.
