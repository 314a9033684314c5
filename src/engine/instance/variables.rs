//! Which variables a token sees, and in which scope each lives.

use super::{Body, Instance, Phase};
use crate::{
    feel::{Json, Value},
    message::Variables,
    model::{DataObject, ElementIx},
};

impl Instance {
    pub(in crate::engine) fn data_object(&self, scope: u64, name: &str) -> Option<&DataObject> {
        self.container(scope)?.data_objects.iter().find(|object| object.name == name)
    }

    /// The nearest scope that has or declares the variable, else the top.
    pub(in crate::engine) fn home_of(&self, from: u64, name: &str) -> u64 {
        let has = |&scope: &u64| {
            scope == Self::TOP
                || self.token(scope).variables.contains_key(name)
                || self.data_object(scope, name).is_some()
        };
        self.outwards(from).find(has).unwrap_or(Self::TOP)
    }

    /// A variable as the token `scope` sees it: that of the nearest scope outwards.
    pub fn variable(&self, scope: u64, name: &str) -> Option<Value> {
        let mut id = scope;
        while id != Self::TOP {
            let token = self.live.tokens.get(&id)?;
            if let Some(value) = token.variables.get(name) {
                return Some(value.value());
            }
            match &token.phase {
                Phase::Listening => {}
                Phase::Body(body) if self.collects_into(token.element, name) => {
                    return Some(self.collection(id, body).value());
                }
                _ if self.data_object(id, name).is_some() => return Some(Value::Null),
                _ => {}
            }
            id = token.parent;
        }
        self.top.variables.get(name).map(Json::value)
    }

    fn collects_into(&self, activity: ElementIx, name: &str) -> bool {
        let definition = self.version.process.element(activity).multi_instance.as_ref();
        definition.is_some_and(|definition| definition.output_collection.as_deref() == Some(name))
    }

    /// The top-level variables.
    pub fn variables(&self) -> &Variables {
        &self.top.variables
    }

    /// The output collection of a multi-instance body, with null for each element that has not completed.
    pub(in crate::engine) fn collection(&self, token: u64, body: &Body) -> Json {
        let null = Json::null();
        let output = |position| self.live.slots.get(&(token, position)).filter(|_| position < body.started);
        Json::list((0..body.size).map(|position| output(position).unwrap_or(&null).clone()))
    }
}
