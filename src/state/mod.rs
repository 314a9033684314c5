//! A partition's state as one batch sees it: what is committed, read through a cache, under the batch's own changes.

mod cache;
mod floors;
mod instances;
pub mod names;
mod pile;
pub mod roster;
mod seat;
mod shortlists;
mod tally;
mod transaction;
mod versions;
mod window;

pub use cache::Cache;
pub use floors::{Level, Row, View};
pub use instances::{LargeInstance, Settled};
pub use pile::Pile;
pub use seat::{MAX_PARTITIONS, Seat, Stream};
pub use shortlists::Sieve;
pub use tally::{Resizing, Tally, Totals};
pub use transaction::{CROWD, Patience, Transaction};
pub use versions::Versions;

use crate::{
    Millis,
    engine::{Instance, InstanceId, Version},
    feel::Env,
    store::{Counters, Fault, Writes},
};
use instances::Instances;
use std::{collections::BTreeMap, sync::Arc};

/// About how many bytes of instances and payloads one turn takes on. Its commit and its memory follow from that.
pub const TURN_BYTES: usize = 32 << 20;
/// From this size on, a record is worth writing in place and keeping decoded.
const LARGE_BYTES: usize = 16 << 10;

/// A [`Transaction`], with the records that a batch uses again and again held decoded.
pub struct State<'a> {
    pub store: Transaction<'a>,
    pub versions: Arc<Versions>,
    pub totals: Totals,
    pub now: Millis,
    was_in_buffer: u64,
    instances: Instances,
    /// By the position of the process: as it was read, and as it is.
    tallies: BTreeMap<usize, (Tally, Tally)>,
}

impl<'a> State<'a> {
    pub fn new(mut store: Transaction<'a>, versions: Arc<Versions>, now: Millis) -> Self {
        let totals: Totals = store.get_json(&names::totals()).unwrap_or_default();
        store.cache.has_large_records |= totals.has_large_records;
        Self {
            store,
            versions,
            was_in_buffer: totals.in_buffer,
            totals,
            now,
            instances: Instances::default(),
            tallies: BTreeMap::new(),
        }
    }

    pub fn env(&self) -> Env {
        Env { now: self.now, seed: self.totals.messages }
    }

    /// Lends an instance, which must be given back by [`Self::restore`] or [`Self::save`].
    pub fn lend(&mut self, id: InstanceId) -> Option<Box<Instance>> {
        self.instances.lend(&mut self.store, &self.versions, id)
    }

    pub fn instance(&mut self, id: InstanceId) -> Option<&Instance> {
        self.instances.get(&mut self.store, &self.versions, id)
    }

    /// Gives back an instance that did not change.
    pub fn restore(&mut self, instance: Box<Instance>) {
        self.instances.give_back(instance, false);
    }

    pub fn forget_memos(&mut self) {
        self.instances.forget_memos(&mut self.store);
    }

    pub fn save(&mut self, instance: Box<Instance>) {
        self.instances.give_back(instance, true);
    }

    /// Notes that indexes and tallies now follow `instance`, and tells what they followed before.
    pub fn settle(&mut self, instance: &Instance) -> Option<Settled> {
        self.instances.settle(instance)
    }

    /// Call this when an instance may have come to pass a [`Sieve`]: it has a new tag, wait, state or version.
    pub fn enlist(&mut self, instance: &Instance) {
        self.store.cache.shortlists.enlist(instance, &self.versions);
    }

    pub fn floors(&mut self) -> &mut floors::Floors {
        &mut self.store.cache.floors
    }

    /// The version that a stored record names. That there is none is a fault of this transaction.
    pub fn version_at(&mut self, position: usize) -> Option<std::sync::Arc<Version>> {
        let version = self.versions.all().get(position).cloned();
        self.store.unless_damaged(&names::catalog(), version.ok_or("it lacks a version that is in use"))
    }

    /// Deletes a finished instance; `last` spares reading it.
    pub fn forget(&mut self, id: InstanceId, last: Settled) {
        if self.version_at(last.version_position).is_some() {
            self.instances.forget(id, last);
        }
    }

    /// Reads ahead those of `ids` that are not at hand.
    pub fn preload_instances(&mut self, ids: impl Iterator<Item = InstanceId>) {
        let instances = &self.instances;
        self.store.preload(ids.filter(|id| !instances.holds(*id)).map(names::instance));
    }

    /// Says which instances will probably be wanted next, in order.
    pub fn expect_instances(&mut self, ids: impl IntoIterator<Item = InstanceId>) {
        self.instances.expect(ids);
    }

    /// The size of the instances that have been read, but for the largest: one alone must not end each turn.
    pub fn instance_bytes(&self) -> usize {
        self.instances.bytes()
    }

    /// Spares a query the decoding of what an earlier one has left.
    pub fn reuse(&mut self, reusable: Option<LargeInstance>) {
        self.instances.reusable = reusable;
    }

    /// Ends a query, and gives what is worth leaving to the next.
    pub fn take_reusable(&mut self) -> Option<LargeInstance> {
        self.instances.take_largest(&mut self.store)
    }

    /// Call this when every instance is at rest.
    pub fn put_instances_away(&mut self) {
        self.instances.put_away(&mut self.store);
    }

    pub fn tally(&mut self, version: &Version) -> &mut Tally {
        let store = &mut self.store;
        let read = || {
            let tally: Tally = store.get(&names::tally(&version.process.id)).unwrap_or_default();
            (tally.clone(), tally)
        };
        &mut self.tallies.entry(version.process_position).or_insert_with(read).1
    }

    /// Whether a version's events listen: it is the newest, or it has running instances.
    pub fn is_live(&mut self, version: &Version) -> bool {
        self.versions.is_newest(version) || self.tally(version).running.contains_key(&version.number)
    }

    /// Turns all changes into one commit, which the cache takes to have happened.
    pub fn finish(mut self) -> Result<Writes, Fault> {
        self.instances.flush(&mut self.store, &self.versions);
        for (position, (before, tally)) in &self.tallies {
            if before != tally {
                self.store.put(names::tally(&self.versions.newest_at(*position).process.id), tally);
            }
        }
        if self.totals.in_buffer != self.was_in_buffer {
            self.store.count(Counters::Stats, "in_buffer", self.totals.in_buffer as i64 - self.was_in_buffer as i64);
        }
        self.totals.has_large_records = self.store.cache.has_large_records;
        self.store.put_json(names::totals(), &self.totals);
        self.store.finish()
    }
}
