//! BPMN processes in the form that the engine runs: checked, compiled and immutable.

mod element;
mod event;
mod item_type;
mod lint;
mod load;
mod process;
mod readings;
mod schedule;
pub(crate) mod xml;

pub use element::*;
pub use event::*;
pub use item_type::ItemType;
pub use lint::warnings;
pub use load::load;
pub use process::*;
pub use readings::{Reading, Readings};
pub use schedule::{Schedule, parse_moment};
