//! Functions on contexts.

use super::{Builtin, Call, builtin};
use crate::feel::{Text, Value, limits::MAX_VALUE_DEPTH};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("get value", "m, key | context, key | context, keys", get_value),
    builtin("get entries", "m | context", get_entries),
    builtin("context", "entries", from_entries),
    builtin("context put", "context, keys, value", put),
    builtin("context put", "context, key, value", |call| call.text(1).and_then(|_| put(call))),
    builtin("put", "context, key, value", put),
    builtin("context merge", "contexts...", merge),
    builtin("put all", "contexts...", merge),
];

/// One key, or a path of them.
fn keys<'a>(call: &mut Call<'a, '_>) -> Option<Vec<&'a str>> {
    let keys = call.list(1).filter(|keys| (1..=MAX_VALUE_DEPTH).contains(&keys.len()))?;
    keys.iter().map(|key| call.as_text(key)).collect()
}

fn get_value(call: &mut Call) -> Option<Value> {
    keys(call)?.into_iter().try_fold(call.single(0).clone(), |owner, key| {
        call.context(&owner)?;
        Some(call.machine.field_of(&owner, key))
    })
}

fn get_entries(call: &mut Call) -> Option<Value> {
    let context = call.single(0);
    let entries = call.entries(context)?;
    let pair =
        |(key, value): (Text, Value)| call.new_context([("key".into(), Value::text(&key)), ("value".into(), value)]);
    let pairs: Vec<Value> = entries.into_iter().map(pair).collect::<Option<_>>()?;
    call.new_list(pairs)
}

fn from_entries(call: &mut Call) -> Option<Value> {
    let pairs = call.list(0)?;
    let mut entries = Vec::with_capacity(pairs.len());
    for pair in pairs {
        let (Some(Value::Text(key)), Some(value)) = (pair.field("key"), pair.field("value")) else {
            return call.needs("contexts with a text `key` and a `value`", pair);
        };
        call.machine.allocate(key.len() + value.as_str().map_or(0, str::len))?;
        entries.push((key.as_str().into(), value));
    }
    let context = call.new_context(entries)?;
    if call.context(&context)?.width() < pairs.len() {
        call.fail(|| "needs keys that differ".into())
    } else {
        Some(context)
    }
}

fn put(call: &mut Call) -> Option<Value> {
    let (context, keys) = (call.single(0), keys(call)?);
    put_at(call, context, &keys)
}

/// A context that is missing on the way is created.
fn put_at(call: &mut Call, owner: &Value, keys: &[&str]) -> Option<Value> {
    let Some((key, deeper)) = keys.split_first() else { return Some(call.any(2).clone()) };
    let entries = call.entries(owner)?;
    let value = put_at(call, &owner.field(key).unwrap_or_else(|| Value::context([])), deeper)?;
    call.new_context(entries.into_iter().chain([(Text::from(*key), value)]))
}

fn merge(call: &mut Call) -> Option<Value> {
    let mut entries = Vec::new();
    for context in call.items()? {
        let more = call.entries(context)?;
        call.machine.allocate_items(more.len())?;
        entries.extend(more);
    }
    call.new_context(entries)
}
