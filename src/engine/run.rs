//! The loop that takes steps until every instance is at rest.

use super::{
    Cause, Command, Effect, Happening, Host, Instance, InstanceId, Listener, Refusal, State, commands,
    holds::Progress,
    instance::{Phase, Token},
    limits::Fuel,
    step::Step,
};
use crate::{
    Millis,
    feel::Text,
    model::{Element, ElementIx, Process},
};
use smallvec::SmallVec;
use std::{cell::Cell, collections::BTreeMap};

/// Runs a command until every instance that it reaches is at rest, and is back with the host.
pub fn apply(host: &mut dyn Host, listener: &dyn Listener, cause: &Cause, command: Command) -> Result<(), Refusal> {
    let mut instance = commands::subject(host, &command)?;
    let mut agenda = Agenda::new(host.now(), Fuel::full(host.loop_limit()));
    let version = instance.version.clone();
    let process = &version.process;
    let mut run = Run { host, listener, cause, agenda: &mut agenda, instance: &mut instance, process };
    let result = run.command(command);
    run.order_from(0);

    while let Some(&(next, ..)) = agenda.stack.last() {
        if next != instance.id {
            // A speculative batch may lack the instance; its result is thrown away.
            let Some(other) = agenda.others.remove(&next).or_else(|| host.take(next)) else {
                agenda.stack.pop();
                continue;
            };
            let previous = std::mem::replace(&mut instance, other);
            agenda.others.insert(previous.id, previous);
        }
        let version = instance.version.clone();
        let process = &version.process;
        Run { host, listener, cause, agenda: &mut agenda, instance: &mut instance, process }.work();
    }

    let mut put = |mut instance: Box<Instance>| {
        instance.update_census();
        host.put(instance);
    };
    if agenda.others.is_empty() {
        put(instance);
    } else {
        agenda.others.insert(instance.id, instance);
        agenda.others.into_values().for_each(put);
    }
    result
}

/// What lasts for one command.
pub(super) struct Agenda {
    pub now: Millis,
    /// An instance, a token and a step. The last is taken first, so each branch runs to rest before the next.
    stack: SmallVec<(InstanceId, u64, Step), 4>,
    /// The instances that the command has reached, except the one at work.
    pub others: BTreeMap<InstanceId, Box<Instance>>,
    pub fuel: Fuel,
    /// How many timers in a row were due at once.
    pub instant_timers: u32,
    /// The size of the variables that calls and rules have given to new instances.
    pub copied_bytes: usize,
    /// Writes, by scope and name, that conditions and constraints have yet to hear of.
    pub changes: SmallVec<(u64, Text), 2>,
    /// Gives each evaluation a seed of its own.
    pub evaluations: Cell<u64>,
}

impl Agenda {
    fn new(now: Millis, fuel: Fuel) -> Self {
        Self {
            now,
            stack: SmallVec::new(),
            others: BTreeMap::new(),
            fuel,
            instant_timers: 0,
            copied_bytes: 0,
            changes: SmallVec::new(),
            evaluations: Cell::new(0),
        }
    }
}

/// One instance at work. Each file of the engine adds the methods of its topic.
pub(super) struct Run<'a> {
    pub host: &'a mut dyn Host,
    pub listener: &'a dyn Listener,
    pub cause: &'a Cause,
    pub agenda: &'a mut Agenda,
    pub instance: &'a mut Instance,
    pub process: &'a Process,
}

impl<'a> Run<'a> {
    fn work(&mut self) {
        while self.agenda.stack.last().is_some_and(|(instance, ..)| *instance == self.instance.id) {
            let Some((_, token, step)) = self.agenda.stack.pop() else { break };
            let mark = self.agenda.stack.len();
            let completes = matches!(step, Step::Complete(_));
            self.take(token, step);
            if completes && self.agenda.stack.len() > mark {
                // The element leaves before anyone hears of its outputs, so that an interruption finds it done.
                self.agenda.stack[mark..].reverse();
            } else {
                self.order_from(mark);
            }
        }
    }

