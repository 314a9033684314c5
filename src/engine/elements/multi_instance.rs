//! Multi-instance activities: one token is the body, and has a child for each element of the collection.

use crate::{
    engine::{
        expressions::shallow,
        holds::Progress,
        instance::{Body, Phase},
        run::Run,
        step::{Data, Step},
    },
    feel::{Json, Scope, Text, Value},
    model::MultiInstance,
};

impl<'a> Run<'a> {
    fn body_mut(&mut self, token: u64) -> Option<(&'a MultiInstance, &mut Body)> {
        let definition = self.element(token).multi_instance.as_deref()?;
        if let Phase::Body(body) = &mut self.token_mut(token).phase { Some((definition, body)) } else { None }
    }

    pub(in crate::engine) fn enter_body(&mut self, token: u64) -> Progress {
        let Some(definition) = &self.element(token).multi_instance else { return Ok(()) };
        let items = |value: &Value| Some(value.as_list()?.iter().map(Json::from_value).collect());
        let items: Vec<Json> =
            self.require("the collection", &definition.collection, &self.scope(token), "a list", items)?;
        let size = items.len() as u32;
        (0..).zip(items).for_each(|(position, item)| self.instance.live.slots.insert((token, position), item));
        self.set_phase(token, Phase::Body(Body { size, started: 0, pending: size, completed: 0 }));
        self.then(token, Step::Arm(Data::None));
        Ok(())
    }

    /// Each element runs until it waits before the next one exists, so the stack stays shallow.
    pub(in crate::engine) fn spawn(&mut self, token: u64) -> Progress {
        self.agenda.fuel.allow_element();
        self.spend_fuel()?;
        let (element, is_idle) = (self.token(token).element, self.token(token).children.is_empty());
        let Some((definition, body)) = self.body_mut(token) else { return Ok(()) };
        if definition.sequential && !is_idle {
            return Ok(());
        }
        if body.pending == 0 {
            self.settle_body(token);
            return Ok(());
        }
        let position = body.started;
        (body.started, body.pending) = (position + 1, body.pending - 1);
        let has_more = !definition.sequential && body.pending > 0;
        let item = self.instance.live.slots.remove(&(token, position));

        let run = self.arrive(token, element, None, Data::None);
        let run = self.token_mut(run);
        run.position = Some(position);
        // Declared here, so that each run writes an output element of its own.
        run.variables.extend(output_variable(definition).map(|name| (name, Json::null())));
        run.variables.extend(definition.element.clone().zip(item));
        run.variables.insert("loopCounter".into(), Json::from_value(&Value::from(u64::from(position) + 1)));
        if has_more {
            self.then(token, Step::Spawn);
        }
        Ok(())
    }

    /// One element is done.
    pub(in crate::engine) fn leave_body(&mut self, run: u64, succeeded: bool) -> Progress {
        let (token, position) = (self.token(run).parent, self.token(run).position.unwrap_or_default());
        let Some((definition, _)) = self.body_mut(token) else { return Ok(()) };
        if let Some(output) = definition.output_element.as_ref().filter(|_| succeeded) {
            let output = shallow(Json::from_value(&self.evaluate(output, &self.scope(run))?))?;
            self.instance.live.slots.insert((token, position), output);
            // The activity's waits see the collection as it fills.
            if let Some(name) = &definition.output_collection {
                self.tell_of_write(token, name, None);
            }
        }
        let is_enough = self.is_enough(token, run, definition)?;
        self.remember_for_compensation(run, false);
        self.discard(run);
        if let Some((_, body)) = self.body_mut(token) {
            body.completed += 1;
            if is_enough {
                body.pending = 0;
                self.terminate_children(token);
            }
        }
        self.then(token, Step::Settle);
        Ok(())
    }

    /// Evaluates the completion condition, counting `run` as completed.
    fn is_enough(&self, token: u64, run: u64, definition: &MultiInstance) -> Progress<bool> {
        let whole = self.token(token);
        let (Some(condition), Phase::Body(body)) = (&definition.completion, &whole.phase) else { return Ok(false) };
        // In a parallel activity all elements count as started at once.
        let unstarted = if definition.sequential { 0 } else { u64::from(body.pending) };
        let all = u64::from(body.started) + unstarted;
        let (active, completed) = (whole.children.len() as u64 - 1 + unstarted, u64::from(body.completed) + 1);
        let variables = self.scope(run);
        let scope = |name: &str| match name {
            "numberOfInstances" => Some(all.into()),
            "numberOfActiveInstances" => Some(active.into()),
            "numberOfCompletedInstances" => Some(completed.into()),
            "numberOfTerminatedInstances" => Some(all.saturating_sub(active + completed).into()),
            _ => variables.get(name),
        };
        self.truth("the completion condition", condition, &scope)
    }

    pub(super) fn settle_body(&mut self, token: u64) {
        let (scope, is_idle) = (self.token(token).parent, self.token(token).children.is_empty());
        let Some((definition, body)) = self.body_mut(token).filter(|_| is_idle) else { return };
        if body.pending > 0 {
            if definition.sequential {
                self.then(token, Step::Spawn);
            }
            return;
        }
        let body = *body;
        let collection =
            definition.output_collection.clone().map(|name| (name, self.instance.collection(token, &body)));
        self.close_all(token);
        self.write_all(token, scope, collection.into_iter().collect(), false);
        self.set_phase(token, Phase::Leaving);
        self.then(token, Step::Leave { succeeded: true });
    }
}

/// The variable that the output element names, if it is just a variable or a path into one.
fn output_variable(definition: &MultiInstance) -> Option<Text> {
    let output = definition.output_element.as_ref()?;
    let [path] = output.reads() else { return None };
    let words = |text: &str| text.replace(['=', '`', ' '], "");
    (words(output.source().trim()) == words(&path.join("."))).then(|| path.first().cloned())?
}
