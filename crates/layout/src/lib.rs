//! What the items of a DEX file cost once deflated.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod deflate_model;

pub use deflate_model::DeflateModel;
