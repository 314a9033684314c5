//! The writer: one synchronous loop that takes inputs, has the partition apply them, commits, and only then acks,
//! answers and publishes. `docs/guarantees.md` says what that promises.
//!
//! - `writer` waits for the lease and handles faults; a `term` lasts while it holds the lease.
//! - `pending` holds the inputs that are taken and not yet committed.
//! - A `link` lasts while the broker is connected, with a `ledger` for each queue and the `outbox`.
//! - Other threads reach the writer through a `handle`, with a `request`.
//! - With several partitions, the workers form a `crew` that shares them; `resize` changes their count.

mod config;
mod crew;
mod handle;
mod ledger;
mod link;
mod outbox;
mod packing;
mod pending;
mod records;
mod request;
mod resize;
mod sink;
mod status;
mod term;
mod timing;
mod writer;

pub use config::Config;
pub use crew::{Courier, Crew};
pub use handle::{Handle, Requests};
pub use records::is_paused;
pub use request::{Submission, SubmitError};
pub use resize::{Resized, Stores, resize, under_way};
pub use status::{Histogram, Role, Status};
pub use timing::{Host, SystemHost};
pub use writer::{Fatal, Next, Writer};
