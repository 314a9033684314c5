//! Runs instances. A command goes in; the instances that it reaches come to rest; effects come out.
//!
//! An `instance` is a tree of tokens, one for each active element. `commands` turns a command into `step`s, and `run`
//! takes them from a stack until none is left. Every element goes through the same steps (`lifecycle`); what each kind
//! does in the middle is in `elements`. A step is a value, so one that fails is kept in a hold, and one that meets a
//! suspension is kept until the end of it.

mod catching;
mod commands;
mod data;
mod elements;
mod expressions;
mod holds;
mod instance;
mod interface;
mod lifecycle;
mod limits;
mod migration;
mod milestone;
mod procedures;
mod run;
mod step;
mod termination;

pub use holds::HoldKind;
pub use instance::{Happening, HistoryEntry, HoldView, Instance, JobView, Memo, State, TimerKind, TimerView};
pub use interface::*;
pub use milestone::*;
pub use run::apply;
