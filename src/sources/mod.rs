//! Traffic that already exists becomes messages: a broker's, changes in PostgreSQL, and rows of dropped files.
//!
//! `config` reads `*.sources.yaml`, and a `mapping` reshapes each message. The `table` and `folder` readers each run
//! on a thread and hand chunks to a `sink`, which commits a checkpoint with them. A reader that starts over, after
//! any failure, learns from that checkpoint what has taken effect, so nothing is lost or repeated.

mod config;
mod folder;
mod mapping;
mod readers;
mod relay;
mod sink;
mod status;
mod table;

pub use config::{BrokerSource, EventStore, FolderSource, Origin, Sources, TableSource, load};
pub use folder::Rows;
pub use mapping::Mapping;
pub use readers::Readers;
pub use sink::{Checkpoint, Failure, Sink};
pub use status::{Monitor, State, Status};
pub use table::Script;
