//! The one life cycle of all elements: enter, prepare, arm, execute, complete, leave.
//!
//! Each is a [`Step`], and [`Phase::may_become`] lists what they may do to a token. `termination` ends one early.

use super::{
    Happening, MilestoneKind,
    holds::Progress,
    instance::Phase,
    run::Run,
    step::{Data, Step},
};
use crate::model::{Element, ElementIx, FlowIx, Kind, Throw};

impl Run<'_> {
    /// Puts a new token on an element, and schedules its entry.
    pub(super) fn arrive(&mut self, scope: u64, element: ElementIx, via: Option<FlowIx>, data: Data) -> u64 {
        let token = self.instance.add_token(scope, element, Phase::Arrived(via));
        self.then(token, Step::Enter(data));
        token
    }

    pub(super) fn enter(&mut self, token: u64, data: &Data) -> Progress {
        self.spend_fuel()?;
        let element = self.element(token);
        match &element.kind {
            Kind::ParallelGateway | Kind::InclusiveGateway if element.incoming.len() > 1 && self.join(token) => Ok(()),
            _ if self.instance.is_body(token) => self.enter_body(token),
            Kind::SubProcess { isolated: true, .. } if !self.take_turn(token, data) => Ok(()),
            _ => self.prepare(token, data),
        }
    }

    pub(super) fn prepare(&mut self, token: u64, data: &Data) -> Progress {
        let element = self.element(token);
        if !element.inputs.is_empty() {
            self.map_inputs(token)?;
        }
        self.set_phase(token, Phase::Active);
        let is_bare = element.boundaries.is_empty() && element.deadline.is_none();
        self.then(token, if is_bare { Step::Execute(data.clone()) } else { Step::Arm(data.clone()) });
        Ok(())
    }

    pub(super) fn arm(&mut self, token: u64, data: &Data) -> Progress {
        self.open_events(token, self.boundary_events(token))?;
        self.set_deadline(token);
        self.then(token, Step::Execute(data.clone()));
        Ok(())
    }

    pub(super) fn execute(&mut self, token: u64, data: &Data) -> Progress {
        if self.instance.is_body(token) {
            self.then(token, Step::Spawn);
            return Ok(());
        }
        match &self.element(token).kind {
            Kind::Catch(_) | Kind::Receive(_) | Kind::EventGateway => {
                self.open_events(token, self.own_events(token))?;
                self.set_phase(token, Phase::Listening);
            }
            Kind::Throw(Some(throw)) | Kind::End(Some(throw)) => self.throw(token, throw)?,
            Kind::Script { expression, result } => self.run_script(token, expression, result.as_ref())?,
            Kind::Job(_) => self.start_task(token),
            Kind::SubProcess { body, .. } => self.start_scope(token, body, data),
            Kind::Call(call) => self.call(token, call)?,
            Kind::Start { .. }
            | Kind::Boundary { .. }
            | Kind::Throw(None)
            | Kind::End(None)
            | Kind::Pass
            | Kind::ExclusiveGateway
            | Kind::InclusiveGateway
            | Kind::ParallelGateway => self.then(token, Step::Complete(Data::None)),
        }
        Ok(())
    }

    pub(super) fn complete(&mut self, token: u64, data: &Data) -> Progress {
        let element = self.element(token);
        let writes = self.outputs(token, element, data)?;
        let current = self.token(token);
        let was_job = matches!(current.phase, Phase::Working(_));
        // Mapped outputs leave the element, but one run of a multi-instance activity keeps its output element.
        let leaves = !element.outputs.is_empty() && current.position.is_none();
        let from = if leaves { current.parent } else { token };
        self.close_all(token);
        self.write_all(token, from, writes, false);
        self.set_phase(token, Phase::Leaving);
        if !is_decision(element) {
            self.count(token);
        }
        if was_job {
            self.announce(token, MilestoneKind::TaskEnd, None, None);
        }
        self.then(token, Step::Leave { succeeded: true });
        Ok(())
    }

    pub(super) fn leave(&mut self, token: u64, succeeded: bool) -> Progress {
        // A rule may have restarted the task since this step was scheduled.
        if !matches!(self.token(token).phase, Phase::Leaving) {
            return Ok(());
        }
        self.check_types(token)?;
        if self.token(token).position.is_some() {
            return self.leave_body(token, succeeded);
        }
        let flows = self.choose_flows(token)?;
        let scope = self.token(token).parent;
        if is_decision(self.element(token)) {
            self.count(token);
        }
        self.remember_for_compensation(token, succeeded);
        if let Kind::Throw(Some(Throw::Link(target))) = self.element(token).kind {
            self.arrive(scope, target, None, Data::None);
        }
        self.agenda.fuel.branch(flows.len().saturating_sub(1));
        for &flow in &flows {
            self.arrive(scope, self.process.flow(flow).target, Some(flow), Data::None);
        }
        self.discard(token);
        if flows.is_empty() || self.token(scope).has_joins() {
            self.then(scope, Step::Settle);
        }
        Ok(())
    }

    /// Records that a token's element has completed.
    pub(super) fn count(&mut self, token: u64) {
        let element = self.token(token).element;
        self.instance.count(element);
        self.note(Some(element), Happening::Completed);
    }
}

/// Choosing flows is all that such a gateway does, so it has not completed before it has chosen.
fn is_decision(element: &Element) -> bool {
    matches!(element.kind, Kind::ExclusiveGateway | Kind::InclusiveGateway)
}
