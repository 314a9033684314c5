//! Moving a running instance to another version of its process.
//!
//! The work is done on a copy, in two passes: `Renumbering` finds the counterpart of all that is active, and `plan`
//! evaluates the events that the new version wants open. Only when both have succeeded is any effect emitted.

mod renumbering;

use super::{
    Effect, Happening, Instance, Refusal, Version,
    catching::{Events, Opening},
    instance::{Phase, Purpose},
    run::Run,
    step::Step,
};
use crate::{
    feel::{Expression, Text},
    model::{Address, Element, ElementIx, Timer, Trigger},
};
use renumbering::Renumbering;
use std::sync::Arc;

/// What becomes of one event of a token.
enum Change {
    Close(u64),
    Open(ElementIx, Opening),
    /// An open event goes on under its id. It has an opening if its expressions differ in the new version.
    Keep(u64, ElementIx, Option<Opening>),
}

impl Run<'_> {
    pub(super) fn migrate(&mut self, to: Arc<Version>, renames: &[(Text, Text)]) -> Result<(), Refusal> {
        let from = self.instance.version.clone();
        let id = self.instance.id;
        let refusal = |why: String| Refusal(format!("instance {id} cannot move to version {}: {why}", to.number));
        if to.process.id != from.process.id {
            return Err(refusal(format!("it runs `{}`, not `{}`", from.process.id, to.process.id)));
        }
        if to.number == from.number {
            return Err(refusal("it already runs that version".into()));
        }
        let renumbering = Renumbering::new(&from.process, &to.process, renames).map_err(refusal)?;
        let mut moved = self.instance.clone();
        renumbering.apply(self.instance, &mut moved, &to).map_err(refusal)?;

        let (listener, cause, process) = (self.listener, self.cause, &to.process);
        let mut run = Run { host: self.host, listener, cause, agenda: self.agenda, instance: &mut moved, process };
        let tokens = run.instance.subtree(Instance::TOP);
        let plans = tokens.iter().map(|&token| run.plan(token, self.instance, &renumbering));
        let plans = plans.collect::<Result<Vec<_>, String>>().map_err(refusal)?;
        for (token, plan) in tokens.into_iter().zip(plans) {
            plan.into_iter().for_each(|change| run.change(token, change));
            run.claim_messages(token);
            if run.token(token).has_joins() {
                run.then(token, Step::Settle);
            }
        }
        run.note(None, Happening::Migrated { from: from.number, to: to.number });
        *self.instance = moved;
        Ok(())
    }

    /// The events that a token listens for in its present phase.
    fn wanted_events(&self, token: u64) -> Events {
        let phase = &self.token(token).phase;
        let live = &self.instance.live;
        let is_arming = |step: &Step| matches!(step, Step::Arm(_));
        let is_unarmed =
            self.token(token).owned.iter().any(|id| live.holds.get(id).is_some_and(|hold| is_arming(&hold.retry)))
                || live.parked.values().any(|(parked, step)| *parked == token && is_arming(step));
        let mut events = match phase {
            Phase::Arrived(_) | Phase::Thrown | Phase::Leaving => Events::new(),
            _ if is_unarmed => Events::new(),
            _ => self.boundary_events(token),
        };
        match phase {
            Phase::Running => events.extend(self.handler_events(token)),
            Phase::Listening => events.extend(self.own_events(token)),
            _ => {}
        }
        events
    }

    fn plan(&self, token: u64, before: &Instance, renumbering: &Renumbering) -> Result<Vec<Change>, String> {
        let mut wanted = self.wanted_events(token);
        let mut plan = Vec::new();
        for &id in &self.token(token).owned {
            let Some(old) = before.event_of(id) else { continue };
            let counterpart = renumbering.alike(old).and_then(|new| wanted.iter().position(|event| *event == new));
            let Some(event) = counterpart.map(|place| wanted.remove(place)) else {
                plan.push(Change::Close(id));
                continue;
            };
            let is_same = fixed_at_opening(renumbering.from.element(old))
                == fixed_at_opening(self.process.element(event))
                && before.repeats(old) == self.instance.repeats(event);
            let opening = match (self.process.element(event).trigger(), before.live.timers.get(&id)) {
                _ if is_same => Ok(None),
                (Some(Trigger::Timer(timer)), Some(set)) if let Purpose::Event { set_at, .. } = set.purpose => {
                    self.alarm(token, event, timer, set_at).map(|alarm| alarm.map(Opening::Timer))
                }
                _ => self.opening(token, event),
            };
            plan.push(match opening.map_err(|stuck| stuck.reason)? {
                None if !is_same => Change::Close(id),
                opening => Change::Keep(id, event, opening),
            });
        }
        // A timer that has had its last tick is no longer open, and must not start over.
        let is_spent = |event: ElementIx| {
            let is_timer = matches!(self.process.element(event).trigger(), Some(Trigger::Timer(_)));
            is_timer
                && before.live.completed.iter().any(|&(old, _)| {
                    before.element_id(old) == self.process.element(event).id || renumbering.alike(old) == Some(event)
                })
                && self.instance.repeats(event)
        };
        for event in wanted.into_iter().filter(|&event| !is_spent(event)) {
            let opening = self.opening(token, event).map_err(|stuck| stuck.reason)?;
            plan.extend(opening.map(|opening| Change::Open(event, opening)));
        }
        Ok(plan)
    }

    fn change(&mut self, token: u64, change: Change) {
        let (id, new_event, opening) = match change {
            Change::Close(id) => return self.close(token, id),
            Change::Open(event, opening) => return self.open(token, event, opening),
            Change::Keep(id, event, opening) => (id, event, opening),
        };
        let (instance, live) = (self.instance.id, &mut self.instance.live);
        if let Some(wait) = live.waits.get_mut(&id) {
            wait.element = new_event;
            if let Some(Opening::Wait { name, key }) = opening {
                (wait.name, wait.key) = (name, key);
            }
            let filed = std::mem::take(&mut wait.filed);
            self.emit(Effect::WaitClosed { instance, wait: id, filed });
            self.emit(Effect::WaitOpened { instance, wait: id });
        } else if let Some(condition) = live.conditions.get_mut(&id) {
            condition.event = new_event;
            if let Some(Opening::Condition { holds: true }) = opening {
                self.then(token, Step::ConditionMet(id));
            }
        } else if let Some(Purpose::Event { event, cycle, .. }) =
            live.timers.get_mut(&id).map(|timer| &mut timer.purpose)
        {
            *event = new_event;
            if let Some(Opening::Timer(alarm)) = opening {
                *cycle = alarm.cycle;
                self.move_timer(id, alarm.due);
            }
        }
    }
}

/// The sources of the expressions that an event evaluates when it opens.
fn fixed_at_opening(event: &Element) -> [Option<&str>; 2] {
    let parts = match event.trigger() {
        Some(Trigger::Message(message)) => {
            [Some(&message.name), if let Address::Key(key) = &message.address { Some(key) } else { None }]
        }
        Some(Trigger::Timer(Timer::Cycle(cycle))) => [None, Some(cycle)],
        Some(
            Trigger::Timer(Timer::Duration(part) | Timer::Date(part))
            | Trigger::Signal(part)
            | Trigger::Condition(part),
        ) => [Some(part), None],
        _ => [None, None],
    };
    parts.map(|part| part.map(Expression::source))
}
