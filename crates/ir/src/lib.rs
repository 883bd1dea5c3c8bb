//! The SSA form that dexalloc works on.
