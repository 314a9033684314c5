//! Functions on text. Positions and lengths count Unicode code points.

use super::{Builtin, Call, builtin};
use crate::feel::Value;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("substring", "string, start position, length?", substring),
    builtin("string length", "string", |call| Some((call.text(0)?.chars().count() as u64).into())),
    builtin("upper case", "string", |call| call.text(0).and_then(|text| call.new_text(&text.to_uppercase()))),
    builtin("lower case", "string", |call| call.text(0).and_then(|text| call.new_text(&text.to_lowercase()))),
    builtin("trim", "string", |call| call.text(0).and_then(|text| call.new_text(text.trim()))),
    builtin("is blank", "string", |call| Some(call.text(0)?.trim_start().is_empty().into())),
    builtin("substring before", "string, match", |call| around(call).and_then(|(before, _)| call.new_text(before))),
    builtin("substring after", "string, match", |call| around(call).and_then(|(_, after)| call.new_text(after))),
    builtin("contains", "string, match", |call| Some(call.text(0)?.contains(call.text(1)?).into())),
    builtin("starts with", "string, match", |call| Some(call.text(0)?.starts_with(call.text(1)?).into())),
    builtin("ends with", "string, match", |call| Some(call.text(0)?.ends_with(call.text(1)?).into())),
    builtin("string join", "list, delimiter? | list, delimiter, prefix, suffix", join),
    builtin("uuid", "", |call| {
        let bits = u128::from(call.random()) << 64 | u128::from(call.random());
        call.new_text(&uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string())
    }),
];

fn substring(call: &mut Call) -> Option<Value> {
    let (text, length) = (call.text(0)?, call.nullable(2, Call::count)?);
    let characters = text.chars().count();
    let start = if call.integer(1)? > characters as i64 { characters } else { call.index(1, characters)? };
    let offset = |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
    let rest = &text[offset(text, start)..];
    call.new_text(length.map_or(rest, |length| &rest[..offset(rest, length)]))
}

/// The text on both sides of the first match, or nothing.
fn around<'a>(call: &mut Call<'a, '_>) -> Option<(&'a str, &'a str)> {
    Some(call.text(0)?.split_once(call.text(1)?).unwrap_or_default())
}

fn join(call: &mut Call) -> Option<Value> {
    let items = call.list(0)?.iter().filter(|item| !item.is_null());
    let parts: Vec<&str> = items.map(|item| call.as_text(item)).collect::<Option<_>>()?;
    let mut extra = |at| call.nullable(at, Call::text).map(Option::unwrap_or_default);
    let (delimiter, prefix, suffix) = (extra(1)?, extra(2)?, extra(3)?);
    let length: usize = parts.iter().map(|part| part.len() + delimiter.len()).sum();
    call.machine.allocate(length + prefix.len() + suffix.len())?;
    Some(Value::text(&[prefix, &parts.join(delimiter), suffix].concat()))
}
