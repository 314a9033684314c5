//! From a command to its first steps. Every check comes before the first change.

use super::{
    Command, Happening, Host, Instance, MilestoneKind, Refusal, State,
    run::Run,
    step::{Data, Step},
};
use crate::{
    feel::Json,
    message::{Message, Variables},
};

/// The instance that a command is for.
pub(super) fn subject(host: &mut dyn Host, command: &Command) -> Result<Box<Instance>, Refusal> {
    match command {
        Command::Start { version, event, .. } => Ok(Instance::new(host.next_instance_id(), version.clone(), *event)),
        Command::Deliver { instance, .. }
        | Command::Fire { instance, .. }
        | Command::Answer { instance, .. }
        | Command::Replay { instance, .. }
        | Command::SetVariables { instance, .. }
        | Command::Cancel { instance }
        | Command::Suspend { instance }
        | Command::Resume { instance }
        | Command::Raise { instance, .. }
        | Command::Migrate { instance, .. } => {
            host.take(*instance).ok_or_else(|| Refusal(format!("there is no instance {instance}")))
        }
    }
}

impl Run<'_> {
    pub(super) fn command(&mut self, command: Command) -> Result<(), Refusal> {
        let state = self.instance.state;
        if !state.is_running() {
            return Err(self.refusal(format_args!("is {state}, and no longer runs")));
        }
        match command {
            Command::Start { event, message, tags, .. } => {
                self.instance.fixed_tags = tags;
                let data = Data::from(message);
                self.receive(Instance::TOP, event, data, |data| Step::Begin { start: event, data });
            }
            Command::Deliver { wait, message, .. } => self.deliver(wait, message)?,
            Command::Fire { timer, .. } => self.fire(timer)?,
            Command::Answer { job, answer, .. } => self.accept_answer(job, answer)?,
            Command::Replay { hold, .. } => self.replay(hold)?,
            Command::SetVariables { hold, variables, .. } => self.set_variables(hold, variables)?,
            Command::Cancel { .. } => self.then(Instance::TOP, Step::Cancel),
            Command::Suspend { .. } if state == State::Suspended => return Err(self.refusal("is already suspended")),
            Command::Suspend { .. } => {
                self.instance.state = State::Suspended;
                self.note(None, Happening::Suspended);
            }
            Command::Resume { .. } => self.resume()?,
            Command::Raise { name, .. } => self.raise(name),
            Command::Migrate { to, renames, .. } => self.migrate(to, renames)?,
        }
        Ok(())
    }

    pub(super) fn refusal(&self, finding: impl std::fmt::Display) -> Refusal {
        Refusal(format!("instance {} {finding}", self.instance.id))
    }

    fn deliver(&mut self, wait: u64, message: &Message) -> Result<(), Refusal> {
        if self.instance.state == State::Suspended {
            return Err(self.refusal("is suspended, and receives nothing"));
        }
        let open = self.instance.wait(wait).ok_or_else(|| self.refusal(format_args!("has no open wait {wait}")))?;
        self.catch(open.scope, open.element, Data::from(message));
        Ok(())
    }

    fn set_variables(&mut self, hold: Option<u64>, variables: &Json) -> Result<(), Refusal> {
        if !variables.is_object() {
            return Err(Refusal(format!("variables must be a JSON object, not {}", variables.value().type_name())));
        }
        let token = hold.map_or(Ok(Instance::TOP), |hold| self.held_token(hold))?;
        let variables = Variables::of(variables);
        if let Some(misfit) = variables.iter().find_map(|(name, value)| self.misfit(token, name, value)) {
            return Err(Refusal(misfit));
        }
        self.note_at(token, Happening::VariablesSet { names: variables.keys().cloned().collect() });
        variables.entries().for_each(|(name, value)| self.write(token, name, value));
        Ok(())
    }

    /// Ends every suspension: that of the instance, and those that rules left on its tasks.
    fn resume(&mut self) -> Result<(), Refusal> {
        let tokens = self.instance.live.tokens.iter();
        let tasks: Vec<u64> = tokens.filter(|(_, token)| token.is_suspended()).map(|(id, _)| *id).collect();
        if self.instance.state != State::Suspended && tasks.is_empty() {
            return Err(self.refusal("is not suspended, nor is any of its tasks"));
        }
        self.note(None, Happening::Continued);
        tasks.into_iter().for_each(|task| self.continue_task(task));
        self.continue_instance();
        Ok(())
    }

    fn raise(&mut self, name: &str) {
        self.note(None, Happening::Raised { name: name.into() });
        if self.wants(MilestoneKind::External) {
            let tasks = self.open_tasks(Instance::TOP, MilestoneKind::External);
            for token in [Instance::TOP].into_iter().chain(tasks) {
                self.then(token, Step::Announce { kind: MilestoneKind::External, name: Some(name.into()) });
            }
        }
    }
}
