//! Writing values as JSON.

use std::fmt::Write;

use super::index::plain_run_end;
use crate::feel::{Text, Value};

/// With `zone_names`, a named zone follows its offset in brackets, which ISO 8601 itself does not allow.
pub(crate) fn value(out: &mut String, value: &Value, zone_names: bool) {
    if let Some(json) = value.as_json() {
        return out.push_str(json.as_str());
    }
    match value {
        Value::Null | Value::Function(_) => out.push_str("null"),
        Value::Number(number) if let Some(whole) = number.to_i64() => out.push_str(itoa::Buffer::new().format(whole)),
        Value::Bool(_) | Value::Number(_) => _ = write!(out, "{value}"),
        Value::Text(text) => quote(out, text),
        Value::List(items) => list(out, items.as_slice(), |out, item| self::value(out, item, zone_names)),
        Value::Context(context) => object(out, context.entries(), |out, field| self::value(out, &field, zone_names)),
        Value::DateTime(moment) => match moment.time().zone.name().filter(|_| zone_names) {
            Some(name) => quote(out, &format!("{}[{name}]", moment.with_fixed_offset())),
            None => quote(out, &moment.with_fixed_offset().to_string()),
        },
        other => quote(out, &other.to_plain_text()),
    }
}

pub(super) fn list<T>(out: &mut String, items: impl IntoIterator<Item = T>, write: impl Fn(&mut String, T)) {
    out.push('[');
    for (at, item) in items.into_iter().enumerate() {
        out.push_str(if at > 0 { "," } else { "" });
        write(out, item);
    }
    out.push(']');
}

pub(super) fn object<T>(out: &mut String, fields: impl IntoIterator<Item = (Text, T)>, write: impl Fn(&mut String, T)) {
    out.push('{');
    for (at, (name, field)) in fields.into_iter().enumerate() {
        out.push_str(if at > 0 { "," } else { "" });
        quote(out, &name);
        out.push(':');
        write(out, field);
    }
    out.push('}');
}

/// Writes a string literal that is valid in both JSON and FEEL.
pub(crate) fn quote(out: &mut String, mut text: &str) {
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_run_end(text.as_bytes(), 0));
        out.push_str(plain);
        match rest.bytes().next() {
            None => return out.push('"'),
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(control) => _ = write!(out, "\\u{control:04x}"),
        }
        text = &rest[1..];
    }
}
