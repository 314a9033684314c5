//! The workers of a namespace that has several partitions. Each is on a roll in the store, and from the roll all work
//! out the same shares. That only says which leases a worker asks for: what keeps writers apart is the commit's fence.

mod courier;
mod relay;

pub use courier::Courier;
pub(super) use relay::Relay;

use super::{Fatal, Handle};
use crate::{
    amqp::{Address, Names, Switchboard},
    partition::check_count,
    store::{Fault, Location, Roll},
};
use std::time::Duration;
use tokio::sync::watch;
use tracing::{info, warn};
use uuid::Uuid;

const BEAT: Duration = Duration::from_millis(250);
const BACKLOG_INTERVAL: Duration = Duration::from_secs(2);

/// The workers that share the partitions, oldest first.
#[derive(Debug, Clone, Default, PartialEq)]
struct Shares(Vec<Uuid>);

impl Shares {
    fn worker_of(&self, partition: usize) -> Option<Uuid> {
        self.0.get(partition.checked_rem(self.0.len())?).copied()
    }
}

/// This worker's part in the crew.
pub struct Crew {
    worker: Uuid,
    handles: Vec<Handle>,
    roll: Roll,
    shares: watch::Sender<Shares>,
    /// Without a broker, partitions reach each other only within one worker, so the oldest takes them all.
    most_workers: usize,
    /// Whether the leading partition has stored the count.
    is_founded: bool,
}

impl Crew {
    /// From now on the writers of `handles`, one for each partition, ask only for this worker's share of the leases,
    /// and what is submitted to a handle reaches the partition's owner. Call it within a tokio runtime.
    pub fn join(handles: &[Handle], location: &Location, broker: Option<(Address, Names)>) -> Result<Self, Fault> {
        let since = jiff::Timestamp::now().as_microsecond().unsigned_abs();
        let worker = Uuid::from_u64_pair(since, Uuid::new_v4().as_u64_pair().1);
        let (roll, shares) = (location.roll()?, watch::Sender::default());
        let switchboard = broker.map(|(address, names)| Switchboard::new(address, names, worker));
        let most_workers = if switchboard.is_some() { usize::MAX } else { 1 };
        handles.iter().for_each(|handle| handle.set_wanted(false));
        if let Some(switchboard) = &switchboard {
            tokio::spawn(count_backlogs(handles.to_vec(), switchboard.clone()));
        }
        Relay::install(handles, worker, shares.subscribe(), switchboard);
        Ok(Self { worker, handles: handles.to_vec(), roll, shares, most_workers, is_founded: false })
    }

    /// Stays on the roll until the first writer is asked to stop. The others drop a worker that is silent for `lease`.
    pub fn run(mut self, lease: Duration) -> Result<(), Fatal> {
        let mut last = None;
        let result = loop {
            // After any other fault the shares stay as they are, and the writers say what is wrong with the store.
            if let Err(Fault::Unusable(reason)) =
                self.roll.attend(self.worker, lease).and_then(|workers| self.follow(workers, &mut last))
            {
                break Err(Fatal(reason));
            } else if self.handles[0].wait_for_stop(BEAT) {
                break Ok(());
            }
        };
        if let Err(fault) = self.roll.attend(self.worker, Duration::ZERO) {
            warn!("the other workers will notice late that this one has gone: {fault}");
        }
        result
    }

    fn follow(&mut self, mut workers: Vec<Uuid>, last: &mut Option<Shares>) -> Result<(), Fault> {
        workers.sort_unstable();
        workers.truncate(self.most_workers);
        let shares = Shares(workers);
        // After an outage of the store, the roll fills again over one beat. Acting on it then would move partitions twice.
        if last.replace(shares.clone()).is_some_and(|last| last != shares) {
            return Ok(());
        }
        self.is_founded = self.is_founded || check_count(&mut *self.handles[0].reader()?, self.handles.len() as u32)?;
        let is_mine = |partition: &usize| shares.worker_of(*partition) == Some(self.worker);
        for (partition, handle) in self.handles.iter().enumerate() {
            handle.set_wanted(is_mine(&partition) && (partition == 0 || self.is_founded));
        }
        if *self.shares.borrow() != shares {
            let share: Vec<usize> = (0..self.handles.len()).filter(is_mine).collect();
            info!(workers = shares.0.len(), ?share, "sharing the partitions");
            self.shares.send_replace(shares);
        }
        Ok(())
    }
}

/// A writer counts its own backlog. This counts those of the others' partitions, so that each worker can tell the whole.
async fn count_backlogs(handles: Vec<Handle>, switchboard: Switchboard) {
    loop {
        for (partition, handle) in (0..).zip(&handles).filter(|(_, handle)| handle.term().is_none()) {
            if let Some(backlog) = switchboard.backlog(partition).await {
                handle.lock_status().backlog = backlog;
            }
        }
        tokio::time::sleep(BACKLOG_INTERVAL).await;
    }
}
