//! Under load, the next batch is applied while the store takes the commit of this one.
//!
//! The next batch first makes the reads that it can foresee, through an overlay of the commit, since the store could
//! not answer them while it commits. Then the commit goes out on a thread of its own. Any later read waits for it, so
//! the store sees its calls in one order, whatever the timing. Only a store that reads beside its commits gets both at
//! once. The batch counts only if the commit succeeds.
//!
//! The commit's thread also acks and publishes, so that the broker's work falls beside the rest of the batch too.

use super::{Term, commit::release};
use crate::{
    feel::Text,
    partition::Batch,
    runtime::{outbox::Packed, writer::Parts},
    store::{Counters, Fault, Found, JournalEntry, Overlay, Owner, Reader, Reads, Store, Writes},
};
use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    thread::{self, Scope, ScopedJoinHandle},
};

/// Overlapping delays a commit and its answers, so both batches must be at least this part of a full one.
const LEAST_SHARE: usize = 8;

impl Term {
    /// Takes the next inputs if `writes` is large, and tells whether there is enough to do meanwhile.
    pub(super) fn gathers_next(&mut self, parts: &mut Parts, writes: &Writes) -> bool {
        let least = parts.config.batch.div_ceil(LEAST_SHARE);
        let is_steady = self.catalog.is_some() && !self.paused && !self.pending.is_tracing_panic();
        if !is_steady || writes.records.len() < least {
            return false;
        }
        if self.pending.is_empty() {
            self.take_inputs(parts, parts.host.steady());
            self.may_take_more = true;
        }
        let has_inputs = self.pending.next(least).len() == least;
        self.partition.as_ref().is_some_and(|partition| has_inputs || self.may_work_on(partition))
    }

    /// Commits `writes`, and leaves the next batch in `self.ahead`. If that one fails or panics it is only dropped:
    /// the next step applies it again, alone, and deals with what happens then.
    pub(super) fn commit_overlapped(
        &mut self,
        parts: &mut Parts,
        writes: &Writes,
        parcel: &mut Option<Packed>,
    ) -> Result<(), Fault> {
        let (owner, number, now) = (&self.owner, self.committed + 1, parts.host.now());
        let (partition, inputs) = (self.partition.take(), self.pending.next(2 * parts.config.batch));
        let mut then = || release(&mut self.link, &mut self.outbox, parcel);
        let (applied, committed) = thread::scope(|scope| {
            let (beside, progress) = (parts.store.beside(), Progress::Unsent(&mut *parts.store, &mut then));
            let mut store = Committing { scope, owner, number, writes, overlay: Overlay::of(writes), beside, progress };
            if store.beside.is_some() {
                store.foreseen();
            }
            let applied = partition.and_then(|mut partition| {
                let batch: Batch =
                    catch_unwind(AssertUnwindSafe(|| partition.apply(&mut store, now, inputs))).ok()?.ok()?;
                Some((partition, batch))
            });
            (applied, store.landed().map(drop))
        });
        (self.partition, self.ahead) = applied.filter(|_| committed.is_ok()).unzip();
        committed
    }
}

/// The store, while a commit is on its way to it.
struct Committing<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    owner: &'env Owner,
    number: u64,
    writes: &'env Writes,
    overlay: Overlay<'env>,
    beside: Option<Box<dyn Reader>>,
    progress: Progress<'scope, 'env>,
}

enum Progress<'scope, 'env> {
    /// With what follows the commit at once, if it succeeds.
    Unsent(&'env mut dyn Store, &'env mut (dyn FnMut() + Send)),
    Sent(ScopedJoinHandle<'scope, Result<&'env mut dyn Store, Fault>>),
    Over(Result<&'env mut dyn Store, Fault>),
}

impl<'scope, 'env> Committing<'scope, 'env> {
    fn advance(&mut self, step: impl FnOnce(Progress<'scope, 'env>) -> Progress<'scope, 'env>) {
        self.progress = step(mem::replace(&mut self.progress, Progress::Over(Err(bug()))));
    }

    /// Waits for the commit.
    fn landed(&mut self) -> Result<&mut dyn Store, Fault> {
        self.foreseen();
        self.advance(|progress| match progress {
            Progress::Sent(thread) => Progress::Over(thread.join().unwrap_or_else(|_| Err(bug()))),
            other => other,
        });
        match &mut self.progress {
            Progress::Over(Ok(store)) => Ok(*store),
            Progress::Over(Err(fault)) => Err(fault.clone()),
            _ => Err(bug()),
        }
    }
}

fn bug() -> Fault {
    Fault::Unusable("committing hit a bug in Correlay".into())
}

impl Reader for Committing<'_, '_> {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        match (&mut self.beside, &mut self.progress) {
            (Some(beside), _) => self.overlay.read(&mut **beside, reads),
            (None, Progress::Unsent(store, _)) => self.overlay.read(*store, reads),
            _ => self.landed()?.read(reads),
        }
    }

    fn foreseen(&mut self) {
        let Self { scope, owner, number, writes, .. } = *self;
        self.advance(|progress| {
            let Progress::Unsent(store, then) = progress else { return progress };
            let commit = move || store.commit(owner, number, writes).inspect(|()| then()).map(|()| store);
            let spawned = thread::Builder::new().name("commit".into()).spawn_scoped(scope, commit);
            spawned.map_or_else(|error| Progress::Over(Err(Fault::Unreachable(error.to_string()))), Progress::Sent)
        });
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        self.landed()?.counters(group)
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        self.landed()?.journal(from, limit)
    }

    fn owner(&mut self) -> Result<Option<Owner>, Fault> {
        self.landed()?.owner()
    }
}
