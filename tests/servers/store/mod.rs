//! The stores by themselves: one suite that each passes, then what is particular to each.

mod changes;
mod failover;
mod file;
mod login;
mod redis;
mod suite;

use correlay::store::{Counters, Fault, Key, Location, Owner, Reader, Reads, Space, Store, Writes, redis::Options};
use std::time::Duration;

/// Outlasts any test.
const LONG: Duration = Duration::from_secs(3600);
/// Counts of instances for which Redis takes a commit as a script, and as a transaction.
const SIZES: [u64; 2] = [2, 200];
/// The namespace on a Redis of the test's own.
const PREFIX: &str = "{test:0}:";

fn owner() -> Owner {
    Owner { id: uuid::Uuid::new_v4(), label: "a worker".into() }
}

fn at(url: &str) -> Location {
    Location::redis(url, "test", Options::default()).unwrap()
}

/// The text with which a writer is refused for good.
#[track_caller]
fn refusal(location: &Location) -> String {
    match location.writer(0) {
        Err(Fault::Unusable(text)) => text,
        other => panic!("expected a refusal, got {:?}", other.map(drop)),
    }
}

/// Sets `size` instances and a mark to the commit's number, and counts the commit.
fn step(number: u64, size: u64) -> Writes {
    let keys = (0..size).map(|id| Key::numbered(Space::Instance, id)).chain([Key::numbered(Space::Mark, 0)]);
    Writes {
        records: keys.map(|key| (key, Some(number.to_string().into()))).collect(),
        counts: vec![(Counters::Stats, "steps".into(), 1)],
        ..Writes::default()
    }
}

/// How many steps have landed. Fails if the last is there in part, or one was counted twice.
#[track_caller]
fn steps(reader: &mut dyn Reader) -> u64 {
    let counted = reader.counters(Counters::Stats).unwrap().first().map_or(0, |(_, count)| *count as u64);
    let found = reader
        .read(&Reads {
            records: [Space::Instance, Space::Mark].map(|space| Key::numbered(space, 0)).into(),
            pages: Vec::new(),
        })
        .unwrap();
    assert_eq!(found.records, vec![(counted > 0).then(|| bytes::Bytes::from(counted.to_string())); 2]);
    counted
}

/// A store whose lease is held.
struct Writer {
    store: Box<dyn Store>,
    owner: Owner,
    last: u64,
}

impl Writer {
    #[track_caller]
    fn new(mut store: Box<dyn Store>) -> Self {
        let owner = owner();
        let last = store.lease(&owner, LONG).unwrap().expect("a free lease");
        Self { store, owner, last }
    }

    #[track_caller]
    fn at(location: &Location) -> Self {
        Self::new(location.writer(0).unwrap())
    }

    fn commit(&mut self, writes: &Writes) -> Result<(), Fault> {
        self.store.commit(&self.owner, self.last + 1, writes).inspect(|()| self.last += 1)
    }

    fn step(&mut self, size: u64) -> Result<(), Fault> {
        self.commit(&step(self.last + 1, size))
    }

    /// Sends the next step until it lands, as a worker does.
    #[track_caller]
    fn persist(&mut self) {
        crate::support::eventually("the commit lands", || match self.step(SIZES[self.last as usize % 2]) {
            Ok(()) => true,
            Err(Fault::Unreachable(_)) => false,
            Err(fault) => panic!("commit {}: {fault}", self.last + 1),
        });
    }

    #[track_caller]
    fn assert_each_step_landed_once(&mut self) {
        assert_eq!(steps(&mut *self.store), self.last);
    }
}
