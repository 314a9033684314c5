//! What operators ask and order, whatever carries it: the HTTP API, the console and embedding programs share this.
//!
//! A query reads committed state beside the writer, so it works on a worker that stands by too. Every list is a walk
//! along an index (`page`). A change is an input to the writer of the partition that `routing` names.
//! Methods block unless they are `async`; async code calls the others through [`Manager::run`].

mod actions;
mod dead;
mod error;
mod filter;
mod instances;
mod jobs;
mod messages;
mod metrics;
mod monitor;
mod page;
mod processes;
mod publish;
mod routing;
mod schedule;
mod search;
mod sent;
mod shard;

pub use actions::{Action, Done, Refused};
pub use dead::{DeadFilter, DeadView};
pub use error::{Error, Result};
pub use filter::InstanceFilter;
pub use instances::{HistoryLine, InstanceDetail, InstanceRecord, TaskView};
pub use jobs::{Fetch, JobView};
pub use messages::{BufferedView, JournalLine, MessageView, seek_to_the_end};
pub use monitor::{Overview, PartitionStatus};
pub use page::{Cursor, Moment, Page, Paging};
pub use processes::{ElementStats, FilterCounts, ProcessDetail, ProcessView};
pub use schedule::{HoldFilter, HoldView, TimerView};
pub use search::Found;
pub use sent::{Exchange, SentFilter, SentView};

use crate::{
    partition::{Catalog, Settings, Turn},
    runtime::Handle,
    sources,
};
use shard::Shard;
use std::sync::{Arc, Mutex, OnceLock};
use tokio::sync::Semaphore;

/// How many calls of [`Manager::run`] work at once, each with a thread and a connection to the store.
const MOST_AT_ONCE: usize = 32;

/// Clones share everything.
#[derive(Clone)]
pub struct Manager(Arc<Shared>);

struct Shared {
    /// By the number of the partition; never empty.
    shards: Vec<Shard>,
    /// The writers' own, so that a dry run decides as they would.
    settings: Settings,
    sources: sources::Monitor,
    /// Told to us on a beat, so that no query has to read the roll.
    standbys: Mutex<Vec<String>>,
    /// Keeps a flood of queries from opening a connection to the store for each.
    turns: Arc<Semaphore>,
    /// [`crate::state::Totals::inherited`], once it has been read.
    inherited: OnceLock<u64>,
}

impl Manager {
    /// `handles` has one for each partition, in their order, whose writers have been made with `settings`.
    pub fn new(handles: Vec<Handle>, mut settings: Settings, sources: sources::Monitor) -> Self {
        assert!(!handles.is_empty(), "there is at least one partition");
        settings.has_broker = handles[0].status().connected.is_some();
        let shards = handles.into_iter().map(Shard::new).collect();
        Self(Arc::new(Shared {
            shards,
            settings,
            sources,
            standbys: Mutex::default(),
            turns: Arc::new(Semaphore::new(MOST_AT_ONCE)),
            inherited: OnceLock::new(),
        }))
    }

    /// Calls blocking methods from async code.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> Result<T> + Send + 'static) -> Result<T> {
        let (manager, turn) = (self.clone(), self.0.turns.clone().acquire_owned().await);
        let work = move || {
            let _turn = turn;
            work(&manager)
        };
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|failure| Err(Error::Bug(failure.to_string())))
    }

    /// What is deployed.
    pub fn catalog(&self) -> Result<Arc<Catalog>> {
        self.0.shards[0].catalog()
    }

    /// Lets `look` read the partition that holds an instance. What it changes is thrown away.
    pub fn look_at<T>(&self, id: u64, look: impl FnOnce(&mut Turn) -> T) -> Result<T> {
        self.holder(crate::state::names::instance, id)?.look(&self.0.settings, look)
    }

    /// As [`Self::look_at`], for every partition in turn.
    pub fn look_at_all<T>(&self, mut look: impl FnMut(&mut Turn) -> T) -> Result<Vec<T>> {
        self.0.shards.iter().map(|shard| shard.look(&self.0.settings, &mut look)).collect()
    }
}
