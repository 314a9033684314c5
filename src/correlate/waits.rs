//! Keeps open waits in the indexes of their plans, and tries Filter 3 on them.

use super::{Check, Directory, Listener, Verdict, WaitEvidence, memo, plan::By, wide};
use crate::{
    engine::{self, Filed, Instance, InstanceId, Wait},
    feel::{Env, Expression, Scope, Text},
    message::Message,
    state::{State, names},
    store::{Entry, Index},
};
use foldhash::HashSet;

/// Brings a wait's place in the indexes up to date with its instance's state, tags and data.
pub fn file(state: &mut State, directory: &Directory, instance: &mut Instance, id: u64) {
    let Some(wait) = instance.wait(id) else { return };
    let Some(listener) = directory.at(&instance.version, wait.element) else { return };
    let filed: Filed = if instance.state == engine::State::Suspended {
        // No message is to try it, but one with its key must not expire.
        let key = wait.key.as_ref().filter(|_| listener.plan.by == By::Key);
        key.map(|key| resting_address(listener, listener.name_of(wait), key)).into_iter().collect()
    } else if wide::applies(listener, instance, wait) {
        state.totals.wide_events.insert(listener.first_position);
        [wide::filed(listener, instance, wait, state.env())].into()
    } else if listener.plan.uses_tag_sets() {
        Filed::new()
    } else {
        listener.wait_addresses(instance, wait, state.env()).into_iter().map(|address| listener.own(address)).collect()
    };
    state.floors().forget(filed.iter().map(|address| row(*address, instance.id, id)));
    if filed != wait.filed {
        for (addresses, others, present) in [(&wait.filed, &filed, false), (&filed, &wait.filed, true)] {
            let others: HashSet<_> = others.iter().collect();
            for address in addresses.iter().filter(|address| !others.contains(address)) {
                set_filed(state, *address, instance.id, id, present);
            }
        }
        if let Some(wait) = instance.wait_mut(id) {
            wait.filed = filed;
        }
        memo::note_filed(listener, instance, id);
    }
}

pub fn unfile(state: &mut State, instance: InstanceId, wait: u64, filed: &Filed) {
    for address in filed {
        set_filed(state, *address, instance, wait, false);
    }
}

/// Adds all waits of an instance that comes from another partition, or takes out those of one that leaves.
pub fn set_all_filed(state: &mut State, directory: &Directory, instance: &Instance, present: bool) {
    for wait in instance.waits() {
        let wide = directory.at(&instance.version, wait.element).filter(|_| wide::is_wide(wait));
        state.totals.wide_events.extend(wide.map(|listener| listener.first_position));
        wait.filed.iter().for_each(|address| set_filed(state, *address, instance.id, wait.id, present));
    }
}

fn set_filed(state: &mut State, address: u64, instance: InstanceId, wait: u64, present: bool) {
    let (index, entry) = row(address, instance, wait);
    state.store.set_entry(index, entry, present);
}

fn row(address: u64, instance: InstanceId, wait: u64) -> (Index, Entry) {
    match address & wide::MARK {
        0 => (names::waits(address), Entry(wait, instance, 0)),
        _ => (names::wide_waits(address), Entry(instance, wait, 0)),
    }
}

/// The waits of an event at an address of messages.
pub(super) fn index(listener: &Listener, address: u64) -> Index {
    names::waits(listener.own(address))
}

fn resting_address(listener: &Listener, name: &str, key: &Text) -> u64 {
    listener.own(!listener.tag_addresses(name, std::slice::from_ref(key))[0])
}

/// Up to `limit` suspended instances that wait at this event with this correlation key, by the age of the wait.
pub(super) fn resting(state: &mut State, listener: &Listener, name: &str, key: &Text, limit: usize) -> Vec<InstanceId> {
    let entries = state.store.entries(&names::waits(resting_address(listener, name, key)), None, limit);
    entries.into_iter().map(|entry| entry.1).collect()
}

