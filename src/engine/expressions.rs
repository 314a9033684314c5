//! Evaluating a model's expressions, and saying in plain words why a result will not do.

use super::{
    HoldKind,
    holds::{Progress, Stuck},
    limits::MAX_NAME_BYTES,
    run::Run,
};
use crate::feel::{Env, Expression, Json, Scope, Text, Value};
use std::fmt::Display;

/// A value as it is stored. One that came from JSON as it is has been checked before.
pub(super) fn storable(value: &Value) -> Progress<Json> {
    let json = Json::from_value(value);
    if value.as_json().is_some() { Ok(json) } else { shallow(json) }
}

pub(super) fn shallow(json: Json) -> Progress<Json> {
    json.within_depth().map_err(|limit| Stuck::new(HoldKind::Expression, limit.to_string()))
}

impl Run<'_> {
    pub(super) fn env(&self) -> Env {
        let count = self.agenda.evaluations.replace(self.agenda.evaluations.get() + 1);
        let parts = [self.instance.id, self.instance.live.last_token, self.agenda.now as u64, count];
        Env { now: self.agenda.now, seed: xxhash_rust::xxh3::xxh3_64(parts.map(u64::to_le_bytes).as_flattened()) }
    }

    /// The variables that a token sees.
    pub(super) fn scope(&self, token: u64) -> impl Scope {
        move |name: &str| self.instance.variable(token, name)
    }

    pub(super) fn evaluate(&self, expression: &Expression, scope: &dyn Scope) -> Progress<Value> {
        expression.evaluate(scope, self.env()).map_err(|limit| {
            Stuck::new(HoldKind::Expression, format!("`{}` was stopped: {limit}", expression.source().trim()))
        })
    }

    /// Evaluates `what`, which must give a value that `accept` takes: `wanted` says which those are.
    pub(super) fn require<T>(
        &self,
        what: impl Display,
        expression: &Expression,
        scope: &dyn Scope,
        wanted: impl Display,
        accept: impl FnOnce(&Value) -> Option<T>,
    ) -> Progress<T> {
        let value = self.evaluate(expression, scope)?;
        accept(&value).ok_or_else(|| {
            let (source, found) = (expression.source().trim(), value.describe());
            let why = expression.explain(scope, self.env()).1.map(|why| format!(" ({why})")).unwrap_or_default();
            Stuck::new(HoldKind::Expression, format!("{what}, `{source}`, must give {wanted}, but gave {found}{why}"))
        })
    }

    pub(super) fn truth(&self, what: impl Display, expression: &Expression, scope: &dyn Scope) -> Progress<bool> {
        self.require(what, expression, scope, "true or false", Value::as_bool)
    }

    /// The name of a message, a signal or a process, or a code.
    pub(super) fn name(&self, what: impl Display, expression: &Expression, token: u64) -> Progress<Text> {
        self.short_text(what, expression, token, MAX_NAME_BYTES)
    }

    pub(super) fn short_text(
        &self,
        what: impl Display,
        expression: &Expression,
        token: u64,
        max_bytes: usize,
    ) -> Progress<Text> {
        let fitting = |value: &Value| value.to_tag().filter(|text| text.len() <= max_bytes);
        self.require(what, expression, &self.scope(token), format_args!("text of 1 to {max_bytes} bytes"), fitting)
    }
}
