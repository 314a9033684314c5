//! Why a message did what it did, and what stands between it and an instance now.

use super::{
    journal::{evidence_of, journal_entry},
    narrate::{MOST_NAMED, carriers, moment, narrate, position, rulings, verdict},
};
use crate::{
    Millis,
    correlate::{
        Evidence,
        buffer::{self, Buffered},
        dead::Dead,
        ended, marks, sequels,
    },
    engine::{Instance, InstanceId},
    feel::Text,
    message::{Outcome, Reason},
    partition::{Catalog, Input, Trace, Turn},
    state::{State, Totals, names},
    store::JournalEntry,
};
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

/// All that is known of one message.
#[derive(Debug, Serialize, ToSchema)]
pub struct MessageAccount {
    /// The internal id.
    pub number: u64,
    #[schema(value_type = Option<String>)]
    pub id: Option<Text>,
    #[schema(value_type = String)]
    pub name: Text,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    /// Its journal entries, oldest first.
    #[schema(value_type = Vec<Object>)]
    pub events: Vec<Event>,
    /// The same in plain words, with what stands in its way now.
    pub lines: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Event {
    pub outcome: Outcome,
    #[serde(flatten)]
    pub evidence: Evidence,
}

/// All that is known of one tag.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct TagAccount {
    #[schema(value_type = String)]
    pub tag: Text,
    /// The oldest running instances that carry it.
    pub carriers: Vec<Carrier>,
    /// Whether there are further ones.
    pub more_carriers: bool,
    /// The newest finished instances that had it.
    pub finished: Vec<Carrier>,
    /// The oldest buffered messages that seek it.
    pub buffered: Vec<MessageAccount>,
    pub more_buffered: bool,
    /// The newest dead messages that name it.
    pub dead: Vec<MessageAccount>,
    pub lines: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Carrier {
    #[schema(value_type = u64)]
    pub instance: InstanceId,
    #[schema(value_type = String)]
    pub process: Text,
    /// Where it waits and what is on hold, or how it ended.
    pub position: String,
    /// The rules that were tried on it lately, and the actions that were taken.
    pub rules: Vec<String>,
}

impl MessageAccount {
    pub fn arrival(&self) -> Option<Millis> {
        self.events.first().map(|event| event.evidence.at)
    }
}

impl Carrier {
    fn of(instance: &Instance) -> Self {
        let rules = rulings(instance.history().iter());
        let position = if instance.state.is_running() { position(instance) } else { format!("is {}", instance.state) };
        Self { instance: instance.id, process: instance.version.process.id.clone(), position, rules }
    }

