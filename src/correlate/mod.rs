//! Decides who receives a message: the three filters, the indexes behind them, duplicate marks and the buffer.
//! It changes no instance; `partition` hands its decisions to the engine.

pub mod buffer;
pub mod dead;
mod directory;
pub mod ended;
mod evidence;
mod inequalities;
mod listener;
pub mod marks;
pub mod memo;
mod plan;
mod screening;
mod search;
mod selection;
pub mod sequels;
mod source;
pub mod stirring;
pub mod tags;
pub mod waits;
mod wide;

pub use directory::Directory;
pub use evidence::{Check, EventEvidence, Evidence, WaitEvidence};
pub use listener::{Channel, Listener};
pub use plan::Plan;
pub use screening::{Screening, Verdict};
pub use search::{Receiver, Search};
pub use source::Source;
