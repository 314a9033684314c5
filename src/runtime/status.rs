use std::{collections::BTreeSet, time::Duration};

/// What a writer is doing, as of its last step.
#[derive(Debug, Clone, Default)]
pub struct Status {
    pub role: Role,
    /// Why the store takes no commits now.
    pub store_trouble: Option<String>,
    /// Whether the broker is connected. `None` if there is no broker.
    pub connected: Option<bool>,
    /// Why the broker is not connected.
    pub broker_trouble: Option<String>,
    /// Messages that wait in the broker's queues, as counted a few seconds ago.
    pub backlog: u64,
    /// Messages that are published and not yet confirmed.
    pub unconfirmed: usize,
    /// Whether intake is paused.
    pub paused: bool,
    /// The readers that have yet to send what came before this term, or during a pause. Timers wait for them.
    pub readers_behind: BTreeSet<usize>,
    /// Commits since this process started.
    pub commits: u64,
    /// From when an input reaches this process until it is committed.
    pub latency: Histogram,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Role {
    #[default]
    Starting,
    /// `owner` is the label of the worker that holds the lease.
    Standby {
        owner: Option<String>,
    },
    /// `term` grows whenever this process takes the lease anew.
    Owner {
        term: u64,
    },
    Stopped,
}

const BOUND_COUNT: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Histogram {
    /// For each of [`Self::BOUNDS`], the samples within it and past the one before; then those past all.
    pub counts: [u64; BOUND_COUNT + 1],
    pub sum: Duration,
}

impl Histogram {
    pub const BOUNDS: [Duration; BOUND_COUNT] = {
        const fn ms(millis: u64) -> Duration {
            Duration::from_millis(millis)
        }
        [ms(1), ms(2), ms(5), ms(10), ms(25), ms(50), ms(100), ms(250), ms(500), ms(1000), ms(5000), ms(30_000)]
    };

    pub(super) fn record(&mut self, latency: Duration, samples: u32) {
        self.counts[Self::BOUNDS.partition_point(|bound| *bound < latency)] += u64::from(samples);
        self.sum = self.sum.saturating_add(latency.saturating_mul(samples));
    }
}
