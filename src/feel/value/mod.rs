//! The values of FEEL.

mod collections;
mod compare;
mod display;
mod range;
mod text;

use std::sync::Arc;

use compact_str::ToCompactString;

use super::{Date, DateTime, DaysAndTime, Function, Json, Number, Text, Time, YearsAndMonths};
pub use collections::{Context, List};
pub(crate) use collections::{Size, distinct_fields};
pub(crate) use compare::{Comparison, all, any};
pub(crate) use range::Endpoint;
pub use range::Range;
pub use text::SharedText;
pub(crate) use text::{Escapes, unescape};

/// An immutable FEEL value. A clone never copies more than the value's own few bytes.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(SharedText),
    List(List),
    Context(Context),
    Date(Date),
    Time(Time),
    DateTime(DateTime),
    DaysAndTime(DaysAndTime),
    YearsAndMonths(YearsAndMonths),
    Range(Arc<Range>),
    Function(Function),
}

impl Value {
    #[inline]
    pub fn text(text: &str) -> Self {
        Self::Text(SharedText::new(text))
    }

    pub fn list(items: Vec<Value>) -> Self {
        Self::List(List::new(items))
    }

    /// Of two entries with one name, the later value counts.
    pub fn context(entries: impl IntoIterator<Item = (Text, Value)>) -> Self {
        Self::Context(Context::new(distinct_fields(entries.into_iter())))
    }

    /// Reads ISO 8601 text as whichever date, time or duration it is.
    pub fn temporal(text: &str) -> Option<Self> {
        (Date::parse(text).map(Self::Date))
            .or_else(|| DateTime::parse(text).map(Self::DateTime))
            .or_else(|| Time::parse(text).map(Self::Time))
            .or_else(|| Self::duration(text))
    }

    pub(crate) fn duration(text: &str) -> Option<Self> {
        (DaysAndTime::parse(text).map(Self::DaysAndTime))
            .or_else(|| YearsAndMonths::parse(text).map(Self::YearsAndMonths))
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// A whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.to_i64()
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(list) = self { Some(list.as_slice()) } else { None }
    }

    /// A field of a context.
    #[inline]
    pub fn field(&self, name: &str) -> Option<Value> {
        if let Self::Context(context) = self { context.get(name) } else { None }
    }

    /// The fields of a context, in order.
    pub fn entries(&self) -> Option<Vec<(Text, Value)>> {
        if let Self::Context(context) = self { Some(context.entries()) } else { None }
    }

    /// The name of the type, for messages.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "text",
            Self::List(_) => "list",
            Self::Context(_) => "context",
            Self::Date(_) => "date",
            Self::Time(_) => "time",
            Self::DateTime(_) => "date and time",
            Self::DaysAndTime(_) => "days and time duration",
            Self::YearsAndMonths(_) => "years and months duration",
            Self::Range(_) => "range",
            Self::Function(_) => "function",
        }
    }

    /// Non-empty text, or a number as plain decimal text.
    pub fn to_tag(&self) -> Option<Text> {
        match self {
            Self::Text(text) if !text.is_empty() => Some(text.as_str().into()),
            Self::Number(number) => Some(number.to_compact_string()),
            _ => None,
        }
    }

    /// The instant of a date and time, or of the start of a date. Without a zone, it is read as UTC.
    pub fn to_timestamp(&self) -> Option<jiff::Timestamp> {
        match self {
            Self::DateTime(moment) => moment.to_timestamp(),
            Self::Date(date) => DateTime::start_of(*date).to_timestamp(),
            _ => None,
        }
    }

    /// Either kind of duration, in months or in seconds.
    pub fn to_span(&self) -> Option<jiff::Span> {
        match self {
            Self::DaysAndTime(duration) => duration.0.try_into().ok(),
            Self::YearsAndMonths(months) => jiff::Span::new().try_months(months.0).ok(),
            _ => None,
        }
    }

    /// The JSON that a list or context is a view of.
    pub(crate) fn as_json(&self) -> Option<&Json> {
        match self {
            Self::List(list) => list.json(),
            Self::Context(context) => context.json(),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn size(&self) -> Size {
        match self {
            Self::Text(text) => Size { bytes: text.len() as u64, depth: 0 },
            Self::Number(number) => Size { bytes: number.weight(), depth: 0 },
            Self::List(list) => list.size(),
            Self::Context(context) => context.size(),
            Self::Range(range) => range.size,
            Self::Function(function) => function.size(),
            _ => Size::default(),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(Number::scaled(number.into(), 0))
    }
}

impl From<Range> for Value {
    fn from(range: Range) -> Self {
        Self::Range(Arc::new(range))
    }
}

/// A truth of three-valued logic.
impl From<Option<bool>> for Value {
    #[inline]
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Bool)
    }
}
