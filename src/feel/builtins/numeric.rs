//! Functions on numbers and on lists of numbers.

use super::{Builtin, Call, builtin};
use crate::feel::{
    Number, Value,
    eval::{SERIES_STEPS, negated},
    number::Rounding,
    tree::Operator,
};

/// Steps for a square root, and for a remainder of wide numbers.
const LONG_DIVISION_STEPS: u64 = 200;
/// The scales that decimal128 has.
const SCALES: std::ops::RangeInclusive<i64> = -6111..=6176;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("decimal", "n, scale", |call| round(call, Rounding::HalfEven)),
    builtin("floor", "n, scale?", |call| round(call, Rounding::Floor)),
    builtin("ceiling", "n, scale?", |call| round(call, Rounding::Ceiling)),
    builtin("round up", "n, scale?", |call| round(call, Rounding::Up)),
    builtin("round down", "n, scale?", |call| round(call, Rounding::Down)),
    builtin("round half up", "n, scale?", |call| round(call, Rounding::HalfUp)),
    builtin("round half down", "n, scale?", |call| round(call, Rounding::HalfDown)),
    builtin("abs", "n", abs),
    builtin("modulo", "dividend, divisor", |call| {
        let (dividend, divisor) = (call.number(0)?, call.number(1)?);
        modulo(call, dividend, divisor).map(Value::Number)
    }),
    builtin("sqrt", "number", |call| costly(call, LONG_DIVISION_STEPS, Number::sqrt)),
    builtin("log", "number", |call| costly(call, SERIES_STEPS, Number::ln)),
    builtin("exp", "number", |call| costly(call, SERIES_STEPS, Number::exp)),
    builtin("odd", "number", |call| has_parity(call, 1)),
    builtin("even", "number", |call| has_parity(call, 0)),
    builtin("random number", "", |call| {
        Some(Value::Number(Number::scaled((call.random() % 10u64.pow(15)).into(), 15)))
    }),
    builtin("sum", "list...", |call| numbers(call).and_then(|all| fold(call, Operator::Add, &all)).map(Value::Number)),
    builtin("product", "list...", |call| {
        numbers(call).and_then(|all| fold(call, Operator::Multiply, &all)).map(Value::Number)
    }),
    builtin("mean", "list...", |call| numbers(call).and_then(|all| mean(call, &all)).map(Value::Number)),
    builtin("median", "list...", median),
    builtin("stddev", "list...", stddev),
    builtin("mode", "list...", mode),
];

fn round(call: &mut Call, rounding: Rounding) -> Option<Value> {
    let (number, scale) = (call.number(0)?, call.optional(1, Call::integer)?.unwrap_or(0));
    if !SCALES.contains(&scale) {
        return call.needs("a scale from -6111 to 6176", call.any(1));
    }
    number.round(scale as i16, rounding).map(Value::Number)
}

fn abs(call: &mut Call) -> Option<Value> {
    let value = call.single(0);
    let Some(opposite) = negated(value) else { return call.needs("a number or a duration", value) };
    Some(if value.order(&opposite)?.is_lt() { opposite } else { value.clone() })
}

fn modulo(call: &mut Call, dividend: &Number, divisor: &Number) -> Option<Number> {
    if dividend.is_wide() || divisor.is_wide() {
        call.machine.spend(LONG_DIVISION_STEPS + dividend.weight())?;
    }
    dividend.modulo(divisor)
}

fn costly(call: &mut Call, steps: u64, function: fn(&Number) -> Option<Number>) -> Option<Value> {
    call.machine.spend(steps)?;
    function(call.number(0)?).map(Value::Number)
}

fn has_parity(call: &mut Call, parity: i64) -> Option<Value> {
    let number = call.number(0)?;
    Some((modulo(call, number, &2.into())? == parity.into()).into())
}

fn numbers<'a>(call: &mut Call<'a, '_>) -> Option<Vec<&'a Number>> {
    let items = call.items()?;
    let mut numbers = Vec::with_capacity(items.len());
    for item in items {
        numbers.push(item.as_number().or_else(|| call.needs("numbers", item))?);
    }
    Some(numbers)
}

fn sorted_numbers<'a>(call: &mut Call<'a, '_>) -> Option<Vec<&'a Number>> {
    let mut numbers = numbers(call)?;
    call.machine.spend(numbers.len() as u64 * u64::from(numbers.len().max(1).ilog2()) / 4)?;
    numbers.sort_unstable();
    Some(numbers)
}

fn fold(call: &mut Call, operator: Operator, numbers: &[&Number]) -> Option<Number> {
    let mut result = (*numbers.first()?).clone();
    for number in &numbers[1..] {
        result = match operator.on_words(&result, number) {
            Some(small) => small,
            None => call.machine.numbers(operator, &result, number)?,
        };
    }
    Some(result)
}

fn mean(call: &mut Call, numbers: &[&Number]) -> Option<Number> {
    fold(call, Operator::Add, numbers)?.over(&(numbers.len() as i64).into())
}

fn median(call: &mut Call) -> Option<Value> {
    let numbers = sorted_numbers(call)?;
    mean(call, &numbers[numbers.len().checked_sub(1)? / 2..=numbers.len() / 2]).map(Value::Number)
}

/// The standard deviation of a sample.
fn stddev(call: &mut Call) -> Option<Value> {
    let numbers = numbers(call)?;
    let mean = mean(call, &numbers)?;
    call.machine.spend(LONG_DIVISION_STEPS)?;
    let square = |number| {
        let deviation = call.machine.numbers(Operator::Subtract, number, &mean)?;
        deviation.times(&deviation)
    };
    let squares: Vec<Number> = numbers.iter().copied().map(square).collect::<Option<_>>()?;
    fold(call, Operator::Add, &squares.iter().collect::<Vec<_>>())?
        .over(&(numbers.len() as i64 - 1).into())?
        .sqrt()
        .map(Value::Number)
}

fn mode(call: &mut Call) -> Option<Value> {
    let numbers = sorted_numbers(call)?;
    let runs = || numbers.chunk_by(|a, b| a == b);
    let longest = runs().map(<[_]>::len).max();
    call.new_list(runs().filter(|run| Some(run.len()) == longest).map(|run| Value::Number(run[0].clone())))
}
