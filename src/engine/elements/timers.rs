//! Timer events, deadlines and the waits between a job's attempts.

use crate::{
    Millis,
    engine::{
        Effect, HoldKind, MilestoneKind, Refusal, State,
        holds::{Progress, Stuck},
        instance::{Purpose, Timer},
        run::Run,
        step::{Data, Step},
    },
    feel::Json,
    model::{self, ElementIx, Kind, Schedule, Trigger},
};

/// When a timer event is first due.
pub(in crate::engine) struct Alarm {
    pub due: Millis,
    pub set_at: Millis,
    /// The value of a repeating cycle, which is evaluated only once.
    pub cycle: Option<Json>,
}

impl Run<'_> {
    /// `None` for a cycle that has no tick left.
    pub(in crate::engine) fn alarm(
        &self,
        token: u64,
        event: ElementIx,
        timer: &model::Timer,
        set_at: Millis,
    ) -> Progress<Option<Alarm>> {
        let element = self.process.element(event);
        let stuck = |kind, fault: &str| Stuck::new(kind, format!("the timer `{}` {fault}", element.id));
        let scope = self.scope(token);
        let what = format_args!("the timer `{}`", element.id);
        let value = self
            .require(what, timer.expression(), &scope, "a time", |value| (!value.is_null()).then(|| value.clone()))?;
        let schedule = Schedule::parse(timer, &value)
            .map_err(|fault| stuck(HoldKind::Expression, &format!("cannot be set: {fault}")))?;
        let Some(due) = schedule.first(set_at) else {
            let is_all_it_waits_for = self.token(token).element == event && matches!(element.kind, Kind::Catch(_));
            return if is_all_it_waits_for { Err(stuck(HoldKind::Expression, "would never be due")) } else { Ok(None) };
        };
        if due <= self.agenda.now && !self.agenda.fuel.allows_instant_timer(self.agenda.instant_timers) {
            return Err(stuck(HoldKind::Endless, "is due at once, time after time: is this a loop with no way out?"));
        }
        let repeats = matches!(timer, model::Timer::Cycle(_)) && self.instance.repeats(event);
        Ok(Some(Alarm { due, set_at, cycle: repeats.then(|| Json::from_value(&value)) }))
    }

    pub(in crate::engine) fn set_alarm(&mut self, token: u64, event: ElementIx, alarm: Alarm) {
        let Alarm { due, set_at, cycle } = alarm;
        self.set_timer(token, due, Purpose::Event { event, set_at, cycle });
    }

    /// In a multi-instance activity each element has a deadline of its own.
    pub(in crate::engine) fn set_deadline(&mut self, token: u64) {
        if let Some(deadline) = self.element(token).deadline.filter(|_| !self.instance.is_body(token)) {
            self.set_timer(token, self.agenda.now.saturating_add(deadline), Purpose::Deadline);
        }
    }

    pub(super) fn set_timer(&mut self, token: u64, due: Millis, purpose: Purpose) {
        // The count passes from the timer that fired to those that it causes, in whichever instance.
        let instant = if due <= self.agenda.now { self.agenda.instant_timers + 1 } else { 0 };
        let timer = self.own(token);
        self.instance.live.timers.insert(timer, Box::new(Timer { token, due, purpose, instant, overdue: false }));
        self.emit(Effect::TimerSet { instance: self.instance.id, timer, due });
    }

    pub(in crate::engine) fn fire(&mut self, id: u64) -> Result<(), Refusal> {
        let (instance, state) = (self.instance.id, self.instance.state);
        let Some(timer) = self.instance.live.timers.get_mut(&id).filter(|timer| !timer.overdue) else {
            return Err(self.refusal(format_args!("has no timer {id} that is set")));
        };
        let Timer { token, due, purpose, instant, .. } = (**timer).clone();
        if state == State::Suspended {
            timer.overdue = true;
            self.emit(Effect::TimerCleared { instance, timer: id, due });
            return Ok(());
        }
        self.agenda.instant_timers = instant;
        match self.next_tick(&purpose) {
            Some(next) => self.move_timer(id, next),
            None => self.close(token, id),
        }
        match purpose {
            Purpose::Event { event, .. } => self.catch(token, event, Data::None),
            Purpose::Retry => self.then(token, Step::Offer),
            Purpose::Deadline => self.then(token, Step::Announce { kind: MilestoneKind::TaskTimeout, name: None }),
        }
        Ok(())
    }

    /// The first point of a cycle's grid after now, so that ticks missed during downtime fire once.
    fn next_tick(&self, purpose: &Purpose) -> Option<Millis> {
        let Purpose::Event { event, set_at, cycle: Some(cycle) } = purpose else { return None };
        let Trigger::Timer(timer) = self.process.element(*event).trigger()? else { return None };
        Schedule::parse(timer, &cycle.value()).ok()?.next(*set_at, self.agenda.now)
    }

    /// The timer keeps its id, and so its place among those that are due together.
    pub(in crate::engine) fn move_timer(&mut self, id: u64, due: Millis) {
        let instance = self.instance.id;
        let Some(timer) = self.instance.live.timers.get_mut(&id) else { return };
        let (was_due, was_overdue) = (std::mem::replace(&mut timer.due, due), std::mem::take(&mut timer.overdue));
        if !was_overdue {
            self.emit(Effect::TimerCleared { instance, timer: id, due: was_due });
        }
        self.emit(Effect::TimerSet { instance, timer: id, due });
    }

    /// Timers that came due during a suspension go back on the schedule, and so fire after the buffered messages.
    pub(in crate::engine) fn reset_overdue_timers(&mut self) {
        let overdue = self.instance.live.timers.iter().filter(|(_, timer)| timer.overdue);
        for (id, due) in overdue.map(|(id, timer)| (*id, timer.due)).collect::<Vec<_>>() {
            self.move_timer(id, due);
        }
    }
}
