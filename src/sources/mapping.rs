//! A source's `when`, `name`, `verb`, `id`, `key` and `payload`.

use crate::{
    Millis,
    feel::{Env, Expression, Json, Scope, Text, Value},
    message::{MAX_BODY_BYTES, Message, Reason, Rejection},
    partition::Input,
};
use bytes::Bytes;
use std::sync::Arc;

/// Every expression sees the message as it came, never what another has made of it.
#[derive(Debug, Default)]
pub struct Mapping {
    pub(super) when: Option<Expression>,
    pub(super) name: Option<Expression>,
    /// The object, and what follows it in the name.
    pub(super) verb: Option<(Text, Expression)>,
    pub(super) id: Option<Expression>,
    pub(super) key: Option<Expression>,
    pub(super) payload: Option<Expression>,
}

impl Mapping {
    /// The input that `message` becomes.
    pub fn apply(&self, mut message: Message, now: Millis) -> Input {
        match self.reshape(&mut message, now) {
            Ok(false) => {
                // It is not meant, so its size is no reason to refuse it. But the journal gets its name and id.
                let _ = message.bound_envelope();
                Input::Ignored { message: Arc::new(message) }
            }
            reshaped => Input::arrived(message, reshaped.map(drop)),
        }
    }

    /// The input that a row or a record becomes. If it has no payload, the dead queue gets it as it was `written`.
    pub(super) fn apply_to_row(
        &self,
        mut envelope: Message,
        payload: Result<Json, Rejection>,
        written: &[u8],
    ) -> Input {
        match payload {
            Ok(payload) => self.apply(Message { payload, ..envelope }, jiff::Timestamp::now().as_millisecond()),
            Err(rejection) => {
                envelope.original.body = Some(Bytes::copy_from_slice(written));
                Input::arrived(envelope, Err(rejection))
            }
        }
    }

    /// For each expression, by its key: the fields of the payload that it reads by name.
    pub(super) fn fields_read(&self) -> Vec<(&'static str, Vec<Text>)> {
        let field = |path: &Vec<Text>| match path.as_slice() {
            [root, rest @ ..] if *root == "payload" => rest.first().cloned(),
            path => path.first().filter(|name| **name != "envelope").cloned(),
        };
        let all = [
            ("when", self.when.as_ref()),
            ("name", self.name.as_ref()),
            ("verb", self.verb.as_ref().map(|(_, verb)| verb)),
            ("id", self.id.as_ref()),
            ("key", self.key.as_ref()),
            ("payload", self.payload.as_ref()),
        ];
        let written = all.into_iter().filter_map(|(key, expression)| Some((key, expression?)));
        written.map(|(key, expression)| (key, expression.reads().iter().filter_map(field).collect())).collect()
    }

    /// Changes nothing unless it gives `Ok(true)`.
    fn reshape(&self, message: &mut Message, now: Millis) -> Result<bool, Rejection> {
        let view = View { message, env: Env { now, seed: self.seed() } };
        if !self.when.as_ref().map_or(Ok(true), |when| view.passes(when))? {
            return Ok(false);
        }
        let name = match (&self.name, &self.verb) {
            (Some(name), _) => Some(view.text("name", name)?),
            (_, Some((object, verb))) => Some(message_name(object, &view.text("verb", verb)?)),
            _ => None,
        };
        let id = self.id.as_ref().map(|id| view.optional_text("id", id)).transpose()?.flatten();
        let key = self.key.as_ref().map(|key| view.optional_text("key", key)).transpose()?;
        let payload = self.payload.as_ref().map(|payload| view.payload(payload)).transpose()?;

        if let Some(name) = name {
            message.name = name;
        }
        if id.is_some() {
            (message.id, message.id_source) = (id, None);
        }
        if let Some(key) = key {
            message.key = key;
        }
        if let Some(payload) = payload {
            let sent = std::mem::replace(&mut message.payload, payload);
            message.original.body.get_or_insert_with(|| Bytes::copy_from_slice(sent.as_str().as_bytes()));
        }
        Ok(true)
    }

    /// `id: uuid()` must differ between messages that come in one millisecond, or they would be duplicates.
    fn seed(&self) -> u64 {
        let all = [&self.when, &self.name, &self.id, &self.key, &self.payload];
        if all.into_iter().flatten().all(Expression::is_pure) { 0 } else { uuid::Uuid::new_v4().as_u64_pair().0 }
    }
}

/// `<object>.<verb>`
pub(super) fn message_name(object: &str, verb: &str) -> Text {
    [object, ".", verb].into_iter().collect()
}

struct View<'a> {
    message: &'a Message,
    env: Env,
}

