use super::{floors::Floors, shortlists::Shortlists, window::Window};
use crate::{
    engine::{Instance, InstanceId},
    store::{Entry, Index, Key, Space},
};
use bytes::Bytes;
use foldhash::HashMap;

/// What a map spends on an item beyond the item's own bytes.
const OVERHEAD: usize = 128;
const LARGE_WINDOW_BYTES: usize = 256 << 10;

/// Committed state, as far as it is known. Two generations bound it: when the young one is full, the old one is
/// dropped. That happens only between batches, so a batch keeps all that it has read.
#[derive(Default)]
pub struct Cache {
    young: Generation,
    old: Generation,
    /// Duplicate marks are kept only for their batch: nearly every id comes once, and they would crowd out the rest.
    marks: HashMap<Key, Option<Bytes>>,
    /// See [`super::Totals::has_large_records`].
    pub(super) has_large_records: bool,
    /// The last large tag that was read, and whether it was read since the generations last changed. A tag is read
    /// whole, so work on its carriers that goes in slices keeps it.
    large: Option<(Index, bool)>,
    /// They outlive the generations, since learning one can push all else out.
    pub(super) shortlists: Shortlists,
    pub(super) floors: Floors,
}

#[derive(Default)]
struct Generation {
    /// `None` says that the record is known not to exist.
    records: HashMap<Key, Option<Bytes>>,
    windows: HashMap<Index, Window>,
    /// Large instances, decoded, each with its weight. An instance is in one generation at most.
    residents: HashMap<InstanceId, (Box<Instance>, usize)>,
    /// An estimate on the high side: removing an entry does not lower it.
    bytes: usize,
}

impl Cache {
    pub(super) fn record(&self, key: &Key) -> Option<&Option<Bytes>> {
        match key.space {
            Space::Mark => self.marks.get(key),
            _ => self.young.records.get(key).or_else(|| self.old.records.get(key)),
        }
    }

    pub(super) fn set_record(&mut self, key: Key, value: Option<Bytes>) {
        if key.space == Space::Mark {
            return drop(self.marks.insert(key, value));
        }
        self.young.bytes += OVERHEAD + value.as_ref().map_or(0, Bytes::len);
        if let Some(replaced) = self.young.records.insert(key, value) {
            self.young.bytes -= OVERHEAD + replaced.map_or(0, |bytes| bytes.len());
        }
    }

    /// A batch that is rolled back never returns it, and the next decodes it anew.
    pub(super) fn take_resident(&mut self, id: InstanceId) -> Option<(Box<Instance>, usize)> {
        let young = self.young.residents.remove(&id).inspect(|(_, weight)| self.young.bytes -= weight);
        young.or_else(|| self.old.residents.remove(&id))
    }

    pub(super) fn residents(&mut self) -> impl Iterator<Item = &mut Box<Instance>> {
        self.young.residents.values_mut().chain(self.old.residents.values_mut()).map(|(instance, _)| instance)
    }

    pub(super) fn keep_resident(&mut self, instance: Box<Instance>, weight: usize) {
        self.young.bytes += weight;
        self.young.residents.insert(instance.id, (instance, weight));
    }

    pub(super) fn window(&mut self, index: &Index) -> Option<&mut Window> {
        if let Some((large, is_used)) = &mut self.large {
            *is_used |= large == index;
        }
        self.young.windows.get_mut(index).or_else(|| self.old.windows.get_mut(index))
    }

    pub(super) fn add_page(&mut self, index: &Index, page: Window) {
        self.young.bytes += OVERHEAD + page.bytes();
        if matches!(index, Index::Tag(_)) && page.bytes() > LARGE_WINDOW_BYTES {
            self.large = Some((index.clone(), true));
        }
        match self.window(index) {
            Some(window) => window.absorb(page),
            None => drop(self.young.windows.insert(index.clone(), page)),
        }
    }

    /// Adds or removes an entry where its index is known, and tells whether that changed anything.
    pub(super) fn set_entry(&mut self, index: &Index, entry: Entry, present: bool) -> bool {
        self.young.bytes += size_of::<Entry>();
        let window = self.young.windows.get_mut(index).or_else(|| self.old.windows.get_mut(index));
        window.is_some_and(|window| window.set(entry, present))
    }

    /// Call this between batches.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.marks = HashMap::with_capacity_and_hasher(self.marks.len(), Default::default());
        self.shortlists.shrink_to(bytes / 2);
        self.floors.shrink_to(2 * bytes);
        if self.young.bytes > bytes / 2 {
            self.large = self.large.take().and_then(|(index, is_used)| is_used.then_some((index, false)));
            let kept = self.large.as_ref().and_then(|(index, _)| {
                self.young.windows.remove_entry(index).or_else(|| self.old.windows.remove_entry(index))
            });
            // The old maps are reused, so that they need not grow again.
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.records.clear();
            self.young.windows.clear();
            self.young.residents.clear();
            self.young.bytes = 0;
            self.young.windows.extend(kept);
            if self.old.bytes > bytes {
                // The last batch has just held them, and an instance that outweighs the cache is the dearest to load.
                self.old = Generation { residents: std::mem::take(&mut self.old.residents), ..Generation::default() };
            }
        }
    }
}
