//! Who listens for which name.

use super::{Channel, Listener, selection::Selection};
use crate::{
    engine::Version,
    feel::{Env, Text},
    message::Message,
    model::ElementIx,
};
use foldhash::{HashMap, fast::RandomState};
use rpds::{HashTrieMapSync, HashTrieSetSync, VectorSync};
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};

/// A clone shares all of it, so a deployment costs its own events and not those of all before it.
#[derive(Debug, Clone, Default)]
pub struct Directory {
    listeners: VectorSync<Listener>,
    /// By the position of the version.
    versions: VectorSync<VersionListeners>,
    /// By the position of the process.
    newest: VectorSync<Arc<Version>>,
    /// For each listener that stands for no earlier one, the last that stands for it.
    latest: VectorSync<u32>,
    /// By channel.
    names: [Names; 2],
    /// Of the events with one signature, channel and name, the last that takes a payload of any type.
    last_alike: HashTrieMapSync<(u64, Channel, Option<Text>), u32, RandomState>,
    /// The signatures of the events that may have many tags. An old version may come to take what another has buffered.
    with_many_tags: HashTrieSetSync<u64, RandomState>,
}

#[derive(Debug, Default)]
struct VersionListeners {
    by_element: HashMap<ElementIx, u32>,
    clock_readers: Vec<ElementIx>,
}

#[derive(Debug, Clone, Default)]
struct Names {
    groups: HashTrieMapSync<Text, Group, RandomState>,
    /// Events whose name is computed, which any name may reach.
    computed: Group,
}

/// The events that listen for one name, or once did.
#[derive(Debug, Clone, Default)]
struct Group {
    /// Each as the first listener that it has had.
    members: VectorSync<u32>,
    /// Made for the first message after a change.
    selection: Arc<OnceLock<Selection>>,
}

impl Directory {
    /// Versions must come in the order of their positions.
    pub fn add(&mut self, version: &Arc<Version>) {
        let replaced = self.newest.get(version.process_position).cloned();
        if let Some(replaced) = &replaced {
            // Its events are no longer the newest, so their groups have to select anew.
            for position in Vec::from_iter(self.of_version(replaced).by_element.values().copied()) {
                self.change_group(position, |_| {});
            }
            self.newest.set_mut(version.process_position, version.clone());
        } else {
            self.newest.push_back_mut(version.clone());
        }
        let mut own = VersionListeners::default();
        for ix in 0..version.process.elements.len() as ElementIx {
            let Some(mut listener) = Listener::new(self.listeners.len() as u32, version, ix) else { continue };
            if let Some(earlier) = replaced.as_ref().and_then(|it| self.at(it, it.process.find(&listener.model().id)?))
            {
                listener.succeed(earlier);
            }
            own.by_element.insert(ix, listener.position);
            own.clock_readers.extend(listener.data_filter().is_some_and(|filter| !filter.is_pure()).then_some(ix));
            self.add_listener(listener);
        }
        self.versions.push_back_mut(own);
    }

    fn add_listener(&mut self, listener: Listener) {
        let (position, first) = (listener.position, listener.first_position);
        if !listener.starts && listener.event().is_none_or(|event| event.item_type.is_none()) {
            self.last_alike.insert_mut(likeness(&listener), position);
        }
        if listener.may_have_many_tags() {
            self.with_many_tags.insert_mut(listener.signature);
        }
        self.listeners.push_back_mut(listener);
        self.latest.push_back_mut(position);
        self.latest.set_mut(first as usize, position);
        if first == position {
            self.change_group(position, |members| members.push_back_mut(position));
        }
    }

    fn change_group(&mut self, of_listener: u32, change: impl FnOnce(&mut VectorSync<u32>)) {
        let listener = &self.listeners[of_listener as usize];
        let Names { groups, computed } = &mut self.names[listener.channel as usize];
        let old = listener.name.as_ref().map_or(Some(&*computed), |name| groups.get(name));
        let mut group = Group { members: old.map(|old| old.members.clone()).unwrap_or_default(), ..Group::default() };
        change(&mut group.members);
        match &listener.name {
            Some(name) => groups.insert_mut(name.clone(), group),
            None => *computed = group,
        }
    }

    pub fn get(&self, position: u32) -> &Listener {
        &self.listeners[position as usize]
    }

    pub fn all(&self) -> impl Iterator<Item = &Listener> {
        self.listeners.iter()
    }

    pub fn at(&self, version: &Version, element: ElementIx) -> Option<&Listener> {
        self.of_version(version).by_element.get(&element).map(|position| self.get(*position))
    }

    /// The message events that have exactly this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Listener> {
        let group = self.names[Channel::Message as usize].groups.get(name);
        group.into_iter().flat_map(|group| &self.selection(group).all).map(|position| self.get(*position))
    }

    /// Whether a version has an event that is new or changed since the first `known` versions were deployed.
    pub fn has_new_events(&self, version: &Version, known: usize) -> bool {
        let mut listeners = self.of_version(version).by_element.values().map(|position| self.get(*position));
        listeners.any(|listener| self.get(listener.first_position).version.position >= known)
    }

    /// The events whose Filter 3 reads the clock.
    pub(super) fn clock_readers(&self, version: &Version) -> &[ElementIx] {
        &self.of_version(version).clock_readers
    }

    /// Whether the messages that it buffers are also listed without their tags.
    pub(super) fn lists_untagged(&self, listener: &Listener) -> bool {
        self.with_many_tags.contains(&listener.signature)
    }

    fn of_version(&self, version: &Version) -> &VersionListeners {
        &self.versions[version.position]
    }

    /// Whether a later event of its process passes every message that this one does, with the same tags.
    pub(super) fn is_echoed(&self, listener: &Listener) -> bool {
        !listener.starts && self.last_alike.get(&likeness(listener)).is_some_and(|last| *last > listener.position)
    }

    /// The events that have to look at `message`, in order, and the count of those whose Filter 1 is sure to be false.
    pub(super) fn select(&self, channel: Channel, message: &Message, env: Env) -> (SmallVec<u32, 4>, usize) {
        let (names, mut selected) = (&self.names[channel as usize], SmallVec::new());
        let groups = [&names.computed].into_iter().chain(names.groups.get(&message.name));
        let ruled_out = groups.map(|group| self.selection(group).select(message, env, &mut selected)).sum();
        selected.sort_unstable();
        (selected, ruled_out)
    }

    fn selection<'a>(&self, group: &'a Group) -> &'a Selection {
        group.selection.get_or_init(|| {
            let is_newest = |it: &Listener| self.newest[it.version.process_position].position == it.version.position;
            let members = group.members.iter().map(|first| self.get(self.latest[*first as usize]));
            let members = members.map(|listener| (listener, is_newest(listener)));
            let mut members = Vec::from_iter(members.filter(|(listener, is_newest)| *is_newest || !listener.starts));
            members.sort_by_key(|(listener, _)| listener.position);
            Selection::new(&members)
        })
    }
}

fn likeness(listener: &Listener) -> (u64, Channel, Option<Text>) {
    (listener.signature, listener.channel, listener.name.clone())
}
