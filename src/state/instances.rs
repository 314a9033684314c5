//! The instances that a batch touches: each is decoded once, and encoded once if it changed.
//! A large one stays decoded from batch to batch, and only its changes are written.

use super::{
    Transaction, Versions, names,
    roster::{Changes, Listing},
};
use crate::engine::{Instance, InstanceId, State};
use bytes::Bytes;
use indexmap::IndexMap;

/// From this size on, a record is worth writing in place and keeping decoded.
const LARGE_BYTES: usize = 16 << 10;
/// About how many bytes of memory the tables of an instance take for each byte that they take in the store.
const INFLATION: usize = 12;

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
    /// The size of its record, as of the last commit.
    bytes: usize,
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
        for (id, mut slot) in self.slots.drain(..) {
            if slot.changed {
                rosters.note(id, slot.listed.as_ref(), slot.instance.as_deref().map(Listing::of).as_ref());
                encoded.clear();
                match &mut slot.instance {
                    Some(instance) => write(store, instance, &mut encoded),
                    None => store.delete(names::instance(id)),
                }
                slot.bytes = encoded.len();
            }
            if let Some(instance) = slot.instance.filter(|instance| instance.state.is_running())
                && (instance.logged_bytes() > 0 || slot.bytes >= LARGE_BYTES)
            {
                let weight = slot.bytes + instance.logged_bytes() * INFLATION;
                store.cache.keep_resident(instance, weight);
            }
        }
        rosters.write(store, versions);
    }

    fn slot(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) -> &mut Slot {
        self.slots.entry(id).or_insert_with(|| {
            let resident = store.cache.take_resident(id).map(|(instance, weight)| {
                let bytes = weight - instance.logged_bytes() * INFLATION;
                (instance, bytes)
            });
            let (instance, bytes) = resident.or_else(|| read(store, versions, id)).unzip();
            let (settled, listed) = (instance.as_deref().map(Settled::of), instance.as_deref().map(Listing::of));
            Slot { instance, changed: false, bytes: bytes.unwrap_or_default(), settled, listed }
        })
    }
}

fn write(store: &mut Transaction, instance: &mut Instance, encoded: &mut Vec<u8>) {
    let (id, log) = (instance.id, instance.encode(encoded));
    log.dropped.for_each(|segment| store.delete(names::instance_log(id, segment)));
    if let Some((segment, bytes)) = log.added {
        store.set(names::instance_log(id, segment), Some(bytes));
    }
    match encoded.len() < LARGE_BYTES {
        true => store.set(names::instance(id), Some(Bytes::copy_from_slice(encoded))),
        false => store.overwrite(names::instance(id), encoded),
    }
}

/// An instance, and the size of its record.
fn read(store: &mut Transaction, versions: &Versions, id: InstanceId) -> Option<(Box<Instance>, usize)> {
    let key = names::instance(id);
    let mut record = store.bytes(&key)?;
    loop {
        let version = |process: &str, number| versions.get(process, number).cloned();
        let decoded = Instance::decode(&record, &version, &mut |segments| {
            let keys: Vec<_> = segments.map(|segment| names::instance_log(id, segment)).collect();
            store.foresee(keys.iter().cloned(), &[]);
            keys.iter().map_while(|key| store.bytes(key)).collect()
        });
        // Beside the writer, the log may have started over since the record was read.
        match if decoded.is_err() { Some(store.reread(&key)?) } else { None } {
            Some(newer) if newer != record => record = newer,
            _ => return store.unless_damaged(&key, decoded).map(|instance| (Box::new(instance), record.len())),
        }
    }
}
