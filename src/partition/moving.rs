//! Moves state between stopped partitions. What is taken in is committed before it is let go, and taking it in twice
//! changes nothing, so a move that is cut short can be done again.

use super::{Place, QueuedJob, Sent, StartTimer, Turn, placement::anchor, timers::entry};
use crate::{
    correlate::{Channel, Screening, buffer::Buffered, dead::Dead, tags, waits},
    engine::{Instance, InstanceId, State},
    feel::Text,
    state::{Seat, Settled, names, roster::Roster},
    store::{Counters, Entry, Index, Key},
};
use bytes::Bytes;
use std::collections::BTreeMap;

/// Something that changes partitions.
pub enum Movable {
    /// With its jobs that wait in the store, and the segments of its log.
    Running(Box<Instance>, Vec<QueuedJob>, Vec<(Key, Option<Bytes>)>),
    /// With its entry in the list of finished instances.
    Finished(Box<Instance>, Entry),
    Buffered(Buffered),
    Dead(Dead),
    StartTimer(u64, StartTimer),
}

/// Where each running instance of a partition belongs. An instance that was called goes with its caller.
#[derive(Default)]
pub struct Census {
    /// By instance: its caller, and where it belongs if that is no longer running.
    instances: BTreeMap<InstanceId, (Option<InstanceId>, u32)>,
}

impl Census {
    /// Those that are not where they belong, by that partition. A family is one list, and must move in one commit.
    pub fn families(&self, here: u32) -> BTreeMap<u32, Vec<Vec<InstanceId>>> {
        let mut families = BTreeMap::<(u32, InstanceId), Vec<InstanceId>>::new();
        let mut roots = BTreeMap::new();
        // A caller is older than those that it calls, so it has been seen before them.
        for (&id, &(caller, home)) in &self.instances {
            let root = caller.and_then(|caller| roots.get(&caller).copied()).unwrap_or((home, id));
            roots.insert(id, root);
            if root.0 != here {
                families.entry(root).or_default().push(id);
            }
        }
        let mut by_partition = BTreeMap::<u32, Vec<_>>::new();
        families.into_iter().for_each(|((home, _), family)| by_partition.entry(home).or_default().push(family));
        by_partition
    }
}

