//! BPMN processes in the form that the engine runs: checked, compiled and immutable.

mod element;
mod event;
mod process;

pub use element::*;
pub use event::*;
pub use process::*;
