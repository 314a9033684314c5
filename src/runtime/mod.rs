//! The writer: one synchronous loop that takes inputs, has the partition apply them, commits, and only then acks,
//! answers and publishes. `docs/guarantees.md` says what that promises.
//!
//! - `writer` waits for the lease and handles faults; a `term` lasts while it holds the lease.
//! - `pending` holds the inputs that are taken and not yet committed.
//! - A `link` lasts while the broker is connected, with a `ledger` for each queue and the `outbox`.
//! - Other threads reach the writer through a `handle`.

mod config;
mod handle;
mod ledger;
mod link;
mod outbox;
mod packing;
mod pending;
mod records;
mod sink;
mod status;
mod term;
mod timing;
mod writer;

pub use config::Config;
pub use handle::{Checkpoint, Handle, OpenReader, Requests, Submission, SubmitError};
pub use records::is_paused;
pub use status::{Histogram, Role, Status};
pub use timing::{Host, SystemHost};
pub use writer::{Fatal, Next, Writer};
