//! The lists in which a message finds the waits that may accept it.

use super::{Listener, Verdict, waits, wide};
use crate::{
    engine::InstanceId,
    feel::Text,
    message::Message,
    state::{Level, Row, Sieve, State, View},
    store::{Entry, Index},
};

/// Where the candidates for one tag or address of a message are listed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// `Entry(instance, 0, 0)`, of which each wait at the event is tried unless it is wide.
    Carriers(Text, Sieve),
    /// `Entry(wait, instance, 0)`.
    Waits(Index),
    /// `Entry(instance, wait, 0)` for those of some [`wide`] waits whose instances carry the tag.
    Wide(Index, Text),
}

impl Source {
    pub(super) fn read(&self, state: &mut State, after: Option<Entry>, limit: usize) -> Vec<Entry> {
        match self {
            Self::Carriers(tag, sieve) => {
                let ids = state.store.sift(tag, *sieve, after.map_or(0, |entry| entry.0), limit);
                ids.into_iter().map(|id| Entry(id, 0, 0)).collect()
            }
            Self::Waits(index) => state.store.entries(index, after, limit),
            Self::Wide(index, tag) => {
                let next =
                    |state: &mut State, after| Some((state.store.entries(index, after, 1).pop()?, Level::LOWEST));
                wide::carrying(state, tag, after, limit, next).into_iter().map(|row| row.0).collect()
            }
        }
    }

    /// As an event with an inequality sees it.
    pub(super) fn view(&self, listener: &Listener) -> Option<View> {
        match self {
            _ if listener.plan.inequalities.is_empty() => None,
            Self::Carriers(tag, _) => Some((Index::Tag(tag.clone()), listener.first_position)),
            Self::Waits(index) | Self::Wide(index, _) => Some((index.clone(), listener.first_position)),
        }
    }

    /// As [`Self::read`], without those whose floor is known not to be under `ceiling`.
    pub(super) fn read_under(
        &self,
        state: &mut State,
        view: &View,
        ceiling: Level,
        after: Option<Entry>,
        limit: usize,
    ) -> Vec<Row> {
        let under = |state: &mut State, after, limit| state.store.under(view, ceiling, after, limit);
        match self {
            Self::Wide(_, tag) => wide::carrying(state, tag, after, limit, |state, after| under(state, after, 1).pop()),
            _ => under(state, after, limit),
        }
    }

    /// The waits that it lists for one instance. `None` if it lists no waits, or that takes all of `limit` entries.
    pub(super) fn waits_of(&self, state: &mut State, instance: InstanceId, limit: &mut usize) -> Option<Vec<u64>> {
        let entries = match self {
            Self::Carriers(..) => return None,
            Self::Waits(index) => state.store.entries(index, None, *limit),
            Self::Wide(index, _) => {
                let next = |after: &Entry| state.store.entries(index, Some(*after), 1).pop();
                let own = std::iter::successors(Some(Entry(instance, 0, 0)), next).skip(1);
                own.take_while(|entry| entry.0 == instance).take(*limit).collect()
            }
        };
        *limit = limit.checked_sub(entries.len()).filter(|left| *left > 0)?;
        let candidates = entries.into_iter().map(|entry| self.candidate(entry));
        Some(candidates.filter(|(id, _)| *id == instance).filter_map(|(_, wait)| wait).collect())
    }

    /// The instance of an entry, and its wait if it names one.
    pub(super) fn candidate(&self, entry: Entry) -> (InstanceId, Option<u64>) {
        match self {
            Self::Carriers(..) => (entry.0, None),
            Self::Waits(_) => (entry.1, Some(entry.0)),
            Self::Wide(..) => (entry.0, Some(entry.1)),
        }
    }
}

impl Verdict {
    /// The source for each of its addresses in turn, and then once more for each tag if the event has wide waits.
    pub fn source(&self, state: &State, listener: &Listener, message: &Message, place: usize) -> Option<Source> {
        if listener.starts || (listener.plan.uses_tag_sets() && place < self.addresses.len()) {
            Some(Source::Carriers(self.tags().get(place)?.clone(), listener.sieve()))
        } else if let Some(address) = self.addresses.get(place) {
            Some(Source::Waits(waits::index(listener, *address)))
        } else if state.totals.wide_events.contains(&listener.first_position) {
            let tag = self.tags().get(place - self.addresses.len())?.clone();
            Some(Source::Wide(wide::sought(listener, message, state.env()), tag))
        } else {
            None
        }
    }
}
