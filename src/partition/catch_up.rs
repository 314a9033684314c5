//! Messages leave the buffer for the waits that accept them, and for start events whose tag was freed (rule 8).

use super::{Turn, ledger::Stage};
use crate::{
    correlate::{
        EventEvidence, Evidence, Verdict,
        buffer::{self, Buffered},
        tags,
    },
    message::Outcome,
    state::{Sieve, names},
    store::Entry,
};

/// How many buffered messages are read in one step.
pub(super) const STRETCH: usize = 128;

impl Turn<'_> {
    /// Rule 5 within one instance.
    pub(super) fn hand_over(
        &mut self,
        mut buffered: Buffered,
        instance: u64,
        process: usize,
        mut receivers: Vec<(u64, Verdict)>,
    ) {
        let catalog = self.catalog.clone();
        receivers.sort_by_key(|(wait, _)| *wait);
        let mut has_one = false;
        receivers.retain(|(_, verdict)| {
            !catalog.directory.get(verdict.listener).plan.oldest_only() || !std::mem::replace(&mut has_one, true)
        });
        let is_new = self.release(&mut buffered, process, Outcome::Delivered);
        let mut events = Vec::new();
        for (wait, verdict) in receivers {
            if self.deliver(buffered.number, &buffered.message, instance, wait) {
                self.ledger.count_stage(catalog.directory.get(verdict.listener), Stage::TakenFromBuffer);
                events.push(EventEvidence { received: 1, ..verdict.evidence });
            }
        }
        self.journal_release(&buffered, is_new, events);
    }

    /// Starts an instance from the oldest message, from `from` on, that a tag had blocked.
    pub(super) fn start_blocked(&mut self, Entry(from, address, process): Entry) {
        let Some(number) = buffer::at(&mut self.state, &[address], from, 1).pop() else { return };
        if number > from {
            // Another freed tag may have an older message.
            return self.agenda.freed.push(Entry(number, address, process));
        }
        let (catalog, position) = (self.catalog.clone(), process as usize);
        let Some(mut buffered) = Buffered::load(&mut self.state, number) else { return };
        let is_live = buffered.holder(position).is_some_and(|holder| holder.is_live(self.state.totals.horizon));
        let mut freed_tag = None;
        let mut screening = buffered.screen(&mut self.state, &catalog.directory);
        catalog.keep_local(&mut screening, self.state.totals.seat);
        for mut verdict in screening.verdicts {
            let listener = catalog.directory.get(verdict.listener);
            if !listener.starts || listener.version.process_position != position || !verdict.is_open() {
                continue;
            }
            freed_tag = verdict
                .tags()
                .iter()
                .find(|tag| buffer::blocked_address(position, tag) == address)
                .cloned()
                .or(freed_tag);
            if is_live && self.start_unless_blocked(number, &buffered.message, listener, &mut verdict) {
                let is_new = self.release(&mut buffered, position, Outcome::Started);
                self.ledger.count_stage(listener, Stage::TakenFromBuffer);
                self.journal_release(&buffered, is_new, vec![verdict.evidence]);
                break;
            }
        }
        if tags::find_carrier(&mut self.state, freed_tag.as_slice(), Sieve::Runs { process: position }).is_none() {
            self.agenda.freed.push(Entry(number + 1, address, process));
        }
    }

    /// Takes a message out of a process's buffer, and tells whether that changed its outcome. `delivered` never changes.
    fn release(&mut self, buffered: &mut Buffered, process: usize, outcome: Outcome) -> bool {
        let is_new = buffered.outcome != Outcome::Delivered && buffered.outcome != outcome;
        buffered.update(&mut self.state, |buffered| {
            buffered.holders.retain(|holder| holder.process != process);
            buffered.outcome = if is_new { outcome } else { buffered.outcome };
        });
        is_new
    }

    fn journal_release(&mut self, buffered: &Buffered, is_new: bool, events: Vec<EventEvidence>) {
        let evidence = Evidence { thrown: buffered.thrown, events, ..Evidence::default() };
        self.journal_more(buffered.number, &buffered.message, buffered.outcome, is_new, evidence);
    }

    /// Expires the messages that an instance kept alive while it was suspended, and has not taken since.
    pub(super) fn unpark(&mut self, instance: u64) {
        let parked = self.state.store.entries(&names::parked(instance), None, STRETCH);
        self.state.store.preload(parked.iter().map(|entry| names::buffered(entry.0)));
        let mut is_done = true;
        for entry in parked {
            let Some(buffered) = Buffered::load(&mut self.state, entry.0) else { continue };
            self.expire_one(buffered, Some(instance));
            self.steps += 1;
            is_done = false;
        }
        if is_done {
            self.agenda.woken.remove(&instance);
        }
    }

    /// Indexes a stretch of the buffer for the events of a new deployment.
    pub(super) fn cover_buffer(&mut self, after: Entry) {
        let entries = self.state.store.entries(&names::EXPIRY, Some(after), STRETCH);
        self.state.store.preload(entries.iter().map(|entry| names::buffered(entry.1)));
        for entry in &entries {
            if let Some(mut buffered) = Buffered::load(&mut self.state, entry.1) {
                buffered.cover_new_events(&mut self.state, &self.catalog.directory);
            }
        }
        if entries.is_empty() {
            // Messages may have come to addresses at which they have tried no wait.
            self.state.forget_memos();
        }
        self.steps += entries.len();
        self.agenda.covering = entries.last().copied();
    }
}
