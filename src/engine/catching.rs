//! Events that a token listens for: opening them, and what follows when one happens.

use super::{
    Effect, Filed, Wait,
    elements::Alarm,
    holds::Progress,
    instance::{Condition, Phase},
    run::Run,
    step::{Data, Step},
};
use crate::{
    feel::{Expression, Text, Value},
    model::{Address, ElementIx, Kind, Trigger},
};
use smallvec::SmallVec;

pub(super) type Events = SmallVec<ElementIx, 4>;

/// An event whose expressions have been evaluated, so that opening it cannot fail.
pub(super) enum Opening {
    Wait { name: Option<Text>, key: Option<Text> },
    Timer(Alarm),
    Condition { holds: bool },
}

impl Run<'_> {
    /// The boundary events of a multi-instance activity belong to the whole, not to each element.
    pub(super) fn boundary_events(&self, token: u64) -> Events {
        match self.token(token).position {
            Some(_) => Events::new(),
            None => Events::from(self.element(token).boundaries.as_slice()),
        }
    }

    pub(super) fn own_events(&self, token: u64) -> Events {
        let element = self.element(token);
        match element.kind {
            Kind::EventGateway => element.outgoing.iter().map(|&flow| self.process.flow(flow).target).collect(),
            _ => SmallVec::from([self.token(token).element]),
        }
    }

    /// Opens all of the events, or none.
    pub(super) fn open_events(&mut self, token: u64, events: Events) -> Progress {
        let mut openings = SmallVec::<(ElementIx, Opening), 2>::new();
        for event in events {
            match self.opening(token, event) {
                Ok(opening) => openings.extend(opening.map(|opening| (event, opening))),
                // The top has no element of its own at which the hold could show.
                Err(stuck) if token == super::Instance::TOP => return Err(stuck.at(event)),
                Err(stuck) => return Err(stuck),
            }
        }
        openings.into_iter().for_each(|(event, opening)| self.open(token, event, opening));
        Ok(())
    }

    /// `None` if there is nothing to open: errors and their like are looked up when they are thrown.
    pub(super) fn opening(&self, token: u64, event: ElementIx) -> Progress<Option<Opening>> {
        let element = self.process.element(event);
        let id = &element.id;
        let computed = |name: &Expression| match name.as_constant() {
            Some(_) => Ok(None),
            None => self.name(format_args!("the name that `{id}` waits for"), name, token).map(Some),
        };
        Ok(match element.trigger() {
            Some(Trigger::Message(message)) => {
                let key = match &message.address {
                    Address::Key(key) => Some(self.correlation_key(token, event, key)?),
                    Address::Anyone | Address::Tag(_) => None,
                };
                Some(Opening::Wait { name: computed(&message.name)?, key })
            }
            Some(Trigger::Signal(name)) => Some(Opening::Wait { name: computed(name)?, key: None }),
            Some(Trigger::Timer(timer)) => self.alarm(token, event, timer, self.agenda.now)?.map(Opening::Timer),
            Some(Trigger::Condition(condition)) => Some(Opening::Condition { holds: self.holds(token, condition) }),
            Some(Trigger::Error(_) | Trigger::Escalation(_) | Trigger::Compensation) | None => None,
        })
    }

    fn correlation_key(&self, token: u64, event: ElementIx, key: &Expression) -> Progress<Text> {
        let element = self.process.element(event);
        let what = format_args!("the correlation key of `{}`", element.id);
        let evaluate = |from| self.require(what, key, &self.scope(from), "non-empty text or a number", Value::to_tag);
        match element.kind {
            // As in Camunda, the activity's own variables do not hide those around it from a boundary event's key.
            Kind::Boundary { .. } => evaluate(self.token(token).parent).or_else(|_| evaluate(token)),
            _ => evaluate(token),
        }
    }

    pub(super) fn open(&mut self, token: u64, event: ElementIx, opening: Opening) {
        match opening {
            Opening::Wait { name, key } => {
                let id = self.own(token);
                let wait = Wait { id, element: event, scope: token, name, key, filed: Filed::new() };
                self.instance.live.waits.insert(id, Box::new(wait));
                self.emit(Effect::WaitOpened { instance: self.instance.id, wait: id });
            }
            Opening::Timer(alarm) => self.set_alarm(token, event, alarm),
            Opening::Condition { holds } => {
                let id = self.own(token);
                self.instance.live.conditions.insert(id, Condition { token, event });
                if holds {
                    self.then(token, Step::ConditionMet(id));
                }
            }
        }
    }

    /// `event` has happened to the token that listens for it.
    pub(super) fn catch(&mut self, token: u64, event: ElementIx, data: Data) {
        let scope = self.token(token).parent;
        let catcher = match self.process.element(event).kind {
            Kind::Start { interrupting, .. } => return self.run_handler(token, event, interrupting, data),
            Kind::Boundary { interrupting, .. } => {
                if interrupting {
                    self.terminate(token);
                }
                self.instance.add_token(scope, event, Phase::Active)
            }
            _ if self.token(token).element == event => {
                self.close_all(token);
                self.set_phase(token, Phase::Active);
                token
            }
            _ => {
                self.count(token);
                self.discard(token);
                self.instance.add_token(scope, event, Phase::Active)
            }
        };
        self.receive(catcher, event, data, Step::Complete);
    }
}
