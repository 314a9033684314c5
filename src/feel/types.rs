//! The types that `instance of` and typed parameters name.

use super::{DateTime, Text, Value};

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    Any,
    /// Every value with this `Value::type_name`.
    Simple(&'static str),
    List(Box<Type>),
    Range(Box<Type>),
    Context(Vec<(Text, Type)>),
    /// A function that takes arguments of these types. A definition does not declare its result.
    Function(Vec<Type>),
}

/// The names of types without parameters, with older spellings, each with its `Value::type_name`.
pub(super) const SIMPLE_TYPES: [(&str, &str); 19] = [
    ("Null", "null"),
    ("boolean", "boolean"),
    ("number", "number"),
    ("string", "text"),
    ("list", "list"),
    ("context", "context"),
    ("range", "range"),
    ("function", "function"),
    ("date", "date"),
    ("time", "time"),
    ("date and time", "date and time"),
    ("dateTime", "date and time"),
    ("date time", "date and time"),
    ("days and time duration", "days and time duration"),
    ("dayTimeDuration", "days and time duration"),
    ("day-time-duration", "days and time duration"),
    ("years and months duration", "years and months duration"),
    ("yearMonthDuration", "years and months duration"),
    ("year-month-duration", "years and months duration"),
];

impl Type {
    /// `instance of`. Null is an instance only of `Null`, though it fits inside a list or context of any type.
    pub(super) fn has_instance(&self, value: &Value) -> bool {
        if value.is_null() { *self == Self::Simple("null") } else { self.fits(value) }
    }

    fn fits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Any, _) | (_, Value::Null) => true,
            (Self::Simple(name), _) => *name == value.type_name(),
            (Self::List(item), Value::List(list)) => list.iter().all(|value| item.fits(&value)),
            (Self::Range(point), Value::Range(range)) => point.fits(&range.start.value) && point.fits(&range.end.value),
            (Self::Context(fields), Value::Context(context)) => {
                fields.iter().all(|(name, field)| context.get(name).is_some_and(|value| field.fits(&value)))
            }
            (Self::Function(arguments), Value::Function(function)) => function.accepts(arguments),
            _ => false,
        }
    }

    /// Whether every value of the other type is one of this.
    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Simple("null")) => true,
            (Self::List(a), Self::List(b)) | (Self::Range(a), Self::Range(b)) => a.includes(b),
            (Self::Context(wanted), Self::Context(given)) => {
                wanted.iter().all(|(name, a)| given.iter().any(|(other, b)| name == other && a.includes(b)))
            }
            (Self::Function(a), Self::Function(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| b.includes(a)),
            (Self::Simple("list"), Self::List(_))
            | (Self::Simple("range"), Self::Range(_))
            | (Self::Simple("context"), Self::Context(_))
            | (Self::Simple("function"), Self::Function(_)) => true,
            _ => self == other,
        }
    }

    /// The value as an argument of this type, by the standard's conversions: to and from a list of one item, and
    /// from a date to its midnight in UTC.
    pub(super) fn convert(&self, value: &Value) -> Option<Value> {
        if self.fits(value) {
            return Some(value.clone());
        }
        let converted = match value {
            Value::List(list) if list.len() == 1 => list.get(0)?,
            Value::Date(date) if *self == Self::Simple("date and time") => Value::DateTime(DateTime::start_of(*date)),
            _ => Value::list(vec![value.clone()]),
        };
        self.fits(&converted).then_some(converted)
    }

    /// Whether a check looks inside the value.
    pub(super) fn is_deep(&self) -> bool {
        matches!(self, Self::List(_) | Self::Context(_))
    }
}
