//! What every store promises.

use super::{LONG, SIZES, Writer, changes::Changes, owner, step, steps};
use crate::support::{Scratch, eventually_some, namespace, redis_url};
use correlay::store::{
    Counters, Entry, Fault, Index, IndexChange, Key, Location, Memory, Page, Reader, Reads, Space, Store, Writes,
};
use std::{assert_matches, time::Duration};

enum Subject {
    Memory(Memory),
    Durable { location: Location, _folder: Option<Scratch> },
}

impl Subject {
    fn memory() -> Self {
        Self::Memory(Memory::default())
    }

    fn file() -> Self {
        let folder = Scratch::default();
        Self::Durable { location: Location::file(folder.join("data")), _folder: Some(folder) }
    }

    /// The namespace is also a pattern that matches others, which erasing must not take it for.
    fn redis() -> Self {
        let location = Location::redis(&redis_url(), &format!("{}[*]", namespace()), Default::default()).unwrap();
        Self::Durable { location, _folder: None }
    }

    fn open(&self) -> Box<dyn Store> {
        match self {
            Self::Memory(memory) => Box::new(memory.clone()),
            Self::Durable { location, .. } => location.writer(0).unwrap(),
        }
    }

    fn location(&self) -> &Location {
        match self {
            Self::Memory(_) => panic!("a memory store has no location"),
            Self::Durable { location, .. } => location,
        }
    }

    /// Lets the lease of `first` lapse, and takes it.
    fn take_over(&self, first: &mut Writer) -> Writer {
        first.store.lease(&first.owner, Duration::from_millis(1)).unwrap().unwrap();
        if let Self::Memory(memory) = self {
            memory.set_time(1);
        }
        let (mut store, owner) = (self.open(), owner());
        let last = eventually_some("the lease lapses", || store.lease(&owner, LONG).unwrap());
        Writer { store, owner, last }
    }
}

