use super::{Plan, plan::By, wide};
use crate::{
    Millis,
    engine::{Instance, Version, Wait},
    feel::{Env, Expression, Scope, Text, Value},
    message::Message,
    model::{Address, Element, ElementIx, Kind, MessageEvent, Trigger},
    state::{Sieve, State},
};
use compact_str::format_compact;
use smallvec::SmallVec;
use std::sync::Arc;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Hashes under which waits and buffered messages meet. A collision costs time only: each candidate is tried in full.
pub type Addresses = SmallVec<u64, 1>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Channel {
    Message,
    Signal,
}

/// An event of one version that a message or a signal can trigger.
///
/// Where a deployment leaves an event as it was, its new listener stands for the earlier ones too, and shares their
/// indexes. So a message costs an event once, however many versions have instances.
#[derive(Debug)]
pub struct Listener {
    /// Its place in the [`super::Directory`], which later deployments do not change.
    pub position: u32,
    pub version: Arc<Version>,
    pub element: ElementIx,
    /// The number of the version since which the event has been as it is, and the position of its listener there.
    pub first_version: u32,
    pub first_position: u32,
    pub channel: Channel,
    /// `None` if each wait computes its own.
    pub name: Option<Text>,
    /// Whether it starts an instance of its process.
    pub starts: bool,
    pub plan: Plan,
    /// Equal for the events of a process, in any version, that would buffer the same messages at the same addresses.
    pub(super) signature: u64,
    /// Tells this event's waits from those of others with the same signature.
    salt: u64,
}

impl Listener {
    pub(super) fn new(position: u32, version: &Arc<Version>, ix: ElementIx) -> Option<Self> {
        let (process, element) = (&version.process, version.process.element(ix));
        let starts = element.parent.is_none() && matches!(element.kind, Kind::Start { .. });
        let constant = |name: &Expression| name.as_constant().and_then(Value::to_tag);
        let (channel, name, plan) = match element.trigger() {
            Some(Trigger::Message(event)) => (Channel::Message, constant(&event.name), Plan::of(event)),
            Some(Trigger::Signal(name)) => (Channel::Signal, constant(name), Plan::default()),
            None if starts => (Channel::Message, Some(format_compact!("start.{}", process.id)), Plan::default()),
            _ => return None,
        };
        let salt = xxh3_64(format!("{}\0{}\0{}", process.id, version.number, element.id).as_bytes());
        let mut listener = Self {
            position,
            version: version.clone(),
            element: ix,
            first_version: version.number,
            first_position: position,
            channel,
            name,
            starts,
            plan,
            signature: 0,
            salt,
        };
        let filters =
            [listener.payload_filter(), listener.tag_filter()].map(|filter| filter.map_or("", Expression::source));
        let sides = listener.plan.equalities.iter().map(|equality| equality.message.source());
        let parts: Vec<&str> = [process.id.as_str()].into_iter().chain(filters).chain(sides).collect();
        listener.signature = xxh3_64_with_seed(parts.join("\0").as_bytes(), listener.plan.by as u64);
        Some(listener)
    }

    /// Makes it stand for the same element's listener in the version before, if they take the same messages.
    pub(super) fn succeed(&mut self, earlier: &Self) {
        if self.definition() == earlier.definition() {
            (self.first_version, self.first_position) = (earlier.first_version, earlier.first_position);
            self.salt = earlier.salt;
        }
    }

