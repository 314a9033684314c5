//! Functions that turn values into text, and text into values.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Builtin, Call, builtin};
use crate::feel::{Expression, Json, Number, Options, Value, json, syntax};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("string", "from", |call| match call.any(0) {
        Value::Null => None,
        text @ Value::Text(_) => Some(text.clone()),
        other => call.machine.spend_on_all_of(other).and_then(|()| call.new_text(&other.to_plain_text())),
    }),
    builtin("number", "from, grouping separator?, decimal separator?", number),
    builtin("range", "from", range),
    builtin("to json", "value", |call| {
        call.machine.spend_on_all_of(call.any(0))?;
        let mut text = String::new();
        json::write_value(&mut text, call.any(0), true);
        call.new_text(&text)
    }),
    builtin("from json", "value", |call| {
        let text = call.text(0)?;
        // The copy and its index.
        call.machine.allocate(text.len() * 4)?;
        let parsed = Json::parse(text.to_owned().into());
        parsed.map_or_else(|error| call.fail(|| format!("needs JSON: {error}")), |json| Some(json.value()))
    }),
    builtin("to base64", "value", |call| call.text(0).and_then(|text| call.new_text(&BASE64_STANDARD.encode(text)))),
    builtin("from base64", "value", |call| {
        let bytes = BASE64_STANDARD.decode(call.text(0)?).ok()?;
        call.new_text(std::str::from_utf8(&bytes).ok()?)
    }),
];

fn number(call: &mut Call) -> Option<Value> {
    if let [number @ Value::Number(_)] = call.arguments {
        return Some(number.clone());
    }
    let (text, grouping, decimal) = (call.text(0)?, call.nullable(1, Call::text)?, call.nullable(2, Call::text)?);
    let known = matches!(grouping, None | Some(" " | "," | ".")) && matches!(decimal, None | Some("," | "."));
    if !known || (grouping.is_some() && grouping == decimal) {
        return call
            .fail(|| r#"needs two different separators: " ", "," or "." for groups, "," or "." for decimals"#.into());
    }
    call.machine.spend(text.len() as u64 / 8)?;
    let number = match (grouping, decimal) {
        (None, None) => Number::parse(text),
        _ => Number::parse(&text.replace(grouping.unwrap_or_default(), "").replace(decimal.unwrap_or("."), ".")),
    };
    number.map(Value::Number).or_else(|| call.needs("the text of a number", call.any(0)))
}

fn range(call: &mut Call) -> Option<Value> {
    const PARSING_STEPS: u64 = 1_000;
    let text = call.text(0)?;
    call.machine.spend(PARSING_STEPS + 4 * text.len() as u64)?;
    if !syntax::is_range_literal(text) {
        return call.needs(r#"an interval between two literals, such as "[1..5)""#, call.any(0));
    }
    let expression = Expression::compile(text, &Options::default()).ok()?;
    let value @ Value::Range(range) = expression.as_constant()? else { return None };
    range.start.value.order(&range.end.value)?.is_le().then(|| value.clone())
}
