//! The passes that dexalloc runs before register allocation.
