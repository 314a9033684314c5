//! Duplicate marks (rule 2). They also lead from a message's id to its internal id.

use crate::{
    Millis,
    feel::Text,
    message::Message,
    state::{State, names},
    store::{Entry, Key},
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const MOST_ENTRIES: usize = 8;

/// One record holds the marks of all messages with one id, so that an id alone finds them.
type Record = SmallVec<Mark, 1>;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Mark {
    /// A hash of the name and the id's source.
    kind: [u8; 8],
    until: Millis,
    /// The internal id of the message that set it.
    message: u64,
    /// Set if the message may be sent again. Then only the broker's redelivery of the same body is a duplicate.
    body: Option<[u8; 8]>,
    /// The internal ids of other messages with this name and id; the newest few.
    entries: SmallVec<u64, 2>,
}

/// What a mark is about.
#[derive(Debug, Clone)]
pub struct Subject {
    id: Text,
    kind: [u8; 8],
}

impl Subject {
    pub fn new(name: &str, id: Text) -> Self {
        Self { id, kind: xxh3_64(name.as_bytes()).to_le_bytes() }
    }

    pub fn of(message: &Message) -> Option<Self> {
        let id = message.id.clone().filter(|id| !id.is_empty())?;
        let source = message.id_source.as_ref().map_or(0, |source| xxh3_64(source.as_bytes()));
        Some(Self { id, kind: xxh3_64_with_seed(message.name.as_bytes(), source).to_le_bytes() })
    }

    pub fn key(&self) -> Key {
        names::marks(&self.id)
    }

    /// The internal id of the message that this one repeats.
    pub fn original(&self, state: &mut State, message: &Message, redelivered: bool) -> Option<u64> {
        let mark = state.store.get::<Record>(&self.key())?.into_iter().find(|mark| mark.kind == self.kind)?;
        let repeats = mark.body.is_none_or(|body| redelivered && body == fingerprint(message));
        (repeats && mark.until > state.totals.horizon).then_some(mark.message)
    }

    /// Lets the message with this internal id be sent again.
    pub fn lift(&self, state: &mut State, number: u64, message: &Message) {
        self.edit(state, |mark| {
            if mark.message == number {
                mark.body = Some(fingerprint(message));
            }
        });
    }

    fn edit(&self, state: &mut State, change: impl FnOnce(&mut Mark)) {
        let mut record: Record = state.store.get(&self.key()).unwrap_or_default();
        if let Some(mark) = record.iter_mut().find(|mark| mark.kind == self.kind) {
            change(mark);
            state.store.put(self.key(), &record);
        }
    }
}

/// The marks that one batch sets. They lapse together, so that lapsing needs no index entry for each.
#[derive(Default)]
pub struct Marks {
    ids: Vec<Text>,
    until: Millis,
    later_entries: Vec<(Subject, u64)>,
}

impl Marks {
    /// `resendable` is the message, if it may be sent again.
    pub fn set(
        &mut self,
        state: &mut State,
        subject: Subject,
        number: u64,
        window: Millis,
        resendable: Option<&Message>,
    ) {
        let (key, until) = (subject.key(), state.now.saturating_add(window));
        let mut record: Record = state.store.get(&key).unwrap_or_default();
        let body = resendable.map(fingerprint);
        let mut mark = Mark { kind: subject.kind, until, message: number, body, entries: SmallVec::new() };
        if let Some(place) = record.iter().position(|mark| mark.kind == subject.kind) {
            let earlier = record.remove(place);
            mark.entries = earlier.entries;
            mark.add_entry(earlier.message);
        }
        record.push(mark);
        state.store.put(key, &record);
        self.ids.push(subject.id);
        self.until = self.until.max(until);
    }

    /// Notes the internal id of a duplicate. No decision hangs on it, so it can wait for [`Self::flush`].
    pub fn note_entry(&mut self, subject: Subject, entry: u64) {
        self.later_entries.push((subject, entry));
    }

    pub fn flush(self, state: &mut State) {
        state.store.preload(self.later_entries.iter().map(|(subject, _)| subject.key()));
        for (subject, entry) in self.later_entries {
            subject.edit(state, |mark| mark.add_entry(entry));
        }
        if !self.ids.is_empty() {
            let pack = state.totals.next_pack();
            state.store.put(names::mark_pack(pack), &self.ids);
            state.store.add(names::MARK_PACKS, Entry(self.until as u64, pack, self.ids.len() as u64));
        }
    }
}

impl Mark {
    fn add_entry(&mut self, entry: u64) {
        if self.entries.len() == MOST_ENTRIES {
            self.entries.remove(0);
        }
        self.entries.push(entry);
    }
}

/// Removes about `most` marks that the horizon has passed.
pub fn lapse(state: &mut State, most: usize) {
    let (horizon, mut count) = (state.totals.horizon, 0);
    let is_due = |pack: &Entry| pack.0 as Millis <= horizon;
    if !state.store.first(&names::MARK_PACKS).as_ref().is_some_and(is_due) {
        return;
    }
    let mut packs = state.store.entries(&names::MARK_PACKS, None, most);
    packs.retain(|pack| {
        let has_room = count < most as u64;
        count += pack.2;
        has_room && is_due(pack)
    });
    state.store.preload(packs.iter().map(|pack| names::mark_pack(pack.1)));
    let mut keys = Vec::new();
    for pack in packs {
        let ids: Vec<Text> = state.store.get(&names::mark_pack(pack.1)).unwrap_or_default();
        keys.extend(ids.iter().map(|id| names::marks(id)));
        state.store.delete(names::mark_pack(pack.1));
        state.store.remove(names::MARK_PACKS, pack);
    }
    state.store.preload(keys.iter().cloned());
    for key in keys {
        let mut record: Record = state.store.get(&key).unwrap_or_default();
        record.retain(|mark| mark.until > horizon);
        if record.is_empty() { state.store.delete(key) } else { state.store.put(key, &record) }
    }
}

/// Marks on their way to another partition, by id.
pub struct Copies(Vec<(Text, Record)>);

/// About `most` marks, from the packs that follow `after`, and the last of those packs.
pub fn export(state: &mut State, after: Option<Entry>, most: usize) -> Option<(Entry, Copies)> {
    let (mut packs, mut count) = (state.store.entries(&names::MARK_PACKS, after, most), 0);
    packs.retain(|pack| {
        count += pack.2;
        count - pack.2 < most as u64
    });
    state.store.preload(packs.iter().map(|pack| names::mark_pack(pack.1)));
    let ids = packs.iter().flat_map(|pack| state.store.get::<Vec<Text>>(&names::mark_pack(pack.1)).unwrap_or_default());
    let ids: Vec<Text> = ids.collect();
    state.store.preload(ids.iter().map(|id| names::marks(id)));
    let copies = ids.into_iter().filter_map(|id| state.store.get(&names::marks(&id)).map(|record| (id, record)));
    Some((*packs.last()?, Copies(copies.collect())))
}

/// Sets those of the marks that outlast what this partition has for the same name and id.
pub fn import(state: &mut State, Copies(copies): &Copies) {
    state.store.preload(copies.iter().map(|(id, _)| names::marks(id)));
    let mut set = Marks::default();
    for (id, mark) in copies.iter().flat_map(|(id, record)| record.iter().map(move |mark| (id, mark))) {
        let mut record: Record = state.store.get(&names::marks(id)).unwrap_or_default();
        if record.iter().all(|known| known.kind != mark.kind || known.until < mark.until) {
            record.retain(|known| known.kind != mark.kind);
            record.push(mark.clone());
            state.store.put(names::marks(id), &record);
            set.ids.push(id.clone());
            set.until = set.until.max(mark.until);
        }
    }
    set.flush(state);
}

/// The internal ids of the messages with this id, as far as marks know them, oldest first.
pub fn entries(state: &mut State, id: &str) -> Vec<u64> {
    let record: Record = state.store.get(&names::marks(id)).unwrap_or_default();
    let mut entries: Vec<u64> =
        record.into_iter().flat_map(|mark| mark.entries.into_iter().chain([mark.message])).collect();
    entries.retain(|entry| *entry != 0);
    entries.sort_unstable();
    entries
}

fn fingerprint(message: &Message) -> [u8; 8] {
    xxh3_64(message.body()).to_le_bytes()
}