impl View<'_> {
    /// A message that lacks a field is simply not meant. One whose fields are all there and still give no verdict,
    /// as `"150" > 100` does, shows a mistake, and must not be dropped in silence.
    fn passes(&self, when: &Expression) -> Result<bool, Rejection> {
        match self.value("when", when)? {
            Value::Bool(verdict) => Ok(verdict),
            Value::Null if when.reads().iter().any(|path| self.lacks(path)) => Ok(false),
            _ => Err(self.unfit("when", when, "true or false")),
        }
    }

    fn lacks(&self, path: &[Text]) -> bool {
        let Some((first, rest)) = path.split_first() else { return false };
        let found = rest.iter().fold(self.message.get(first), |value, name| value?.field(name));
        found.is_none_or(|value| value.is_null())
    }

    fn text(&self, key: &str, expression: &Expression) -> Result<Text, Rejection> {
        self.optional_text(key, expression)?.ok_or_else(|| self.unfit(key, expression, "text"))
    }

    fn optional_text(&self, key: &str, expression: &Expression) -> Result<Option<Text>, Rejection> {
        match self.value(key, expression)? {
            Value::Null => Ok(None),
            value @ (Value::Text(_) | Value::Number(_)) => Ok(value.to_tag()),
            _ => Err(self.unfit(key, expression, "text or a number")),
        }
    }

    fn payload(&self, expression: &Expression) -> Result<Json, Rejection> {
        let value = self.value("payload", expression)?;
        if value.is_null() {
            return Err(self.unfit("payload", expression, "a payload"));
        }
        let payload = Json::from_value(&value);
        if payload.as_str().len() > MAX_BODY_BYTES { Err(too_large("the source's `payload`")) } else { Ok(payload) }
    }

    fn value(&self, key: &str, expression: &Expression) -> Result<Value, Rejection> {
        let past_limit = |limit| Rejection::new(Reason::FilterError, format!("the source's `{key}`: {limit}"));
        expression.evaluate(self.message, self.env).map_err(past_limit)
    }

    fn unfit(&self, key: &str, expression: &Expression, wanted: &str) -> Rejection {
        let (value, why) = expression.explain(self.message, self.env);
        let (value, why) = (value.describe(), why.map(|why| format!(": {why}")).unwrap_or_default());
        Rejection::new(Reason::FilterError, format!("the source's `{key}` gave {value}, not {wanted}{why}"))
    }
}

pub(super) fn too_large(what: &str) -> Rejection {
    Rejection::new(Reason::TooLarge, format!("{what} is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::SourceFile;

    const STRIPE: &str = r#"{"id":"evt_1","type":"charge.paid","live":true,"data":{"order":12345678901234567890}}"#;

    fn apply(settings: &str, body: &'static str) -> Input {
        let text = format!("sources:\n- queue: q\n  {}", settings.replace('\n', "\n  "));
        let sources = crate::sources::load(&[Arc::new(SourceFile::new("a.sources.yaml", text))]).unwrap();
        let mut message = Message::new("stripe", Json::parse(body.into()).unwrap());
        (message.id, message.key) = (Some("own".into()), Some("own".into()));
        sources.broker[0].mapping.apply(message, 0)
    }

    #[test]
    fn each_expression_sees_the_message_as_it_came() {
        let settings = "when: live\nname: payload.type\nid: =payload.id\nkey: data.order\npayload: payload.data";
        let Input::Message { message, .. } = apply(settings, STRIPE) else { panic!("not passed") };
        assert_eq!((message.name.as_str(), message.id.as_deref()), ("charge.paid", Some("evt_1")));
        assert_eq!(message.key.as_deref(), Some("12345678901234567890"));
        assert_eq!(message.payload.as_str(), r#"{"order":12345678901234567890}"#);
        assert_eq!(message.body(), STRIPE.as_bytes());
    }

    #[test]
    fn a_missing_id_keeps_the_own_and_a_missing_key_is_none() {
        let Input::Message { message, .. } = apply("id: payload.a\nkey: payload.b", "{}") else { panic!("not passed") };
        assert_eq!((message.id.as_deref(), message.key.as_deref()), (Some("own"), None));
    }

    #[test]
    fn what_when_refuses_is_ignored() {
        for body in [r#"{"amount":5}"#, r#"{"amount":null}"#, "{}", "[]"] {
            assert!(
                matches!(apply("when: payload.amount > 100\nname: missing", body), Input::Ignored { .. }),
                "{body}"
            );
        }
    }

    #[test]
    fn a_message_that_cannot_be_mapped_is_dead_and_unchanged() {
        for setting in ["when: payload.id > 100", "name: payload.nothing", "key: payload.data", "payload: nothing"] {
            let Input::Rejected { message, rejection, .. } = apply(&format!("id: payload.id\n{setting}"), STRIPE)
            else {
                panic!("{setting} passed")
            };
            assert!(rejection.detail.contains(&format!("`{}`", setting.split(':').next().unwrap())), "{rejection:?}");
            assert_eq!((message.name.as_str(), message.id.as_deref()), ("stripe", Some("own")));
            assert_eq!(message.payload.as_str(), STRIPE);
        }
    }
}
