//! Lets a caller change methods, with no care for which registers are free or in reach.

mod editor;
mod hooks;
pub(crate) mod text;
mod view;

pub use editor::MethodEditor;
pub use hooks::{BlockSite, Frame, Hooks, MethodSite};
pub use view::{Block, Handler, Instruction, Operand, Parameter};
