//! Early messages (rules 7 and 8). Each is stored once, and indexed for each process that holds it, at the addresses
//! where that process's waits will look.

use super::{Directory, Listener, Screening, Verdict, listener::Addresses, plan::By, tags, waits};
use crate::{
    Millis,
    engine::{Instance, InstanceId, Wait},
    feel::Env,
    message::{Message, Outcome},
    state::{Level, Sieve, State, View, names},
    store::{Entry, Index},
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::{collections::BTreeMap, sync::Arc};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// With fewer messages at an address, their floors would cost more than they spare.
const CROWD: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub struct Buffered {
    pub number: u64,
    pub arrived: Millis,
    pub outcome: Outcome,
    pub thrown: bool,
    pub holders: SmallVec<Holder, 1>,
    pub message: Arc<Message>,
}

/// A process that holds a message.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Holder {
    /// Its position among the processes.
    pub process: usize,
    pub expires: Millis,
    /// The suspended instance for whose sake the message outlives its TTL.
    pub parked: Option<InstanceId>,
    /// Whether the message would start an instance if its tag were free.
    pub blocked: bool,
    addresses: Addresses,
}

/// The processes that buffer a message, among those that have not `taken` it.
pub fn holders(
    directory: &Directory,
    screening: &Screening,
    message: &Message,
    env: Env,
    default_ttl: Millis,
    taken: impl Fn(usize) -> bool,
) -> SmallVec<Holder, 1> {
    let (mut holders, arrived) = (BTreeMap::new(), env.now);
    for verdict in screening.verdicts.iter().filter(|verdict| verdict.is_open()) {
        let listener = directory.get(verdict.listener);
        let process = listener.version.process_position;
        if !taken(process) {
            let holder = holders.entry(process).or_insert_with(|| Holder { process, ..Holder::default() });
            holder.expires = holder.expires.max(arrived.saturating_add(listener.ttl(message, default_ttl)));
            holder.cover(directory, verdict, message, env);
        }
    }
    holders.into_values().filter(|holder| holder.expires > arrived).collect()
}

/// Where messages wait for a process's tag to be freed.
pub fn blocked_address(process: usize, tag: &str) -> u64 {
    xxh3_64_with_seed(tag.as_bytes(), process as u64)
}

impl Holder {
    fn cover(&mut self, directory: &Directory, verdict: &Verdict, message: &Message, env: Env) {
        let listener = directory.get(verdict.listener);
        if listener.starts {
            self.blocked |= !verdict.tags().is_empty();
            self.addresses.extend(verdict.tags().iter().map(|tag| blocked_address(self.process, tag)));
        } else {
            self.addresses.extend(&verdict.addresses);
            if listener.plan.is_tagged() && !listener.plan.equalities.is_empty() {
                self.addresses.extend(listener.tag_addresses(&message.name, verdict.tags()));
            }
            if directory.lists_untagged(listener) {
                self.addresses.push(listener.untagged_message_address(message, env));
            }
        }
        self.addresses.sort_unstable();
        self.addresses.dedup();
    }

    /// A message whose TTL the horizon has passed is no longer live, even before its turn comes to be removed.
    pub fn is_live(&self, horizon: Millis) -> bool {
        self.expires > horizon || self.parked.is_some()
    }

    /// When its expiry has to be looked at.
    pub fn due(&self) -> Millis {
        if self.parked.is_some() { Millis::MAX } else { self.expires }
    }
}

impl Buffered {
    pub fn load(state: &mut State, number: u64) -> Option<Self> {
        state.store.get(&names::buffered(number))
    }

    pub fn holder(&self, process: usize) -> Option<&Holder> {
        self.holders.iter().find(|holder| holder.process == process)
    }

    /// Stores a new one.
    pub fn add(&self, state: &mut State) {
        self.index(state, true);
        state.store.put(names::buffered(self.number), self);
    }

    /// Changes it, and with it its indexes and its record, which goes with its last holder.
    pub fn update(&mut self, state: &mut State, change: impl FnOnce(&mut Self)) {
        self.index(state, false);
        change(self);
        if self.holders.is_empty() { state.store.delete(names::buffered(self.number)) } else { self.add(state) }
    }

    /// Indexes it for the events of versions that were deployed after it came.
    pub fn cover_new_events(&mut self, state: &mut State, directory: &Directory) {
        let (screening, mut holders) = (self.screen(state, directory), self.holders.clone());
        for verdict in screening.verdicts.iter().filter(|verdict| verdict.is_open()) {
            let listener = directory.get(verdict.listener);
            let holder = holders.iter_mut().find(|holder| holder.process == listener.version.process_position);
            if let Some(holder) = holder {
                holder.cover(directory, verdict, &self.message, state.env());
            }
        }
        if holders.iter().zip(&self.holders).any(|(new, old)| new.addresses != old.addresses) {
            self.update(state, |buffered| buffered.holders = holders);
        }
    }

    pub fn screen(&self, state: &mut State, directory: &Directory) -> Screening {
        let env = state.env();
        let mut screening = Screening::live(state, directory, super::Channel::Message, &self.message, env);
        screening.keep_live(state, directory);
        screening
    }

