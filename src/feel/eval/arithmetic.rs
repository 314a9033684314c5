//! `+`, `-`, `*`, `/` and `**` on numbers, text, dates, times and durations.

use super::Machine;
use crate::feel::{
    DateTime, DaysAndTime, LimitError, Number, SharedText, Value, YearsAndMonths,
    tree::{Node, Operator},
};

/// Steps for arithmetic past a machine word, for a power by multiplication, and for a series.
const WIDE_STEPS: u64 = 10;
const POWER_STEPS: u64 = 100;
pub(in crate::feel) const SERIES_STEPS: u64 = 5_000;

impl Operator {
    /// The result, if it and both numbers fit a machine word.
    #[inline(always)]
    pub(in crate::feel) fn on_words(self, a: &Number, b: &Number) -> Option<Number> {
        match self {
            Self::Add => a.small_sum(b, 1),
            Self::Subtract => a.small_sum(b, -1),
            Self::Multiply => a.small_product(b),
            _ => None,
        }
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn negate(&mut self, operand: &Node) -> Value {
        let value = self.eval(operand);
        negated(&value).unwrap_or_else(|| self.null(|| format!("cannot negate {}", value.describe())))
    }

    #[inline(never)]
    pub(super) fn arithmetic(&mut self, operators: &[Operator], operands: &[Node]) -> Value {
        let ([before @ .., operator], [earlier @ .., right]) = (operators, operands) else { return Value::Null };
        let (left, a) =
            (&earlier[0], if before.is_empty() { self.fetch(&earlier[0]) } else { Some(self.chain(before, earlier)) });
        let b = self.fetch(right);
        let (a, b) = (self.view(left, &a), self.view(right, &b));
        self.apply(*operator, a, b)
    }

    /// A longer chain is a loop, so that its length takes no stack.
    fn chain(&mut self, operators: &[Operator], operands: &[Node]) -> Value {
        let mut result = self.arithmetic(&operators[..1], &operands[..2]);
        for (operator, operand) in operators[1..].iter().zip(&operands[2..]) {
            let fetched = self.fetch(operand);
            let right = self.view(operand, &fetched);
            result = self.apply(*operator, &result, right);
        }
        result
    }

    #[inline(always)]
    fn apply(&mut self, operator: Operator, a: &Value, b: &Value) -> Value {
        let small = match (operator, a, b) {
            (_, Value::Number(a), Value::Number(b)) => operator.on_words(a, b),
            (Operator::Add | Operator::Join, Value::Text(a), Value::Text(b)) => return self.join(a, b),
            _ => None,
        };
        match small {
            Some(number) => Value::Number(number),
            None => self.apply_to_any(operator, a, b),
        }
    }

    fn apply_to_any(&mut self, operator: Operator, a: &Value, b: &Value) -> Value {
        use Operator::*;
        let result = match (operator, a, b) {
            (_, Value::Number(a), Value::Number(b)) => self.numbers(operator, a, b).map(Value::Number),

            (Join, Value::Text(a), Value::Number(_)) => b.to_tag().map(|b| self.join(a, &b)),
            (Join, Value::Number(_), Value::Text(b)) => a.to_tag().map(|a| self.join(&a, b)),
            (Add | Join, ..) => shifted(a, b).or_else(|| shifted(b, a)),
            (Subtract, ..) => distance(a, b).or_else(|| shifted(a, &negated(b)?)),
            (Multiply, duration, Value::Number(factor)) | (Multiply, Value::Number(factor), duration) => {
                scaled(duration, |units| units.times(factor))
            }
            (Divide, duration, Value::Number(divisor)) => scaled(duration, |units| units.over(divisor)),
            (Divide, ..) if a.type_name() == b.type_name() => ratio(a, b),
            _ => None,
        };
        result.unwrap_or_else(|| self.null(|| refusal(operator, a, b)))
    }

    #[inline]
    fn join(&mut self, a: &str, b: &str) -> Value {
        if self.allocate(a.len() + b.len()).is_some() { Value::Text(SharedText::joined(a, b)) } else { Value::Null }
    }

    #[inline]
    pub(in crate::feel) fn numbers(&mut self, operator: Operator, a: &Number, b: &Number) -> Option<Number> {
        let result = match operator {
            Operator::Add | Operator::Join => a.plus(b),
            Operator::Subtract => a.minus(b),
            Operator::Multiply => a.times(b),
            Operator::Divide => a.over(b),
            Operator::Power => self.power(a, b),
        }?;
        if result.is_wide() || a.is_wide() || b.is_wide() {
            self.spend(WIDE_STEPS)?;
        }
        Some(result)
    }

    fn power(&mut self, base: &Number, exponent: &Number) -> Option<Number> {
        self.spend(if exponent.small_exponent().is_some() { POWER_STEPS } else { 2 * SERIES_STEPS })?;
        let undefined = base.is_zero() || (base.is_negative() && !exponent.is_whole());
        let result = base.pow(exponent);
        if result.is_none() && !undefined {
            self.stop(LimitError::Power);
        }
        result
    }
}

fn refusal(operator: Operator, a: &Value, b: &Value) -> String {
    let (a, b) = (a.describe(), b.describe());
    match operator {
        Operator::Add | Operator::Join => format!("cannot add {a} and {b}"),
        Operator::Subtract => format!("cannot subtract {b} from {a}"),
        Operator::Multiply => format!("cannot multiply {a} by {b}"),
        Operator::Divide => format!("cannot divide {a} by {b}"),
        Operator::Power => format!("cannot raise {a} to the power of {b}"),
    }
}

pub(in crate::feel) fn negated(value: &Value) -> Option<Value> {
    match value {
        Value::Number(number) => Some(Value::Number(number.negated())),
        Value::DaysAndTime(length) => length.0.checked_neg().map(|length| Value::DaysAndTime(DaysAndTime(length))),
        Value::YearsAndMonths(months) => {
            months.0.checked_neg().map(|months| Value::YearsAndMonths(YearsAndMonths(months)))
        }
        _ => None,
    }
}

/// A temporal value plus a duration.
fn shifted(value: &Value, duration: &Value) -> Option<Value> {
    Some(match (value, duration) {
        (Value::DateTime(moment), Value::DaysAndTime(length)) => Value::DateTime(moment.plus(*length)?),
        (Value::DateTime(moment), Value::YearsAndMonths(months)) => Value::DateTime(moment.plus_months(months.0)?),
        (Value::Date(date), Value::DaysAndTime(length)) => Value::Date(DateTime::start_of(*date).plus(*length)?.date),
        (Value::Date(date), Value::YearsAndMonths(months)) => Value::Date(date.plus_months(months.0)?),
        (Value::Time(time), Value::DaysAndTime(length)) => Value::Time(time.plus(*length)),
        (Value::DaysAndTime(a), Value::DaysAndTime(b)) => Value::DaysAndTime(DaysAndTime(a.0.checked_add(b.0)?)),
        (Value::YearsAndMonths(a), Value::YearsAndMonths(b)) => {
            Value::YearsAndMonths(YearsAndMonths(a.0.checked_add(b.0)?))
        }
        _ => return None,
    })
}

/// The time from `b` to `a`.
fn distance(a: &Value, b: &Value) -> Option<Value> {
    let start = |date| Value::DateTime(DateTime::start_of(date));
    let (a, b) = match (a, b) {
        (Value::Date(a), _) => return distance(&start(*a), b),
        (_, Value::Date(b)) => return distance(a, &start(*b)),
        _ => a.positions(b)?,
    };
    DaysAndTime::from_nanos(a - b).map(Value::DaysAndTime)
}

/// A duration in nanoseconds or in months.
fn units(duration: &Value) -> Option<Number> {
    match duration {
        Value::DaysAndTime(length) => Some(Number::scaled(length.nanos(), 0)),
        Value::YearsAndMonths(months) => Some(months.0.into()),
        _ => None,
    }
}

fn scaled(duration: &Value, scale: impl FnOnce(Number) -> Option<Number>) -> Option<Value> {
    let units = scale(units(duration)?)?.truncated()?;
    match duration {
        Value::DaysAndTime(_) => DaysAndTime::from_nanos(units).map(Value::DaysAndTime),
        _ => Some(Value::YearsAndMonths(YearsAndMonths(units.try_into().ok()?))),
    }
}

fn ratio(a: &Value, b: &Value) -> Option<Value> {
    units(a)?.over(&units(b)?).map(Value::Number)
}
