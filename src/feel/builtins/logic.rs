//! Functions on truth and on null.

use super::{Builtin, Call, builtin};
use crate::feel::{LimitError, Value, value};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("not", "negand", |call| {
        let value = call.single(0);
        value.as_bool().map(|truth| (!truth).into()).or_else(|| call.needs("true or false", value))
    }),
    builtin("all", "list...", all),
    builtin("and", "list...", all),
    builtin("any", "list...", any),
    builtin("or", "list...", any),
    builtin("is", "value1, value2? | value1?, value2", is),
    builtin("is defined", "value", |call| Some((!call.any(0).is_null()).into())),
    builtin("get or else", "value, default", |call| Some(call.any(usize::from(call.any(0).is_null())).clone())),
    builtin("assert", "value, condition, cause?", assert),
    builtin("fromAi", "value, description?, type?, schema?, options?", |call| Some(call.any(0).clone())),
];

fn all(call: &mut Call) -> Option<Value> {
    value::all(call.items()?.iter().map(Value::as_bool)).map(Value::Bool)
}

fn any(call: &mut Call) -> Option<Value> {
    value::any(call.items()?.iter().map(Value::as_bool)).map(Value::Bool)
}

fn is(call: &mut Call) -> Option<Value> {
    call.machine.spend_on_comparing(call.any(0), call.any(1))?;
    Some(Value::Bool(match (call.any(0), call.any(1)) {
        (Value::Time(a), Value::Time(b)) => a == b,
        (Value::DateTime(a), Value::DateTime(b)) => a == b,
        (a, b) => a == b,
    }))
}

fn assert(call: &mut Call) -> Option<Value> {
    if call.any(1).is_true() {
        return Some(call.any(0).clone());
    }
    let cause = call.any(2).as_str().unwrap_or("the condition is not true");
    Some(call.machine.stop(LimitError::Assertion(cause[..cause.floor_char_boundary(500)].into())))
}
