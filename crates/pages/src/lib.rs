//! Tables that print as text, JSON or HTML, and the frame of a self-contained page.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod html;
mod table;

pub use html::{changes, cut, grouped, page, section, table, without_packages};
pub use table::{Cell, Object, Table, heading};
