//! When an instance has come to rest or ended: its tags, the indexes of its waits, and which of them look into the buffer.

use super::Turn;
use crate::{
    correlate::{
        Directory, buffer,
        stirring::{self, Changes},
        tags::{self, Tags},
    },
    engine::{Instance, InstanceId, State},
    message::Message,
    state::Settled,
    store::Entry,
};
use indexmap::IndexMap;
use std::sync::Arc;

/// What one command of the engine has changed, by instance.
#[derive(Default)]
pub struct Touched {
    instances: IndexMap<InstanceId, Changes, foldhash::fast::RandomState>,
    pub arriving: Option<Taking>,
}

/// An arriving message, while a process is taking it. Any other process may yet come to buffer it.
pub struct Taking {
    pub message: Arc<Message>,
    /// By its position.
    pub process: usize,
}

impl Touched {
    pub fn of(&mut self, instance: InstanceId) -> &mut Changes {
        self.instances.entry(instance).or_default()
    }
}

impl Turn<'_> {
    pub(super) fn settle_touched(&mut self, directory: &Directory) {
        let mut touched = std::mem::take(&mut self.touched.instances);
        for (id, changes) in touched.drain(..) {
            if let Some(mut instance) = self.state.lend(id) {
                self.settle(directory, &mut instance, changes);
                self.state.save(instance);
            }
        }
        self.touched.instances = touched;
    }

    fn settle(&mut self, directory: &Directory, instance: &mut Instance, mut changes: Changes) {
        let (before, now) = (self.state.settle(instance), Settled::of(instance));
        if before.is_some_and(|before| !before.state.is_running()) {
            return;
        }
        if before != Some(now) {
            self.count_change(before, instance);
        }
        changes.written.sort_unstable();
        changes.written.dedup();
        changes.is_renewed = before != Some(now);
        if changes.is_renewed || tags::depend_on(instance, &changes.written) {
            changes.gained_tags = self.retag(instance, before.is_some());
        }
        if !instance.state.is_running() {
            return self.ledger.endings.note(&mut self.state, instance);
        }
        if changes.is_renewed || changes.gained_tags.is_some() || !changes.opened.is_empty() {
            self.state.enlist(instance);
        }

        let arriving = self.touched.arriving.as_ref().filter(|it| it.process != instance.version.process_position);
        let lookers = stirring::stir(&mut self.state, directory, instance, &changes, arriving.map(|it| &*it.message));
        if instance.state == State::Active {
            lookers.into_iter().for_each(|looker| self.agenda.stirred.push(Entry(instance.id, 0, looker.0)));
        }
    }

    fn count_change(&mut self, before: Option<Settled>, instance: &Instance) {
        let old_version = before.map(|before| self.state.versions.all()[before.version_position].number);
        let was_suspended = before.is_some_and(|before| before.state == State::Suspended);
        self.has_revived |= !self.state.is_live(&instance.version);
        let tally = self.state.tally(&instance.version);
        if let Some(number) = old_version {
            tally.count_running(number, -1);
        }
        tally.suspended =
            (tally.suspended + u64::from(instance.state == State::Suspended)).saturating_sub(was_suspended.into());
        if instance.state.is_running() {
            tally.count_running(instance.version.number, 1);
        } else {
            self.note_finished(instance);
        }
        if was_suspended && instance.state != State::Suspended {
            self.agenda.woken.insert(instance.id);
        }
    }

    /// Brings the tags up to date, and gives those that are new to the indexes, or `None` if they are as they were.
    fn retag(&mut self, instance: &mut Instance, was_indexed: bool) -> Option<Tags> {
        let new = tags::compute(instance, self.state.env());
        let old = std::mem::replace(&mut instance.tags, new);
        let indexed = |tags, is_indexed| if is_indexed { tags } else { &[][..] };
        let (from, to) = (indexed(&old[..], was_indexed), indexed(&instance.tags[..], instance.state.is_running()));
        let (gained, freed) = tags::reindex(&mut self.state, instance.id, from, to);
        if !freed.is_empty() && self.state.tally(&instance.version).blocked > 0 {
            let process = instance.version.process_position;
            for tag in &freed {
                self.agenda.freed.push(Entry(0, buffer::blocked_address(process, tag), process as u64));
            }
        }
        (!gained.is_empty() || !freed.is_empty()).then_some(gained)
    }
}
