//! AMQP's tables as JSON, and back.

use crate::feel::Json;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use serde_json::{Number, Value};

/// Quorum queues add these when they deliver a message again. They are no part of the message.
const BROKERS_OWN: [&str; 2] = ["x-delivery-count", "x-acquired-count"];

pub(super) fn senders_own(table: &FieldTable) -> impl Iterator<Item = (&ShortString, &AMQPValue)> {
    table.into_iter().filter(|(name, _)| !BROKERS_OWN.contains(&name.as_str()))
}

/// `None` if the sender set no header.
pub(super) fn to_json(table: &FieldTable) -> Option<Json> {
    let object = object(senders_own(table));
    Json::parse(serde_json::to_vec(&object).ok().filter(|_| !object.is_empty())?.into()).ok()
}

fn object<'a>(entries: impl Iterator<Item = (&'a ShortString, &'a AMQPValue)>) -> serde_json::Map<String, Value> {
    entries.map(|(name, value)| (name.to_string(), json(value))).collect()
}

fn json(value: &AMQPValue) -> Value {
    let number = |text: String| text.parse::<Number>().map_or(Value::Null, Value::Number);
    match value {
        AMQPValue::Boolean(value) => (*value).into(),
        AMQPValue::ShortShortInt(value) => (*value).into(),
        AMQPValue::ShortShortUInt(value) => (*value).into(),
        AMQPValue::ShortInt(value) => (*value).into(),
        AMQPValue::ShortUInt(value) => (*value).into(),
        AMQPValue::LongInt(value) => (*value).into(),
        AMQPValue::LongUInt(value) => (*value).into(),
        AMQPValue::LongLongInt(value) => (*value).into(),
        AMQPValue::Timestamp(seconds) => (*seconds).into(),
        AMQPValue::Float(value) => number(value.to_string()),
        AMQPValue::Double(value) => (*value).into(),
        AMQPValue::DecimalValue(decimal) => number(format!("{}e-{}", decimal.value, decimal.scale)),
        AMQPValue::ShortString(text) => text.as_str().into(),
        // Many clients send text as bytes.
        AMQPValue::LongString(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        AMQPValue::ByteArray(bytes) => String::from_utf8_lossy(bytes.as_slice()).into(),
        AMQPValue::FieldArray(items) => items.as_slice().iter().map(json).collect(),
        AMQPValue::FieldTable(table) => object(table.into_iter()).into(),
        AMQPValue::Void => Value::Null,
    }
}

/// Names that are too long for AMQP are cut.
pub(super) fn from_json(object: &Json) -> FieldTable {
    table(serde_json::from_str(object.as_str()).unwrap_or_default())
}

fn table(object: serde_json::Map<String, Value>) -> FieldTable {
    let entries = object.into_iter().map(|(name, value)| (ShortString::truncated(name), amqp(value)));
    entries.collect::<std::collections::BTreeMap<_, _>>().into()
}

fn amqp(value: Value) -> AMQPValue {
    match value {
        Value::Null => AMQPValue::Void,
        Value::Bool(value) => AMQPValue::Boolean(value),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => AMQPValue::LongLongInt(whole),
            (None, Some(fraction)) if number.is_f64() => AMQPValue::Double(fraction),
            _ => text(&number.to_string()),
        },
        Value::String(value) => text(&value),
        Value::Array(items) => AMQPValue::FieldArray(items.into_iter().map(amqp).collect::<Vec<_>>().into()),
        Value::Object(object) => AMQPValue::FieldTable(table(object)),
    }
}

pub(super) fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}
