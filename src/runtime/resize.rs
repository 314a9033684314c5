//! Changes the count of partitions while no worker runs.
//!
//! The leading partition bears a note of the change from its first commit to its last, and refuses workers meanwhile.
//! Every step between can be done twice, so a change that was cut short is finished by running it again.

use super::{is_paused, ledger::Ledger, outbox, records::Record};
use crate::{
    amqp::{Names, Queue},
    correlate::marks,
    engine::State,
    partition::{Census, Movable, Partition, Settings, Turn},
    state::{Resizing, Seat, Totals, names},
    store::{Entry, Fault, Owner, Reader, Store, Writes},
};
use std::{collections::BTreeMap, time::Duration};
use uuid::Uuid;

/// How many instances or messages one commit moves.
const STRIDE: usize = 500;
const LEASE: Duration = Duration::from_secs(5);

/// The stores of a namespace's partitions.
pub trait Stores {
    fn open(&self, partition: u32) -> Result<Box<dyn Store>, Fault>;

    fn erase(&self, partition: u32) -> Result<(), Fault>;
}

impl Stores for crate::store::Location {
    fn open(&self, partition: u32) -> Result<Box<dyn Store>, Fault> {
        self.writer(partition)
    }

    fn erase(&self, partition: u32) -> Result<(), Fault> {
        self.erase(partition)
    }
}

/// What a change did in this run.
#[derive(Debug, Default)]
pub struct Resized {
    pub from: u32,
    pub instances: usize,
    pub buffered: usize,
}

/// What is still on its way to or from a partition, in words, if anything is. `readers` has one for each.
pub fn under_way(readers: &mut [Box<dyn Reader>], names: &Names) -> Result<Option<String>, Fault> {
    let totals = readers.iter_mut().map(|reader| Ok(Totals::read(&mut **reader)?.unwrap_or_default()));
    let mut totals: Vec<Totals> = totals.collect::<Result<_, Fault>>()?;
    let inboxes = totals.iter().map(|each| each.most_partitions).fold(readers.len() as u32, u32::max);
    for (from, reader) in (0..).zip(readers) {
        for to in 0..totals.len() {
            if totals[to].stream(from).received < totals[from as usize].stream(to as u32).needed {
                return Ok(Some(format!("messages are on their way from partition {from} to partition {to}")));
            }
        }
        let settings = Settings { has_broker: false, finished_limit: u64::MAX, ..Settings::default() };
        let mut is_unsettled =
            outbox::has_parcels(&mut **reader)? || Partition::open(&mut **reader, settings)?.is_busy();
        for inbox in (0..inboxes).filter(|inbox| from == 0 || *inbox == from) {
            let queue = Queue { name: names.inbox_of(inbox).as_str().into(), ours: true };
            is_unsettled |= Ledger::load(&mut **reader, queue, 0)?.has_suspects();
        }
        if is_unsettled {
            return Ok(Some(format!("partition {from} has work that it has not finished")));
        }
    }
    Ok(None)
}

