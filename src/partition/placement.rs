//! Which partitions a process lives in, and so which a message goes to. It follows from the models alone.

use crate::{
    correlate::{Channel, Directory, Listener, Screening, Verdict},
    engine::Version,
    exceptions::Service,
    feel::Text,
    model::{Address, Element, Kind, Process},
    state::{Seat, Versions},
};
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

/// The place of each process, by its position.
#[derive(Debug, Default)]
pub struct Placement {
    places: Vec<Place>,
    /// Whether all its instances, called ones too, are at its home.
    anchored: Vec<bool>,
}

impl Placement {
    pub fn new(versions: &Versions, rules: &Service) -> Self {
        let newest: Vec<&Process> = versions.each_newest().map(|version| &version.process).collect();
        let calls = calls(versions, rules);
        let called: BTreeSet<usize> = calls.iter().map(|(_, callee)| *callee).collect();
        // Why messages must find all instances of a process in one place. A call may be bound to an old version.
        let mut anchors: Vec<Option<String>> = newest.iter().map(|process| anchor(process)).collect();
        for version in versions.all().iter().filter(|version| called.contains(&version.process_position)) {
            let in_old_version = || Some(format!("in version {}, {}", version.number, anchor(&version.process)?));
            let found = &mut anchors[version.process_position];
            *found = found.take().or_else(in_old_version);
        }

        // Whoever calls an anchored process shares a home with it: that of the first deployed of them all.
        let mut homes: Vec<usize> = (0..newest.len()).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(caller, callee) in &calls {
                if anchors[callee].is_some() && (anchors[caller].is_none() || homes[caller] != homes[callee]) {
                    let because =
                        || format!("it starts `{}`, which messages must find in one place", newest[callee].id);
                    anchors[caller].get_or_insert_with(because);
                    let home = homes[caller].min(homes[callee]);
                    (homes[caller], homes[callee], changed) = (home, home, true);
                }
            }
        }

        let anchored = anchors.iter().map(Option::is_some).collect();
        let place =
            |(position, anchor): (usize, Option<String>)| match anchor.or_else(|| untagged_start(newest[position])) {
                Some(because) => Place::Whole { home: newest[homes[position]].id.clone(), because },
                None => Place::ByTag,
            };
        Self { places: anchors.into_iter().enumerate().map(place).collect(), anchored }
    }

    /// The place of a version's process.
    pub fn of(&self, version: &Version) -> &Place {
        &self.places[version.process_position]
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
        let position = listener.version.process_position;
        if !verdict.is_open() || self.starts_with_several_tags(listener, verdict) {
            Route::new()
        } else if listener.channel == Channel::Signal && !listener.starts && !self.anchored[position] {
            (0..seat.count).collect()
        } else if let Some(home) = self.places[position].partition(seat) {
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

/// Who can start whom, by their positions: in any version, or by a rule.
fn calls(versions: &Versions, rules: &Service) -> BTreeSet<(usize, usize)> {
    let position = |process: &str| versions.newest(process).map(|version| version.process_position);
    let callable = || versions.all().iter().filter(|version| version.process.plain_start().is_some());
    let mut calls = BTreeSet::new();
    for version in versions.all() {
        let mut callees: Vec<usize> = rules.started_by(&version.process.id).filter_map(|id| position(id)).collect();
        for element in &version.process.elements {
            let Kind::Call(call) = &element.kind else { continue };
            match call.process.as_constant() {
                Some(id) => callees.extend(id.to_tag().and_then(|id| position(&id))),
                None => callees.extend(callable().map(|version| version.process_position)),
            }
        }
        calls.extend(callees.into_iter().map(|callee| (version.process_position, callee)));
    }
    calls
}
