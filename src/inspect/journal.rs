//! Reading the journal: an entry by its number, and a bounded search by id.

use super::narrate::MOST_NAMED;
use crate::{
    correlate::{Evidence, sequels},
    message::Outcome,
    state::State,
    store::JournalEntry,
};

const PAGE: usize = 2000;

pub fn journal_entry(state: &mut State, number: u64) -> Option<JournalEntry> {
    state.store.journal(number, 1).pop().filter(|entry| entry.number == number)
}

pub(super) fn evidence_of(entry: &JournalEntry) -> Evidence {
    serde_json::from_slice(&entry.evidence).unwrap_or_default()
}

/// Walks down from the entry `from`, and takes what it reads out of `budget`. Gives the internal ids of the messages
/// with this id, newest first, and the entry to go on from unless the journal has ended.
pub fn seek(state: &mut State, id: &str, mut from: u64, budget: &mut usize) -> (Vec<u64>, Option<u64>) {
    let mut found = Vec::new();
    while *budget > 0 {
        let count = PAGE.min(*budget);
        let page = state.store.journal(from, count);
        *budget -= page.len();
        for entry in &page {
            if found.len() == MOST_NAMED {
                return (found, Some(entry.number));
            }
            found.extend((entry.id == id).then(|| ends_a_story(state, entry)).flatten());
            from = entry.number - 1;
        }
        if page.len() < count || from == 0 {
            return (found, None);
        }
    }
    (found, Some(from))
}

/// The message's internal id, if this is its newest entry. So no two stretches of a search find the same message.
fn ends_a_story(state: &mut State, entry: &JournalEntry) -> Option<u64> {
    let Evidence { of, expires, .. } = evidence_of(entry);
    let message = of.unwrap_or(entry.number);
    let may_go_on = of.is_some() || expires.is_some() || entry.outcome == Outcome::Dead;
    (!may_go_on || sequels::of(state, message, entry.number).is_empty()).then_some(message)
}