/// A refusal is [`Fault::Unusable`]; [`Fault::Fenced`] means that someone else holds a lease.
pub fn resize(stores: &dyn Stores, names: &Names, count: u32) -> Result<Resized, Fault> {
    let refuse = |why: String| Err(Fault::Unusable(why));
    let mut desks = vec![Desk::take(stores, 0)?];
    let Some(Totals { seat: Seat { count: from, .. }, resizing, .. }) = Totals::read(&mut *desks[0].store)? else {
        return refuse("this store is empty: give `--partitions` to its first worker instead".into());
    };
    let mut resized = Resized { from, ..Resized::default() };
    match resizing {
        None if from == count => return Ok(resized),
        Some(Resizing { to, .. }) if to != count => {
            return refuse(format!("a change to {to} partitions is not finished: run `correlay resize {to}` first"));
        }
        _ => {}
    }
    let is_moved = resizing.is_some_and(|resizing| resizing.is_moved);
    for partition in 1..if is_moved { count } else { from } {
        desks.push(Desk::take(stores, partition)?);
    }
    if resizing.is_none() {
        let readers = (0..from).map(|partition| Ok(stores.open(partition)? as Box<dyn Reader>));
        if let Some(what) = under_way(&mut readers.collect::<Result<Vec<_>, Fault>>()?, names)? {
            return refuse(format!("{what}: run `correlay serve --drain` with the workers' arguments first"));
        }
        for (index, desk) in (0..).zip(&mut desks) {
            desk.census(Seat { index, count })?;
        }
        desks[0].change(|turn| turn.state.totals.resizing = Some(Resizing { to: count, is_moved: false }))?;
    }
    if !is_moved {
        for index in from..count {
            let mut desk = Desk::take(stores, index)?;
            desk.found(Seat { index, count }, &mut desks[0])?;
            desks.push(desk);
        }
        for index in 0..from {
            Move { desks: &mut desks, to: Seat { index, count }, from, resized: &mut resized }.run()?;
        }
        end_moves(&mut desks, count)?;
    }
    desks.truncate(count as usize);
    (count..from).try_for_each(|gone| stores.erase(gone))?;
    // The leader's commit comes last, and lets workers in again.
    let leader = Totals::read(&mut *desks[0].store)?.unwrap_or_default();
    for (index, desk) in desks.iter_mut().enumerate().rev() {
        desk.change(|turn| turn.state.totals.reseat(Seat { index: index as u32, count }, &leader))?;
    }
    Ok(resized)
}

/// Notes in the leader that all is moved, with the highest ids of all partitions, above which new ones must begin.
fn end_moves(desks: &mut [Desk], to: u32) -> Result<(), Fault> {
    let all = desks.iter_mut().map(|desk| Totals::read(&mut *desk.store)).collect::<Result<Vec<_>, _>>()?;
    desks[0].change(|turn| {
        all.iter().flatten().for_each(|other| turn.state.totals.rise_above(other));
        turn.state.totals.resizing = Some(Resizing { to, is_moved: true });
    })
}

/// Moves out of one partition all that belongs elsewhere.
struct Move<'a> {
    desks: &'a mut [Desk],
    /// The partition's number, with the new count.
    to: Seat,
    from: u32,
    resized: &'a mut Resized,
}

impl Move<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        let (to, heir) = (self.to, self.to.index % self.to.count);
        for (home, families) in self.own().census(to)?.families(to.index) {
            for families in families.chunks(STRIDE) {
                let instances = self.own().look(|turn| turn.running(&families.concat()))?;
                self.resized.instances += instances.len();
                self.carry(home, &instances)?;
            }
        }
        for (home, timer) in self.own().look(|turn| turn.start_timers(to))? {
            self.carry(home, &[timer])?;
        }
        self.move_buffer()?;
        self.copy_marks()?;
        if heir != to.index {
            while let remains @ [_, ..] = &self.own().look(|turn| turn.remains(STRIDE))?[..] {
                self.carry(heir, remains)?;
            }
            let estate = self.own().look(|turn| turn.estate())?;
            self.desks[heir as usize].change(|turn| turn.inherit(to.index, estate))?;
        }
        Ok(())
    }

    fn own(&mut self) -> &mut Desk {
        &mut self.desks[self.to.index as usize]
    }

    fn carry(&mut self, home: u32, movables: &[Movable]) -> Result<(), Fault> {
        self.desks[home as usize].change(|turn| turn.take_in(movables))?;
        self.own().change(|turn| turn.let_go(movables))
    }

    fn move_buffer(&mut self) -> Result<(), Fault> {
        let (to, mut after) = (self.to, None);
        loop {
            let entries = self.own().look(|turn| turn.state.store.entries(&names::EXPIRY, after, STRIDE))?;
            let Some(last) = entries.last() else { return Ok(()) };
            after = Some(*last);
            let (mut leaving, mut staying) = (BTreeMap::<u32, Vec<Movable>>::new(), Vec::new());
            for (number, mut shares) in self.own().look(|turn| turn.buffered(&entries, to))? {
                let own = shares.remove(&to.index);
                staying.extend((!shares.is_empty()).then_some((number, own)));
                shares
                    .into_iter()
                    .for_each(|(home, share)| leaving.entry(home).or_default().push(Movable::Buffered(share)));
            }
            for (home, shares) in leaving {
                self.desks[home as usize].change(|turn| turn.take_in(&shares))?;
            }
            self.resized.buffered += staying.len();
            self.own().change(|turn| staying.into_iter().for_each(|(number, own)| turn.keep_buffered(number, own)))?;
        }
    }

    /// A mark does not say which tag its message had. But a hash that left this remainder by the old count can leave
    /// only some by the new one, and each of those partitions gets a copy.
    fn copy_marks(&mut self) -> Result<(), Fault> {
        let (Seat { index, count }, from) = (self.to, self.from);
        let step = (1..=count).rfind(|divisor| count % divisor == 0 && from % divisor == 0).unwrap_or(1);
        let mut after = None::<Entry>;
        while let Some((last, copies)) = self.own().look(|turn| marks::export(&mut turn.state, after, 20 * STRIDE))? {
            after = Some(last);
            for home in (0..count).filter(|home| *home != index && home % step == index % step) {
                self.desks[home as usize].change(|turn| marks::import(&mut turn.state, &copies))?;
            }
        }
        Ok(())
    }
}

