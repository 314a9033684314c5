//! When an instance has come to rest or ended: its tags, the indexes of its waits, and which of them look into the buffer.

use super::{Turn, catch_up};
use crate::{
    correlate::{Directory, buffer, tags, waits},
    engine::{Instance, InstanceId, State},
    feel::Text,
    state::Settled,
    store::Entry,
};
use indexmap::IndexMap;
use smallvec::SmallVec;

/// What one command of the engine has changed, by instance.
#[derive(Default)]
pub struct Touched {
    instances: IndexMap<InstanceId, Changes, foldhash::fast::RandomState>,
    /// Set while an arriving message is being taken by this process. Any other may yet come to buffer it.
    pub will_not_buffer: Option<usize>,
}

#[derive(Default)]
pub struct Changes {
    pub opened: SmallVec<u64, 2>,
    /// Variables, each with its scope.
    pub written: SmallVec<(u64, Text), 2>,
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
        let top = changes.written.iter().filter(|(scope, _)| *scope == Instance::TOP).map(|(_, name)| name);
        let has_new_tags =
            (before != Some(now) || tags::depend_on(instance, top)) && self.retag(instance, before.is_some());
        if !instance.state.is_running() {
            return self.ledger.endings.note(&mut self.state, instance);
        }

        let mut stirred = changes.opened.into_vec();
        let is_changed = has_new_tags || before != Some(now);
        if is_changed || !stirred.is_empty() {
            self.state.enlist(instance);
        }
        if is_changed {
            stirred = instance.waits().map(|wait| wait.id).collect();
        } else {
            waits::affected_by(directory, instance, &changes.written, &mut stirred);
            stirred.sort_unstable();
            stirred.dedup();
        }
        if !stirred.is_empty() {
            tags::note_changed_waits(&mut self.state, instance);
        }
        let may_buffer =
            self.touched.will_not_buffer.is_some_and(|process| process != instance.version.process_position);
        let has_buffer = may_buffer || self.state.tally(&instance.version).buffered > 0;
        for wait in stirred {
            waits::file(&mut self.state, directory, instance, wait);
            if has_buffer && instance.state == State::Active {
                self.agenda.stirred.push(Entry(instance.id, 0, catch_up::looker(directory, instance, wait)));
            }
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

    /// Brings the tags up to date, and tells whether they changed.
    fn retag(&mut self, instance: &mut Instance, was_indexed: bool) -> bool {
        let new = tags::compute(instance, self.state.env());
        let old = std::mem::replace(&mut instance.tags, new);
        let indexed = |tags, is_indexed| if is_indexed { tags } else { &[][..] };
        let (from, to) = (indexed(&old[..], was_indexed), indexed(&instance.tags[..], instance.state.is_running()));
        let freed = tags::reindex(&mut self.state, instance.id, from, to);
        if !freed.is_empty() && self.state.tally(&instance.version).blocked > 0 {
            let process = instance.version.process_position;
            for tag in freed {
                self.agenda.freed.push(Entry(0, buffer::blocked_address(process, &tag), process as u64));
            }
        }
        old != instance.tags
    }
}
