//! Reads as they will be once a commit has landed.

use super::{Fault, Found, Index, IndexChange, Key, Page, Reader, Reads, Writes};
use bytes::Bytes;
use foldhash::HashMap;

pub struct Overlay<'a> {
    records: HashMap<&'a Key, &'a Option<Bytes>>,
    indexes: HashMap<&'a Index, &'a IndexChange>,
}

impl<'a> Overlay<'a> {
    pub fn of(writes: &'a Writes) -> Self {
        Self {
            records: writes.records.iter().map(|(key, value)| (key, value)).collect(),
            indexes: writes.indexes.iter().map(|change| (&change.index, change)).collect(),
        }
    }

    /// Gives the same whether or not `reader` has the commit yet.
    pub fn read(&self, reader: &mut dyn Reader, reads: &Reads) -> Result<Found, Fault> {
        let change_of = |page: &Page| self.indexes.get(&page.index);
        let mut found = if reads.pages.iter().any(|page| change_of(page).is_some()) {
            // A page that the removals left short would read as the end of its index.
            let widened = |page: &Page| {
                let removed = change_of(page).map_or(0, |change| change.remove.len());
                Page { limit: page.limit.saturating_add(removed), ..page.clone() }
            };
            reader.read(&Reads { records: reads.records.clone(), pages: reads.pages.iter().map(widened).collect() })?
        } else {
            reader.read(reads)?
        };
        for (key, value) in reads.records.iter().zip(&mut found.records) {
            if let Some(written) = self.records.get(key) {
                value.clone_from(written);
            }
        }
        for (page, entries) in reads.pages.iter().zip(&mut found.pages) {
            let (Some(change), (after, limit)) = (change_of(page), page.bounds()) else { continue };
            let removed: foldhash::HashSet<_> = change.remove.iter().collect();
            entries.retain(|entry| !removed.contains(entry));
            entries.extend(change.add.iter().filter(|entry| Some(**entry) > after));
            entries.sort_unstable();
            entries.dedup();
            entries.truncate(limit);
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Entry, Memory, Owner, Space, Store};

    fn random_writes(random: &mut fastrand::Rng) -> Writes {
        let mut writes = Writes::default();
        let mut changes = [Index::Tag("a".into()), Index::Private("b".into())].map(|index| IndexChange {
            index,
            add: Vec::new(),
            remove: Vec::new(),
        });
        for number in 0..12 {
            if random.bool() {
                writes
                    .records
                    .push((Key::numbered(Space::Mark, number), random.bool().then(|| vec![random.u8(..)].into())));
            }
            for change in changes.iter_mut() {
                random
                    .choice([Some(&mut change.add), Some(&mut change.remove), None])
                    .flatten()
                    .into_iter()
                    .for_each(|list| list.push(Entry(number, 0, 0)));
            }
        }
        Writes { indexes: changes.into(), ..writes }
    }

    #[test]
    fn it_reads_what_the_store_will_once_the_commit_has_landed() {
        let (mut store, owner) = (Memory::default(), Owner { id: uuid::Uuid::nil(), label: String::new() });
        store.lease(&owner, std::time::Duration::from_secs(60)).unwrap();
        for seed in 1..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let writes = random_writes(&mut random);
            let page = |change: &IndexChange| {
                let after = random.bool().then(|| Entry(random.u64(..12), 0, 0));
                Page { index: change.index.clone(), after, limit: random.usize(1..8) }
            };
            let records = (0..12).map(|number| Key::numbered(Space::Mark, number)).collect();
            let reads = Reads { records, pages: writes.indexes.iter().map(page).collect() };

            let before = Overlay::of(&writes).read(&mut store, &reads).unwrap();
            store.commit(&owner, seed, &writes).unwrap();
            assert_eq!(before, store.read(&reads).unwrap(), "seed {seed}");
            assert_eq!(before, Overlay::of(&writes).read(&mut store, &reads).unwrap(), "seed {seed}");
        }
    }
}
