//! Compares the end of a run with what a bare partition makes of the same rounds, with no writer and no fault.

use crate::{
    Seen,
    workload::{self, Letter, POISON},
    world::World,
};
use correlay::{
    feel::Text,
    message::{Content, Outgoing, Reason},
    partition::{self, Command, Input, Partition, Settings},
    store::{Contents, Counters, Index, Memory, Space},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

pub fn judge(world: &World) -> Result<Seen, String> {
    let published = first_arrivals(&world.rabbit.published)?;
    let left_out = twins_left_out(world, &published)?;
    check_dead(world, &published, &left_out)?;

    let (expected_store, expected_published) = without_faults(world, &left_out);
    let found = Ending::of(world, world.database.memory.clone(), &published);
    let expected = Ending::of(world, expected_store, &expected_published.iter().collect::<Vec<_>>());
    compare("what is published", &found.published, &expected.published)?;
    compare("the dead queue", &found.dead, &expected.dead)?;
    compare("the instances", &found.instances, &expected.instances)?;
    compare("the tags, timers and holds", &found.indexes, &expected.indexes)?;
    compare("the counts", &found.counts, &expected.counts)?;
    compare("what the writer leaves in the store", &found.leftovers, &[])?;
    if found.duplicates < expected.duplicates {
        return Err(format!("{} duplicates are counted, of {}", found.duplicates, expected.duplicates));
    }
    Ok(seen(world, &published, &left_out))
}

/// Each message once. One that is sent again must be the same, since it has the same `message_id`.
fn first_arrivals(published: &[Outgoing]) -> Result<Vec<&Outgoing>, String> {
    let (mut by_serial, mut first) = (BTreeMap::new(), Vec::new());
    for message in published {
        match by_serial.insert(message.serial, message) {
            None => first.push(message),
            Some(earlier) if Sent(&earlier.content) == Sent(&message.content) => {}
            Some(earlier) => return Err(format!("one id stands for both {earlier:?} and {message:?}")),
        }
    }
    Ok(first)
}

fn letters(world: &World) -> impl Iterator<Item = &Letter> {
    world.clients.rounds.iter().flat_map(|round| &round.letters)
}

/// The serials of the dead letters with this reason, as often as they are dead.
fn dead_for(published: &[&Outgoing], reason: Reason) -> Vec<Option<u64>> {
    let serial = |sent: &&Outgoing| match &sent.content {
        Content::Dead { message, rejection } if rejection.reason == reason => Some(workload::serial_of(message)),
        _ => None,
    };
    published.iter().filter_map(serial).collect()
}

/// The only messages that may have no effect: those without an id that came again after a twin had taken effect, and
/// that are dead as `possible-duplicate`. A tick takes effect by throwing its serial.
fn twins_left_out(world: &World, published: &[&Outgoing]) -> Result<BTreeSet<u64>, String> {
    let serial = |sent: &&Outgoing| match &sent.content {
        Content::Thrown { name, payload, .. } if name == "Tock" => payload.field("n")?.to_tag()?.parse().ok(),
        _ => None,
    };
    let effective: BTreeSet<u64> = published.iter().filter_map(serial).collect();
    let doubted = dead_for(published, Reason::PossibleDuplicate);
    let (mut left_out, mut earlier) = (BTreeSet::new(), BTreeSet::new());
    for twin in letters(world).filter(|letter| letter.is_twin()) {
        if effective.contains(&twin.serial) {
            earlier.insert(twin.fingerprint);
        } else if doubted.contains(&Some(twin.serial)) && earlier.contains(&twin.fingerprint) {
            left_out.insert(twin.serial);
        } else {
            return Err(format!("letter {} is lost", twin.serial));
        }
    }
    Ok(left_out)
}

/// Checks the reasons whose number of dead messages depends on the faults.
fn check_dead(world: &World, published: &[&Outgoing], left_out: &BTreeSet<u64>) -> Result<(), String> {
    let [doubted, unreadable, unroutable] = VARYING.map(|reason| dead_for(published, reason));
    if world.fate.is_orderly() && !(doubted.is_empty() && left_out.is_empty()) {
        return Err(format!("clean restarts and pauses made possible duplicates of {doubted:?}"));
    }
    for letter in letters(world) {
        let came_again = world.rabbit.redelivered.contains(&letter.serial);
        let has_id = letter.message().is_none_or(|message| message.id.is_some());
        if doubted.contains(&Some(letter.serial)) && (has_id || !came_again) {
            return Err(format!("letter {} is a possible duplicate for no reason", letter.serial));
        }
        let is_unreadable = is_poison(letter) || matches!(letter.input, Input::Rejected { .. });
        let times = unreadable.iter().filter(|serial| **serial == Some(letter.serial)).count();
        if times != usize::from(is_unreadable) && !(is_unreadable && times > 1 && came_again) {
            return Err(format!("letter {} is dead as unreadable {times} times", letter.serial));
        }
    }
    let returned = published.iter().filter(|sent| workload::is_unroutable(&sent.content)).count();
    if unroutable.len() < returned {
        return Err(format!("{} messages are dead as unroutable, of {returned}", unroutable.len()));
    }
    Ok(())
}

const VARYING: [Reason; 3] = [Reason::PossibleDuplicate, Reason::Unreadable, Reason::Unroutable];

fn is_poison(letter: &Letter) -> bool {
    letter.message().is_some_and(|message| message.id.as_deref() == Some(POISON))
}

fn without_faults(world: &World, left_out: &BTreeSet<u64>) -> (Memory, Vec<Outgoing>) {
    let settings = Settings { milestones: world.config.settings.milestones.clone(), ..Settings::default() };
    let (mut store, mut published) = (Memory::default(), Vec::new());
    let mut partition = Partition::open(&mut store, settings).unwrap();
    let mut inputs = vec![Input::Command(Command::Deploy { files: world.theme.files.clone(), at_start: true })];
    for round in &world.clients.rounds {
        let letters = round.letters.iter().filter(|letter| !left_out.contains(&letter.serial) && !is_poison(letter));
        inputs.extend(letters.map(|letter| letter.input.clone()).chain([Input::Due { until: round.wall }]));
        while !inputs.is_empty() || partition.is_busy() {
            let batch = partition.apply(&mut store, round.wall, &inputs).unwrap();
            store.apply(&batch.writes);
            published.extend(batch.outgoing);
            inputs.drain(..batch.consumed);
        }
    }
    (store, published)
}

/// What users can see at the end of a run.
struct Ending<'a> {
    /// In order, apart from the dead.
    published: Vec<Sent<'a>>,
    dead: Vec<(Option<u64>, Text, Reason)>,
    instances: Vec<String>,
    indexes: Vec<String>,
    counts: Vec<(Text, i64)>,
    duplicates: i64,
    leftovers: Vec<Text>,
}

