//! Which partitions a process lives in, and so which a message goes to. It follows from the models alone.

mod homes;

use crate::{
    correlate::{Channel, Directory, Listener, Screening, Verdict},
    engine::Version,
    feel::Text,
    model::{Address, Element, Kind, Process},
    state::Seat,
};
use homes::Resident;
use rpds::{HashTrieMapSync, RedBlackTreeSetSync, VectorSync};
use smallvec::SmallVec;
use std::{collections::BTreeSet, fmt};

/// Where the instances of a process live. One that is called or started by a rule is always beside its caller.
#[derive(Debug, Clone)]
pub enum Place {
    /// Each in the partition of its tag.
    ByTag,
    /// All in the partition that the id of the process `home` would have as a tag.
    Whole { home: Text, because: String },
}

impl Place {
    /// `None` for a process that is spread.
    pub fn partition(&self, seat: Seat) -> Option<u32> {
        match self {
            Self::ByTag => None,
            Self::Whole { home, .. } => Some(seat.of_tag(home)),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ByTag => f.write_str("spread by tag, because each of its message events has a tagFilter for one tag"),
            Self::Whole { because, .. } => write!(f, "whole in one partition, because {because}"),
        }
    }
}

/// The partitions that have a use for a message, in order. If there is none, any can turn it away.
pub type Route = SmallVec<u32, 2>;

/// The place of each process. Processes are given by their positions.
#[derive(Debug, Default)]
pub struct Placement {
    residents: VectorSync<Resident>,
    /// Who can start a process, in any version or by a rule. It need not be deployed yet.
    callers: HashTrieMapSync<Text, RedBlackTreeSetSync<usize>, foldhash::fast::RandomState>,
    /// Those that compute which process they call.
    callers_of_any: RedBlackTreeSetSync<usize>,
    has_lost_calls: bool,
    /// Those whose place may differ from that in the catalog before.
    pub(super) touched: BTreeSet<usize>,
}

impl Placement {
    /// The place of a version's process.
    pub fn of(&self, version: &Version) -> &Place {
        &self.residents[version.process_position].place
    }

    pub(super) fn route(&self, directory: &Directory, screening: &Screening, seat: Seat) -> Route {
        let verdicts = screening.verdicts.iter();
        let mut route: Route =
            verdicts.flat_map(|each| self.route_of(directory.get(each.listener), each, seat)).collect();
        route.sort_unstable();
        route.dedup();
        route
    }

    /// The partitions in which an event can do something with a message.
    pub(super) fn route_of(&self, listener: &Listener, verdict: &Verdict, seat: Seat) -> Route {
        let resident = &self.residents[listener.version.process_position];
        if !verdict.is_open() || self.starts_with_several_tags(listener, verdict) {
            Route::new()
        } else if listener.channel == Channel::Signal && !listener.starts && !resident.is_anchored {
            (0..seat.count).collect()
        } else if let Some(home) = resident.place.partition(seat) {
            Route::from(&[home])
        } else {
            verdict.tags().iter().map(|tag| seat.of_tag(tag)).collect()
        }
    }

    pub(super) fn keep_local(&self, directory: &Directory, screening: &mut Screening, seat: Seat) -> bool {
        let before = screening.verdicts.len();
        screening.verdicts.retain_mut(|verdict| {
            let listener = directory.get(verdict.listener);
            if self.starts_with_several_tags(listener, verdict) {
                let why = "it gave several tags, and an instance of a process that is spread over partitions has one";
                verdict.evidence.no_tag = Some(why.into());
                verdict.addresses.clear();
            }
            !verdict.is_open() || self.route_of(listener, verdict, seat).contains(&seat.index)
        });
        screening.verdicts.len() < before
    }

    /// Only the payload shows that a field holds a list. Messages for all but one of the tags would miss the instance.
    fn starts_with_several_tags(&self, listener: &Listener, verdict: &Verdict) -> bool {
        listener.starts && verdict.tags().len() > 1 && matches!(self.of(&listener.version), Place::ByTag)
    }
}

/// Why a message can reach an instance by something other than the one tag that its start event gave it.
pub(super) fn anchor(process: &Process) -> Option<String> {
    if process.tags.is_some() {
        return Some("it has `tags`, which can change".into());
    }
    let unknown_callee = |element: &Element| match &element.kind {
        Kind::Call(call) if call.process.as_constant().is_none() => Some("computes which process it calls"),
        _ => None,
    };
    let unrouted = |element: &Element| match &element.message_event()?.address {
        Address::Anyone if element.parent.is_none() && matches!(element.kind, Kind::Start { .. }) => None,
        Address::Anyone | Address::Key(_) => Some("has no tagFilter"),
        Address::Tag(filter) if filter.builds_a_list() => Some("has a tagFilter that can give several tags"),
        Address::Tag(filter) if !filter.is_pure() => Some("has a tagFilter that depends on the clock or on chance"),
        Address::Tag(_) => None,
    };
    let flaw = |element: &Element| unrouted(element).or_else(|| unknown_callee(element));
    process.elements.iter().find_map(|element| Some(format!("`{}` {}", element.id, flaw(element)?)))
}

fn untagged_start(process: &Process) -> Option<String> {
    let is_tagged =
        |start: &&Element| start.message_event().is_some_and(|event| matches!(event.address, Address::Tag(_)));
    let start = process.root.starts.iter().map(|ix| process.element(*ix)).find(|start| !is_tagged(start))?;
    Some(format!("its start event `{}` has no tagFilter", start.id))
}
