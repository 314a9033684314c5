//! How each table and folder source is doing.

use crate::{lock, message::named};
use serde::{Deserialize, Serialize};
use std::{
    sync::{Arc, Mutex},
    time::SystemTime,
};

named! {
    State {
        Standby = "standby",
        Reading = "reading",
        Failing = "failing",
    }
}

/// One source on this worker. The counts run from the worker's start.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = SourceStatus)]
pub struct Status {
    /// The table, the object if there is none, or the folder. No two are alike.
    pub source: String,
    /// `table` or `folder`.
    pub kind: String,
    #[schema(inline)]
    pub state: State,
    /// The records, up to a million, or the files that wait.
    pub backlog: u64,
    /// The age of the oldest of them.
    pub lag_ms: u64,
    /// Records or rows that became messages.
    pub sent: u64,
    /// Records, rows or whole files that could not.
    pub rejected: u64,
    /// How often the reader failed and started over.
    pub faults: u64,
    /// Why it is failing.
    pub problem: Option<String>,
    #[serde(skip)]
    pub(super) oldest: Option<SystemTime>,
}

/// A live view of the sources; clones share it.
#[derive(Debug, Clone, Default)]
pub struct Monitor(Arc<Mutex<Vec<Status>>>);

impl Monitor {
    pub fn snapshot(&self) -> Vec<Status> {
        let mut all = lock(&self.0).clone();
        for status in &mut all {
            let oldest = status.oldest.filter(|_| status.backlog > 0);
            status.lag_ms = oldest.and_then(|since| since.elapsed().ok()).map_or(0, |age| age.as_millis() as u64);
        }
        all
    }

    pub(super) fn add(&self, kind: &str, name: &str) -> Gauge {
        let mut all = lock(&self.0);
        let place = all.len();
        let taken = all.iter().any(|status| status.source == name);
        let source = if taken { format!("{name} ({place})") } else { name.to_owned() };
        all.push(Status {
            source: source.clone(),
            kind: kind.to_owned(),
            state: State::Standby,
            backlog: 0,
            lag_ms: 0,
            sent: 0,
            rejected: 0,
            faults: 0,
            problem: None,
            oldest: None,
        });
        Gauge { monitor: self.clone(), place, source }
    }
}

/// A reader's hold on one source's status.
#[derive(Clone)]
pub(super) struct Gauge {
    monitor: Monitor,
    place: usize,
    pub source: String,
}

impl Gauge {
    pub fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        change(&mut lock(&self.monitor.0)[self.place])
    }

    /// Says that the source works, or why it does not. Only a change is logged.
    pub fn report(&self, problem: Option<String>) {
        let state = if problem.is_some() { State::Failing } else { State::Reading };
        let before = self.update(|status| {
            (std::mem::replace(&mut status.state, state), std::mem::replace(&mut status.problem, problem.clone()))
        });
        match problem {
            _ if before == (state, problem.clone()) => {}
            Some(problem) => tracing::error!(source = self.source, "{problem}"),
            None => tracing::info!(source = self.source, "reading the source"),
        }
    }

    pub fn stand_by(&self) {
        self.update(|status| (status.state, status.problem, status.backlog) = (State::Standby, None, 0));
    }
}
