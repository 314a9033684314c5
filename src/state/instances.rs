//! The instances that a batch touches. Small ones are decoded and encoded some dozens at a time: the code for either
//! then stays in the processor's cache for the group, and the group stays there from its decoding to its encoding.
//! A large one stays decoded from batch to batch, and only its changes are written.

use super::{
    LARGE_BYTES, Transaction, Versions, names,
    roster::{Changes, Listing},
};
use crate::engine::{Instance, InstanceId, State};
use bytes::Bytes;
use indexmap::IndexMap;
use std::collections::VecDeque;

/// About how many bytes of memory the tables of an instance take for each byte that they take in the store.
const INFLATION: usize = 12;

/// How many small instances are decoded or encoded together.
const GROUP: usize = 48;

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

/// A large instance that one query has decoded, for the next. It holds for as long as the record is the same, since
/// that has the checksum of the instance's log.
pub struct LargeInstance {
    record: Bytes,
    instance: Box<Instance>,
}

#[derive(Default)]
pub struct Instances {
    pub reusable: Option<LargeInstance>,
    slots: IndexMap<InstanceId, Slot, foldhash::fast::RandomState>,
    /// How many slots, from the front, have been through [`Self::put_away`].
    put_away: usize,
    /// Those that will probably be wanted next, in order.
    expected: VecDeque<InstanceId>,
    /// Of the records that were opened.
    opened_bytes: usize,
    largest_bytes: usize,
    encoded: Vec<u8>,
}

#[derive(Default)]
struct Slot {
    /// `None` while it is lent, when it is put away, and when it does not exist.
    instance: Option<Box<Instance>>,
    /// Only its record is at hand. If it is wanted again it is a busy one, and then stays decoded.
    is_put_away: bool,
    /// It differs from its record.
    changed: bool,
    /// The size of its record.
    bytes: usize,
    settled: Option<Settled>,
    /// How the rosters list it as of the last commit.
    listed: Option<Listing>,
    /// Its record has been written, and the rosters are to list it as `relisted`.
    is_written: bool,
    relisted: Option<Listing>,
}

impl Instances {
    pub fn holds(&self, id: InstanceId) -> bool {
        self.slots.contains_key(&id)
    }

    pub fn bytes(&self) -> usize {
        self.opened_bytes - self.largest_bytes
    }

