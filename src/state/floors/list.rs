//! Entries in order, each with a floor, and a quick way to those whose floor is under a ceiling.

use crate::store::Entry;
use std::array;

/// A chunk is split when it passes this many rows. A search looks at each chunk, and into those that may have a match.
const CHUNK: usize = 256;

/// One number for each of two inequalities. A floor is under a ceiling if neither of its numbers is greater.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Level(pub [u64; 2]);

impl Level {
    /// Under every ceiling, and so the floor of an entry that has not been measured.
    pub const LOWEST: Self = Self([0; 2]);
    pub const HIGHEST: Self = Self([u64::MAX; 2]);

    /// The highest that is under all of them.
    pub fn least(levels: impl IntoIterator<Item = Self>) -> Self {
        levels.into_iter().fold(Self::HIGHEST, |a, b| Self(array::from_fn(|at| a.0[at].min(b.0[at]))))
    }

    /// Upside down: one that was under another is now over it.
    pub fn inverted(self) -> Self {
        Self(self.0.map(|number| !number))
    }

    fn is_under(self, ceiling: Self) -> bool {
        (self.0[0] <= ceiling.0[0]) & (self.0[1] <= ceiling.0[1])
    }
}

pub type Row = (Entry, Level);

#[derive(Default)]
pub(super) struct List {
    /// None is empty.
    chunks: Vec<Chunk>,
}

struct Chunk {
    last: Entry,
    floor: Level,
    rows: Vec<Row>,
}

impl Chunk {
    fn of(rows: Vec<Row>) -> Option<Self> {
        Some(Self { last: rows.last()?.0, floor: Level::least(rows.iter().map(|row| row.1)), rows })
    }
}

impl List {
    /// Adds an entry, changes its floor or removes it, and gives the floor that it had.
    pub fn set(&mut self, entry: Entry, floor: Option<Level>) -> Option<Level> {
        let at = self.chunks.partition_point(|chunk| chunk.last < entry).min(self.chunks.len().saturating_sub(1));
        let mut rows = self.chunks.get_mut(at).map(|chunk| std::mem::take(&mut chunk.rows)).unwrap_or_default();
        let place = rows.partition_point(|row| row.0 < entry);
        let count = usize::from(rows.get(place).is_some_and(|row| row.0 == entry));
        let old = rows.splice(place..place + count, floor.map(|floor| (entry, floor))).next();
        let upper = if rows.len() > CHUNK { rows.split_off(CHUNK / 2) } else { Vec::new() };
        if rows.capacity() > 2 * rows.len() {
            rows.shrink_to_fit();
        }
        let replaced = at..self.chunks.len().min(at + 1);
        self.chunks.splice(replaced, [rows, upper].into_iter().filter_map(Chunk::of));
        old.map(|row| row.1)
    }

    /// Adds entries that follow all others, and have not been measured.
    pub fn extend(&mut self, entries: &[Entry]) {
        let rows = entries.chunks(CHUNK).map(|some| some.iter().map(|entry| (*entry, Level::LOWEST)).collect());
        self.chunks.extend(rows.filter_map(Chunk::of));
    }

    /// Drops the entries that follow `last`.
    pub fn truncate(&mut self, last: Option<Entry>) {
        let kept = self.chunks.partition_point(|chunk| Some(chunk.last) <= last);
        let mut rows = self.chunks.drain(kept..).next().map(|chunk| chunk.rows).unwrap_or_default();
        rows.retain(|row| Some(row.0) <= last);
        self.chunks.extend(Chunk::of(rows));
    }

    /// The last entry of about the first three quarters.
    pub fn three_quarters(&self) -> Option<Entry> {
        self.chunks.get((self.chunks.len() * 3 / 4).checked_sub(1)?).map(|chunk| chunk.last)
    }

    /// Fills `found` up to `limit` with the rows after `after` that are under `ceiling`. Tells into how many chunks it looked.
    pub fn search(&self, after: Option<Entry>, ceiling: Level, limit: usize, found: &mut Vec<Row>) -> usize {
        let ahead = &self.chunks[self.chunks.partition_point(|chunk| Some(chunk.last) <= after)..];
        let mut looks = 0;
        for chunk in ahead.iter().filter(|chunk| chunk.floor.is_under(ceiling)) {
            let fitting = chunk.rows.iter().filter(|row| row.1.is_under(ceiling) && Some(row.0) > after);
            found.extend(fitting.take(limit - found.len()));
            looks += 1;
            if found.len() == limit {
                break;
            }
        }
        looks
    }

    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| size_of::<Chunk>() + chunk.rows.capacity() * size_of::<Row>()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn a_search_gives_what_a_look_at_every_entry_does() {
        let (mut rng, mut list, mut all) = (fastrand::Rng::with_seed(1), List::default(), BTreeMap::new());
        for step in 0..6_000 {
            let (entry, mut level) = (Entry(rng.u64(..1_500), 0, 0), || Level([rng.u64(..99), rng.u64(..99)]));
            let (floor, ceiling) = (level(), level());
            match step % 2_000 {
                1_999 => {
                    list.truncate(Some(entry));
                    all.retain(|other, _| *other <= entry);
                    let more = Vec::from_iter((1..300).map(|further| Entry(entry.0 + further, 0, 0)));
                    list.extend(&more);
                    all.extend(more.into_iter().map(|entry| (entry, Level::LOWEST)));
                }
                step if step % 4 == 0 => assert_eq!(list.set(entry, None), all.remove(&entry)),
                _ => assert_eq!(list.set(entry, Some(floor)), all.insert(entry, floor)),
            }
            let (after, limit, mut found) = (rng.bool().then_some(entry), rng.usize(1..40), Vec::new());
            list.search(after, ceiling, limit, &mut found);
            let fitting = all.iter().filter(|(entry, floor)| Some(**entry) > after && floor.is_under(ceiling));
            assert_eq!(found, Vec::from_iter(fitting.take(limit).map(|(entry, floor)| (*entry, *floor))));
        }
    }

    #[test]
    fn under_one_inequality_a_search_looks_only_into_chunks_that_have_a_match() {
        let mut list = List::default();
        (0..5_000).for_each(|at| _ = list.set(Entry(at, 0, 0), Some(Level([1 + at * 7_919 % 5_000, 0]))));
        let mut found = Vec::new();
        assert!(list.search(None, Level([3, u64::MAX]), 99, &mut found) <= 3 && found.len() == 3);
    }
}
