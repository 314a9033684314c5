//! Measures `correlay serve` on the user's own servers.
//!
//! A `workload` is data: a model, the messages that prepare it, those that are timed, and the counts that must come
//! of them. A `trial` plays one in a namespace of its own, on a `worker` that is the real command in a child process.

mod models;
mod trial;
mod worker;
mod workloads;

pub use trial::measure;
pub use workloads::{BASELINE, WORKLOADS, Workload};

use serde::Serialize;

/// Where and how workloads are measured.
pub struct Plan {
    pub amqp: String,
    pub redis: String,
    pub accept_data_loss: bool,
    pub size: Size,
    /// The worker runs while the timed messages are published. Otherwise it starts on their backlog.
    pub live: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Size {
    /// How many messages are timed.
    pub count: u64,
    /// How many instances wait for them; at least `count`.
    pub waiting: u64,
}

/// What is absent could not be had on this system, or means nothing for the workload.
#[derive(Debug, Serialize)]
pub struct Measurement {
    pub workload: &'static str,
    /// The timed messages, or the receivers of a broadcast.
    pub count: u64,
    pub seconds: f64,
    pub per_second: f64,
    /// `per_second` over that of the [`BASELINE`] in the same run.
    pub ratio: Option<f64>,
    /// Microseconds of CPU for each of `count`.
    pub worker_micros: Option<f64>,
    /// The same for the whole Redis server, whoever else uses it.
    pub redis_micros: Option<f64>,
    /// The most memory that the worker ever had resident, preparation included.
    pub worker_peak_bytes: Option<u64>,
    /// How much Redis grew for each prepared instance beyond its variables, with its duplicate mark and the journal.
    pub redis_bytes_per_instance: Option<u64>,
    /// How many messages went to the dead queue while the clock ran.
    pub dead: u64,
}
