//! Fires timers in the order of their times, and keeps those of timer start events.

use super::{Turn, agenda::Chain, arrival::READ_AHEAD};
use crate::{
    Millis,
    engine::{Cause, Command, Version},
    feel::Json,
    message::Message,
    model::{ElementIx, Schedule, Trigger},
    state::{State, names},
    store::{Entry, Index},
};
use serde::{Deserialize, Serialize};

/// The timer of a start event. Its entry in the schedule names instance 0.
#[derive(Debug, Serialize, Deserialize)]
pub struct StartTimer {
    pub version_position: usize,
    pub event: ElementIx,
    pub due: Millis,
    set_at: Millis,
    schedule: Schedule,
}

impl StartTimer {
    pub fn load(state: &mut State, timer: u64) -> Option<Self> {
        state.store.get_json(&names::start_timer(timer))
    }

    pub(super) fn set(&self, state: &mut State, timer: u64) {
        state.store.add(Index::Schedule, entry(self.due, timer, 0));
        state.store.put_json(names::start_timer(timer), self);
    }

    pub(super) fn clear(state: &mut State, timer: u64) -> Option<Self> {
        let cleared = Self::load(state, timer)?;
        state.store.remove(Index::Schedule, entry(cleared.due, timer, 0));
        state.store.delete(names::start_timer(timer));
        Some(cleared)
    }
}

/// An entry of the schedule or of the holds. A moment before 1970 counts as 1970.
pub(super) fn entry(at: Millis, id: u64, instance: u64) -> Entry {
    Entry(at.max(0) as u64, id, instance)
}

impl Turn<'_> {
    /// When the next timer is due, unless the scheduler is paused.
    pub fn next_timer(&mut self) -> Option<Millis> {
        self.state
            .store
            .first(&Index::Schedule)
            .filter(|_| !self.state.totals.scheduler_paused)
            .map(|next| next.0 as Millis)
    }

    /// Fires the next timer that is due by `until`, after the expiries up to its time.
    pub(super) fn fire_next(&mut self, until: Millis) {
        let due = self.next_timer().filter(|due| *due <= until);
        self.state.totals.horizon = self.state.totals.horizon.max(due.unwrap_or(until));
        self.expire();
        let Some(next @ Entry(_, timer, instance)) = self.state.store.first(&Index::Schedule).filter(|_| due.is_some())
        else {
            self.agenda.due_until = None;
            return;
        };
        if self.steps > self.read_ahead_until {
            let mut upcoming =
                self.state.store.entries(&Index::Schedule, None, READ_AHEAD.min(self.most_steps - self.steps + 1));
            upcoming.retain(|entry| entry.0 as Millis <= until);
            self.read_ahead_until = self.steps + upcoming.len();
            self.state.preload_instances(upcoming.iter().map(|entry| entry.2).filter(|instance| *instance != 0));
        }
        self.agenda.chain = Chain::default();
        let fired = match instance {
            0 => self.fire_start(timer),
            _ => self.run(Cause::default(), Command::Fire { instance, timer }).ok(),
        };
        // A rehearsal may lack the instance, and must still get past its timer.
        if fired.is_none() && self.state.store.first(&Index::Schedule) == Some(next) {
            self.state.store.remove(Index::Schedule, next);
        }
    }

    fn fire_start(&mut self, timer: u64) -> Option<()> {
        let fired = StartTimer::clear(&mut self.state, timer)?;
        let (version, event) = (self.state.version_at(fired.version_position)?, fired.event);
        if let Some(due) = fired.schedule.next(fired.set_at, self.state.now.max(fired.due)) {
            StartTimer { due, ..fired }.set(&mut self.state, timer);
        }
        let message = Message::new("timer", Json::empty_object());
        self.run(Cause::default(), Command::Start { version, event, message: &message, tags: Vec::new() }).ok()
    }

    /// Sets the timers of a new version's start events, in the place of those of the version before.
    pub(super) fn schedule_starts(&mut self, version: &Version) {
        for timer in std::mem::take(&mut self.state.tally(version).start_timers) {
            StartTimer::clear(&mut self.state, timer);
        }
        let seat = self.state.totals.seat;
        if !seat.is_alone() && self.catalog.placement.of(version).partition(seat) != Some(seat.index) {
            return;
        }
        let (set_at, env) = (self.state.now, self.state.env());
        for &event in &version.process.root.starts {
            let Some(Trigger::Timer(definition)) = version.process.element(event).trigger() else { continue };
            // The loader has refused a start timer that gives no schedule.
            let schedule = definition
                .expression()
                .evaluate(&(), env)
                .ok()
                .and_then(|value| Schedule::parse(definition, &value).ok());
            if let Some((due, schedule)) = schedule.and_then(|schedule| Some((schedule.first(set_at)?, schedule))) {
                let timer = self.state.totals.next_id();
                StartTimer { version_position: version.position, event, due, set_at, schedule }
                    .set(&mut self.state, timer);
                self.state.tally(version).start_timers.push(timer);
            }
        }
    }
}
