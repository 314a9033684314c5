//! From the words that someone types to tags, and from tags to all that has to do with them.

use super::{buffered_with_tags, carriers, narrate::MOST_NAMED};
use crate::{
    correlate::{Listener, dead::Dead, ended, tags, waits},
    engine::InstanceId,
    feel::{Env, Expression, Path, Text, Value},
    partition::Catalog,
    state::{State, names},
    store::Entry,
};
use indexmap::{IndexMap, IndexSet};

const MOST_WORDS: usize = 3;
const MOST_GUESSES: usize = 32;
/// Dead messages have no index by tag, so the newest are read: so many, and so many bytes of them.
const DEAD_EXAMINED: usize = 2000;
const DEAD_BYTES_EXAMINED: u64 = 8 << 20;

/// What has to do with a tag or a correlation key, by id. Each list is bounded.
#[derive(Debug, Default)]
pub struct Related {
    /// Those that run, oldest first, and then the finished ones, newest first.
    pub instances: Vec<InstanceId>,
    pub buffered: Vec<u64>,
    pub dead: Vec<u64>,
}

/// The text itself, and the tags that the models would make of it and of its words with digits in them.
/// With the filter `"Order " + id`, both `4711` and `order 4711` lead to `Order 4711`.
pub fn guess_tags(catalog: &Catalog, text: &str) -> Vec<Text> {
    let words = text.split_whitespace().map(|word| word.trim_matches(['#', '?', '"', ',']));
    let ids = words.clone().filter(|word| word.contains(|c: char| c.is_ascii_digit())).take(MOST_WORDS);
    let fillings: IndexSet<&str> = [text.trim()].into_iter().chain(ids).chain(words.clone().next_back()).collect();
    let of_processes = catalog.versions.each_newest().filter_map(|version| version.process.tags.as_ref());
    let patterns = catalog.directory.all().filter_map(Listener::tag_filter).chain(of_processes);
    let patterns: IndexMap<&str, &Expression> = patterns.map(|pattern| (pattern.source(), pattern)).collect();

    let mut guesses = IndexSet::from([text, text.trim()].map(Text::from));
    // Words with digits go first, in case there are more guesses than room.
    for filling in fillings.iter().skip(1).chain(fillings.first()) {
        for pattern in patterns.values() {
            let scope = filled(&Vec::from_iter(pattern.reads()), 0, filling);
            let made = pattern.evaluate(&scope, Env::default()).as_ref().map(tags::within).unwrap_or_default();
            guesses.extend(made.into_iter().filter(|tag| tag.to_lowercase().contains(&*filling.to_lowercase())));
        }
    }
    guesses.into_iter().take(MOST_GUESSES).collect()
}

/// A context in which each of `paths`, from `depth` on, leads to `filling`.
fn filled(paths: &[&Path], depth: usize, filling: &str) -> Value {
    let mut fields = IndexMap::<&Text, Vec<&Path>>::new();
    for path in paths {
        if let Some(name) = path.get(depth) {
            fields.entry(name).or_default().push(path);
        }
    }
    if fields.is_empty() || depth == 16 {
        return Value::text(filling);
    }
    Value::context(fields.into_iter().map(|(name, below)| (name.clone(), filled(&below, depth + 1, filling))))
}

/// One for each of `tags`.
pub fn related(state: &mut State, catalog: &Catalog, tags: &[Text]) -> Vec<Related> {
    let dead = dead_with_tags(state, catalog, tags);
    let of = |(tag, dead): (&Text, _)| {
        let mut instances: IndexSet<_> = carriers(state, tag, 0, MOST_NAMED).into_iter().collect();
        for listener in catalog.directory.all() {
            instances.extend(waits::keyed(state, listener, tag, MOST_NAMED));
        }
        let finished = ended::candidates(state, tag).into_iter().rev().take(MOST_NAMED);
        instances.extend(finished.filter(|id| state.instance(*id).is_some_and(|found| found.tags.contains(tag))));
        let buffered = buffered_with_tags(state, catalog, std::slice::from_ref(tag), 0, MOST_NAMED);
        Related { instances: instances.into_iter().collect(), buffered, dead }
    };
    tags.iter().zip(dead).map(of).collect()
}

/// For each of `tags`, the newest dead messages that name it, even those that never got as far as Filter 2.
pub fn dead_with_tags(state: &mut State, catalog: &Catalog, tags: &[Text]) -> Vec<Vec<u64>> {
    let mut found = vec![Vec::new(); tags.len()];
    let numbers = if tags.is_empty() { Vec::new() } else { newest_dead(state) };
    state.store.preload(numbers.iter().copied().map(names::dead));
    let env = state.env();
    for Dead { number, message, .. } in numbers.into_iter().filter_map(|number| Dead::load(state, number)) {
        let filters = catalog.directory.named(&message.name).filter_map(Listener::tag_filter);
        let values = filters.filter_map(|filter| filter.evaluate(&*message, env).ok());
        let own: Vec<Text> = values.flat_map(|value| tags::within(&value)).chain(message.key.clone()).collect();
        for (tag, numbers) in tags.iter().zip(&mut found) {
            if numbers.len() < MOST_NAMED && own.contains(tag) {
                numbers.push(number);
            }
        }
    }
    found
}

/// Newest first. The list can only be read upwards, so a long one is entered at a place that is found by halving.
fn newest_dead(state: &mut State) -> Vec<u64> {
    let (mut low, mut high, mut from) = (0, state.totals.messages, 0);
    let mut entries = Vec::new();
    while state.totals.dead > 0 {
        entries = state.store.entries(&names::DEAD, Some(Entry(from, u64::MAX, u64::MAX)), DEAD_EXAMINED + 1);
        match entries.get(DEAD_EXAMINED / 2) {
            Some(middle) if entries.len() > DEAD_EXAMINED => low = middle.0,
            None if from > low => high = from,
            _ => break,
        }
        from = low.midpoint(high.max(low));
    }
    let mut room = DEAD_BYTES_EXAMINED;
    let fitting = entries.iter().rev().filter(|entry| room.checked_sub(entry.1).map(|left| room = left).is_some());
    fitting.map(|entry| entry.0).collect()
}
