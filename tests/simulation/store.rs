//! The memory store behind a bad network.

use crate::{
    faults::{Call, Mishap, Planted},
    workload::POISON,
    world::{Simulation, World},
};
use correlay::{
    Millis,
    feel::Text,
    message::Outgoing,
    state::names,
    store::{Counters, Fault, Found, Index, JournalEntry, Memory, Owner, Page, Reader, Reads, Space, Store, Writes},
};
use std::{borrow::Cow, collections::BTreeSet, time::Duration};

type LateRequest = Box<dyn FnOnce(&mut World) + Send>;

#[derive(Default)]
pub struct Database {
    pub memory: Memory,
    pub down_until: Millis,
    pub full_until: Millis,
    /// The serial of the newest outgoing message that is committed.
    pub last_outgoing: u64,
    /// The ids of the messages in the journal.
    pub journalled: BTreeSet<Text>,
    last_commit: u64,
    /// With when each arrives, latest first.
    late: Vec<(Millis, LateRequest)>,
}

impl Database {
    pub fn next_landing(&self) -> Option<Millis> {
        self.late.last().map(|(at, _)| *at)
    }

    /// Whether no work is left for the time `wall`, unless more comes in.
    pub fn is_at_rest(&mut self, wall: Millis) -> bool {
        let pages = [Index::Schedule, names::EXPIRY, names::MARK_PACKS].map(head).into();
        let found = self.memory.read(&Reads { records: vec![names::agenda()], pages }).unwrap();
        found.records[0].is_none() && found.pages.concat().iter().all(|entry| entry.0 as Millis > wall)
    }

    pub fn has_published_all(&mut self) -> bool {
        let reads = Reads { records: Vec::new(), pages: vec![head(Index::Private("outbox".into()))] };
        self.memory.read(&reads).unwrap().pages[0].is_empty()
    }
}

fn head(index: Index) -> Page {
    Page { index, after: None, limit: 1 }
}

/// What a commit has to publish.
fn outgoing(writes: &Writes) -> Vec<Outgoing> {
    let parcels =
        writes.records.iter().filter(|(key, _)| key.space == Space::Runtime && key.name.starts_with("parcel"));
    parcels.filter_map(|(_, stored)| stored.as_ref()).flat_map(|stored| decode(stored)).collect()
}

/// A stored parcel begins with its messages.
fn decode(parcel: &[u8]) -> Vec<Outgoing> {
    postcard::take_from_bytes(parcel).unwrap().0
}

impl World {
    pub fn land_late_request(&mut self) {
        if let Some((_, request)) = self.database.late.pop() {
            self.trace(format_args!("a late request arrives"));
            request(self);
        }
    }

    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault> {
        if self.steady < self.database.full_until {
            return Err(Fault::Full("simulated".into()));
        }
        let result = self.database.memory.commit(owner, number, writes);
        let is_repeat = result.is_ok() && number == self.database.last_commit;
        let is_forced = match self.planted {
            Some(Planted::NoFence) => result.is_err(),
            Some(Planted::RepeatCommit) => is_repeat,
            _ => false,
        };
        if is_forced {
            self.database.memory.apply(&Writes { journal: Vec::new(), ..writes.clone() });
        } else if result.is_err() {
            self.note(format_args!("fenced commit"));
            return result;
        }
        let journal = writes.journal.iter().map(|entry| (&entry.name, &entry.id, entry.outcome));
        self.trace(format_args!("commit {number}: {:?}", journal.collect::<Vec<_>>()));
        if writes.records.iter().any(|(key, value)| value.is_some() && *key == names::agenda()) {
            self.note(format_args!("sliced commit"));
        }
        let database = &mut self.database;
        database.last_commit = number;
        database.last_outgoing = outgoing(writes).last().map_or(database.last_outgoing, |last| last.serial);
        database.journalled.extend(writes.journal.iter().map(|entry| entry.id.clone()));
        self.active_at = self.steady;
        self.clients.notice_commit();
        Ok(())
    }
}

pub struct SimulatedStore {
    pub simulation: Simulation,
    pub worker: usize,
}

impl SimulatedStore {
    /// `late` makes a copy of the request that can be held up on its way.
    fn request<T>(
        &self,
        call: Call,
        request: impl FnOnce(&mut World) -> Result<T, Fault>,
        late: impl FnOnce() -> LateRequest,
    ) -> Result<T, Fault> {
        let unreachable = || Fault::Unreachable("simulated".into());
        let (mut world, mishap) = self.simulation.call(self.worker, call).ok_or_else(unreachable)?;
        match mishap {
            _ if world.steady < world.database.down_until => {}
            Some(Mishap::LostReply) => drop(request(&mut world)),
            Some(Mishap::LateRequest) => {
                let longest = if world.random.bool() { 100 } else { 8000 };
                let at = world.steady + world.random.i64(0..longest);
                let place = world.database.late.partition_point(|(other, _)| *other > at);
                world.database.late.insert(place, (at, late()));
            }
            _ => return request(&mut world),
        }
        Err(unreachable())
    }

    fn look<T>(&self, call: Call, look: impl FnOnce(&mut Memory) -> Result<T, Fault>) -> Result<T, Fault> {
        self.request(call, |world| look(&mut world.database.memory), || Box::new(|_| ()))
    }
}

impl Reader for SimulatedStore {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        // This stands for a bug that one message runs into. Unlike `panic!`, it prints nothing.
        if reads.records.contains(&names::marks(POISON)) {
            std::panic::resume_unwind(Box::new("simulated"));
        }
        self.look(Call::Work, |memory| memory.read(reads))
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        self.look(Call::Work, |memory| memory.counters(group))
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        self.look(Call::Work, |memory| memory.journal(from, limit))
    }

    fn owner(&mut self) -> Result<Option<Owner>, Fault> {
        self.look(Call::Poll, Memory::owner)
    }
}

impl Store for SimulatedStore {
    fn lease(&mut self, owner: &Owner, term: Duration) -> Result<Option<u64>, Fault> {
        let late = || -> LateRequest {
            let owner = owner.clone();
            Box::new(move |world| drop(world.database.memory.lease(&owner, term)))
        };
        self.request(Call::Poll, |world| world.database.memory.lease(owner, term), late)
    }

    fn release(&mut self, owner: &Owner) -> Result<(), Fault> {
        let late = || -> LateRequest {
            let owner = owner.clone();
            Box::new(move |world| drop(world.database.memory.release(&owner)))
        };
        self.request(Call::Work, |world| world.database.memory.release(owner), late)
    }

    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault> {
        let planted = self.simulation.world().planted;
        let mut writes = Cow::Borrowed(writes);
        match planted {
            Some(Planted::PublishBeforeCommit) => self.simulation.world().rabbit.published.extend(outgoing(&writes)),
            Some(Planted::NoFingerprints) => {
                writes.to_mut().records.retain(|(key, _)| !key.name.starts_with("page:"));
            }
            _ => {}
        }
        let late = || -> LateRequest {
            let (owner, writes) = (owner.clone(), Writes::clone(&writes));
            Box::new(move |world| drop(world.commit(&owner, number, &writes)))
        };
        match self.request(Call::Work, |world| world.commit(owner, number, &writes), late) {
            Err(Fault::Unreachable(_)) if planted == Some(Planted::AssumeCommitted) => Ok(()),
            result => result,
        }
    }
}
