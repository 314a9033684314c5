//! Reads ahead what a batch will need, many records to a round trip. What it needs and was not read ahead makes the
//! whole batch run again, and what was read in vain costs time only.

use super::{Cargo, Input, Route, Turn, commands::answer_subject};
use crate::{
    correlate::{Channel, Directory, Listener, Screening, Source, marks::Subject, tags},
    engine::InstanceId,
    feel::Env,
    message::{JobRef, Message},
    model::{ElementIx, Kind},
    state::names,
    store::{Fault, Index, Key},
};
use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::{IndexMap, IndexSet};

/// How many entries are read ahead of an index whose waits all receive.
const HEAD: usize = 256;
/// A batch holds the verdicts of all its messages, so where hundreds of events listen it takes fewer messages.
const MOST_VERDICTS: usize = 20_000;
/// How far along the flow the guess at new waits looks, in elements, and how many events it takes from there.
const REACH: usize = 32;
const MOST_EVENTS: usize = 2;

#[derive(Default)]
struct Needs {
    records: Vec<Key>,
    /// Indexes, each with how many of its first entries are wanted.
    heads: IndexMap<Index, usize, RandomState>,
    /// The sources that a shortlist stands in for, whose instances are among the records.
    shortlisted: HashSet<Source>,
}

impl Needs {
    fn mark_of(&mut self, message: &Message) {
        self.records.extend(Subject::of(message).map(|subject| subject.key()));
    }

    /// Notes what an input needs without a screening, or else gives the message to screen.
    fn of<'i>(&mut self, input: &'i Input) -> Option<&'i Message> {
        let mut answered =
            |job: &JobRef| self.records.extend([answer_subject(*job).key(), names::instance(job.instance)]);
        match input {
            Input::Message { message, .. } | Input::Routed { message, .. } => return Some(message),
            Input::Forwarded(hop) => match &hop.cargo {
                Cargo::Message { message, .. } => return Some(message),
                Cargo::Answer { job, .. } => answered(job),
                _ => {}
            },
            Input::Answer { job, .. } => answered(job),
            Input::Rejected { message, .. } | Input::Ignored { message } => self.mark_of(message),
            Input::Due { .. } | Input::Command(_) => {}
        }
        None
    }
}

