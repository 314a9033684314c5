use correlay::{
    feel::Text,
    store::{Counters, Fault, Found, JournalEntry, Memory, Owner, Reader, Reads, Store, Writes},
};
use std::time::Duration;

type AfterRead<'a> = Box<dyn FnMut(&Reads, &mut Found) + Send + 'a>;

/// A store in memory with which a test can meddle.
pub struct Hooked<'a> {
    /// How many entries of the journal it has given.
    pub entries_read: usize,
    store: Memory,
    after_read: AfterRead<'a>,
    before_commit: Box<dyn FnMut() -> Result<(), Fault> + Send + 'a>,
}

impl<'a> Hooked<'a> {
    /// `hook` sees each read, and may change what was found.
    pub fn after_read(store: &Memory, hook: impl FnMut(&Reads, &mut Found) + Send + 'a) -> Self {
        Self { entries_read: 0, store: store.clone(), after_read: Box::new(hook), before_commit: Box::new(|| Ok(())) }
    }

    /// A commit fails if `hook` does.
    pub fn before_commit(store: &Memory, hook: impl FnMut() -> Result<(), Fault> + Send + 'a) -> Self {
        Self { before_commit: Box::new(hook), ..Self::after_read(store, |_, _| {}) }
    }
}

impl Reader for Hooked<'_> {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        let mut found = self.store.read(reads)?;
        (self.after_read)(reads, &mut found);
        Ok(found)
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        self.store.counters(group)
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        self.store.journal(from, limit).inspect(|entries| self.entries_read += entries.len())
    }

    fn owner(&mut self) -> Result<Option<Owner>, Fault> {
        self.store.owner()
    }
}

impl Store for Hooked<'_> {
    fn lease(&mut self, owner: &Owner, term: Duration) -> Result<Option<u64>, Fault> {
        self.store.lease(owner, term)
    }

    fn release(&mut self, owner: &Owner) -> Result<(), Fault> {
        self.store.release(owner)
    }

    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault> {
        (self.before_commit)()?;
        self.store.commit(owner, number, writes)
    }
}
