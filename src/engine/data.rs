//! The way of data into variables: mappings, payloads, and the types of data objects.

use super::{
    Effect, HoldKind, Instance,
    expressions::storable,
    holds::{Progress, Stuck},
    run::Run,
    step::Data,
};
use crate::{
    feel::{Json, Scope, Text, Value},
    message::Variables,
    model::{Element, Kind, Mapping, Trigger},
};
use smallvec::SmallVec;

pub(super) type Writes = SmallVec<(Text, Json), 2>;

impl Run<'_> {
    pub(super) fn map_inputs(&mut self, token: u64) -> Progress {
        let inputs = &self.element(token).inputs;
        let mapped = self.map(inputs, &(), &self.scope(token), &())?;
        for (name, value) in mapped {
            self.write_in(token, name, value);
        }
        Ok(())
    }

    /// What `element` writes when it completes with `data`, its mappings being evaluated as `token` sees variables.
    pub(super) fn outputs(&self, token: u64, element: &Element, data: &Data) -> Progress<Writes> {
        let is_plain_start = matches!(element.kind, Kind::Start { trigger: None, .. });
        if element.outputs.is_empty() {
            return Ok(unmapped(element, data));
        }
        let variables = self.scope(token);
        let mapped = match data {
            Data::None => self.map(&element.outputs, &(), &variables, &variables),
            Data::Message(message) => self.map(&element.outputs, &**message, &variables, &variables),
            Data::Variables(brought) => {
                let scope = |name: &str| brought.get(name).map(Json::value).or_else(|| variables.get(name));
                self.map(&element.outputs, &(), &scope, &variables)
            }
        }?;
        // As in Camunda, the mappings of a plain start event add to the variables that the instance was given.
        Ok(if is_plain_start { unmapped(element, data).into_iter().chain(mapped).collect() } else { mapped })
    }

    /// A name is looked up in `payload`, then among the targets so far, then in `variables`. A target within a
    /// variable keeps the other fields of what `existing` has under that name.
    fn map(
        &self,
        mappings: &[Mapping],
        payload: &dyn Scope,
        variables: &dyn Scope,
        existing: &dyn Scope,
    ) -> Progress<Writes> {
        let mut results: Vec<(Text, Value)> = Vec::new();
        for mapping in mappings {
            let earlier = |name: &str| results.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.clone());
            let scope = |name: &str| payload.get(name).or_else(|| earlier(name)).or_else(|| variables.get(name));
            let value = self.evaluate(&mapping.source, &scope)?;
            let Some((name, path)) = mapping.target.split_first() else { continue };
            let value = match path {
                [] => value,
                _ => put(earlier(name).or_else(|| existing.get(name)), path, value),
            };
            results.retain(|(known, _)| known != name);
            results.push((name.clone(), value));
        }
        results.into_iter().map(|(name, value)| Ok((name, storable(&value)?))).collect()
    }

    /// Writes what `token` has produced, from the scope `from` outwards, and remembers what does not fit its type.
    pub(super) fn write_all(&mut self, token: u64, from: u64, writes: Writes, local: bool) {
        for (name, value) in writes {
            let scope = if local { from } else { self.instance.home_of(from, &name) };
            let is_typed = self.instance.data_object(scope, &name).is_some_and(|object| object.item_type.is_some());
            if is_typed {
                self.token_mut(token).rare_mut().typed_writes.push(name.clone());
            }
            self.write_in(scope, name, value);
        }
    }

    /// Writes in the nearest scope that has the variable, else at the top.
    pub(super) fn write(&mut self, from: u64, name: Text, value: Json) {
        self.write_in(self.instance.home_of(from, &name), name, value);
    }

    fn write_in(&mut self, scope: u64, name: Text, value: Json) {
        self.agenda.fuel.write(value.as_str().len());
        let variables = &mut self.token_mut(scope).variables;
        if variables.get(&name) == Some(&value) {
            return;
        }
        let old = variables.insert(name.clone(), value.clone());
        self.tell_of_write(scope, &name, old.as_ref().map(|old| (old, &value)));
        if self.is_watched() {
            self.agenda.changes.push((scope, name));
        }
    }

    /// `values` are the variable's old and new one, where both are at hand.
    pub(super) fn tell_of_write(&mut self, scope: u64, name: &str, values: Option<(&Json, &Json)>) {
        for reading in self.process.readings.changed(name, values) {
            self.emit(Effect::ReadingChanged { instance: self.instance.id, scope, reading });
        }
    }

    /// A value of the wrong type is written, so that it is not lost, but its token goes no further until it is mended.
    pub(super) fn check_types(&mut self, token: u64) -> Progress {
        let Some(rare) = &self.token(token).rare else { return Ok(()) };
        let from = if self.instance.container(token).is_some() { token } else { self.token(token).parent };
        let misfit =
            |name: &Text| self.misfit(from, name, self.token(self.instance.home_of(from, name)).variables.get(name)?);
        if let Some(reason) = rare.typed_writes.iter().find_map(misfit) {
            return Err(Stuck::new(HoldKind::WrongType, reason));
        }
        self.token_mut(token).rare_mut().typed_writes.clear();
        Ok(())
    }

    /// Why a value cannot be that of the data object that `from` sees under this name.
    pub(super) fn misfit(&self, from: u64, name: &str, value: &Json) -> Option<String> {
        let item_type = self.instance.data_object(self.instance.home_of(from, name), name)?.item_type.as_ref()?;
        let fault = item_type.check(value).err().filter(|_| !value.value().is_null())?;
        Some(format!("the data object `{name}` must be of the type `{}`: {fault}", item_type.name))
    }

    /// The variables that a token sees, the nearest of each name.
    pub(super) fn visible_variables(&self, token: u64) -> Variables {
        let mut visible = self.token(Instance::TOP).variables.clone();
        let scopes: SmallVec<u64, 8> = self.instance.outwards(token).collect();
        for scope in scopes.into_iter().rev().skip(1) {
            visible.extend(self.token(scope).variables.entries());
        }
        visible
    }
}

/// What an element without output mappings writes.
fn unmapped(element: &Element, data: &Data) -> Writes {
    match data {
        Data::None => Writes::new(),
        Data::Variables(variables) => variables.entries().collect(),
        Data::Message(message) => {
            let keeps_whole = matches!(element.trigger(), Some(Trigger::Message(event)) if !event.merges_payload);
            match !keeps_whole && message.payload.is_object() {
                true => message.payload.fields().into(),
                false => SmallVec::from([(message.name.clone(), message.payload.clone())]),
            }
        }
    }
}

/// `whole` with `value` at `path`.
fn put(whole: Option<Value>, path: &[Text], value: Value) -> Value {
    let mut levels = vec![whole.unwrap_or_default()];
    for field in path {
        levels.push(levels.last().and_then(|level| level.field(field)).unwrap_or_default());
    }
    path.iter().zip(levels).rev().fold(value, |value, (field, level)| {
        Value::context(level.entries().unwrap_or_default().into_iter().chain([(field.clone(), value)]))
    })
}