impl<'a> Ending<'a> {
    fn of(world: &World, mut store: Memory, all: &[&'a Outgoing]) -> Self {
        let (mut published, mut dead, mut varying) = (Vec::new(), Vec::new(), 0);
        for sent in all {
            match &sent.content {
                Content::Dead { rejection, .. } if VARYING.contains(&rejection.reason) => varying += 1,
                Content::Dead { message, rejection } => {
                    dead.push((workload::serial_of(message), message.name.clone(), rejection.reason));
                }
                content => published.push(Sent(content)),
            }
        }
        dead.sort();

        let Contents { records, indexes, mut counters, .. } = store.contents();
        let stat = |name: &str| (Counters::Stats, Text::from(name));
        let duplicates = counters.remove(&stat("duplicate")).unwrap_or_default();
        *counters.entry(stat("received")).or_default() -= duplicates + varying;
        *counters.entry(stat("dead")).or_default() -= varying;
        let counts = counters.into_iter().map(|((_, name), count)| (name, count));
        let is_transient = |name: &Text| name.starts_with("page:") || name.starts_with("parcel:");
        let runtime = records.into_keys().filter(|key| key.space == Space::Runtime);
        let public = indexes.iter().filter(|(index, _)| !matches!(index, Index::Private(_)));
        Self {
            published,
            dead,
            instances: instances(world, &mut store),
            indexes: public.map(|index| format!("{index:?}")).collect(),
            counts: counts.filter(|(name, count)| *count != 0 && !name.starts_with("dead/")).collect(),
            duplicates,
            leftovers: runtime.map(|key| key.name).filter(is_transient).collect(),
        }
    }
}

fn instances(world: &World, store: &mut Memory) -> Vec<String> {
    let records = partition::dry_run(store, world.theme.catalog.clone(), &world.config.settings, world.wall, |turn| {
        let last_instance = turn.state.totals.instances;
        let record = |id| {
            let mut record = Vec::new();
            turn.state.instance(id).into_iter().for_each(|instance| instance.record(&mut record));
            String::from_utf8(record).unwrap()
        };
        (1..=last_instance).map(record).collect()
    });
    records.unwrap()
}

#[derive(Debug)]
struct Sent<'a>(&'a Content);

impl PartialEq for Sent<'_> {
    fn eq(&self, other: &Self) -> bool {
        postcard::to_vec(self.0).unwrap() == postcard::to_vec(other.0).unwrap()
    }
}

fn compare<T: PartialEq + Debug>(what: &str, found: &[T], expected: &[T]) -> Result<(), String> {
    match (0..found.len().max(expected.len())).find(|&place| found.get(place) != expected.get(place)) {
        Some(place) => Err(format!("{what}: found {:?}, expected {:?}", found.get(place), expected.get(place))),
        None => Ok(()),
    }
}

fn seen(world: &World, published: &[&Outgoing], left_out: &BTreeSet<u64>) -> Seen {
    let mut seen = world.seen.clone();
    let mut count = |what: String| *seen.entry(what).or_default() += 1;
    left_out.iter().for_each(|_| count("twin left out".into()));
    for sent in published {
        match &sent.content {
            Content::Dead { rejection, .. } => count(format!("dead: {}", rejection.reason)),
            Content::Milestone { body, .. } => {
                let body: serde_json::Value = serde_json::from_str(body.as_str()).unwrap();
                for action in body["actions"].as_array().into_iter().flatten() {
                    count(format!("action: {}", action.as_str().unwrap()));
                    count(format!("exception: {}", body["kind"].as_str().unwrap()));
                }
            }
            _ => {}
        }
    }
    seen.insert("letters".into(), letters(world).count() as u64);
    seen
}
