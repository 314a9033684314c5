//! Equality and order in three-valued logic: None is FEEL's null, "cannot be compared".

use std::{cmp::Ordering, io::Write};

use super::{Endpoint, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    pub(crate) const ALL: [Self; 6] =
        [Self::Equal, Self::NotEqual, Self::Less, Self::AtMost, Self::Greater, Self::AtLeast];

    pub(crate) fn symbol(self) -> &'static str {
        ["=", "!=", "<", "<=", ">", ">="][self as usize]
    }

    #[inline]
    pub(crate) fn test(self, a: &Value, b: &Value) -> Option<bool> {
        match self {
            Self::Equal => a.equals(b),
            Self::NotEqual => a.equals(b).map(|equal| !equal),
            Self::Less => a.order(b).map(Ordering::is_lt),
            Self::AtMost => a.order(b).map(Ordering::is_le),
            Self::Greater => a.order(b).map(Ordering::is_gt),
            Self::AtLeast => a.order(b).map(Ordering::is_ge),
        }
    }
}

/// Three-valued `and`.
pub(crate) fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    any(truths.into_iter().map(|truth| truth.map(|truth| !truth))).map(|truth| !truth)
}

/// Three-valued `or`.
pub(crate) fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

/// The standard's test suite has times equal if they fall in the same millisecond.
fn millisecond(nanos: i128) -> i128 {
    nanos.div_euclid(1_000_000)
}

impl Value {
    /// FEEL's `=`.
    #[inline]
    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => Some(a.as_str() == b.as_str()),
            (Self::Number(a), Self::Number(b)) => Some(a == b),
            (Self::Bool(a), Self::Bool(b)) => Some(a == b),
            (Self::Null, other) | (other, Self::Null) => Some(other.is_null()),
            _ => self.equals_composite(other),
        }
    }

    fn equals_composite(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::List(a), Self::List(b)) => Some(a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a == b)),
            (Self::Context(a), Self::Context(b)) => Some(a.sorted_entries() == b.sorted_entries()),
            (Self::Range(a), Self::Range(b)) => {
                let same = |a: &Endpoint, b: &Endpoint| a.included == b.included && a.value == b.value;
                Some(a.comparison == b.comparison && same(&a.start, &b.start) && same(&a.end, &b.end))
            }
            (Self::Function(a), Self::Function(b)) => Some(a.is(b)),
            (Self::Time(_) | Self::DateTime(_), _) => {
                self.positions(other).map(|(a, b)| millisecond(a) == millisecond(b))
            }
            _ => self.order(other).map(Ordering::is_eq),
        }
    }

    /// The order of `<`, which holds between values of one type.
    #[inline]
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.as_str().cmp(b)),
            (Self::Date(a), Self::Date(b)) => Some(a.cmp(b)),
            (Self::DaysAndTime(a), Self::DaysAndTime(b)) => Some(a.cmp(b)),
            (Self::YearsAndMonths(a), Self::YearsAndMonths(b)) => Some(a.cmp(b)),
            _ => self.positions(other).map(|(a, b)| a.cmp(&b)),
        }
    }

    /// Two times, or two dates with times, on one line of nanoseconds. Both need a zone, or neither.
    pub(crate) fn positions(&self, other: &Self) -> Option<(i128, i128)> {
        let (a, b) = match (self, other) {
            (Self::Time(a), Self::Time(b)) => (a.position(), b.position()),
            (Self::DateTime(a), Self::DateTime(b)) => (a.position(), b.position()),
            _ => return None,
        };
        (a.1 == b.1).then_some((a.0, b.0))
    }

    /// A number that is no greater than that of any value which this one is at most. `None` for a type without order.
    pub fn order_key(&self) -> Option<u64> {
        let size = match self {
            Self::Text(text) => {
                let mut bytes = text.as_str().bytes();
                return Some(u64::from_be_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))));
            }
            // Parsing rounds correctly, and so keeps the order.
            Self::Number(number) => number.to_string().parse().ok()?,
            Self::Date(date) => date.days() as f64,
            Self::Time(time) => time.position().0 as f64,
            Self::DateTime(moment) => moment.position().0 as f64,
            Self::DaysAndTime(length) => length.nanos() as f64,
            Self::YearsAndMonths(length) => length.0 as f64,
            _ => return None,
        };
        // A float's bits grow with its distance from zero, on either side.
        let distance = f64::abs(size).to_bits();
        Some(if size < 0.0 { (1 << 63) - distance } else { (1 << 63) + distance })
    }

    /// Appends bytes that are the same for any two values for which `=` is true.
    pub fn equality_key(&self, out: &mut Vec<u8>) {
        fn text(out: &mut Vec<u8>, text: &str) {
            out.push(b's');
            out.extend_from_slice(text.as_bytes());
            // No UTF-8 text holds this byte.
            out.push(0xff);
        }
        match self {
            Self::Text(value) => text(out, value),
            Self::Time(time) => _ = write!(out, "t{};", millisecond(time.position().0)),
            Self::DateTime(moment) => _ = write!(out, "m{};", millisecond(moment.position().0)),
            Self::List(list) => {
                out.push(b'[');
                list.iter().for_each(|item| item.equality_key(out));
                out.push(b']');
            }
            Self::Context(context) => {
                out.push(b'{');
                for (name, value) in context.sorted_entries() {
                    text(out, &name);
                    value.equality_key(out);
                }
                out.push(b'}');
            }
            Self::Range(range) => {
                out.push(b'r');
                range.start.value.equality_key(out);
                range.end.value.equality_key(out);
            }
            other => _ = write!(out, "={other};"),
        }
    }
}

/// Whether FEEL's `=` is true.
impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.equals(other) == Some(true)
    }
}
