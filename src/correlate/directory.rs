//! Who listens for which name.

use super::{Channel, Listener};
use crate::{
    engine::Version,
    feel::{Env, Expression, Text, Value},
    message::Message,
    model::ElementIx,
    state::Versions,
};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// Fewer events than this are simply tried in turn, which also leaves fuller evidence.
const WORTH_A_SWITCH: usize = 8;

#[derive(Debug, Default)]
pub struct Directory {
    listeners: Vec<Listener>,
    /// By the position of the version.
    versions: Vec<VersionListeners>,
    messages: Names,
    signals: Names,
}

#[derive(Debug, Default)]
pub(super) struct VersionListeners {
    by_element: HashMap<ElementIx, u32>,
    /// The variables that some Filter 3 reads.
    pub variables: HashSet<Text>,
    /// Whether some Filter 3 reads the clock, and so may change its mind at any time.
    pub reads_clock: bool,
}

#[derive(Debug, Default)]
struct Names {
    groups: HashMap<Text, Group>,
    /// Events whose name is computed, which any name may reach.
    computed: Vec<u32>,
}

/// The events that listen for one name.
#[derive(Debug, Default)]
struct Group {
    all: Vec<u32>,
    unswitched: Vec<u32>,
    switches: Vec<Switch>,
}

/// Events whose Filter 1 each demand a constant of one expression: one look-up rules out all but a few.
#[derive(Debug)]
struct Switch {
    subject: Expression,
    constant_type: &'static str,
    members: Vec<u32>,
    by_constant: HashMap<Vec<u8>, Vec<u32>>,
}

impl Directory {
    pub fn new(versions: &Versions) -> Self {
        let mut directory = Self::default();
        for version in versions.all() {
            let mut own = VersionListeners::default();
            for ix in 0..version.process.elements.len() as ElementIx {
                let Some(listener) = Listener::new(directory.listeners.len() as u32, version, ix) else { continue };
                own.by_element.insert(ix, listener.position);
                if let Some(filter) = listener.data_filter() {
                    own.variables.extend(filter.reads().iter().map(|path| path[0].clone()));
                    own.reads_clock |= !filter.is_pure();
                }
                let names =
                    if listener.channel == Channel::Signal { &mut directory.signals } else { &mut directory.messages };
                match &listener.name {
                    _ if listener.starts && !versions.is_newest(version) => {}
                    Some(name) => names.groups.entry(name.clone()).or_default().all.push(listener.position),
                    None => names.computed.push(listener.position),
                }
                directory.listeners.push(listener);
            }
            directory.versions.push(own);
        }
        mark_echoed(&mut directory.listeners);
        for group in directory.messages.groups.values_mut().chain(directory.signals.groups.values_mut()) {
            group.build_switches(&directory.listeners, versions);
        }
        directory
    }

    pub fn get(&self, position: u32) -> &Listener {
        &self.listeners[position as usize]
    }

    pub fn all(&self) -> &[Listener] {
        &self.listeners
    }

    pub fn at(&self, version: &Version, element: ElementIx) -> Option<&Listener> {
        self.versions[version.position].by_element.get(&element).map(|position| self.get(*position))
    }

    /// The message events that have exactly this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Listener> {
        self.messages.groups.get(name).into_iter().flat_map(|group| &group.all).map(|position| self.get(*position))
    }

    pub(super) fn of_version(&self, version: &Version) -> &VersionListeners {
        &self.versions[version.position]
    }

    /// The events that have to look at `message`, in order, and the count of those whose Filter 1 is sure to be false.
    pub(super) fn select(&self, channel: Channel, message: &Message, env: Env) -> (SmallVec<u32, 4>, usize) {
        let names = if channel == Channel::Signal { &self.signals } else { &self.messages };
        let (mut selected, mut ruled_out) = (SmallVec::from(&names.computed[..]), 0);
        if let Some(group) = names.groups.get(&message.name) {
            selected.extend(&group.unswitched);
            for switch in &group.switches {
                let possible = switch.possible(message, env);
                selected.extend(possible);
                ruled_out += switch.members.len() - possible.len();
            }
        }
        selected.sort_unstable();
        (selected, ruled_out)
    }
}

fn mark_echoed(listeners: &mut [Listener]) {
    let mut later = HashSet::default();
    for listener in listeners.iter_mut().rev().filter(|listener| !listener.starts) {
        let likeness = (listener.signature, listener.channel, listener.name.clone());
        listener.is_echoed = later.contains(&likeness);
        if listener.event().is_none_or(|event| event.item_type.is_none()) {
            later.insert(likeness);
        }
    }
}

impl Group {
    fn build_switches(&mut self, listeners: &[Listener], versions: &Versions) {
        // An old version may no longer listen, and a type is checked before Filter 1, so both are always looked at.
        let demands_of = |position: &u32| {
            let listener = &listeners[*position as usize];
            let eligible =
                versions.is_newest(&listener.version) && listener.event().is_some_and(|e| e.item_type.is_none());
            let conjuncts = listener.payload_filter().filter(|_| eligible).into_iter().flat_map(Expression::conjuncts);
            conjuncts.filter_map(demand).collect::<Vec<_>>()
        };
        let demands: Vec<_> = self.all.iter().map(demands_of).collect();
        let mut constants: HashMap<_, HashSet<_>> = HashMap::default();
        for (subject, constant) in demands.iter().flatten() {
            constants.entry((subject.source(), constant.type_name())).or_default().insert(key_of(constant));
        }
        let variety =
            |(subject, constant): &&(Expression, Value)| constants[&(subject.source(), constant.type_name())].len();
        let mut switches = BTreeMap::new();
        for (position, demands) in self.all.iter().zip(&demands) {
            let Some((subject, constant)) =
                demands.iter().max_by_key(variety).filter(|best| variety(best) >= WORTH_A_SWITCH)
            else {
                self.unswitched.push(*position);
                continue;
            };
            let constant_type = constant.type_name();
            let switch = switches.entry((subject.source(), constant_type)).or_insert_with(|| Switch {
                subject: subject.clone(),
                constant_type,
                members: Vec::new(),
                by_constant: HashMap::default(),
            });
            switch.members.push(*position);
            switch.by_constant.entry(key_of(constant)).or_default().push(*position);
        }
        self.switches = switches.into_values().collect();
    }
}

impl Switch {
    fn possible(&self, message: &Message, env: Env) -> &[u32] {
        match self.subject.evaluate(message, env) {
            Ok(value) if value.type_name() == self.constant_type => {
                self.by_constant.get(&key_of(&value)).map_or(&[], Vec::as_slice)
            }
            // Comparing another type gives null, not false, and that has to be told.
            _ => &self.members,
        }
    }
}

/// `subject = constant`, for a text or a number.
fn demand(conjunct: Expression) -> Option<(Expression, Value)> {
    let (left, right) = conjunct.as_equality()?;
    [(&left, &right), (&right, &left)].into_iter().find_map(|(subject, constant)| {
        let constant = constant.as_constant().filter(|value| matches!(value, Value::Text(_) | Value::Number(_)))?;
        subject.is_pure().then(|| (subject.clone(), constant.clone()))
    })
}

fn key_of(value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    value.equality_key(&mut key);
    key
}
