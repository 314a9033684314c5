//! One search for tags, instances and messages, and what keeps a message from its instance.

use super::{Error, InstanceDetail, Manager, Page, Paging, Result};
use crate::{
    correlate::{EventEvidence, buffer::Buffered, dead::Dead},
    feel::Text,
    inspect::{self, MessageAccount, Obstacle, Related},
    message::Message,
    partition::{Input, Turn},
    state::names,
};
use std::sync::Arc;

/// All that a text may mean.
#[derive(Debug)]
pub struct Found {
    /// The tags and correlation keys that something has, the text itself first.
    pub tags: Vec<(Text, Related)>,
    /// The instance that has the text as its id.
    pub instance: Option<InstanceDetail>,
    /// The messages that have it as their id, or as their internal id in the form `#12`.
    pub messages: Page<MessageAccount>,
}

impl Manager {
    /// A message whose duplicate window has passed is found by its id only in the journal. `stretch` has a part of that
    /// searched: the first, or the one that an earlier search named as next.
    pub fn search(&self, text: &str, stretch: Option<Paging>) -> Result<Found> {
        let guesses = inspect::guess_tags(&*self.catalog()?, text);
        let mut tags: Vec<(Text, Related)> = guesses.iter().map(|tag| (tag.clone(), Related::default())).collect();
        for parts in self.look_at_all(|turn| inspect::related(&mut turn.state, &turn.catalog, &guesses))? {
            for ((_, all), part) in tags.iter_mut().zip(parts) {
                all.instances.extend(part.instances);
                all.buffered.extend(part.buffered);
                all.dead.extend(part.dead);
            }
        }
        tags.retain(|(_, it)| !(it.instances.is_empty() && it.buffered.is_empty() && it.dead.is_empty()));
        let text = text.trim();
        let instance = text.parse().ok().map(|id| Error::optional(self.instance(id))).transpose()?.flatten();
        let messages = match stretch {
            _ if text.is_empty() => None,
            Some(stretch) => Error::optional(self.seek_message(text, stretch.after))?,
            None => Error::optional(self.why_message(text))?.map(|items| Page { items, next: None }),
        };
        Ok(Found { tags, instance, messages: messages.unwrap_or(Page { items: Vec::new(), next: None }) })
    }

    /// The internal ids of the newest dead messages that name one of `tags`.
    pub fn dead_with_tags(&self, tags: &[Text]) -> Result<Vec<u64>> {
        let found = self.look_at_all(|turn| inspect::dead_with_tags(&mut turn.state, &turn.catalog, tags))?;
        let numbers: indexmap::IndexSet<u64> = found.into_iter().flatten().flatten().collect();
        Ok(numbers.into_iter().collect())
    }

    /// The message with this internal id, if it is buffered or listed as dead. Of others only the evidence is kept.
    pub fn kept_message(&self, number: u64) -> Result<Option<Arc<Message>>> {
        self.look_at_message(number, |turn| kept(turn, number))
    }

    /// For each of the `events` in the evidence of the message `number`, what would have to differ.
    pub fn obstacles(&self, number: u64, events: &[EventEvidence]) -> Result<Vec<Vec<Obstacle>>> {
        self.look_at_message(number, |turn| {
            let message = kept(turn, number);
            at_each(turn, events, message.as_deref())
        })
    }

    /// As [`Self::obstacles`], for the `events` of a dry run of `input`.
    pub fn obstacles_to(&self, input: &Input, events: &[EventEvidence]) -> Result<Vec<Vec<Obstacle>>> {
        let message = if let Input::Message { message, .. } = input { Some(&**message) } else { None };
        let mut all: Vec<Vec<Obstacle>> = Vec::new();
        for (partition, _) in self.destinations(&*self.catalog()?, input)? {
            let found = self.0.shards[partition].look(&self.0.settings, |turn| at_each(turn, events, message))?;
            let mut known = all.into_iter();
            // The partition that has a carrier of the tag knows more than those that have none.
            let is_telling = |known: &Vec<Obstacle>| !matches!(known[..], [Obstacle::NoCarrier(_), ..]);
            all = found.into_iter().map(|found| known.next().filter(is_telling).unwrap_or(found)).collect();
        }
        Ok(all)
    }

    fn look_at_message<T>(&self, number: u64, look: impl FnOnce(&mut Turn) -> T) -> Result<T> {
        let (buffered, dead) = (self.holder(names::buffered, number)?, self.holder(names::dead, number)?);
        // A partition that lacks the record leaves the one that gave the id.
        let shard = if std::ptr::eq(buffered, self.shard_of(number)) { dead } else { buffered };
        shard.look(&self.0.settings, look)
    }
}

fn kept(turn: &mut Turn, number: u64) -> Option<Arc<Message>> {
    let buffered = Buffered::load(&mut turn.state, number).map(|held| held.message);
    buffered.or_else(|| Some(Dead::load(&mut turn.state, number)?.message))
}

fn at_each(turn: &mut Turn, events: &[EventEvidence], message: Option<&Message>) -> Vec<Vec<Obstacle>> {
    events.iter().map(|event| inspect::obstacles(&mut turn.state, &turn.catalog, event, message)).collect()
}