/// All partitions are open at once, and little is read twice.
fn settings() -> Settings {
    Settings { cache_bytes: 4 << 20, ..Settings::default() }
}

/// One partition under our lease.
struct Desk {
    store: Box<dyn Store>,
    owner: Owner,
    committed: u64,
    partition: Partition,
}

impl Desk {
    fn take(stores: &dyn Stores, partition: u32) -> Result<Self, Fault> {
        let (mut store, owner) =
            (stores.open(partition)?, Owner { id: Uuid::new_v4(), label: "correlay resize".into() });
        let committed = store.lease(&owner, LEASE)?.ok_or(Fault::Fenced)?;
        let partition = Partition::open(&mut *store, settings())?;
        Ok(Self { store, owner, committed, partition })
    }

    fn look<T>(&mut self, look: impl FnOnce(&mut Turn) -> T) -> Result<T, Fault> {
        crate::partition::dry_run(&mut *self.store, self.partition.catalog(), &Settings::default(), 0, look)
    }

    fn change(&mut self, change: impl FnOnce(&mut Turn)) -> Result<(), Fault> {
        let writes = self.partition.rework(&mut *self.store, change)?;
        self.commit(&writes)
    }

    /// It is fenced if a worker has started meanwhile and taken the lease, though that worker is then refused.
    fn commit(&mut self, writes: &Writes) -> Result<(), Fault> {
        self.store.commit(&self.owner, self.committed + 1, writes)?;
        self.committed += 1;
        Ok(())
    }

    fn found(&mut self, seat: Seat, leader: &mut Self) -> Result<(), Fault> {
        if Totals::read(&mut *self.store)?.is_none() {
            let mut writes =
                leader.look(|leader| self.partition.rework(&mut *self.store, |turn| turn.found(seat, leader)))??;
            writes.records.push(Record::Paused.set(&is_paused(&mut *leader.store)?)?);
            self.commit(&writes)?;
            self.partition = Partition::open(&mut *self.store, settings())?;
        }
        Ok(())
    }

    fn census(&mut self, to: Seat) -> Result<Census, Fault> {
        let mut census = Census::default();
        for state in [State::Active, State::Suspended] {
            let mut after = Some(0);
            while let Some(last) = after {
                let taken = self.look(|turn| turn.take_census(&mut census, (state, last), STRIDE, to))?;
                after = taken.map_err(Fault::Unusable)?;
            }
        }
        Ok(census)
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        // Else the lease lapses.
        let _ = self.store.release(&self.owner);
    }
}