    pub fn expect(&mut self, ids: impl IntoIterator<Item = InstanceId>) {
        self.expected = ids.into_iter().collect();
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

    pub fn forget_memos(&mut self, store: &mut Transaction) {
        let open = self.slots.values_mut().filter_map(|slot| slot.instance.as_mut());
        open.chain(store.cache.residents()).for_each(|instance| instance.memo = None);
    }

    pub fn settle(&mut self, instance: &Instance) -> Option<Settled> {
        self.slots.entry(instance.id).or_default().settled.replace(Settled::of(instance))
    }

    pub fn forget(&mut self, id: InstanceId, last: Settled) {
        let slot =
            self.slots.entry(id).or_insert_with(|| Slot { listed: Some(Listing::bare(last)), ..Slot::default() });
        (slot.instance, slot.is_put_away, slot.changed) = (None, false, true);
    }

    /// Encodes the small instances that have had their turn and changed, once there are enough.
    pub fn put_away(&mut self, store: &mut Transaction) {
        // The newest group may have been decoded ahead of its turn.
        if self.slots.len() < self.put_away + 2 * GROUP {
            return;
        }
        let group = self.put_away..self.slots.len() - GROUP;
        self.put_away = group.end;
        for (id, slot) in &mut self.slots[group] {
            if slot.changed && slot.instance.is_some() && !slot.is_large() {
                slot.write(*id, store, &mut self.encoded);
                slot.is_put_away = !slot.is_large();
                slot.instance.take_if(|_| slot.is_put_away);
            }
        }
    }

    pub fn flush(&mut self, store: &mut Transaction, versions: &Versions) {
        let mut rosters = Changes::default();
        for (id, mut slot) in self.slots.drain(..) {
            slot.write(id, store, &mut self.encoded);
            if slot.is_written {
                rosters.note(id, slot.listed.as_ref(), slot.relisted.as_ref());
            }
            if slot.is_large()
                && let Some(instance) = slot.instance.filter(|instance| instance.state.is_running())
            {
                let weight = slot.bytes + instance.logged_bytes() * INFLATION;
                store.cache.keep_resident(instance, weight);
            }
        }
        rosters.write(store, versions);
    }

    /// The largest that was read and not changed, if it has a log. A query that read none hands on what it got.
    pub fn take_largest(&mut self, store: &mut Transaction) -> Option<LargeInstance> {
        if self.slots.is_empty() {
            return self.reusable.take();
        }
        let unchanged = self.slots.values_mut().filter(|slot| !slot.changed && !slot.is_written);
        let largest = unchanged.map(|slot| &mut slot.instance).max_by_key(|it| it.as_ref().map(|it| it.logged_bytes()));
        let instance = largest?.take_if(|instance| instance.logged_bytes() > 0)?;
        Some(LargeInstance { record: store.bytes(&names::instance(instance.id))?, instance })
    }

    fn slot(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) -> &mut Slot {
        let place = self.slots.get_index_of(&id).unwrap_or_else(|| self.open_group(store, versions, id));
        let slot = &mut self.slots[place];
        if std::mem::take(&mut slot.is_put_away) {
            slot.instance = read(store, versions, id).map(|(instance, _)| instance);
        }
        slot
    }

    /// Decodes an instance, and with it the small ones at hand that are expected next. Gives the place of its slot.
    fn open_group(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) -> usize {
        let place = self.slots.len();
        self.open(store, versions, id);
        if let Some(skipped) = self.expected.iter().take(GROUP).position(|expected| *expected == id) {
            self.expected.drain(..=skipped);
            for _ in 1..GROUP {
                let Some(next) = self.expected.pop_front_if(|next| is_small_and_at_hand(store, *next)) else { break };
                if !self.holds(next) {
                    self.open(store, versions, next);
                }
            }
        }
        place
    }

    fn open(&mut self, store: &mut Transaction, versions: &Versions, id: InstanceId) {
        let kept = self.reusable.take_if(|kept| kept.instance.id == id);
        let kept = kept.filter(|kept| store.bytes(&names::instance(id)).as_ref() == Some(&kept.record));
        let slot = Slot::open(store, versions, id, kept);
        self.opened_bytes += slot.bytes;
        self.largest_bytes = self.largest_bytes.max(slot.bytes);
        self.slots.insert(id, slot);
    }
}

impl Slot {
    fn open(store: &mut Transaction, versions: &Versions, id: InstanceId, kept: Option<LargeInstance>) -> Self {
        let resident = store.cache.take_resident(id).map(|(instance, weight)| {
            let bytes = weight - instance.logged_bytes() * INFLATION;
            (instance, bytes)
        });
        let kept = kept.map(|kept| (kept.instance, kept.record.len()));
        let (instance, bytes) = resident.or(kept).or_else(|| read(store, versions, id)).unzip();
        let (settled, listed) = (instance.as_deref().map(Settled::of), instance.as_deref().map(Listing::of));
        Self { instance, bytes: bytes.unwrap_or_default(), settled, listed, ..Self::default() }
    }

    fn is_large(&self) -> bool {
        self.bytes >= LARGE_BYTES || self.instance.as_ref().is_some_and(|instance| instance.logged_bytes() > 0)
    }

    /// Brings its record up to date.
    fn write(&mut self, id: InstanceId, store: &mut Transaction, encoded: &mut Vec<u8>) {
        if !std::mem::take(&mut self.changed) {
            return;
        }
        (self.is_written, self.relisted) = (true, self.instance.as_deref().map(Listing::of));
        encoded.clear();
        match &mut self.instance {
            Some(instance) => write(store, instance, encoded),
            None => store.delete(names::instance(id)),
        }
        self.bytes = encoded.len();
    }
}

fn is_small_and_at_hand(store: &Transaction, id: InstanceId) -> bool {
    matches!(store.cache.record(&names::instance(id)), Some(Some(record)) if record.len() < LARGE_BYTES)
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
