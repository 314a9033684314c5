//! One spell as the holder of the lease.

mod commit;
mod intake;
mod overlap;

use super::{
    Next,
    link::Link,
    outbox::Outbox,
    pending::{Origin, Pending},
    records::Record,
    timing::Backoff,
    writer::Parts,
};
use crate::{
    Millis,
    partition::{Batch, Catalog, Command, Input, Partition},
    store::{Fault, Owner},
};
use commit::Staged;
use std::sync::Arc;
use uuid::Uuid;

/// The lease is renewed this many times within its length.
const RENEWALS: Millis = 5;

/// Why a step did not finish.
pub(super) enum Setback {
    Store(Fault),
    /// A panic that could not be traced to an input.
    Bug,
    Fatal(String),
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Store(fault)
    }
}

pub(super) struct Term {
    owner: Owner,
    number: u64,
    /// The number of the last commit.
    committed: u64,
    /// When the lease was last renewed, on the steady clock, as are all the times here.
    pub renewed: Millis,
    /// `None` after anything that may have left it ahead of the store.
    partition: Option<Partition>,
    /// Known once the models are deployed, and only then does the term serve.
    catalog: Option<Arc<Catalog>>,
    /// The store's id, if it is new and still to be written.
    new_origin: Option<Uuid>,
    pending: Pending,
    /// `pending` was filled before the last commit, so more may have come.
    may_take_more: bool,
    /// What the front of `pending` did, if it was applied during the last commit. The partition includes it.
    ahead: Option<Batch>,
    /// A commit that has not been answered. Nothing else happens until it is.
    staged: Option<Staged>,
    outbox: Outbox,
    /// When confirmed parcels get a commit of their own, if none has come by then.
    sweep_at: Option<Millis>,
    link: Option<Link>,
    reconnect: Backoff,
    /// The earliest time for the next `Due`.
    due_after: Millis,
    paused: bool,
}

impl Term {
    pub fn begin(parts: &mut Parts, owner: Owner, number: u64, committed: u64) -> Result<Self, Fault> {
        let origin: Option<Uuid> = Record::Origin.read(&mut *parts.store)?.map(Uuid::from_bytes);
        let paused = super::is_paused(&mut *parts.store)?;
        parts.handle.lock_status().readers_behind = (0..parts.config.readers).collect();
        let mut pending = Pending::default();
        let deploy = Command::Deploy { files: parts.config.files.clone(), at_start: true };
        pending.push(Origin::Start, [Input::Command(deploy)]);
        Ok(Self {
            number,
            committed,
            renewed: parts.host.steady(),
            partition: None,
            catalog: None,
            new_origin: origin.is_none().then_some(owner.id),
            pending,
            may_take_more: false,
            ahead: None,
            staged: None,
            outbox: Outbox::new(origin.unwrap_or(owner.id)),
            sweep_at: None,
            link: None,
            reconnect: Backoff::default(),
            due_after: 0,
            paused,
            owner,
        })
    }

    /// Whether a clean stop has nothing left to do.
    pub fn is_finished(&self) -> bool {
        self.link.is_none() && self.staged.is_none() && self.pending.is_empty()
    }

    pub fn step(&mut self, parts: &mut Parts) -> Result<Next, Setback> {
        if self.staged.is_none() {
            let now = parts.host.steady();
            self.renew(parts, now)?;
            if self.partition.is_none() {
                self.partition = Some(Partition::open(&mut *parts.store, parts.config.settings.clone())?);
            }
            if self.catalog.is_some() {
                self.tend_link(parts, now)?;
                let has_room = std::mem::take(&mut self.may_take_more) || self.pending.is_empty();
                if has_room && self.ahead.is_none() {
                    self.take_inputs(parts, now);
                }
            }
            if !self.has_work(now) {
                return Ok(self.rest(parts, now));
            }
            self.stage(parts, now)?;
        }
        self.commit(parts)?;
        Ok(Next::Now)
    }

    /// Never call this while a commit is in doubt: it could not be told from a commit of another worker.
    fn renew(&mut self, parts: &mut Parts, now: Millis) -> Result<(), Fault> {
        if now >= self.renew_at(parts) {
            // The lease may have lapsed, and another worker may have come and gone.
            if parts.lease(&self.owner)? != Some(self.committed) {
                return Err(Fault::Fenced);
            }
            self.renewed = now;
        }
        Ok(())
    }

    fn renew_at(&self, parts: &Parts) -> Millis {
        self.renewed + parts.config.lease / RENEWALS
    }

    fn has_work(&self, now: Millis) -> bool {
        !self.pending.is_empty()
            || self.ahead.is_some()
            || self.partition.as_ref().is_some_and(|partition| self.may_work_on(partition))
            || self.link.as_ref().is_some_and(Link::has_changed)
            || self.sweep_at.is_some_and(|at| at <= now)
    }

    /// Whether work that needs no input goes on. Intake waits for a full outbox, and so does this, or a mass expiry
    /// would keep the outbox full and new messages out. Chores wait sooner, so that new messages find the broker free.
    fn may_work_on(&self, partition: &Partition) -> bool {
        if partition.has_agenda() { !self.outbox.is_full() } else { partition.is_busy() && !self.outbox.is_loaded() }
    }

    fn rest(&self, parts: &Parts, now: Millis) -> Next {
        if self.is_finished() && parts.is_leaving {
            return Next::Now;
        }
        let link = match &self.link {
            Some(link) => link.wake_at(),
            None => parts.broker.as_ref().map(|_| self.reconnect.next_attempt),
        };
        let times = [link, self.sweep_at, self.due_at(parts, now)].into_iter().flatten();
        Next::Sleep((times.fold(self.renew_at(parts), Millis::min) - now).max(1))
    }
}