macro_rules! suite {
    ($store:ident: $($rule:ident)*) => {
        mod $store {
            suite!(@ $store:
                it_agrees_with_the_memory_store
                a_held_lease_is_refused_to_others_until_it_is_released
                a_takeover_fences_the_earlier_owner
                only_the_next_commit_of_the_owner_lands
                a_commit_sent_twice_lands_once
                a_very_large_commit_is_read_back_whole
                $($rule)*
            );
        }
    };
    (@ $store:ident: $($rule:ident)*) => {
        $(#[test] fn $rule() { super::$rule(&super::Subject::$store()) })*
    };
}

suite!(memory:);
suite!(file: erasing_takes_one_partition_whole);
suite!(redis: erasing_takes_one_partition_whole);

fn it_agrees_with_the_memory_store(subject: &Subject) {
    let (mut writer, mut model) = (Writer::new(subject.open()), Memory::default());
    for seed in 0..200 {
        let mut changes = Changes(fastrand::Rng::with_seed(seed));
        let writes = changes.writes(&model.contents());
        writer.commit(&writes).unwrap();
        model.apply(&writes);

        let (store, stored) = (&mut writer.store, model.contents());
        let reads = changes.reads(&stored);
        assert_eq!(store.read(&reads).unwrap(), model.read(&reads).unwrap(), "seed {seed}: {reads:?}");
        for group in Counters::ALL {
            assert_eq!(store.counters(*group).unwrap(), model.counters(*group).unwrap(), "seed {seed}");
        }
        let newest = stored.journal.back().map_or(0, |entry| entry.number);
        let earlier = changes.0.u64(writes.journal_floor..=newest);
        let (from, limit) = (changes.pick(&[earlier, u64::MAX]), changes.pick(&[0, 1, 70, usize::MAX]));
        // A store may keep some entries below the floor, but not many.
        let mut journal = store.journal(from, limit).unwrap();
        let stale = journal.extract_if(.., |entry| entry.number < writes.journal_floor).count();
        assert_eq!(journal, model.journal(from, limit).unwrap(), "seed {seed}");
        assert!(stale <= 100, "seed {seed}: {stale} entries are below the floor");
    }
}

fn a_held_lease_is_refused_to_others_until_it_is_released(subject: &Subject) {
    let (mut other, rival) = (subject.open(), owner());
    assert_eq!(other.owner().unwrap(), None);
    let mut first = Writer::new(subject.open());
    first.step(1).unwrap();
    other.release(&rival).unwrap();
    assert_eq!(other.lease(&rival, LONG).unwrap(), None);
    assert_eq!(other.owner().unwrap().as_ref(), Some(&first.owner));
    assert_eq!(first.store.lease(&first.owner, LONG).unwrap(), Some(1));

    first.store.release(&first.owner).unwrap();
    assert_eq!(other.owner().unwrap(), None);
    assert_eq!(other.lease(&rival, LONG).unwrap(), Some(1));
}

fn a_takeover_fences_the_earlier_owner(subject: &Subject) {
    let mut first = Writer::new(subject.open());
    first.step(1).unwrap();
    let mut second = subject.take_over(&mut first);
    assert_eq!(second.last, 1);
    for size in SIZES {
        assert_matches!(first.step(size), Err(Fault::Fenced));
    }
    assert_eq!(first.store.lease(&first.owner, LONG).unwrap(), None);
    second.step(1).unwrap();
    assert_eq!(steps(&mut *first.store), 2);
}

fn only_the_next_commit_of_the_owner_lands(subject: &Subject) {
    assert_matches!(subject.open().commit(&owner(), 1, &step(1, 1)), Err(Fault::Fenced));
    let mut writer = Writer::new(subject.open());
    for size in SIZES {
        writer.step(size).unwrap();
        // The second is a different commit with the last number.
        for number in [writer.last - 1, writer.last, writer.last + 2] {
            assert_matches!(writer.store.commit(&writer.owner, number, &step(99, size)), Err(Fault::Fenced));
        }
        writer.assert_each_step_landed_once();
    }
}

fn a_commit_sent_twice_lands_once(subject: &Subject) {
    let mut writer = Writer::new(subject.open());
    for size in SIZES {
        writer.step(size).unwrap();
        for _ in 0..2 {
            subject.open().commit(&writer.owner, writer.last, &step(writer.last, size)).unwrap();
        }
        writer.assert_each_step_landed_once();
    }
}

/// More of each kind than one Redis command takes.
fn large(present: bool) -> Writes {
    let (numbers, spaces) = (0..4500, [Space::Instance, Space::Mark]);
    let keys = numbers.clone().flat_map(|number| spaces.map(|space| Key::numbered(space, number)));
    let indexes = [Index::Tag("all".into()), Index::Schedule, Index::Private("all".into())].map(|index| {
        let entry = |number| if index == Index::Schedule { Entry(7, number, 1) } else { Entry(number, 0, 0) };
        let entries = numbers.clone().map(entry).collect();
        let (add, remove) = if present { (entries, Vec::new()) } else { (Vec::new(), entries) };
        IndexChange { index, add, remove }
    });
    let records = keys.map(|key| (key, present.then(|| "value".into()))).collect();
    Writes { records, indexes: indexes.into(), ..Writes::default() }
}

fn a_very_large_commit_is_read_back_whole(subject: &Subject) {
    let mut writer = Writer::new(subject.open());
    for writes in [large(true), large(false)] {
        writer.commit(&writes).unwrap();
        assert_reads_back(&mut writer, writes);
    }
}

fn assert_reads_back(writer: &mut Writer, Writes { records, indexes, .. }: Writes) {
    let (keys, values): (Vec<_>, Vec<_>) = records.into_iter().unzip();
    let whole = |change: &IndexChange| Page { index: change.index.clone(), after: None, limit: usize::MAX };
    let found = writer.store.read(&Reads { records: keys, pages: indexes.iter().map(whole).collect() }).unwrap();
    assert!(found.records == values);
    assert!(found.pages.iter().eq(indexes.iter().map(|change| &change.add)));
}

fn erasing_takes_one_partition_whole(subject: &Subject) {
    let location = subject.location();
    let [mut erased, mut kept] = [1, 10].map(|partition| Writer::new(location.writer(partition).unwrap()));
    erased.step(1).unwrap();
    erased.commit(&large(true)).unwrap();
    kept.step(1).unwrap();
    drop(erased);

    location.erase(1).unwrap();
    let mut anew = Writer::new(location.writer(1).unwrap());
    assert_eq!(anew.last, 0);
    assert_reads_back(&mut anew, large(false));
    anew.assert_each_step_landed_once();
    kept.assert_each_step_landed_once();
}
