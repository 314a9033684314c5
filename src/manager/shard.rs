//! The manager's hold on one partition.

use super::{Error, Result, jobs::Loans};
use crate::{
    Millis, lock,
    partition::{self, Catalog, Command, Input, Reply, Settings, Turn},
    runtime::Handle,
    state::{Cache, LargeInstance, Patience, Transaction},
    store::{Fault, Reader},
};
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{sync::watch, time::Instant};

pub(super) struct Shard {
    pub handle: Handle,
    /// In memory alone: storing who fetched a job would cost a commit for each fetch.
    pub loans: Mutex<Loans>,
    /// Kept between queries, since a reader of Redis is a connection.
    idle_readers: Mutex<Vec<Box<dyn Reader>>>,
    /// What a worker that stands by last found deployed, so that it need not compile the models for each query.
    standby_catalog: Mutex<Arc<Catalog>>,
    /// So that the pages of a list of one large instance's timers or holds do not each decode it.
    reusable: Mutex<Option<LargeInstance>>,
}

impl Shard {
    pub fn new(handle: Handle) -> Self {
        let (loans, idle_readers, standby_catalog, reusable) = Default::default();
        Self { handle, loans, idle_readers, standby_catalog, reusable }
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Reader) -> std::result::Result<T, Fault>) -> Result<T> {
        let idle = lock(&self.idle_readers).pop();
        let mut reader = idle.map_or_else(|| self.handle.reader(), Ok)?;
        match read(&mut *reader) {
            Ok(found) => {
                lock(&self.idle_readers).push(reader);
                Ok(found)
            }
            Err(fault) => {
                // What broke this connection has most likely broken the others.
                lock(&self.idle_readers).clear();
                Err(fault.into())
            }
        }
    }

    pub fn catalog(&self) -> Result<Arc<Catalog>> {
        if self.handle.term().is_some() {
            return Ok(self.handle.catalog()?);
        }
        let known = lock(&self.standby_catalog).clone();
        let catalog = self.read(|reader| {
            let mut cache = Cache::default();
            let mut store = Transaction::new(&mut cache, reader, Patience::Endless);
            // A store that was restored may have fewer.
            let known = if Catalog::deployments_in(&mut store) < known.deployments() { Arc::default() } else { known };
            Ok(known.newer(&mut store)?.map_or(known, Arc::new))
        })?;
        *lock(&self.standby_catalog) = catalog.clone();
        Ok(catalog)
    }

    pub fn look<T>(&self, settings: &Settings, look: impl FnOnce(&mut Turn) -> T) -> Result<T> {
        let catalog = self.catalog()?;
        let look = |turn: &mut Turn| {
            turn.state.reuse(lock(&self.reusable).take());
            let (found, reusable) = (look(turn), turn.state.take_reusable());
            *lock(&self.reusable) = reusable;
            found
        };
        self.read(|reader| partition::dry_run(reader, catalog, settings, now(), look))
    }

    /// Gives the reply once the command is committed.
    pub fn order(&self, command: Command) -> Result<Reply> {
        let mut replies = self.handle.submit(vec![Input::Command(command)].into())?;
        replies.pop().ok_or_else(|| Error::unexpected(replies))
    }
}

/// Paces a caller who waits for something to appear in the store.
pub(super) struct Vigil<'a> {
    shards: &'a [Shard],
    commits: Vec<watch::Receiver<()>>,
    last_look: Instant,
    until: Instant,
}

impl<'a> Vigil<'a> {
    /// The longest that a caller may wait.
    pub const LONGEST: Duration = Duration::from_secs(60);
    /// Under load there are far more commits than are worth a look.
    const SPACING: Duration = Duration::from_millis(5);
    /// The commits of another worker ring no bell here, and nor does a loan that runs out.
    const RECHECK: Duration = Duration::from_millis(250);

    /// Make it before the first look.
    pub fn new(shards: &'a [Shard], wait: Duration) -> Self {
        let (commits, now) = (shards.iter().map(|shard| shard.handle.commits()).collect(), Instant::now());
        Self { shards, commits, last_look: now, until: now + wait.min(Self::LONGEST) }
    }

    /// Ends when another look is worthwhile, or with `false` when it is time to give up.
    pub async fn next(&mut self) -> bool {
        if Instant::now() >= self.until || self.shards.iter().any(|shard| shard.handle.is_stopping()) {
            return false;
        }
        let commit = futures_util::future::select_all(self.commits.iter_mut().map(|each| Box::pin(each.changed())));
        // Either way it is time to look.
        let _ = tokio::time::timeout_at(self.until.min(Instant::now() + Self::RECHECK), commit).await;
        tokio::time::sleep_until(self.last_look + Self::SPACING).await;
        self.last_look = Instant::now();
        true
    }
}

pub(super) fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
