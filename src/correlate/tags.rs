//! The tags of instances, and the public sets that index them.

use super::search::STRETCH;
use crate::{
    engine::{Instance, InstanceId},
    feel::{Env, Text, Value},
    state::{CROWD, Sieve, State},
    store::{Entry, Index},
};
use foldhash::{HashSet, fast::RandomState};
use indexmap::IndexSet;
use smallvec::SmallVec;

pub type Tags = SmallVec<Text, 1>;

/// The tags in a value: itself, or the items of a list, each once.
pub fn within(value: &Value) -> Tags {
    match value.as_list() {
        Some(items) => items.iter().flat_map(within).collect::<IndexSet<_, RandomState>>().into_iter().collect(),
        None => value.to_tag().into_iter().collect(),
    }
}

/// Whether these changes of readings, each after its scope, can change the instance's tags.
pub fn depend_on(instance: &Instance, written: &[(u64, usize)]) -> bool {
    let process = &instance.version.process;
    let gives_tags =
        |&(scope, reading): &(u64, usize)| scope == Instance::TOP && process.readings.get(reading).gives_tags;
    process.tags.as_ref().is_some_and(|tags| !tags.is_pure() || written.iter().any(gives_tags))
}

/// The tags that the instance's variables give now, after those that it has for life.
pub fn compute(instance: &Instance, env: Env) -> Vec<Text> {
    let variables = |name: &str| instance.variable(Instance::TOP, name);
    let value = instance.version.process.tags.as_ref().and_then(|tags| tags.evaluate(&variables, env).ok());
    let computed = value.as_ref().map(within).unwrap_or_default();
    instance.fixed_tags.iter().chain(beyond(&computed, &instance.fixed_tags)).cloned().collect()
}

/// Moves an instance from the sets of `old` to those of `new`, and gives the tags that it gained and that it let go.
pub fn reindex(state: &mut State, instance: InstanceId, old: &[Text], new: &[Text]) -> (Tags, Tags) {
    // One of many tags mostly comes or goes alone, and comparing the others costs less than hashing them.
    let front = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let back = old[front..].iter().rev().zip(new[front..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[front..old.len() - back], &new[front..new.len() - back]);
    let mut change = |tags: &[Text], others: &[Text], present| {
        let changed = Tags::from_iter(beyond(tags, others).cloned());
        changed.iter().for_each(|tag| state.store.set_entry(Index::Tag(tag.clone()), Entry(instance, 0, 0), present));
        changed
    };
    (change(new, old, true), change(old, new, false))
}

/// The oldest instance that carries one of `tags` and passes the sieve.
pub fn find_carrier(state: &mut State, tags: &[Text], sieve: Sieve) -> Option<InstanceId> {
    first_carrier(state, tags, sieve, |state, tag, after, limit| {
        state.store.sift(tag, sieve, after.unwrap_or(0), limit)
    })
}

/// The newest such instance.
pub fn newest_carrier(state: &mut State, tags: &[Text], sieve: Sieve) -> Option<InstanceId> {
    first_carrier(state, tags, sieve, |state, tag, before, limit| {
        state.store.sift_back(tag, sieve, before.unwrap_or(InstanceId::MAX), limit)
    })
}

/// `next` gives up to so many of a tag's carriers that follow the last that it gave.
fn first_carrier(
    state: &mut State,
    tags: &[Text],
    sieve: Sieve,
    next: impl Fn(&mut State, &Text, Option<InstanceId>, usize) -> Vec<InstanceId>,
) -> Option<InstanceId> {
    let versions = state.versions.clone();
    tags.iter().find_map(|tag| {
        let (mut last, mut limit) = (None, CROWD);
        loop {
            let mut ids = next(state, tag, last, limit);
            state.preload_instances(ids.iter().copied());
            let is_sought = |instance: &Instance| sieve.passes(instance, &versions) && instance.tags.contains(tag);
            let place = ids.iter().position(|id| state.instance(*id).is_some_and(is_sought));
            let found = place.map(|place| ids[place]);
            (last, limit) = (ids.get(limit - 1).copied(), STRETCH);
            ids.truncate(place.unwrap_or(usize::MAX));
            state.store.strike(tag, sieve, ids);
            if found.is_some() || last.is_none() {
                return found;
            }
        }
    })
}

fn beyond<'a>(tags: &'a [Text], others: &'a [Text]) -> impl Iterator<Item = &'a Text> {
    let others: HashSet<&Text> = others.iter().collect();
    tags.iter().filter(move |tag| !others.contains(tag))
}

/// Call this when an instance's waits may accept messages that they would have refused.
pub fn note_changed_waits(state: &mut State, instance: &Instance) {
    state.floors().forget(instance.tags.iter().map(|tag| (Index::Tag(tag.clone()), Entry(instance.id, 0, 0))));
}