    fn lines(&self, verb: &str, tag: &Text) -> impl Iterator<Item = String> {
        let heading = format!("instance {} of {} {verb} {tag:?}, and {}", self.instance, self.process, self.position);
        [heading].into_iter().chain(self.rules.iter().map(|line| format!("  {line}")))
    }
}

impl TagAccount {
    /// All of it in plain words.
    pub fn tell(&self) -> Vec<String> {
        let tag = &self.tag;
        let mut lines: Vec<_> = self.carriers.iter().flat_map(|each| each.lines("carries", tag)).collect();
        if self.carriers.is_empty() {
            lines.push(format!("no running instance carries {tag:?}"));
        }
        lines.extend(self.more_carriers.then(|| "more carry it: `correlay instances --tag` lists them".into()));
        lines.extend(self.finished.iter().flat_map(|each| each.lines("carried", tag)));
        if self.buffered.is_empty() {
            lines.push("no buffered message seeks it".into());
        }
        lines.extend(self.buffered.iter().flat_map(|account| account.lines.iter().cloned()));
        lines.extend(self.more_buffered.then(|| "more seek it: `correlay buffer --tag` lists them".into()));
        lines.extend(self.dead.iter().flat_map(|account| account.lines.iter().cloned()));
        lines
    }
}

/// The messages with this id whose duplicate window lasts, oldest first. `#12` names the one with that internal id.
/// Older ones take [`super::seek`].
pub fn why_message(state: &mut State, catalog: &Catalog, id: &str) -> Vec<MessageAccount> {
    let mut numbers = marks::entries(state, id);
    numbers.extend(internal_id(id).filter(|_| numbers.is_empty()));
    numbers.into_iter().filter_map(|number| why_number(state, catalog, number)).collect()
}

/// The number in `#12`.
pub fn internal_id(text: &str) -> Option<u64> {
    text.strip_prefix('#')?.parse().ok()
}

/// The message that has this internal id, or that the journal entry with this number is about.
pub fn why_number(state: &mut State, catalog: &Catalog, number: u64) -> Option<MessageAccount> {
    let first = journal_entry(state, number);
    let has_moved_on = match first.as_ref().map(|first| (first.outcome, evidence_of(first))) {
        Some((_, Evidence { of: Some(original), .. })) => return why_number(state, catalog, original),
        // Only a message that was buffered, or that was dead and retried, has later entries.
        Some((Outcome::Dead, _)) => Dead::load(state, number).is_none(),
        Some((outcome, evidence)) => {
            evidence.expires.is_some() && Buffered::load(state, number).is_none_or(|held| held.outcome != outcome)
        }
        None => {
            let Totals { seat, inherited, .. } = state.totals;
            (seat.of_id(number) == seat.index || number <= inherited) && Buffered::load(state, number).is_none()
        }
    };
    let later = if has_moved_on { sequels::of(state, number, number) } else { Vec::new() };
    let entries = first.into_iter().chain(later.into_iter().filter_map(|entry| journal_entry(state, entry))).collect();
    account(state, catalog, number, entries)
}

/// Who carries a tag and where they wait, and the buffered and dead messages that seek it.
pub fn why_tag(state: &mut State, catalog: &Catalog, tag: &str) -> TagAccount {
    let tag = Text::from(tag);
    let carriers = carriers(state, &tag, Carrier::of);
    let last = carriers.get(MOST_NAMED - 1);
    let more_carriers = last.is_some_and(|last| !super::carriers(state, &tag, last.instance, 1).is_empty());
    let finished = former_carriers(state, &tag);
    let numbers = buffered_with_tags(state, catalog, std::slice::from_ref(&tag), 0, MOST_NAMED + 1);
    let more_buffered = numbers.len() > MOST_NAMED;
    let buffered: Vec<_> =
        numbers.into_iter().take(MOST_NAMED).filter_map(|number| why_number(state, catalog, number)).collect();
    let dead = super::dead_with_tags(state, catalog, std::slice::from_ref(&tag)).concat();
    let dead = dead.into_iter().filter_map(|number| why_number(state, catalog, number)).collect();
    let account =
        TagAccount { tag, carriers, more_carriers, finished, buffered, more_buffered, dead, lines: Vec::new() };
    TagAccount { lines: account.tell(), ..account }
}

/// The newest finished instances that had the tag.
fn former_carriers(state: &mut State, tag: &Text) -> Vec<Carrier> {
    let ended = ended::candidates(state, tag).into_iter().rev().take(MOST_NAMED);
    ended.filter_map(|id| state.instance(id).filter(|found| found.tags.contains(tag)).map(Carrier::of)).collect()
}

/// Tells a message that came too late from one that came too early: who has had the tags that nobody carries now.
fn too_late_for(state: &mut State, events: &[Event]) -> Vec<String> {
    let sought = events.iter().flat_map(|event| &event.evidence.events).flat_map(|event| &event.tags);
    let mut lines = Vec::new();
    for tag in sought.collect::<IndexSet<_>>().into_iter().take(MOST_NAMED) {
        if carriers(state, tag, |_| ()).is_empty() {
            let former = former_carriers(state, tag);
            lines.extend(former.iter().flat_map(|each| each.lines("carried", tag)).map(|line| format!("  {line}")));
        }
    }
    lines
}

/// What a message would do now. `None` if it has more receivers than a dry run serves. `turn` must not be committed.
pub fn why_dry_run(turn: &mut Turn, input: &Input) -> Option<MessageAccount> {
    turn.take(input);
    let catalog = turn.catalog.clone();
    turn.take_trace().into_iter().find_map(|trace| match trace {
        Trace::Entry { record, evidence, news: true } => {
            let first = vec![Event { outcome: record.outcome, evidence }];
            let mut account = tell(&mut turn.state, &catalog, record.number, record.id, record.name, first)?;
            account.lines[0] = format!("{} would be {}", account.name, verdict(account.outcome, account.reason));
            Some(account)
        }
        _ => None,
    })
}

/// The internal ids, from `from` on, of the oldest buffered messages that seek one of `tags`.
pub fn buffered_with_tags(state: &mut State, catalog: &Catalog, tags: &[Text], from: u64, limit: usize) -> Vec<u64> {
    let mut addresses = Vec::new();
    state.store.preload(catalog.versions.each_newest().map(|version| names::tally(&version.process.id)));
    for listener in catalog.directory.all() {
        if state.tally(&listener.version).buffered == 0 {
            continue;
        }
        if listener.starts {
            addresses.extend(tags.iter().map(|tag| buffer::blocked_address(listener.version.process_position, tag)));
        } else if let Some(name) = listener.name.as_ref().filter(|_| listener.plan.is_addressed()) {
            addresses.extend(listener.tag_addresses(name, tags));
        }
    }
    addresses.sort_unstable();
    addresses.dedup();
    state.store.foresee([], &addresses.iter().map(|address| (names::early(*address), 0)).collect::<Vec<_>>());
    buffer::at(state, &addresses, from, limit)
}

fn account(state: &mut State, catalog: &Catalog, number: u64, entries: Vec<JournalEntry>) -> Option<MessageAccount> {
    let mut events: Vec<Event> =
        entries.iter().map(|entry| Event { outcome: entry.outcome, evidence: evidence_of(entry) }).collect();
    if let Some(first) = entries.first() {
        if events.last().is_some_and(|last| last.outcome == Outcome::Buffered) {
            events.extend(Dead::load(state, number).as_ref().map(death));
        }
        return tell(
            state,
            catalog,
            number,
            Some(first.id.clone()).filter(|id| !id.is_empty()),
            first.name.clone(),
            events,
        );
    }
    // The journal has let it go, but the message itself may still be kept.
    let (message, event) = if let Some(held) = Buffered::load(state, number) {
        let events =
            held.screen(state, &catalog.directory).verdicts.into_iter().map(|verdict| verdict.evidence).collect();
        let expires = held.holders.iter().map(|holder| holder.expires).max();
        (
            held.message,
            Event {
                outcome: held.outcome,
                evidence: Evidence { at: held.arrived, expires, events, ..Evidence::default() },
            },
        )
    } else {
        let dead = Dead::load(state, number)?;
        (dead.message.clone(), death(&dead))
    };
    tell(state, catalog, number, message.id.clone(), message.name.clone(), vec![event])
}

fn death(Dead { at, rejection, .. }: &Dead) -> Event {
    let (reason, detail) = (Some(rejection.reason), Some(rejection.detail.clone()));
    Event { outcome: Outcome::Dead, evidence: Evidence { at: *at, reason, detail, ..Evidence::default() } }
}

fn tell(
    state: &mut State,
    catalog: &Catalog,
    number: u64,
    id: Option<Text>,
    name: Text,
    events: Vec<Event>,
) -> Option<MessageAccount> {
    let (outcome, reason) = events.last().map(|last| (last.outcome, last.evidence.reason))?;
    let called = id.as_ref().map(|id| format!(" {id:?}")).unwrap_or_default();
    let mut lines = vec![format!("{name}{called} (#{number}) is {}", verdict(outcome, reason))];
    let is_settled =
        matches!(outcome, Outcome::Delivered | Outcome::Started) && Buffered::load(state, number).is_none();
    for Event { outcome, evidence } in &events {
        lines.push(format!("  {}: {}", moment(evidence.at), verdict(*outcome, evidence.reason)));
        lines.extend(
            narrate(state, catalog, number, evidence, !is_settled).into_iter().map(|line| format!("    {line}")),
        );
    }
    if matches!(outcome, Outcome::Buffered | Outcome::Dead | Outcome::Ignored) {
        lines.extend(too_late_for(state, &events));
    }
    Some(MessageAccount { number, id, name, outcome, reason, events, lines })
}