    /// All that correlation asks of it. One source can be read in two ways, since a model's own names may hold signs.
    fn definition(&self) -> impl PartialEq + use<'_> {
        let filters = [self.payload_filter(), self.tag_filter(), self.data_filter()];
        let filters = filters.map(|filter| filter.map(|filter| (filter.source(), filter.reads())));
        let settings = self.event().map(|event| (event.deliver, event.ttl, &event.item_type));
        (self.channel, &self.name, self.starts, self.plan.by, self.may_have_many_tags(), filters, settings)
    }

    /// Its element in a version, if it stands for that one.
    pub fn element_in(&self, version: &Version) -> Option<ElementIx> {
        version.counterpart(&self.version, self.element, self.first_version)
    }

    /// Whether it is of the newest version, or stands for one that has running instances.
    pub fn is_live(&self, state: &mut State) -> bool {
        state.versions.is_newest(&self.version)
            || state.tally(&self.version).running.range(self.first_version..=self.version.number).next().is_some()
    }

    pub fn model(&self) -> &Element {
        self.version.process.element(self.element)
    }

    /// `None` for a signal or a plain start event.
    pub fn event(&self) -> Option<&MessageEvent> {
        match self.model().trigger() {
            Some(Trigger::Message(event)) => Some(event),
            _ => None,
        }
    }

    pub fn payload_filter(&self) -> Option<&Expression> {
        self.event()?.payload_filter.as_ref()
    }

    /// Filter 2, or a subscription's key.
    pub fn tag_filter(&self) -> Option<&Expression> {
        match &self.event()?.address {
            Address::Anyone => None,
            Address::Tag(expression) | Address::Key(expression) => Some(expression),
        }
    }

    pub fn data_filter(&self) -> Option<&Expression> {
        self.event()?.data_filter.as_ref()
    }

    /// How long this event would buffer `message` (rules 6 and 7).
    pub fn ttl(&self, message: &Message, default: Millis) -> Millis {
        let default = if self.starts || self.plan.is_broadcast() { 0 } else { default };
        message.ttl.or(self.event().and_then(|event| event.ttl)).unwrap_or(default)
    }

    /// Where a message with these tags looks for waits, and is buffered: one address for each tag, or just one.
    pub(super) fn message_addresses(&self, message: &Message, tags: &[Text], env: Env) -> Addresses {
        self.addresses(self.untagged_message_address(message, env), tags)
    }

    /// Where a wait looks for buffered messages.
    pub(super) fn wait_addresses(&self, instance: &Instance, wait: &Wait, env: Env) -> Addresses {
        let tags = if self.plan.by == By::Key { wait.key.as_slice() } else { &instance.tags };
        self.addresses(self.untagged_wait_address(instance, wait, env), tags)
    }

    /// Where buffered messages are listed by tag alone, whatever their other values.
    pub fn tag_addresses(&self, name: &str, tags: &[Text]) -> Addresses {
        self.addresses(self.untagged_address(name, &[]), tags)
    }

    pub(super) fn untagged_message_address(&self, message: &Message, env: Env) -> u64 {
        let sides = self.plan.equalities.iter().map(|equality| &equality.message);
        self.untagged_address(&message.name, &values_key(sides, &|name: &str| message.reserved(name), env))
    }

    pub(super) fn untagged_wait_address(&self, instance: &Instance, wait: &Wait, env: Env) -> u64 {
        let sides = self.plan.equalities.iter().map(|equality| &equality.instance);
        let values = values_key(sides, &|name: &str| instance.variable(wait.scope, name), env);
        self.untagged_address(self.name_of(wait), &values)
    }

    /// The address of this event's own waits, for an address of messages.
    pub(super) fn own(&self, address: u64) -> u64 {
        (address ^ self.salt) & !wide::MARK
    }

    /// What it seeks among a tag's carriers: a receiver, or for a start event one that blocks it.
    pub fn sieve(&self) -> Sieve {
        match self.starts {
            true => Sieve::Runs { process: self.version.process_position },
            false => Sieve::WaitsAt { version: self.version.position, event: self.element, since: self.first_version },
        }
    }

    /// Whether it goes by tags, and the model leaves their number to an instance's data.
    pub(super) fn may_have_many_tags(&self) -> bool {
        self.plan.is_tagged() && self.version.process.tags.as_ref().is_some_and(|tags| !tags.has_a_fixed_size())
    }

    pub fn name_of<'a>(&'a self, wait: &'a Wait) -> &'a str {
        wait.name.as_deref().or(self.name.as_deref()).unwrap_or_default()
    }

    fn untagged_address(&self, name: &str, values: &[u8]) -> u64 {
        xxh3_64_with_seed(values, xxh3_64_with_seed(name.as_bytes(), self.signature))
    }

    pub(super) fn addresses(&self, base: u64, tags: &[Text]) -> Addresses {
        match self.plan.by {
            By::Nothing => Addresses::from([base]),
            By::Tag | By::Key => tags.iter().map(|tag| xxh3_64_with_seed(tag.as_bytes(), base)).collect(),
        }
    }
}

fn values_key<'a>(sides: impl Iterator<Item = &'a Expression>, scope: &dyn Scope, env: Env) -> Vec<u8> {
    let mut key = Vec::new();
    for side in sides {
        side.evaluate(scope, env).unwrap_or(Value::Null).equality_key(&mut key);
        key.push(0);
    }
    key
}
