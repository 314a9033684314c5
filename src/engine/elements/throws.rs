//! Throw and end events, send tasks and scripts: elements that do their work at once.

use crate::{
    engine::{
        Effect, HoldKind,
        expressions::{shallow, storable},
        holds::{Progress, Stuck},
        run::Run,
        step::{Data, Step},
    },
    feel::{Expression, Json, Text},
    message::Variables,
    model::Throw,
};

impl Run<'_> {
    pub(in crate::engine) fn throw(&mut self, token: u64, throw: &Throw) -> Progress {
        match throw {
            Throw::Message { name, reply_to } => {
                let (name, payload) = (self.name("the message's name", name, token)?, self.payload(token)?);
                match reply_to {
                    Some(event) => self.reply(token, *event, name, payload),
                    None => self.send(Effect::Thrown { name, payload })?,
                }
            }
            Throw::Signal(name) => {
                let (name, payload) = (self.name("the signal's name", name, token)?, self.payload(token)?);
                self.send(Effect::Signalled { name, payload })?;
            }
            Throw::Error(code) => return self.throw_error(token, code),
            Throw::Escalation(code) => return self.throw_escalation(token, code),
            Throw::Compensation { activity } => {
                self.throw_compensation(token, *activity);
                return Ok(());
            }
            Throw::Terminate => return self.terminate_scope(token),
            Throw::Link(_) => {}
        }
        self.then(token, Step::Complete(Data::None));
        Ok(())
    }

    fn send(&mut self, effect: Effect) -> Progress {
        if !self.host.may_throw() {
            let reason = "messages and signals keep causing each other to be thrown: is this a chain with no end?";
            return Err(Stuck::new(HoldKind::Endless, reason));
        }
        self.emit(effect);
        Ok(())
    }

    /// What the input mappings gave, in their order.
    pub(super) fn payload(&self, token: u64) -> Progress<Json> {
        let inputs = &self.element(token).inputs;
        if let Some(whole) = inputs.iter().find(|input| input.target.is_empty()) {
            return storable(&self.evaluate(&whole.source, &self.scope(token))?);
        }
        let mut mapped = self.token(token).variables.clone();
        shallow(Json::object(inputs.iter().filter_map(|input| mapped.remove_entry(input.target.first()?))))
    }

    /// Without a result variable, the fields of the script's context are the variables to write.
    pub(in crate::engine) fn run_script(&mut self, token: u64, script: &Expression, result: Option<&Text>) -> Progress {
        let value = storable(&self.evaluate(script, &self.scope(token))?)?;
        let variables =
            result.map_or_else(|| Variables::of(&value), |name| [(name.clone(), value.clone())].into_iter().collect());
        self.then(token, Step::Complete(variables.into()));
        Ok(())
    }
}
