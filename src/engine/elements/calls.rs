//! Instances that an instance starts: for a call activity, in a task's place, or to compensate.

use crate::{
    engine::{
        Happening, HoldKind, Instance, InstanceId, Version,
        holds::{Progress, Stuck},
        instance::{Caller, Fingerprint, Phase, Role},
        limits::{MAX_CALL_DEPTH, MAX_COPIED_BYTES, MAX_EXCEPTION_DEPTH},
        run::Run,
        step::{Data, Step},
    },
    message::Variables,
    model::{Binding, Call, ElementIx, Kind},
};
use std::sync::Arc;

/// A process that can be started, and how deep its instance would be.
pub(in crate::engine) struct Callee {
    version: Arc<Version>,
    start: ElementIx,
    depth: u32,
    exception_depth: u32,
}

impl Run<'_> {
    pub(in crate::engine) fn call(&mut self, token: u64, call: &Call) -> Progress {
        let callee = self.callee(&self.name("the called process", &call.process, token)?, &call.binding)?;
        let variables =
            if call.pass_all_variables { self.visible_variables(token) } else { self.token(token).variables.clone() };
        let child = self.start_child(callee, Role::Token(token), variables);
        self.set_phase(token, Phase::Calling { child, copy: None });
        Ok(())
    }

    pub(in crate::engine) fn replace_task(&mut self, token: u64, process: &str) -> Progress {
        let callee = match self.callee_for_rule(process) {
            Ok(callee) => callee,
            Err(stuck) => {
                // A job that is about to be offered must not go out while its stand-in is on hold.
                if matches!(self.token(token).phase, Phase::Starting) {
                    self.set_phase(token, Phase::Active);
                }
                return Err(stuck);
            }
        };
        self.withdraw_job(token);
        self.close_where(token, |instance, id| instance.event_of(id) == Some(instance.token(token).element));
        self.cancel_called(token);
        let variables = self.visible_variables(token);
        let copy = Some(Fingerprint::of(&variables));
        let child = self.start_child(callee, Role::Token(token), variables);
        self.set_phase(token, Phase::Calling { child, copy });
        Ok(())
    }

    fn callee(&self, process: &str, binding: &Binding) -> Progress<Callee> {
        // An instance that has ended can hold nothing, so a refusal would lose its compensation.
        if self.agenda.copied_bytes >= MAX_COPIED_BYTES && self.instance.state.is_running() {
            let reason = format!(
                "the instances that were started at once have been given {} MiB of variables; replay this to start more. \
                 A call activity can set propagateAllParentVariables=\"false\" and map the inputs that each needs",
                MAX_COPIED_BYTES >> 20
            );
            return Err(Stuck::new(HoldKind::Call, reason));
        }
        let version = self.host.resolve(process, binding, &self.instance.version).ok_or_else(|| {
            let which = match binding {
                Binding::Latest => String::new(),
                Binding::Deployment => " together with this process".into(),
                Binding::VersionTag(tag) => format!(" with the version tag `{tag}`"),
            };
            Stuck::new(HoldKind::Call, format!("no process `{process}` is deployed{which}"))
        })?;
        let start = version.process.plain_start().ok_or_else(|| {
            Stuck::new(HoldKind::Call, format!("the process `{process}` has no plain start event to be called at"))
        })?;
        let (depth, exception_depth) = self.instance.live.caller.map_or((0, 0), |by| (by.depth, by.exception_depth));
        if depth >= MAX_CALL_DEPTH {
            let reason = format!("calls are nested {MAX_CALL_DEPTH} deep: does `{process}` call itself without end?");
            return Err(Stuck::new(HoldKind::Endless, reason));
        }
        Ok(Callee { version, start, depth: depth + 1, exception_depth })
    }

    pub(in crate::engine) fn callee_for_rule(&self, process: &str) -> Progress<Callee> {
        let callee = self.callee(process, &Binding::Latest)?;
        if callee.exception_depth >= MAX_EXCEPTION_DEPTH {
            let reason =
                format!("a rule would start `{process}`, but exceptions are nested {MAX_EXCEPTION_DEPTH} deep");
            return Err(Stuck::new(HoldKind::Endless, reason));
        }
        Ok(Callee { exception_depth: callee.exception_depth + 1, ..callee })
    }

    pub(in crate::engine) fn start_child(&mut self, callee: Callee, role: Role, variables: Variables) -> InstanceId {
        let Callee { version, start, depth, exception_depth } = callee;
        let id = self.host.next_instance_id();
        let token = if let Role::Token(token) = role { token } else { Instance::TOP };
        self.note_at(token, Happening::Called { process: version.process.id.clone(), instance: id });
        let mut child = Instance::new(id, version, start);
        child.live.caller = Some(Caller { instance: self.instance.id, role, depth, exception_depth });
        self.agenda.copied_bytes += variables.values().map(|value| value.as_str().len()).sum::<usize>();
        // The copy shares its text with the original, so it is no write that needs fuel or has watchers.
        child.token_mut(Instance::TOP).variables = variables;
        self.agenda.others.insert(id, child);
        self.then_in(id, Instance::TOP, Step::Begin { start, data: Data::None });
        id
    }

    pub(in crate::engine) fn returned(&mut self, token: u64, ended: InstanceId, variables: Option<&Arc<Variables>>) {
        let element = self.element(token);
        let Phase::Calling { child, copy } = &self.token(token).phase else { return };
        if *child != ended {
            return;
        }
        let data = match (variables, copy, &element.kind) {
            (None, ..) => None,
            (Some(variables), Some(copy), _) => Some(copy.changed(variables).into()),
            (_, _, Kind::Call(call)) if !call.return_all_variables && element.outputs.is_empty() => Some(Data::None),
            (Some(variables), ..) => Some(Data::Variables(variables.clone())),
        };
        self.set_phase(token, Phase::Active);
        match data {
            Some(data) => self.then(token, Step::Complete(data)),
            None => {
                let reason = format!("instance {ended}, which it waited for, was terminated");
                self.hold(token, *Stuck::new(HoldKind::Call, reason), Step::Execute(Data::None));
            }
        }
    }
}