/// The oldest instances that wait at this event with this correlation key: the active ones, if its index is by the key
/// alone, and then the suspended.
pub fn keyed(state: &mut State, listener: &Listener, key: &Text, limit: usize) -> Vec<InstanceId> {
    let Some(name) = listener.name.as_ref().filter(|_| listener.plan.by == By::Key) else { return Vec::new() };
    let addresses = listener.tag_addresses(name, std::slice::from_ref(key)).into_iter();
    let entries = addresses.flat_map(|address| state.store.entries(&index(listener, address), None, limit));
    let mut instances = Vec::from_iter(entries.map(|entry| entry.1));
    instances.extend(resting(state, listener, name, key, limit - instances.len()));
    instances
}

/// Whether a message with these tags is meant for the instance. An index only suggests so.
pub(super) fn has_tag(listener: &Listener, instance: &Instance, tags: &[Text]) -> bool {
    !listener.plan.is_tagged() || tags.iter().any(|tag| instance.tags.contains(tag))
}

/// Whether it is then meant for this wait of the instance at the listener's event.
pub(super) fn is_addressed(listener: &Listener, wait: &Wait, name: &str, tags: &[Text]) -> bool {
    let has_key = listener.plan.by != By::Key || wait.key.as_ref().is_some_and(|key| tags.contains(key));
    has_key && listener.name_of(wait) == name
}

/// What Filter 3 sees: a bare name is a variable, and never a field of the payload.
pub fn scope<'a>(instance: &'a Instance, wait: &'a Wait, message: &'a Message) -> impl Scope + 'a {
    move |name: &str| message.reserved(name).or_else(|| instance.variable(wait.scope, name))
}

/// Filter 3, with its evidence.
pub fn check(listener: &Listener, instance: &Instance, wait: &Wait, message: &Message, env: Env) -> Option<Check> {
    let scope = scope(instance, wait, message);
    let filter = listener.data_filter()?;
    let mut check = Check::run(filter, &scope, env);
    if !check.passed() {
        let mut names = filter.reads().iter().map(|path| &path[0]);
        if let Some(name) = names.find(|name| message.payload.field(name).is_some() && scope.get(name).is_none()) {
            check.because =
                Some(format!("the instance has no variable `{name}`; for the field, write `payload.{name}`"));
        }
    }
    Some(check)
}

impl Verdict {
    /// Tries Filter 3 on a wait, and keeps the evidence of the first few.
    pub(super) fn try_wait(
        &mut self,
        listener: &Listener,
        instance: &Instance,
        wait: &Wait,
        message: &Message,
        env: Env,
    ) -> bool {
        if !self.evidence.has_room_for_a_wait() {
            let scope = scope(instance, wait, message);
            return listener
                .data_filter()
                .is_none_or(|filter| filter.evaluate(&scope, env).is_ok_and(|value| value.is_true()));
        }
        let filter3 = check(listener, instance, wait, message, env);
        let passed = filter3.as_ref().is_none_or(Check::passed);
        self.evidence.waits.push(WaitEvidence { instance: instance.id, filter3 });
        passed
    }

    /// Filters 1 and 2, if they let the message through to the instance.
    pub fn for_instance(listener: &Listener, instance: &Instance, message: &Message, env: Env) -> Option<Self> {
        Some(Self::of(listener, message, env)).filter(|it| it.is_open() && has_tag(listener, instance, it.tags()))
    }

    /// All three filters for one wait.
    pub fn of_wait(listener: &Listener, instance: &Instance, wait: &Wait, message: &Message, env: Env) -> Answer {
        let Some(mut verdict) = Self::for_instance(listener, instance, message, env) else {
            let is_final =
                [listener.payload_filter(), listener.tag_filter()].into_iter().flatten().all(Expression::is_pure);
            return if is_final { Answer::Elsewhere } else { Answer::Refuses };
        };
        if is_addressed(listener, wait, &message.name, verdict.tags())
            && verdict.try_wait(listener, instance, wait, message, env)
        {
            return Answer::Accepts(Box::new(verdict));
        }
        let tags = if listener.plan.by == By::Key { wait.key.as_slice() } else { verdict.tags() };
        let own = listener.addresses(listener.untagged_wait_address(instance, wait, env), tags);
        if own.iter().any(|address| verdict.addresses.contains(address)) { Answer::Refuses } else { Answer::Elsewhere }
    }
}

/// What a wait says to a buffered message.
pub enum Answer {
    Accepts(Box<Verdict>),
    /// A younger wait at its address, or this one with other data or at another time, might accept it.
    Refuses,
    /// It is not for this event, these tags or this address.
    Elsewhere,
}
