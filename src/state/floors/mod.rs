//! Remembers how high a value each entry of a crowded index demands, so that an inequality in Filter 3 need not be
//! tried on those that are sure to refuse. This is cache: a list that is lost costs one more full look.

mod list;

pub use list::{Level, Row};

use crate::store::{Entry, Index};
use foldhash::HashMap;
use list::List;

/// About what an empty list takes in memory.
const LIST_BYTES: usize = 400;
/// Follows every entry of an index.
const END: Entry = Entry(u64::MAX, u64::MAX, u64::MAX);

/// An index as one event sees it. The event is given by the position of its first listener in the directory.
pub type View = (Index, u32);

/// Holds every entry of its index up to `through`, each with a floor that is no higher than its true one.
#[derive(Default)]
struct Known {
    list: List,
    through: Option<Entry>,
    /// Whether it was searched since room was last short.
    is_used: bool,
}

/// What the open transaction has changed, with how it was before.
enum Undo {
    Floor(Entry, Option<Level>),
    Through(Option<Entry>),
}

#[derive(Default)]
pub struct Floors {
    by_index: HashMap<Index, HashMap<u32, Known>>,
    undo: Vec<(View, Undo)>,
    /// An estimate on the high side.
    bytes: usize,
    /// The work of searches that nobody has asked for yet.
    looks: usize,
}

impl Floors {
    /// Fills `found` up to `limit` with rows under `ceiling`. `Err` tells after which entry the list has to be extended.
    pub(super) fn search(
        &mut self,
        view: &View,
        after: Option<Entry>,
        ceiling: Level,
        limit: usize,
        found: &mut Vec<Row>,
    ) -> Result<(), Option<Entry>> {
        let known = self.by_index.get_mut(&view.0).and_then(|lists| lists.get_mut(&view.1)).ok_or(None)?;
        known.is_used = true;
        self.looks += known.list.search(after, ceiling, limit, found);
        if found.len() == limit || known.through == Some(END) { Ok(()) } else { Err(known.through) }
    }

    /// Adds the entries that come next.
    pub(super) fn extend(&mut self, view: &View, entries: &[Entry], are_the_last: bool) {
        let known = self.by_index.entry(view.0.clone()).or_default().entry(view.1).or_default();
        let through = entries.last().copied().filter(|_| !are_the_last).unwrap_or(END);
        self.undo.push((view.clone(), Undo::Through(known.through.replace(through))));
        self.bytes += LIST_BYTES + size_of::<Row>() * entries.len();
        known.list.extend(entries);
    }

    /// Notes the floor of an entry that a search has given.
    pub fn measure(&mut self, view: &View, entry: Entry, floor: Level) {
        if let Some(known) = self.by_index.get_mut(&view.0).and_then(|lists| lists.get_mut(&view.1)) {
            self.undo.push((view.clone(), Undo::Floor(entry, known.list.set(entry, Some(floor)))));
        }
    }

    /// Call this when these entries may have come to demand less.
    pub fn forget(&mut self, entries: impl Iterator<Item = (Index, Entry)>) {
        if !self.by_index.is_empty() {
            entries.for_each(|(index, entry)| self.set_entry(&index, entry, true));
        }
    }

    /// Follows a change of an index.
    pub(super) fn set_entry(&mut self, index: &Index, entry: Entry, present: bool) {
        for (event, known) in self.by_index.get_mut(index).into_iter().flatten() {
            if Some(entry) <= known.through {
                let old = known.list.set(entry, present.then_some(Level::LOWEST));
                self.undo.push(((index.clone(), *event), Undo::Floor(entry, old)));
                self.bytes += 2 * size_of::<Row>() * usize::from(old.is_none());
            }
        }
    }

    /// How many steps the searches since the last call were worth.
    pub fn take_steps(&mut self) -> usize {
        const LOOKS_TO_A_STEP: usize = 8;
        std::mem::take(&mut self.looks) / LOOKS_TO_A_STEP
    }

    /// What was learnt so far stands.
    pub(super) fn keep(&mut self) {
        self.undo.clear();
    }

    /// Forgets what was learnt since [`Self::keep`].
    pub(super) fn roll_back(&mut self) {
        for ((index, event), undo) in self.undo.drain(..).rev() {
            let Some(known) = self.by_index.get_mut(&index).and_then(|lists| lists.get_mut(&event)) else { continue };
            match undo {
                Undo::Floor(entry, floor) => _ = known.list.set(entry, floor),
                Undo::Through(through) => known.end_at(through),
            }
        }
    }

    /// Past `bytes`, drops the lists that are not in use, and then the youngest entries of the others.
    pub(super) fn shrink_to(&mut self, bytes: usize) {
        if self.bytes <= bytes {
            return;
        }
        self.retain(|known| std::mem::take(&mut known.is_used));
        while self.bytes > bytes / 8 * 7 {
            self.retain(|known| {
                known.end_at(known.list.three_quarters());
                known.through.is_some()
            });
        }
    }

    fn retain(&mut self, mut keeps: impl FnMut(&mut Known) -> bool) {
        self.by_index.retain(|_, lists| {
            lists.retain(|_, known| keeps(known));
            !lists.is_empty()
        });
        let all = self.by_index.values().flat_map(HashMap::values);
        self.bytes = all.map(|known| LIST_BYTES + known.list.bytes()).sum();
    }
}

impl Known {
    fn end_at(&mut self, through: Option<Entry>) {
        self.list.truncate(through);
        self.through = through;
    }
}
