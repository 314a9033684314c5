//! Correlay, a message-broker driven event correlator. `docs/architecture.md` explains the layers.

pub mod amqp;
pub mod bench;
pub mod cli;
pub mod console;
pub mod correlate;
pub mod draw;
pub mod engine;
pub mod exceptions;
pub mod feel;
pub mod files;
pub mod http;
pub mod inspect;
pub mod manager;
pub mod message;
pub mod model;
pub mod partition;
pub mod runtime;
pub mod scenario;
pub mod sources;
pub mod state;
pub mod store;

/// A moment as Unix time, or a length of time, in milliseconds.
pub type Millis = i64;
