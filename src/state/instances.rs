//! The instances that a batch touches: each is decoded once, and encoded once if it changed.

use super::{
    Transaction, Versions, names,
    roster::{Changes, Listing},
};
use crate::engine::{Instance, InstanceId, State};
use bytes::Bytes;
use indexmap::IndexMap;

/// The version and state of an instance that indexes and tallies reflect.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settled {
    pub version_position: usize,
    pub state: State,
}

impl Settled {
    pub fn of(instance: &Instance) -> Self {
        Self { version_position: instance.version.position, state: instance.state }
    }
}

#[derive(Default)]
pub struct Instances {
    slots: IndexMap<InstanceId, Slot, foldhash::fast::RandomState>,
}

#[derive(Default)]
struct Slot {
    /// `None` while it is lent, and when it does not exist.
    instance: Option<Box<Instance>>,
    changed: bool,
    settled: Option<Settled>,
    /// How the rosters list it, as of the last commit.
    listed: Option<Listing>,
}

impl Instances {
    pub fn holds(&self, id: InstanceId) -> bool {
        self.slots.contains_key(&id)
    }

    pub fn get(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) -> Option<&Instance> {
        self.slot(store, versions, id).instance.as_deref()
    }

    pub fn lend(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) -> Option<Box<Instance>> {
        self.slot(store, versions, id).instance.take()
    }

    pub fn give_back(&mut self, instance: Box<Instance>, changed: bool) {
        let slot = self.slots.entry(instance.id).or_default();
        slot.changed |= changed;
        slot.instance = Some(instance);
    }

    pub fn settle(&mut self, instance: &Instance) -> Option<Settled> {
        self.slots.entry(instance.id).or_default().settled.replace(Settled::of(instance))
    }

    pub fn forget(&mut self, id: InstanceId, last: Settled) {
        let slot =
            self.slots.entry(id).or_insert_with(|| Slot { listed: Some(Listing::bare(last)), ..Slot::default() });
        slot.instance = None;
        slot.changed = true;
    }

    pub fn flush(&mut self, store: &mut Transaction, versions: &Versions) {
        let mut rosters = Changes::default();
        let mut encoded = Vec::new();
        for (id, slot) in self.slots.drain(..).filter(|(_, slot)| slot.changed) {
            rosters.note(id, slot.listed.as_ref(), slot.instance.as_deref().map(Listing::of).as_ref());
            let bytes = slot.instance.map(|instance| {
                encoded.clear();
                instance.encode(&mut encoded);
                Bytes::copy_from_slice(&encoded)
            });
            store.set(names::instance(id), bytes);
        }
        rosters.write(store, versions);
    }

    fn slot(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) -> &mut Slot {
        self.slots.entry(id).or_insert_with(|| {
            let key = names::instance(id);
            let instance = store.bytes(&key).and_then(|bytes| {
                let decoded = Instance::decode(&bytes, &|process, number| versions.get(process, number).cloned());
                store.unless_damaged(&key, decoded).map(Box::new)
            });
            let (settled, listed) = (instance.as_deref().map(Settled::of), instance.as_deref().map(Listing::of));
            Slot { instance, changed: false, settled, listed }
        })
    }
}
