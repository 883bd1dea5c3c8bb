//! Lets a caller change methods, with no care for which registers are free or in reach.

mod added;
mod editor;
mod file;
mod hooks;
mod text;
mod view;

pub use editor::MethodEditor;
pub use hooks::{BlockSite, Frame, Hooks, MethodSite};
pub use view::{Block, Handler, Instruction, Operand, Parameter};

pub(crate) use added::AddedClasses;
pub(crate) use file::{Drafts, FileEdits};
pub(crate) use hooks::Sites;
