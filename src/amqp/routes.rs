//! Which queues are consumed, and which source a delivery belongs to.

use super::{Names, Queue};
use crate::{
    Millis,
    message::Message,
    partition::Input,
    sources::{BrokerSource, Mapping, Origin},
    state::Seat,
};
use std::ops::Range;

/// The number of the partition's own inbox among the consumed queues.
pub(super) const INBOX: usize = 0;

/// What a writer takes from the broker.
#[derive(Clone, Default)]
pub struct Intake {
    pub seat: Seat,
    /// The most partitions that there have been. The leader takes over the inboxes of those that are gone, since the
    /// answers to their jobs still come there.
    pub most_partitions: u32,
    /// Only the leader takes them.
    pub sources: Vec<BrokerSource>,
    /// Whether `<namespace>.inbox` and the sources are left alone, so that nothing more is forwarded.
    pub drains: bool,
}

/// Sources' exchanges are bound to the inbox, so that all their messages have one order. Only a `queue:` source adds
/// a queue.
pub(super) struct Routes {
    pub names: Names,
    pub queues: Vec<Queue>,
    /// The partitions whose numbered inboxes each session declares.
    pub declared: Range<u32>,
    sources: Vec<BrokerSource>,
}

impl Routes {
    pub fn new(names: Names, Intake { seat, most_partitions, mut sources, drains }: Intake) -> Self {
        let (mut inboxes, mut declared) = (Vec::new(), seat.index..seat.index + 1);
        inboxes.extend((!seat.is_alone()).then(|| names.inbox_of(seat.index)));
        if seat.leads() {
            // One partition has no numbered inbox, so that it has no hop.
            let numbered = |count: u32| if count > 1 { count } else { 0 };
            declared.end = numbered(seat.count.max(most_partitions));
            inboxes.extend((seat.is_alone() || !drains).then(|| names.inbox.clone()));
            inboxes.extend((numbered(seat.count)..declared.end).map(|gone| names.inbox_of(gone)));
        } else {
            sources.clear();
        }
        let mut queues: Vec<_> = inboxes.iter().map(|name| Queue { name: name.as_str().into(), ours: true }).collect();
        for source in sources.iter().filter(|_| !drains) {
            if let Origin::Queue(name) = &source.origin
                && queues.iter().all(|known| known.name != name)
            {
                queues.push(Queue { name: name.into(), ours: false });
            }
        }
        Self { names, queues, declared, sources }
    }

    /// Each source's exchange and pattern.
    pub fn bindings(&self) -> impl Iterator<Item = (&str, &str, &Mapping)> {
        self.sources.iter().filter_map(|source| match &source.origin {
            Origin::Exchange { name, pattern } => Some((name.as_str(), pattern.as_str(), &*source.mapping)),
            Origin::Queue(_) => None,
        })
    }

    /// Gives a readable message to the first of its sources whose `when` takes it.
    pub fn map(&self, queue: usize, message: Message, now: Millis) -> Input {
        let mut mappings = self.mappings(queue, &message).into_iter().peekable();
        while let Some(mapping) = mappings.next() {
            if mappings.peek().is_none() {
                return mapping.apply(message, now);
            }
            match mapping.apply(message.clone(), now) {
                Input::Ignored { .. } => {}
                input => return input,
            }
        }
        Input::arrived(message, Ok(()))
    }

    fn mappings(&self, queue: usize, message: &Message) -> Vec<&Mapping> {
        if !message.foreign {
            return Vec::new();
        } else if !self.queues[queue].ours {
            let is_its = |origin: &Origin| matches!(origin, Origin::Queue(name) if self.queues[queue].name == name);
            return self
                .sources
                .iter()
                .filter(|source| is_its(&source.origin))
                .map(|source| &*source.mapping)
                .collect();
        }
        let (exchange, key) = (message.exchange.as_deref(), message.routing_key.as_deref().unwrap_or_default());
        let select = |same_exchange: bool, by_pattern: bool| -> Vec<&Mapping> {
            let fits =
                |name, pattern| (!same_exchange || exchange == Some(name)) && (!by_pattern || matches(pattern, key));
            self.bindings().filter(|(name, pattern, _)| fits(*name, *pattern)).map(|(.., mapping)| mapping).collect()
        };
        // A fanout exchange heeds no pattern. And a delivery names the exchange that it was published to, which may
        // be one that is bound to the source's.
        let choices = [(true, true), (true, false), (false, true)].into_iter();
        choices.map(|(exchange, pattern)| select(exchange, pattern)).find(|found| !found.is_empty()).unwrap_or_default()
    }
}

/// As a topic exchange matches: `*` is one word, and `#` any number of them.
fn matches(pattern: &str, key: &str) -> bool {
    let words: Vec<&str> = key.split('.').filter(|_| !key.is_empty()).collect();
    // Whether the pattern so far matches the first so many words.
    let mut reached = vec![false; words.len() + 1];
    reached[0] = true;
    for part in pattern.split('.').filter(|_| !pattern.is_empty()) {
        if part == "#" {
            (1..reached.len()).for_each(|count| reached[count] |= reached[count - 1]);
            continue;
        }
        for (place, word) in words.iter().enumerate().rev() {
            reached[place + 1] = reached[place] && (part == "*" || part == *word);
        }
        reached[0] = false;
    }
    reached[words.len()]
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_as_in_a_topic_exchange() {
        for (pattern, key) in [("#", ""), ("#", "a.b"), ("a.#", "a"), ("*.b.#.d", "a.b.c.c.d"), ("", ""), ("a", "a")] {
            assert!(matches(pattern, key), "{pattern} {key}");
        }
        for (pattern, key) in [("*", ""), ("*", "a.b"), ("a.*", "a"), ("#.b", "a.b.c"), ("", "a"), ("a", "ab")] {
            assert!(!matches(pattern, key), "{pattern} {key}");
        }
    }
}