    /// A suspended instance of the process that carries the message's tag, or has a wait with its key. It is the
    /// newest, since instances mostly continue oldest first, and each that does hands its messages on to another.
    pub fn suspended_carrier(&self, state: &mut State, directory: &Directory, process: usize) -> Option<InstanceId> {
        let version = state.versions.newest_at(process).clone();
        if state.tally(&version).suspended == 0 {
            return None;
        }
        self.screen(state, directory).verdicts.iter().filter(|verdict| verdict.is_open()).find_map(|verdict| {
            let listener = directory.get(verdict.listener);
            if listener.version.process_position != process {
                None
            } else if listener.plan.by == By::Key {
                waits::resting(state, listener, &self.message.name, verdict.tags().first()?, usize::MAX).pop()
            } else {
                tags::newest_carrier(state, verdict.tags(), Sieve::IsSuspended { process })
            }
        })
    }

    fn index(&self, state: &mut State, present: bool) {
        let sign = if present { 1 } else { -1 };
        let count = |count: &mut u64, amount: u64| *count = count.saturating_add_signed(sign * amount as i64);
        let Some(due) = self.holders.iter().map(Holder::due).min() else { return };
        state.store.set_entry(names::EXPIRY, Entry(due as u64, self.number, 0), present);
        count(&mut state.totals.in_buffer, 1);
        count(&mut state.totals.buffer_bytes, self.message.body().len() as u64);
        for holder in &self.holders {
            let indexes =
                holder.addresses.iter().map(|address| names::early(*address)).chain(holder.parked.map(names::parked));
            indexes.for_each(|index| state.store.set_entry(index, Entry(self.number, 0, 0), present));
            let version = state.versions.newest_at(holder.process).clone();
            let tally = state.tally(&version);
            tally.count_buffered(&self.message.name, sign);
            count(&mut tally.blocked, holder.blocked.into());
        }
    }
}

/// The internal ids, from `from` on, of up to `limit` messages at these addresses, oldest first.
pub fn at(state: &mut State, addresses: &[u64], from: u64, limit: usize) -> Vec<u64> {
    merged(state, addresses, from, limit, |state, index, after| state.store.entries(&index, after, limit))
}

fn merged(
    state: &mut State,
    addresses: &[u64],
    from: u64,
    limit: usize,
    read: impl Fn(&mut State, Index, Option<Entry>) -> Vec<Entry>,
) -> Vec<u64> {
    let after = from.checked_sub(1).map(|number| Entry(number, 0, 0));
    let mut numbers = Vec::new();
    for address in addresses {
        // Reading from the head lets one cached stretch serve every look, unless the list is long.
        let index = names::early(*address);
        if state.store.first(&index).is_some() {
            numbers.extend(read(state, index, after).iter().map(|entry| entry.0));
        }
    }
    numbers.sort_unstable();
    numbers.dedup();
    numbers.truncate(limit);
    numbers
}

/// As [`at`], for the addresses of a wait, and without messages that its inequalities are known to refuse. The second
/// is the oldest of those, if any.
pub fn for_wait(
    state: &mut State,
    listener: &Listener,
    instance: &Instance,
    wait: &Wait,
    from: u64,
    limit: usize,
) -> (Vec<u64>, Option<u64>) {
    let (env, inequalities) = (state.env(), &listener.plan.inequalities);
    let addresses = listener.wait_addresses(instance, wait, env);
    let all = at(state, &addresses, from, limit);
    if inequalities.is_empty() || all.len() < CROWD {
        return (all, None);
    }
    // Seen from the wait, it is the message that must be under the ceiling.
    let ceiling = inequalities.of_wait(instance, wait, env).inverted();
    let fitting = merged(state, &addresses, from, limit, |state, index, after| {
        let view = (index, listener.first_position);
        let rows = state.store.under(&view, ceiling, after, limit);
        let unmeasured = Vec::from_iter(rows.iter().filter(|row| row.1 == Level::LOWEST).map(|row| row.0));
        measure(state, listener, &view, &unmeasured);
        rows.into_iter().map(|row| row.0).collect()
    });
    let passed_over = all.into_iter().enumerate().find(|(place, number)| fitting.get(*place) != Some(number));
    (fitting, passed_over.map(|(_, number)| number))
}

fn measure(state: &mut State, listener: &Listener, view: &View, entries: &[Entry]) {
    state.store.preload(entries.iter().map(|entry| names::buffered(entry.0)));
    for entry in entries {
        if let Some(buffered) = Buffered::load(state, entry.0) {
            let floor = listener.plan.inequalities.of_message(&buffered.message, state.env()).inverted();
            state.floors().measure(view, *entry, floor);
        }
    }
}

/// For a wait with many tags: the first few messages whatever their tag, and whether they are all. Trying those costs
/// less than a look for each tag, and mostly spares it.
pub fn glance(
    state: &mut State,
    listener: &Listener,
    instance: &Instance,
    wait: &Wait,
    from: u64,
) -> Option<(Vec<u64>, bool)> {
    const TAGS_FOR_A_TRY: usize = 16;
    const MOST_TRIES: usize = 256;
    let limit = MOST_TRIES.min(instance.tags.len() / TAGS_FOR_A_TRY);
    (limit > 1 && listener.may_have_many_tags()).then(|| {
        let first = at(state, &[listener.untagged_wait_address(instance, wait, state.env())], from, limit);
        let is_all = first.len() < limit;
        (first, is_all)
    })
}
