//! What lapses with time: TTLs, duplicate marks, finished instances. It is done beside the inputs, a share in each
//! commit, and only as far as the horizon, so that a backlog goes first.

use super::Turn;
use crate::{
    Millis,
    correlate::{
        Evidence,
        buffer::Buffered,
        ended,
        marks::{self, Subject},
    },
    engine::{Instance, InstanceId, State},
    message::{Outcome, Reason, Rejection},
    state::{Settled, names},
    store::{Entry, Index},
};

/// Chores are put off to the next multiple of these, so that a trickle of them does not keep the server awake.
const EXPIRY_GRID: Millis = 100;
const CLEANING_GRID: Millis = 1000;

impl Turn<'_> {
    pub(super) fn do_chores(&mut self, inputs: usize) {
        // Receivers are journalled under the number of their arrival, so nothing may be journalled in between.
        if self.agenda.is_empty() {
            self.expire();
        }
        // Each input may have added a mark and a finished instance, so this keeps ahead of any load.
        let most =
            2 * inputs.max(self.steps.min(self.settings.slice)) + if inputs == 0 { self.settings.slice } else { 1 };
        marks::lapse(&mut self.state, most);
        self.ledger.endings.flush(&mut self.state);
        self.forget_finished(most);
        self.forward_stranded_jobs();
    }

    /// Whether chores are left that are due, and when the next becomes so.
    pub(super) fn chore_outlook(&mut self) -> (bool, Option<Millis>) {
        let mut head = |index: &Index, delay: Millis, grid: Millis| {
            let due = (self.state.store.first(index)?.0 as Millis).checked_add(delay)?;
            Some((due, due.checked_add(grid - 1)? / grid * grid))
        };
        let heads = [
            head(&names::EXPIRY, 0, EXPIRY_GRID),
            head(&names::MARK_PACKS, 0, CLEANING_GRID),
            head(&names::FINISHED, self.settings.finished_retention, CLEANING_GRID),
        ];
        let totals = &self.state.totals;
        let is_behind = heads.iter().flatten().any(|(due, _)| *due <= totals.horizon)
            || totals.finished > self.settings.finished_limit
            || self.has_stranded_jobs();
        (is_behind, heads.iter().flatten().filter(|(due, _)| *due > totals.horizon).map(|(_, wake)| *wake).min())
    }

    /// Removes messages whose TTL the horizon has passed, as many as this turn may.
    pub fn expire(&mut self) {
        let horizon = self.state.totals.horizon;
        let is_due = |entry: &Entry| entry.0 as Millis <= horizon;
        while self.most_expiries > 0
            && !self.is_heavy()
            && self.state.store.first(&names::EXPIRY).as_ref().is_some_and(is_due)
        {
            let mut due = self.state.store.entries(&names::EXPIRY, None, self.most_expiries.min(1024));
            due.retain(is_due);
            self.most_expiries -= due.len();
            self.state.store.preload(due.iter().map(|entry| names::buffered(entry.1)));
            let load = |entry: &Entry| {
                let Some(buffered) = (!self.is_heavy()).then(|| Buffered::load(&mut self.state, entry.1))? else {
                    // An entry whose record is lost would stay due, and the writer would commit for ever.
                    self.state.store.remove(names::EXPIRY, *entry);
                    return None;
                };
                self.payload_bytes += buffered.message.body().len();
                Some(buffered)
            };
            let due: Vec<Buffered> = due.iter().filter_map(load).collect();
            if due.is_empty() {
                return;
            }
            self.state.store.preload(due.iter().filter_map(|buffered| Some(Subject::of(&buffered.message)?.key())));
            due.into_iter().for_each(|buffered| self.expire_one(buffered, None));
        }
    }

    /// Lets go of a message for each process whose TTL has ended, unless a suspended instance other than `woken` wants it.
    pub(super) fn expire_one(&mut self, mut buffered: Buffered, woken: Option<InstanceId>) {
        let (mut holders, mut expired) = (buffered.holders.clone(), Vec::new());
        holders.retain_mut(|holder| {
            holder.parked.take_if(|parked| Some(*parked) == woken);
            if !holder.is_live(self.state.totals.horizon) {
                holder.parked = buffered.suspended_carrier(&mut self.state, &self.catalog.directory, holder.process);
                if holder.parked.is_none() {
                    expired.push(self.state.versions.newest_at(holder.process).process.id.clone());
                    return false;
                }
            }
            true
        });
        buffered.update(&mut self.state, |buffered| buffered.holders = holders);
        if expired.is_empty() {
            return;
        }
        let Buffered { number, message, thrown, .. } = &buffered;
        let detail = format!("its TTL ended before an instance of {} took it", expired.join(" or "));
        let mut evidence = Evidence { thrown: *thrown, ..Evidence::default() };
        if buffered.outcome == Outcome::Buffered && buffered.holders.is_empty() {
            self.bury(*number, message, Rejection::new(Reason::Expired, detail), &mut evidence);
            if let Some(subject) = Subject::of(message) {
                subject.lift(&mut self.state, *number, message);
            }
            self.journal_more(*number, message, Outcome::Dead, true, evidence);
        } else {
            self.journal_more(*number, message, buffered.outcome, false, Evidence { detail: Some(detail), ..evidence });
        }
    }

    pub(super) fn note_finished(&mut self, instance: &Instance) {
        let last = 2 * instance.version.position as u64 + u64::from(instance.state == State::Terminated);
        self.state.store.add(names::FINISHED, Entry(self.state.now as u64, instance.id, last));
        self.state.totals.finished += 1;
    }

    fn forget_finished(&mut self, most: usize) {
        for _ in 0..most {
            let Some(oldest @ Entry(ended, id, last)) = self.state.store.first(&names::FINISHED) else { return };
            let totals = &mut self.state.totals;
            let is_old = (ended as Millis).saturating_add(self.settings.finished_retention) <= totals.horizon;
            if !is_old && totals.finished <= self.settings.finished_limit {
                return;
            }
            totals.finished = totals.finished.saturating_sub(1);
            self.state.store.remove(names::FINISHED, oldest);
            ended::forget_one(&mut self.state);
            let state = if last % 2 == 1 { State::Terminated } else { State::Completed };
            self.state.forget(id, Settled { version_position: last as usize / 2, state });
        }
    }
}
