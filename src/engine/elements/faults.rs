//! Errors and escalations: they rise through scopes and calling instances to the nearest event that catches them.

use crate::{
    engine::{
        HoldKind, Instance, InstanceId,
        holds::{Progress, Stuck},
        instance::{Phase, Role},
        run::Run,
        step::{Data, Step},
    },
    feel::Expression,
    message::Variables,
    model::{ElementIx, Kind, Trigger},
};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Error,
    Escalation,
}

struct Catcher {
    instance: InstanceId,
    token: u64,
    event: ElementIx,
    interrupting: bool,
}

impl Run<'_> {
    pub(super) fn throw_error(&mut self, token: u64, code: &Expression) -> Progress {
        let code = self.name("the error's code", code, token)?;
        let data = Variables::of(&self.payload(token)?).into();
        self.raise_error(token, &code, "the model throws it", data)?;
        self.count(token);
        Ok(())
    }

    /// Raises a BPMN error at a token, which then only waits to be terminated. `detail` is for the hold, if none catches it.
    pub(super) fn raise_error(&mut self, token: u64, code: &str, detail: &str, data: Data) -> Progress {
        let Some(catcher) = self.find_catcher(token, Fault::Error, code) else {
            return Err(Stuck::new(HoldKind::UncaughtError, format!("nothing catches the error `{code}`: {detail}")));
        };
        if matches!(self.element(token).kind, Kind::End(_) | Kind::Throw(_)) {
            self.set_phase(token, Phase::Thrown);
        }
        self.then_in(catcher.instance, catcher.token, Step::Catch { event: catcher.event, data });
        Ok(())
    }

    /// An escalation that nothing catches has no effect.
    pub(super) fn throw_escalation(&mut self, token: u64, code: &Expression) -> Progress {
        let code = self.name("the escalation's code", code, token)?;
        let data = Variables::of(&self.payload(token)?).into();
        if let Some(catcher) = self.find_catcher(token, Fault::Escalation, &code) {
            self.then_in(catcher.instance, catcher.token, Step::Catch { event: catcher.event, data });
            if catcher.interrupting {
                self.count(token);
                self.set_phase(token, Phase::Thrown);
                return Ok(());
            }
        }
        self.then(token, Step::Complete(Data::None));
        Ok(())
    }

    fn find_catcher(&mut self, token: u64, fault: Fault, code: &str) -> Option<Catcher> {
        let mut found = catcher_in(self.instance, token, fault, code);
        let mut caller = self.instance.live.caller;
        while found.is_none() {
            let (id, Role::Token(token)) = caller.map(|caller| (caller.instance, caller.role))? else { return None };
            if !self.agenda.others.contains_key(&id) {
                self.agenda.others.insert(id, self.host.take(id)?);
            }
            let instance = self.agenda.others.get(&id).filter(|instance| instance.has_token(token))?;
            (found, caller) = (catcher_in(instance, token, fault, code), instance.live.caller);
        }
        found
    }
}

/// At each scope the handlers come before the boundary events, and an event with the code before one without.
fn catcher_in(instance: &Instance, from: u64, fault: Fault, code: &str) -> Option<Catcher> {
    let process = &instance.version.process;
    let best = |events: &mut dyn Iterator<Item = ElementIx>| {
        let candidates = events.filter_map(|event| match (process.element(event).trigger()?, fault) {
            (Trigger::Error(wanted), Fault::Error) | (Trigger::Escalation(wanted), Fault::Escalation) => {
                wanted.as_ref().is_none_or(|wanted| wanted == code).then_some((wanted.is_none(), event))
            }
            _ => None,
        });
        candidates.min().map(|(_, event)| event)
    };
    instance.outwards(from).find_map(|id| {
        let token = instance.token(id);
        // An error in a handler's run is still the scope's to handle after its own flow has ended.
        let has_handlers = match fault {
            Fault::Error => token.phase.can_be_interrupted(),
            Fault::Escalation => matches!(token.phase, Phase::Running),
        };
        let handler = best(&mut instance.handler_events(id).filter(|_| has_handlers));
        let boundaries = process.element(token.element).boundaries.iter().copied();
        let event = handler.or_else(|| best(&mut boundaries.filter(|_| token.position.is_none())))?;
        Some(Catcher { instance: instance.id, token: id, event, interrupting: !instance.repeats(event) })
    })
}
