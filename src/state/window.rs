use crate::store::{Entry, Index, Page};
use std::collections::VecDeque;

/// The stretch of an index that is known: every entry after `after`, up to and including `through`.
#[derive(Debug)]
pub struct Window {
    after: Option<Entry>,
    /// `None` is the end of the index.
    through: Option<Entry>,
    entries: VecDeque<Entry>,
}

impl Window {
    pub fn new(page: &Page, entries: Vec<Entry>) -> Self {
        let is_whole = matches!(page.index, Index::Tag(_));
        let through = entries.last().copied().filter(|_| !is_whole && entries.len() >= page.limit);
        Self { after: page.after.filter(|_| !is_whole), through, entries: entries.into() }
    }

    /// Takes in a page: joined to this one if it goes on where this ends, else in its place.
    pub fn absorb(&mut self, next: Self) {
        if self.through.is_some() && self.through == next.after {
            self.entries.extend(next.entries);
            self.through = next.through;
        } else {
            *self = next;
        }
    }

    /// Appends to `out` up to `limit` entries that follow `after`. `Err` tells where the page starts that is lacking.
    pub fn read(&self, after: Option<Entry>, limit: usize, out: &mut Vec<Entry>) -> Result<(), Option<Entry>> {
        if after < self.after || (self.through.is_some() && after > self.through) {
            return Err(after);
        }
        let start = self.entries.partition_point(|entry| Some(*entry) <= after);
        out.extend(self.entries.range(start..).take(limit));
        if self.entries.len() - start < limit && self.through.is_some() { Err(self.through) } else { Ok(()) }
    }

    /// Adds or removes an entry, and tells whether that changed the window.
    pub fn set(&mut self, entry: Entry, present: bool) -> bool {
        if Some(entry) <= self.after || self.through.is_some_and(|through| entry > through) {
            return false;
        }
        match (self.entries.binary_search(&entry), present) {
            (Err(place), true) => self.entries.insert(place, entry),
            (Ok(place), false) => drop(self.entries.remove(place)),
            _ => return false,
        }
        true
    }

    /// Forgets all but the first `most` entries.
    pub fn shorten(&mut self, most: usize) {
        if self.entries.len() > most {
            self.entries.truncate(most);
            self.entries.shrink_to_fit();
            self.through = self.entries.back().copied();
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.entries.capacity() * size_of::<Entry>()
    }
}
