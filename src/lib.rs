//! Correlay, a message-broker driven event correlator. `docs/architecture.md` explains the layers.

pub mod cli;

pub mod draw;
pub mod engine;
pub mod exceptions;
pub mod files;
pub mod message;
pub mod model;
pub mod store;

/// A moment as Unix time, or a length of time, in milliseconds.
pub type Millis = i64;
pub mod feel;