impl Turn<'_> {
    /// Runs Filters 1 and 2 on the front of `inputs`, and reads what they show: marks, indexes and instances. Gives a
    /// screening or none for each input that the batch may take, and the instances in the order of their use.
    pub(super) fn foresee(mut self, inputs: &[Input]) -> Result<(Vec<Option<Screening>>, Vec<InstanceId>), Fault> {
        let (catalog, seat, now) = (self.catalog.clone(), self.state.totals.seat, self.state.now);
        let mut needs = Needs { records: Vec::with_capacity(inputs.len()), ..Needs::default() };
        let (mut screenings, mut ours, mut verdicts) = (Vec::with_capacity(inputs.len()), Vec::new(), 0);
        for (place, input) in inputs.iter().enumerate() {
            if verdicts > MOST_VERDICTS {
                break;
            }
            let message = (input.deployments() <= catalog.deployments()).then(|| needs.of(input)).flatten();
            screenings.push(message.map(|message| {
                let env = Env { now, seed: (now as u64) << 16 | place as u64 };
                let screening = Screening::live(&mut self.state, &catalog.directory, Channel::Message, message, env);
                verdicts += screening.verdicts.len();
                let route = match seat.is_alone() {
                    true => Route::new(),
                    false => catalog.route(&screening, seat),
                };
                if route.is_empty() || route.contains(&seat.index) {
                    ours.push((place, message));
                    needs.mark_of(message);
                    self.foresee_search(&catalog.directory, message, &screening, &mut needs);
                }
                screening
            }));
        }
        let expected = self.state.store.foresee(needs.records, &Vec::from_iter(needs.heads));
        if self.state.totals.in_buffer > 0 {
            self.foresee_buffer(
                ours.iter().filter_map(|(place, message)| Some((*message, screenings[*place].as_ref()?))),
            );
        }
        self.state.store.check().map(|()| (screenings, expected))
    }

    fn foresee_search(&mut self, directory: &Directory, message: &Message, screening: &Screening, needs: &mut Needs) {
        for verdict in &screening.verdicts {
            let listener = directory.get(verdict.listener);
            let needs_one = listener.starts || listener.plan.oldest_only();
            for place in 0.. {
                let Some(source) = verdict.source(&self.state, listener, message, place) else { break };
                if needs.shortlisted.contains(&source) {
                    continue;
                }
                if let Source::Carriers(tag, sieve) = &source
                    && let Some(ids) = self.state.store.sifted(tag, *sieve, if needs_one { 1 } else { HEAD })
                {
                    needs.records.extend(ids.into_iter().map(names::instance));
                    needs.shortlisted.insert(source);
                    continue;
                }
                let index = match source {
                    Source::Carriers(tag, _) => Index::Tag(tag),
                    Source::Waits(index) | Source::Wide(index, _) => index,
                };
                let wanted = needs.heads.entry(index).or_default();
                *wanted = if needs_one { *wanted + 1 } else { (*wanted).max(HEAD) };
            }
        }
    }

    /// A wait that opens looks into the buffer. This guesses where: it supposes that each instance which a message
    /// reaches goes on with the message's tags, and that a new one gets more from the payload's fields.
    fn foresee_buffer<'m>(&mut self, screened: impl Iterator<Item = (&'m Message, &'m Screening)> + Clone) {
        let (catalog, env) = (self.catalog.clone(), self.state.env());
        let verdicts = || {
            let each = screened.clone().flat_map(|(message, found)| found.verdicts.iter().map(move |it| (message, it)));
            each.filter(|(_, verdict)| verdict.is_open())
        };
        let reached: IndexSet<u32, RandomState> = verdicts().map(|(_, it)| it.listener).collect();
        let reached = || reached.iter().map(|position| catalog.directory.get(*position));
        let tallies = reached().map(|listener| names::tally(&listener.version.process.id));
        self.state.store.foresee(tallies, &[]);
        let ahead: HashMap<_, _> =
            reached().map(|from| (from.position, self.ahead(&catalog.directory, from))).collect();

        let mut heads = Vec::new();
        for (message, verdict) in verdicts() {
            let (from, events) = (catalog.directory.get(verdict.listener), &ahead[&verdict.listener]);
            let of_payload = (from.version.process.tags.as_ref().filter(|_| from.starts && !events.is_empty()))
                .and_then(|tags| Some(tags::within(&tags.evaluate(message, env).ok()?)));
            let tags = [verdict.tags(), of_payload.as_deref().unwrap_or_default()];
            let addresses =
                events.iter().flat_map(|(event, name)| tags.map(|tags| event.tag_addresses(name, tags))).flatten();
            heads.extend(addresses.map(|address| (names::early(address), 1)));
        }
        heads.sort_unstable();
        heads.dedup();
        self.state.store.foresee([], &heads);
    }

    /// The nearest events after `from` that go by a tag or key alone, and for whose name something may be buffered.
    fn ahead<'d>(&mut self, directory: &'d Directory, from: &Listener) -> Vec<(&'d Listener, &'d str)> {
        let (process, tally) = (&from.version.process, self.state.tally(&from.version));
        if tally.buffered == 0 {
            return Vec::new();
        }
        let mut near = IndexSet::<ElementIx>::from([from.element]);
        near.extend(process.root.handlers.iter().filter(|_| from.starts).take(REACH));
        for place in 0..REACH {
            let Some(element) = near.get_index(place).map(|ix| process.element(*ix)) else { break };
            near.extend(element.outgoing.iter().take(REACH).map(|flow| process.flow(*flow).target));
            near.extend(element.boundaries.iter().take(REACH));
            if let Kind::SubProcess { body, .. } = &element.kind {
                near.extend(body.starts.iter().chain(&body.handlers).take(REACH));
            }
        }
        let events = near.iter().skip(1).filter_map(|ix| directory.at(&from.version, *ix));
        let named = events.filter(|event| event.plan.is_addressed_alone());
        let named = named.filter_map(|event| Some((event, event.name.as_deref()?)));
        named.filter(|(_, name)| tally.may_hold(name)).take(MOST_EVENTS).collect()
    }
}
