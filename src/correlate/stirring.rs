//! Which waits a change of their instance concerns: those that move in the indexes, and those that a buffered message
//! may now get into (rule 7). Where an instance has a crowd of waits, most changes concern none or a few.

use super::{
    Directory, Listener, Verdict,
    buffer::{self, Buffered},
    memo::{self, FEW, Looker},
    tags::{self, Tags},
    waits, wide,
};
use crate::{
    engine::Instance,
    feel::Text,
    message::Message,
    state::{State, names},
};
use smallvec::SmallVec;

/// What has happened to a running instance since it last came to rest.
#[derive(Default)]
pub struct Changes {
    /// It is new, or has another state or version, which concerns every wait.
    pub is_renewed: bool,
    pub opened: SmallVec<u64, 2>,
    /// [Readings](crate::model::Reading) whose value has changed, each after its scope.
    pub written: SmallVec<(u64, usize), 2>,
    /// `None` if its tags are as they were.
    pub gained_tags: Option<Tags>,
}

/// Brings the indexes up to date, and tells who has to look into the buffer. `arriving` is a message that is on its way
/// to another process, and may yet be buffered for this one.
pub fn stir(
    state: &mut State,
    directory: &Directory,
    instance: &mut Instance,
    changes: &Changes,
    arriving: Option<&Message>,
) -> Vec<Looker> {
    let mut stirred = changes.opened.to_vec();
    if changes.is_renewed {
        instance.memo = None;
        stirred = instance.waits().map(|wait| wait.id).collect();
    } else {
        memo::prune(instance);
        moved_by_data(directory, instance, &changes.written, &mut stirred);
        if changes.gained_tags.is_some() {
            wide::count_retagging(instance);
            stirred.extend(by_tag(directory, instance).flat_map(|listener| wide::moved_by_tags(listener, instance)));
        }
        stirred.sort_unstable();
        stirred.dedup();
    }
    if !stirred.is_empty() {
        tags::note_changed_waits(state, instance);
    }
    stirred.iter().for_each(|wait| waits::file(state, directory, instance, *wait));

    if state.tally(&instance.version).buffered == 0 && arriving.is_none() {
        return Vec::new();
    }
    if let Some(tags) = changes.gained_tags.as_ref().filter(|gained| !gained.is_empty() && !changes.is_renewed) {
        for listener in by_tag(directory, instance) {
            stirred.extend(Gain { listener, instance, tags, arriving }.lookers(state));
        }
    }
    stirred.into_iter().map(|wait| Looker::of(directory, instance, wait)).collect()
}

/// The open events that go by tags.
fn by_tag<'a>(directory: &'a Directory, instance: &Instance) -> impl Iterator<Item = &'a Listener> {
    let listeners = instance.waiting_elements().into_iter().filter_map(|ix| directory.at(&instance.version, ix));
    listeners.filter(|listener| listener.plan.is_tagged())
}

/// Adds the waits that what was written gives another address, and the wary among the others whose Filter 3 reads it.
fn moved_by_data(directory: &Directory, instance: &mut Instance, written: &[(u64, usize)], moved: &mut Vec<u64>) {
    for &event in directory.clock_readers(&instance.version) {
        moved.extend(memo::take_wary(directory, instance, event, Instance::TOP));
    }
    for &(scope, reading) in written {
        let version = &instance.version.clone();
        let reading = version.process.readings.get(reading);
        for event in &reading.events {
            match directory.at(version, *event).is_some_and(|listener| listener.plan.is_indexed_by(&reading.path)) {
                true => moved.extend(instance.waits_within(scope, event).map(|wait| wait.id)),
                false => moved.extend(memo::take_wary(directory, instance, *event, scope)),
            }
        }
    }
}

/// Tags that an instance has gained, as they concern its waits at one event.
struct Gain<'a> {
    listener: &'a Listener,
    instance: &'a Instance,
    tags: &'a [Text],
    arriving: Option<&'a Message>,
}

impl Gain<'_> {
    /// All the waits, or those at which a message for the tags is buffered. Neither count is known, so both are read
    /// further in turn, and the side that ends first sets the cost.
    fn lookers(&self, state: &mut State) -> Vec<u64> {
        let mut rest = self.instance.waits_at(self.listener.element).map(|wait| wait.id);
        let (mut all, mut limit) = (Vec::new(), FEW);
        loop {
            all.extend(rest.by_ref().take(limit + 1 - all.len()));
            if all.len() <= limit || memo::is_one_line(self.listener, self.instance) {
                return all;
            }
            if let Some(met) = self.met_by_messages(state, limit) {
                return met;
            }
            limit *= 4;
        }
    }

    /// `None` if that takes `limit` tags, messages or entries of an index.
    fn met_by_messages(&self, state: &mut State, mut limit: usize) -> Option<Vec<u64>> {
        let Self { listener, instance, tags, arriving } = *self;
        // Messages are listed by their names, so nothing tells which a computed one could meet.
        let name = listener.name.as_ref()?;
        let tags = if state.tally(&instance.version).may_hold(name) { tags } else { &[] };
        let numbers = (tags.len() < limit).then(|| buffer::at(state, &listener.tag_addresses(name, tags), 0, limit));
        let numbers = numbers.filter(|numbers| numbers.len() < limit)?;
        state.store.preload(numbers.iter().map(|number| names::buffered(*number)));
        let buffered = Vec::from_iter(numbers.into_iter().filter_map(|number| Buffered::load(state, number)));

        let mut met = Vec::new();
        for message in buffered.iter().map(|it| &*it.message).chain(arriving).filter(|message| message.name == *name) {
            let Some(verdict) = Verdict::for_instance(listener, instance, message, state.env()) else { continue };
            for source in Vec::from_iter((0..).map_while(|place| verdict.source(state, listener, message, place))) {
                met.extend(source.waits_of(state, instance.id, &mut limit)?);
            }
        }
        Some(met)
    }
}
