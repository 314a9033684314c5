//! Which waits a change of their instance concerns: those that move in the indexes, and those that a buffered message
//! may now get into (rule 7). Where an instance has a crowd of waits, most changes concern none or a few.

use super::{
    Directory, Listener, Verdict,
    buffer::{self, Buffered},
    tags::{self, Tags},
    waits, wide,
};
use crate::{
    engine::{Instance, Wait},
    feel::Text,
    message::Message,
    model::ElementIx,
    state::{State, names},
};
use smallvec::SmallVec;

/// So many waits of one event simply all look into the buffer.
const FEW: usize = 8;

/// What has happened to a running instance since it last came to rest.
#[derive(Default)]
pub struct Changes {
    /// It is new, or has another state or version, which concerns every wait.
    pub is_renewed: bool,
    pub opened: SmallVec<u64, 2>,
    /// Variables, each with its scope.
    pub written: SmallVec<(u64, Text), 2>,
    /// `None` if its tags are as they were.
    pub gained_tags: Option<Tags>,
}

/// The buffer as the instance's process sees it.
#[derive(Clone, Copy)]
pub struct Early<'a> {
    pub is_empty: bool,
    /// A message that is on its way to another process, and may yet be buffered for this one.
    pub arriving: Option<&'a Message>,
}

/// The waits of an event within a scope stay where they are filed, but may accept more than they did.
struct Doubt<'a> {
    listener: &'a Listener,
    scope: u64,
    /// If given, only messages for these tags are in question.
    tags: Option<&'a [Text]>,
}

/// Brings the indexes up to date, and gives the waits that have to look into the buffer.
pub fn stir(
    state: &mut State,
    directory: &Directory,
    instance: &mut Instance,
    changes: &Changes,
    early: Early,
) -> Vec<u64> {
    let (mut stirred, doubts) = match changes.is_renewed {
        true => (instance.waits().map(|wait| wait.id).collect(), Vec::new()),
        false => sort_out(state, directory, instance, changes),
    };
    if !stirred.is_empty() || !doubts.is_empty() {
        tags::note_changed_waits(state, instance);
    }
    stirred.iter().for_each(|wait| waits::file(state, directory, instance, *wait));
    if early.is_empty && early.arriving.is_none() {
        return Vec::new();
    }
    for doubt in doubts {
        stirred.extend(doubt.lookers(state, instance, early.arriving));
    }
    stirred
}

/// The waits that have to be filed anew, and the doubts about others.
fn sort_out<'a>(
    state: &mut State,
    directory: &'a Directory,
    instance: &mut Instance,
    changes: &'a Changes,
) -> (Vec<u64>, Vec<Doubt<'a>>) {
    let (mut moved, mut doubts) = (changes.opened.to_vec(), Vec::new());
    if let Some(gained) = &changes.gained_tags {
        wide::count_retagging(instance);
        let listeners = instance.waiting_elements().into_iter().filter_map(|ix| directory.at(&instance.version, ix));
        for listener in listeners.filter(|listener| listener.plan.is_tagged()) {
            if !listener.plan.uses_tag_sets() {
                moved.extend(wide::moved_by_tags(listener, instance));
            }
            doubts.extend((!gained.is_empty()).then_some(Doubt { listener, scope: Instance::TOP, tags: Some(gained) }));
        }
    }

    // Each open event whose Filter 3 reads what has changed, with the scope and whether its waits move.
    let mut readers: SmallVec<(ElementIx, u64, bool), 4> = SmallVec::new();
    let open = |event: &ElementIx| instance.waits_at(*event).next().and(directory.at(&instance.version, *event));
    for (scope, name) in &changes.written {
        for listener in instance.version.process.filter_readers(name).iter().filter_map(open) {
            let has_floors =
                listener.plan.inequalities.read(name) && state.floors().are_kept_for(listener.first_position);
            let moves = !listener.plan.uses_tag_sets() && (has_floors || listener.plan.is_indexed_by(name));
            if moves || listener.plan.weighs(name) {
                readers.push((listener.element, *scope, moves));
            }
        }
    }
    let clock_readers = directory.clock_readers(&instance.version).iter().filter_map(open);
    readers.extend(clock_readers.map(|listener| (listener.element, Instance::TOP, false)));
    readers.sort_unstable_by_key(|(event, scope, moves)| (*event, *scope, !moves));
    readers.dedup_by_key(|(event, scope, _)| (*event, *scope));
    for (event, scope, moves) in readers {
        if moves {
            moved.extend(within(instance, &event, scope).map(|wait| wait.id));
        } else {
            doubts.extend(directory.at(&instance.version, event).map(|listener| Doubt { listener, scope, tags: None }));
        }
    }
    moved.sort_unstable();
    moved.dedup();
    (moved, doubts)
}

/// The waits of an event that see a scope's variables, and perhaps a few others.
fn within<'a>(instance: &'a Instance, event: &'a ElementIx, scope: u64) -> impl Iterator<Item = &'a Wait> {
    let takes_all = scope == Instance::TOP || instance.waits_at(*event).nth(FEW).is_none();
    let all = takes_all.then(|| instance.waits_at(*event)).into_iter().flatten();
    all.chain((!takes_all).then(|| instance.waits_within(scope, event)).into_iter().flatten())
}

impl Doubt<'_> {
    /// All its waits, or those at which a message is buffered. Neither count is known, so both are read further in
    /// turn, and the side that ends first sets the cost.
    fn lookers(&self, state: &mut State, instance: &Instance, arriving: Option<&Message>) -> Vec<u64> {
        let most = if self.listener.has_waits_in_line() { 1 } else { usize::MAX };
        let mut rest = within(instance, &self.listener.element, self.scope).take(most).map(|wait| wait.id);
        let (mut all, mut limit) = (Vec::new(), FEW);
        loop {
            all.extend(rest.by_ref().take(limit + 1 - all.len()));
            if all.len() <= limit {
                return all;
            }
            if let Some(met) = self.met_by_messages(state, instance, arriving, limit) {
                return met;
            }
            limit *= 4;
        }
    }

    /// `None` if that takes more than `limit` messages or entries of an index.
    fn met_by_messages(
        &self,
        state: &mut State,
        instance: &Instance,
        arriving: Option<&Message>,
        mut limit: usize,
    ) -> Option<Vec<u64>> {
        let listener = self.listener;
        // A computed name is in no list.
        let name = listener.name.as_ref()?;
        let lists = match self.tags {
            _ if !state.tally(&instance.version).may_hold(name) => Default::default(),
            Some(gained) => listener.tag_addresses(name, gained),
            None => listener.early_lists(name, &instance.tags),
        };
        let numbers = Some(lists).filter(|lists| lists.len() <= limit).map(|lists| buffer::at(state, &lists, 0, limit));
        let numbers = numbers.filter(|numbers| numbers.len() < limit)?;
        state.store.preload(numbers.iter().map(|number| names::buffered(*number)));
        let buffered = Vec::from_iter(numbers.into_iter().filter_map(|number| Buffered::load(state, number)));

        let mut met = Vec::new();
        for message in buffered.iter().map(|it| &*it.message).chain(arriving).filter(|message| message.name == *name) {
            let verdict = Verdict::of(listener, message, state.env());
            if verdict.is_open() && waits::has_tag(listener, instance, verdict.tags()) {
                let sources = Vec::from_iter((0..).map_while(|place| verdict.source(state, listener, message, place)));
                for source in sources {
                    met.extend(source.waits_of(state, instance.id, &mut limit)?);
                }
            }
        }
        Some(met)
    }
}