    /// Makes the steps that were added above `mark` run in the order of their adding, after any reactions to writes.
    fn order_from(&mut self, mark: usize) {
        self.agenda.stack[mark..].reverse();
        if !self.agenda.changes.is_empty() {
            let mark = self.agenda.stack.len();
            self.react_to_changes();
            self.agenda.stack[mark..].reverse();
        }
    }

    fn take(&mut self, token: u64, step: Step) {
        let state = self.instance.state;
        if !self.instance.has_token(token) || !(state.is_running() || step.is_procedural()) {
            return;
        }
        if state == State::Suspended && step.waits_for_instance() {
            return self.instance.park(token, step);
        }
        if self.token(token).is_suspended() && step.waits_for_task() {
            return self.token_mut(token).rare_mut().parked.get_or_insert_default().push(step);
        }
        if let Err(stuck) = self.perform(token, &step) {
            self.hold(token, *stuck, step);
        }
    }

    fn perform(&mut self, token: u64, step: &Step) -> Progress {
        match step {
            Step::Enter(data) => self.enter(token, data)?,
            Step::Prepare(data) => self.prepare(token, data)?,
            Step::Arm(data) => self.arm(token, data)?,
            Step::Execute(data) => self.execute(token, data)?,
            Step::Complete(data) => self.complete(token, data)?,
            Step::Leave { succeeded } => self.leave(token, *succeeded)?,
            Step::Begin { start, data } => self.begin(token, *start, data)?,
            Step::Enable { start } => self.enable(token, *start)?,
            Step::Settle => self.settle(token),
            Step::Spawn => self.spawn(token)?,
            Step::Catch { event, data } => self.catch(token, *event, data.clone()),
            Step::ConditionMet(condition) => self.condition_met(*condition),
            Step::Admit { event, request, then } => self.admit(token, *event, *request, then)?,
            Step::Select => self.select(token),
            Step::Offer => self.offer(token)?,
            Step::Answered { job, answer } => self.answered(token, *job, answer),
            Step::Returned { child, variables } => self.returned(token, *child, variables.as_ref()),
            Step::Announce { kind, name } => self.announce_if_open(token, *kind, name.as_deref()),
            Step::Act(procedure) => self.act(*procedure)?,
            Step::Compensated { procedure, child, variables } => {
                self.compensated(*procedure, *child, variables.as_deref());
            }
            Step::Finish => self.finish(),
            Step::Cancel => self.cancel(),
        }
        Ok(())
    }

    /// Schedules a step, to run after those that the current step has already scheduled and all that they cause.
    pub fn then(&mut self, token: u64, step: Step) {
        self.then_in(self.instance.id, token, step);
    }

    pub fn then_in(&mut self, instance: InstanceId, token: u64, step: Step) {
        self.agenda.stack.push((instance, token, step));
    }

    pub fn token(&self, id: u64) -> &Token {
        self.instance.token(id)
    }

    pub fn token_mut(&mut self, id: u64) -> &mut Token {
        self.instance.token_mut(id)
    }

    pub fn element(&self, token: u64) -> &'a Element {
        self.process.element(self.token(token).element)
    }

    pub fn set_phase(&mut self, token: u64, phase: Phase) {
        let current = &mut self.token_mut(token).phase;
        debug_assert!(current.may_become(&phase), "a token goes from {current:?} to {phase:?}");
        *current = phase;
    }

    /// An id for something that a token opens, and that closes with it.
    pub fn own(&mut self, token: u64) -> u64 {
        let id = self.host.next_id();
        self.token_mut(token).owned.push(id);
        id
    }

    pub fn emit(&mut self, effect: Effect) {
        self.host.emit(effect);
    }

    pub fn note(&mut self, element: Option<ElementIx>, what: Happening) {
        self.instance.live.history.push(self.agenda.now, self.cause.message, element, what);
    }

    /// Notes what happened to a token's element, or to the whole instance.
    pub fn note_at(&mut self, token: u64, what: Happening) {
        self.note((token != Instance::TOP).then(|| self.token(token).element), what);
    }
}
