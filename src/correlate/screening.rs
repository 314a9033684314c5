//! Filters 1 and 2, which need the message alone.

use super::{
    Channel, Check, Directory, EventEvidence, Listener,
    evidence::{clipped, why_not},
    listener::Addresses,
    plan::By,
    tags,
};
use crate::{
    feel::{Env, Text},
    message::{Message, Reason, Rejection},
    state::State,
};
use serde::{Deserialize, Serialize};

/// What the events that listen for a message's name say of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Screening {
    /// In the order of the directory: by deployment, then as in the document.
    pub verdicts: Vec<Verdict>,
    /// Events without a verdict here, because their Filter 1 is sure to be false.
    pub ruled_out: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub listener: u32,
    pub evidence: EventEvidence,
    /// Where its waits are: one for each tag, if it has tags. Empty if the message gets no further.
    pub addresses: Addresses,
}

impl Screening {
    pub fn of(directory: &Directory, channel: Channel, message: &Message, env: Env) -> Self {
        Self::among(directory, channel, message, env, |_| true)
    }

    /// As [`Self::of`], but spares the filters of old versions that have no instance here. They may have one in another
    /// partition, so where there are several, one of each kind is left to show the message its way.
    pub fn live(state: &mut State, directory: &Directory, channel: Channel, message: &Message, env: Env) -> Self {
        let is_alone = state.totals.seat.is_alone();
        let may_listen = |listener: &Listener| listener.is_live(state) || !(is_alone || directory.is_echoed(listener));
        Self::among(directory, channel, message, env, may_listen)
    }

    fn among(
        directory: &Directory,
        channel: Channel,
        message: &Message,
        env: Env,
        mut may_listen: impl FnMut(&Listener) -> bool,
    ) -> Self {
        let (selected, ruled_out) = directory.select(channel, message, env);
        let listeners = selected.iter().map(|position| directory.get(*position));
        let verdicts = listeners.filter(|listener| may_listen(listener)).filter_map(|listener| {
            let verdict = Verdict::of(listener, message, env);
            // An event with a computed name cannot be said to listen for a message that it has no use for.
            (listener.name.is_some() || verdict.is_open()).then_some(verdict)
        });
        Self { verdicts: verdicts.collect(), ruled_out }
    }

    /// Drops the events of old versions that have no running instance.
    pub fn keep_live(&mut self, state: &mut State, directory: &Directory) {
        self.verdicts.retain(|verdict| directory.get(verdict.listener).is_live(state));
    }

    pub fn has_listeners(&self) -> bool {
        !self.verdicts.is_empty() || self.ruled_out > 0
    }

    pub fn passed_anywhere(&self) -> bool {
        self.verdicts.iter().any(Verdict::passed)
    }

    /// Why a message that nobody took or buffered is dead, if the filters give a reason (rule 9).
    pub fn rejection(&self, message: &Message) -> Option<Rejection> {
        let first = |reason, cause: fn(&EventEvidence) -> Option<&String>| {
            self.verdicts.iter().map(|verdict| &verdict.evidence).find_map(|event| {
                Some(Rejection::new(reason, format!("at {} of {}: {}", event.event, event.process, cause(event)?)))
            })
        };
        if !self.has_listeners() {
            let detail = || format!("no process listens for {}", clipped(&message.name));
            return (!message.foreign).then(|| Rejection::new(Reason::UnknownName, detail()));
        }
        first(Reason::WrongType, |event| event.wrong_type.as_ref()).or_else(|| {
            if !self.passed_anywhere() {
                first(Reason::FilterError, |event| event.filter1.as_ref()?.because.as_ref())
            } else if !self.verdicts.iter().any(Verdict::is_open) {
                first(Reason::NoTag, |event| event.no_tag.as_ref())
            } else {
                None
            }
        })
    }
}

impl Verdict {
    pub fn of(listener: &Listener, message: &Message, env: Env) -> Self {
        let (process, version) = (listener.version.process.id.clone(), listener.version.number);
        let evidence = EventEvidence { process, version, event: listener.model().id.clone(), ..Default::default() };
        let mut verdict = Self { listener: listener.position, evidence, addresses: Addresses::new() };
        let evidence = &mut verdict.evidence;

        let item_type = listener.event().and_then(|event| event.item_type.as_ref());
        evidence.wrong_type =
            item_type.and_then(|wanted| wanted.check(&message.payload).err()).map(|why| clipped(&why));
        if evidence.wrong_type.is_none() {
            evidence.filter1 = listener.payload_filter().map(|filter| Check::run(filter, message, env));
        }
        if !verdict.passed() {
            return verdict;
        }

        let evidence = &mut verdict.evidence;
        let key = message.key.as_ref().filter(|key| !key.is_empty());
        match (listener.plan.by, listener.tag_filter(), key) {
            (By::Key, _, Some(key)) => evidence.tags.push(key.clone()),
            (By::Nothing, _, Some(key)) if listener.starts => evidence.tags.push(key.clone()),
            (_, Some(filter), _) => {
                evidence.tags = filter.evaluate(message, env).as_ref().map(tags::within).unwrap_or_default();
                evidence.no_tag = evidence.tags.is_empty().then(|| why_not(filter, message, env, "a tag"));
            }
            _ => {}
        }
        verdict.addresses = listener.message_addresses(message, &evidence.tags, env);
        verdict
    }

    /// Whether it fits the type and passed Filter 1.
    pub fn passed(&self) -> bool {
        self.evidence.wrong_type.is_none() && self.evidence.filter1.as_ref().is_none_or(Check::passed)
    }

    /// Whether it passed, and has a tag if it needs one.
    pub fn is_open(&self) -> bool {
        !self.addresses.is_empty()
    }

    pub fn tags(&self) -> &[Text] {
        &self.evidence.tags
    }
}