/// `to` is this partition's present number, with the new count.
impl Turn<'_> {
    /// Adds the next `limit` running instances in `state` after `after`, and gives the last. An error says why one
    /// has no place: with one partition, nothing kept a deployment from changing a process's placement.
    pub fn take_census(
        &mut self,
        census: &mut Census,
        (state, after): (State, InstanceId),
        limit: usize,
        to: Seat,
    ) -> Result<Option<InstanceId>, String> {
        let ids = Roster::state(state).page(&mut self.state.store, after, limit);
        self.state.preload_instances(ids.iter().copied());
        for &id in &ids {
            let Some(instance) = self.state.instance(id) else { continue };
            let version = &instance.version;
            let home = match (self.catalog.placement.of(version), &instance.fixed_tags[..]) {
                (Place::Whole { home, .. }, _) => to.of_tag(home),
                _ if instance.parent().is_some() => to.index % to.count,
                _ if to.is_alone() => 0,
                (Place::ByTag, [tag]) if anchor(&version.process).is_none() => to.of_tag(tag),
                (Place::ByTag, _) => {
                    return Err(format!(
                        "`{}` is spread by tag, but messages do not find its instance {id}, of version {}, by one \
                         tag: let that end, or cancel it",
                        version.process.id, version.number
                    ));
                }
            };
            census.instances.insert(id, (instance.parent(), home));
        }
        Ok(ids.last().copied())
    }

    pub fn running(&mut self, ids: &[InstanceId]) -> Vec<Movable> {
        self.state.preload_instances(ids.iter().copied());
        let mut movable = |id: &InstanceId| {
            let instance = Box::new(self.state.instance(*id)?.clone());
            let has_queue = self.state.totals.queued_jobs > 0;
            let jobs = instance.jobs().filter(|_| has_queue).filter_map(|job| QueuedJob::load(&mut self.state, job.id));
            let jobs = jobs.collect();
            let log = instance.log_segments().map(|segment| names::instance_log(*id, segment));
            let log = log.map(|key| (key.clone(), self.state.store.bytes(&key))).collect();
            Some(Movable::Running(instance, jobs, log))
        };
        ids.iter().filter_map(&mut movable).collect()
    }

    /// The oldest finished instances and dead messages.
    pub fn remains(&mut self, limit: usize) -> Vec<Movable> {
        let finished = self.state.store.entries(&names::FINISHED, None, limit);
        let dead = self.state.store.entries(&names::DEAD, None, limit);
        self.state.preload_instances(finished.iter().map(|entry| entry.1));
        self.state.store.preload(dead.iter().map(|entry| names::dead(entry.0)));
        let mut instance =
            |entry: Entry| Some(Movable::Finished(Box::new(self.state.instance(entry.1)?.clone()), entry));
        let mut remains: Vec<_> = finished.into_iter().filter_map(&mut instance).collect();
        remains.extend(dead.iter().filter_map(|entry| Dead::load(&mut self.state, entry.0)).map(Movable::Dead));
        remains
    }

    /// The timers of start events that belong elsewhere, each with that partition.
    pub fn start_timers(&mut self, to: Seat) -> Vec<(u32, Movable)> {
        let (catalog, mut timers) = (self.catalog.clone(), Vec::new());
        for version in catalog.versions.each_newest() {
            let Some(home) = catalog.placement.of(version).partition(to).filter(|home| *home != to.index) else {
                continue;
            };
            for id in self.state.tally(version).start_timers.clone() {
                timers
                    .extend(StartTimer::load(&mut self.state, id).map(|timer| (home, Movable::StartTimer(id, timer))));
            }
        }
        timers
    }

    /// The buffered messages of these entries of [`names::EXPIRY`], as each partition is to hold them, this one too.
    pub fn buffered(&mut self, entries: &[Entry], to: Seat) -> Vec<(u64, BTreeMap<u32, Buffered>)> {
        let catalog = self.catalog.clone();
        let (directory, placement) = (&catalog.directory, &catalog.placement);
        self.state.store.preload(entries.iter().map(|entry| names::buffered(entry.1)));
        let mut share = |entry: &Entry| {
            let mut held = Buffered::load(&mut self.state, entry.1)?;
            // A suspended instance that keeps it alive may move elsewhere. Its expiry then looks for one again.
            held.holders.iter_mut().for_each(|holder| holder.parked = None);
            let screening = Screening::of(&self.catalog.directory, Channel::Message, &held.message, self.state.env());
            let mut shares = BTreeMap::new();
            for holder in &held.holders {
                let verdicts = screening.verdicts.iter().map(|verdict| (directory.get(verdict.listener), verdict));
                let own = verdicts.filter(|(listener, _)| listener.version.process_position == holder.process);
                let mut homes: Vec<u32> = own.flat_map(|(listener, it)| placement.route_of(listener, it, to)).collect();
                homes.sort_unstable();
                homes.dedup();
                homes.extend(homes.is_empty().then_some(to.index % to.count));
                for home in homes {
                    let empty = || Buffered { holders: Default::default(), message: held.message.clone(), ..held };
                    shares.entry(home).or_insert_with(empty).holders.push(holder.clone());
                }
            }
            Some((held.number, shares))
        };
        entries.iter().filter_map(&mut share).collect()
    }

    /// Keeps of a buffered message only the share that stays here.
    pub fn keep_buffered(&mut self, number: u64, share: Option<Buffered>) {
        if let Some(mut held) = Buffered::load(&mut self.state, number) {
            held.update(&mut self.state, |held| held.holders = share.map(|share| share.holders).unwrap_or_default());
        }
    }

    pub fn take_in(&mut self, movables: &[Movable]) {
        self.state.store.preload(movables.iter().map(|movable| match movable {
            Movable::Running(instance, ..) | Movable::Finished(instance, _) => names::instance(instance.id),
            Movable::Buffered(held) => names::buffered(held.number),
            Movable::Dead(dead) => names::dead(dead.number),
            Movable::StartTimer(id, _) => names::start_timer(*id),
        }));
        for movable in movables {
            match movable {
                Movable::Running(instance, ..) | Movable::Finished(instance, _) => {
                    if self.state.instance(instance.id).is_none() {
                        self.set_indexed(movable, true);
                        self.state.save(instance.clone());
                    }
                }
                Movable::Buffered(share) => self.merge_buffered(share),
                Movable::Dead(dead) if Dead::load(&mut self.state, dead.number).is_none() => {
                    dead.list(&mut self.state, u64::MAX)
                }
                Movable::StartTimer(id, timer) if StartTimer::load(&mut self.state, *id).is_none() => {
                    timer.set(&mut self.state, *id);
                    let Some(version) = self.state.version_at(timer.version_position) else { continue };
                    self.state.tally(&version).start_timers.push(*id);
                }
                Movable::Dead(_) | Movable::StartTimer(..) => {}
            }
        }
        self.ledger.endings.flush(&mut self.state);
    }

    pub fn let_go(&mut self, movables: &[Movable]) {
        for movable in movables {
            match movable {
                Movable::Running(instance, ..) | Movable::Finished(instance, _) => {
                    // Reading it tells the rosters where it is listed.
                    self.state.instance(instance.id);
                    self.set_indexed(movable, false);
                    self.state.forget(instance.id, Settled::of(instance));
                }
                Movable::Buffered(held) => self.keep_buffered(held.number, None),
                Movable::Dead(dead) => dead.unlist(&mut self.state),
                Movable::StartTimer(id, timer) => {
                    StartTimer::clear(&mut self.state, *id);
                    let Some(version) = self.state.version_at(timer.version_position) else { continue };
                    self.state.tally(&version).start_timers.retain(|other| other != id);
                }
            }
        }
    }

    fn merge_buffered(&mut self, share: &Buffered) {
        let known = Buffered::load(&mut self.state, share.number);
        let empty = || Buffered { holders: Default::default(), message: share.message.clone(), ..*share };
        known.unwrap_or_else(empty).update(&mut self.state, |held| {
            for holder in &share.holders {
                if held.holder(holder.process).is_none() {
                    held.holders.push(holder.clone());
                }
            }
        });
    }

    /// Adds an instance to all that refers to it, or takes it out.
    fn set_indexed(&mut self, movable: &Movable, present: bool) {
        let (state, sign) = (&mut self.state, if present { 1 } else { -1 });
        if let Movable::Finished(instance, listed) = movable {
            state.store.set_entry(names::FINISHED, *listed, present);
            state.totals.finished = state.totals.finished.saturating_add_signed(sign);
            if present {
                self.ledger.endings.note(state, instance);
            }
        }
        let Movable::Running(instance, jobs, log) = movable else { return };
        log.iter().for_each(|(key, segment)| state.store.set(key.clone(), segment.clone().filter(|_| present)));
        let (id, tally) = (instance.id, state.tally(&instance.version));
        tally.count_running(instance.version.number, sign);
        if instance.state == State::Suspended {
            tally.suspended = tally.suspended.saturating_add_signed(sign);
        }
        let (old, new) = if present { (&[][..], &instance.tags[..]) } else { (&instance.tags[..], &[][..]) };
        tags::reindex(state, id, old, new);
        waits::set_all_filed(state, &self.catalog.directory, instance, present);
        for timer in instance.timers().filter(|timer| !timer.overdue) {
            state.store.set_entry(Index::Schedule, entry(timer.due, timer.id, id), present);
        }
        for hold in instance.holds() {
            state.store.set_entry(Index::Holds, entry(hold.since, hold.id, id), present);
        }
        jobs.iter().for_each(|job| job.clone().set_queued(state, present));
    }

    /// What is left of a partition that is emptied: its counts, and its log of sent messages.
    pub fn estate(&mut self) -> Estate {
        let counts = Counters::ALL.iter().map(|group| (*group, self.state.store.counters(*group))).collect();
        let entries = self.state.store.entries(&names::SENT, None, usize::MAX);
        self.state.store.preload(entries.iter().map(|entry| names::sent(entry.0)));
        Estate { counts, sent: entries.iter().filter_map(|entry| Sent::load(&mut self.state, entry.0)).collect() }
    }

    /// Takes in the estate of the partition `from`, unless it has been already.
    pub fn inherit(&mut self, from: u32, estate: Estate) {
        if !self.state.totals.heir_of.insert(from) {
            return;
        }
        for (group, counts) in estate.counts {
            counts.into_iter().for_each(|(name, count)| self.state.store.count(group, name, count));
        }
        estate.sent.iter().for_each(|sent| sent.log(&mut self.state, u64::MAX));
    }

    /// Makes an empty store a partition with the leader's catalog.
    pub fn found(&mut self, seat: Seat, leader: &mut Turn) {
        leader.catalog.save(&mut self.state.store, 0, &leader.catalog.files(&mut leader.state.store, 0));
        self.state.totals.seat = seat;
        self.state.totals.scheduler_paused = leader.state.totals.scheduler_paused;
        self.ledger.show_all_counts();
    }
}

pub struct Estate {
    counts: Vec<(Counters, Vec<(Text, i64)>)>,
    sent: Vec<Sent>,
}
