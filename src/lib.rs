//! Correlay, a message-broker driven event correlator, as a library.
//!
//! [`Correlay`] runs models within your program, with durable state in a folder:
//!
//! ```no_run
//! use correlay::{Correlay, Message, Outcome};
//! use serde_json::json;
//!
//! let correlay = Correlay::open(["models"], "correlay-data")?;
//! let order = Message::new("OrderPlaced", &json!({"order": {"id": 1, "total": 120}}))?;
//! assert_eq!(correlay.publish(order.with_id("order-1"))?.outcome, Outcome::Started);
//! assert!(correlay.instances("Order 1")?[0].waiting.contains(&"await_payment".into()));
//! # Ok::<(), correlay::Error>(())
//! ```
//!
//! `examples/embedded.rs` also works off jobs. What these pages show is the library's interface. The hidden modules
//! are public only for the command, the tests and the benchmarks, and may change in any release;
//! `docs/architecture.md` explains them.

// Input must never end in a panic, and `println!` panics when its reader has gone. A site that is sound says why.
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable))]
#![cfg_attr(not(test), deny(clippy::print_stdout, clippy::print_stderr))]

mod console;
mod embed;
mod http;
mod manager;
mod server;

pub use embed::{Correlay, Error, Instance, Job, Message, Receipt};
pub use message::{Outcome, Reason};

#[doc(hidden)]
pub mod amqp;
#[doc(hidden)]
pub mod bench;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod correlate;
#[doc(hidden)]
pub mod draw;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod exceptions;
#[doc(hidden)]
pub mod feel;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod inspect;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod partition;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod scenario;
#[doc(hidden)]
pub mod sources;
#[doc(hidden)]
pub mod state;
#[doc(hidden)]
pub mod store;

/// A moment as Unix time, or a length of time, in milliseconds.
#[doc(hidden)]
pub type Millis = i64;

/// Locks even after a panic elsewhere: what our mutexes guard is whole between any two statements.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
