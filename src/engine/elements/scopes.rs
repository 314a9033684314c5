//! Processes, sub-processes and their handlers.

use crate::{
    engine::{
        Instance, MilestoneKind,
        catching::Events,
        holds::Progress,
        instance::Phase,
        run::Run,
        step::{Data, Step},
    },
    model::{Address, Container, ElementIx, Kind, MessageEvent, Trigger},
};
use std::collections::BTreeMap;

impl<'a> Run<'a> {
    pub(in crate::engine) fn start_scope(&mut self, token: u64, body: &Container, data: &Data) {
        match body.starts.first() {
            Some(&start) => self.then(token, Step::Begin { start, data: data.clone() }),
            None => self.then(token, Step::Complete(Data::None)),
        }
    }

    /// The start event writes before the handlers are enabled, since their keys and timers may need what it brings.
    pub(in crate::engine) fn begin(&mut self, scope: u64, start: ElementIx, data: &Data) -> Progress {
        let event = self.process.element(start);
        let writes = self.outputs(scope, event, data).map_err(|stuck| stuck.at(start))?;
        self.write_all(scope, scope, writes, event.trigger().is_some());
        if scope == Instance::TOP {
            self.announce(scope, MilestoneKind::InstanceStart, None, None);
        }
        self.then(scope, Step::Enable { start });
        Ok(())
    }

    pub(in crate::engine) fn enable(&mut self, scope: u64, start: ElementIx) -> Progress {
        self.check_types(scope).map_err(|stuck| stuck.at(start))?;
        let handlers = self.handler_events(scope);
        if let Some((first, second)) = self.conflict(&handlers) {
            let [first_id, second_id] = [first, second].map(|event| &self.process.element(event).id);
            let detail = format!("`{second_id}` would wait for the same messages as `{first_id}`, which is enabled");
            let outcome = self.raise_error(scope, "conflictingReceive", &detail, Data::None);
            return outcome.map_err(|stuck| if scope == Instance::TOP { stuck.at(second) } else { stuck });
        }
        if !handlers.is_empty() {
            self.open_events(scope, handlers)?;
            self.claim_messages(scope);
        }
        self.set_phase(scope, Phase::Running);
        let token = self.instance.add_token(scope, start, Phase::Leaving);
        self.count(token);
        self.then(token, Step::Leave { succeeded: true });
        Ok(())
    }

    /// The start events of a scope's handlers.
    pub(in crate::engine) fn handler_events(&self, scope: u64) -> Events {
        self.instance.handler_events(scope).collect()
    }

    /// The event, if it is a handler's and takes its messages whatever the instance's data.
    fn exclusive(&self, event: ElementIx) -> Option<&'a MessageEvent> {
        let element = self.process.element(event);
        match (&element.kind, element.trigger()?) {
            (Kind::Start { .. }, Trigger::Message(message)) => {
                (message.data_filter.is_none() && !matches!(message.address, Address::Key(_))).then_some(message)
            }
            _ => None,
        }
    }

    /// Notes the waits of a scope that a second handler could conflict with.
    pub(in crate::engine) fn claim_messages(&mut self, scope: u64) {
        let mut claims = std::mem::take(&mut self.instance.live.claims);
        claims.extend(&self.token(scope).owned);
        claims.sort_unstable();
        claims.dedup();
        claims.retain(|&id| self.instance.wait(id).is_some_and(|wait| self.exclusive(wait.element).is_some()));
        self.instance.live.claims = claims;
    }

    /// An enabled handler, or an earlier one of `handlers`, and the first of `handlers` that conflicts with it.
    fn conflict(&self, handlers: &[ElementIx]) -> Option<(ElementIx, ElementIx)> {
        let signature = |event| {
            let message = self.exclusive(event)?;
            let tag = if let Address::Tag(tag) = &message.address { Some(tag) } else { None };
            Some([Some(&message.name), message.payload_filter.as_ref(), tag].map(|part| Some(part?.source().trim())))
        };
        let mut exclusive = handlers.iter().filter_map(|&event| Some((signature(event)?, event))).peekable();
        exclusive.peek()?;
        let enabled = self.instance.live.claims.iter().filter_map(|&id| Some(self.instance.wait(id)?.element));
        let mut taken: BTreeMap<_, _> = enabled.filter_map(|event| Some((signature(event)?, event))).collect();
        exclusive.find_map(|(signature, second)| Some((taken.insert(signature, second)?, second)))
    }

    pub(in crate::engine) fn run_handler(&mut self, scope: u64, event: ElementIx, interrupting: bool, data: Data) {
        let Some(handler) = self.process.element(event).parent else { return };
        if !self.token(scope).phase.can_be_interrupted() {
            return;
        }
        if interrupting {
            self.disable_handlers(scope);
            self.terminate_children(scope);
            self.set_phase(scope, Phase::Interrupted);
        }
        let run = self.instance.add_token(scope, handler, Phase::Arrived(None));
        self.receive(run, event, data, Step::Enter);
    }

    fn disable_handlers(&mut self, scope: u64) {
        let process = self.process;
        let is_handler = |event| matches!(process.element(event).kind, Kind::Start { .. });
        self.close_where(scope, |instance, id| instance.event_of(id).is_some_and(is_handler));
    }

    pub(in crate::engine) fn settle(&mut self, scope: u64) {
        match self.token(scope).phase {
            Phase::Body(_) => return self.settle_body(scope),
            Phase::Running | Phase::Draining | Phase::Interrupted | Phase::Compensating => {}
            _ => return,
        }
        if self.token(scope).has_joins() {
            return self.retry_joins(scope);
        }
        let token = self.token(scope);
        if matches!(token.phase, Phase::Running) && !token.has_own_flow() {
            self.disable_handlers(scope);
            self.set_phase(scope, Phase::Draining);
        }
        if !self.token(scope).children.is_empty() {
            return;
        }
        self.set_phase(scope, Phase::Leaving);
        if scope == Instance::TOP {
            self.announce(scope, MilestoneKind::InstanceEnd, None, None);
            self.then(scope, Step::Finish);
        } else {
            self.then(scope, Step::Complete(Data::None));
        }
    }

    /// A terminate end event: all else in its scope stops, and the scope completes.
    pub(super) fn terminate_scope(&mut self, token: u64) -> Progress {
        let scope = self.token(token).parent;
        let writes = self.outputs(token, self.element(token), &Data::None)?;
        self.write_all(token, scope, writes, false);
        self.count(token);
        self.set_phase(token, Phase::Thrown);
        self.terminate_children(scope);
        self.then(scope, Step::Settle);
        Ok(())
    }
}
