//! Counts steps and memory. Work is charged where it can grow past the size of the source text.

use super::Machine;
use crate::feel::{
    Context, LimitError, List, Value,
    limits::{MAX_BYTES, MAX_STEPS, MAX_VALUE_DEPTH},
    value::Size,
};

/// What an evaluation may still use.
#[derive(Clone, Copy)]
pub(in crate::feel) struct Budget {
    steps: u64,
    bytes: u64,
    /// For copies that only buy speed. They count apart, so that they never decide whether an evaluation stops.
    spare_bytes: u64,
}

impl Budget {
    pub const FULL: Self = Self { steps: MAX_STEPS, bytes: MAX_BYTES, spare_bytes: 16 << 20 };
    /// For constants at load. What costs more is left to be evaluated when it is used.
    pub const FOLDING: Self = Self { steps: 200_000, bytes: 8 << 20, spare_bytes: 0 };

    /// Charges text or a long number, which is copied out of JSON each time that it is read.
    #[inline(always)]
    pub(in crate::feel) fn decode(&mut self, value: &Value) {
        match value {
            Value::Text(text) => self.owe(text.len() as u64 / TEXT_PER_STEP),
            Value::Number(number) => self.owe(number.weight() / STRUCTURE_PER_STEP),
            _ => {}
        }
    }

    /// Charges a look-up among many fields.
    #[inline]
    pub(super) fn search(&mut self, context: &Context) {
        self.owe((context.search_length() / FIELDS_PER_STEP) as u64);
    }

    /// A charge without a check. If it empties the budget, the next `spend` stops the machine.
    #[inline(always)]
    fn owe(&mut self, steps: u64) {
        self.steps = self.steps.saturating_sub(steps);
    }
}

/// Fields that one step of a look-up passes.
const FIELDS_PER_STEP: usize = 16;
/// Bytes of text that one step scans or copies.
const TEXT_PER_STEP: u64 = 64;
/// Bytes of a list or context that one step compares or writes.
const STRUCTURE_PER_STEP: u64 = 8;

impl Machine<'_> {
    #[cold]
    pub(in crate::feel) fn stop(&mut self, error: LimitError) -> Value {
        self.stopped.get_or_insert(error);
        self.budget = Budget { steps: 0, bytes: 0, spare_bytes: 0 };
        Value::Null
    }

    /// Like every charge, None if the machine has to stop.
    #[inline]
    pub(in crate::feel) fn spend(&mut self, steps: u64) -> Option<()> {
        if steps >= self.budget.steps {
            self.stop(LimitError::Steps);
            return None;
        }
        self.budget.steps -= steps;
        Some(())
    }

    /// Charges memory before it is taken.
    #[inline]
    pub(in crate::feel) fn allocate(&mut self, bytes: usize) -> Option<()> {
        let Some(left) = self.budget.bytes.checked_sub(bytes as u64) else {
            self.stop(LimitError::Memory);
            return None;
        };
        self.budget.bytes = left;
        Some(())
    }

    /// Charges a copy that only buys speed; `false` if it is not to be made.
    pub(in crate::feel) fn spare(&mut self, bytes: u64) -> bool {
        self.budget.spare_bytes.checked_sub(bytes).map(|left| self.budget.spare_bytes = left).is_some()
    }

    pub(in crate::feel) fn allocate_items(&mut self, count: usize) -> Option<()> {
        self.allocate(count.saturating_mul(size_of::<Value>()))
    }

    #[inline]
    pub(in crate::feel) fn spend_on_text(&mut self, text: &str) -> Option<()> {
        self.spend(text.len() as u64 / TEXT_PER_STEP)
    }

    /// Charges decoding and visiting each item.
    #[inline]
    pub(in crate::feel) fn spend_on_items(&mut self, list: &List) -> Option<()> {
        self.spend(list.len() as u64 + list.json().map_or(0, |json| json.as_str().len() as u64 / TEXT_PER_STEP))
    }

    #[inline]
    pub(in crate::feel) fn items<'l>(&mut self, list: &'l List) -> Option<&'l [Value]> {
        self.spend_on_items(list).map(|()| list.as_slice())
    }

    /// Charges a visit to every part of the value.
    #[inline]
    pub(in crate::feel) fn spend_on_all_of(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::Text(text) => self.spend_on_text(text),
            other => self.spend(other.size().bytes / STRUCTURE_PER_STEP),
        }
    }

    /// Charges a comparison, which looks at no more than both values, and at nothing if their types differ.
    #[inline(always)]
    pub(in crate::feel) fn spend_on_comparing(&mut self, a: &Value, b: &Value) -> Option<()> {
        match (a, b) {
            (Value::Text(a), Value::Text(b)) => self.spend(a.len().min(b.len()) as u64 / TEXT_PER_STEP),
            (Value::List(a), Value::List(b)) if a.len() != b.len() => Some(()),
            (Value::List(_), Value::List(_)) | (Value::Context(_), Value::Context(_)) | (_, Value::Range(_)) => {
                self.spend_on_all_of(a)?;
                self.spend_on_all_of(b)
            }
            _ => Some(()),
        }
    }

    /// Charges the value that was just made, not counting the older values in it, and checks its whole size.
    #[inline]
    pub(in crate::feel) fn built(&mut self, value: Value) -> Value {
        let charged = match &value {
            Value::Text(text) => self.allocate(text.len()),
            Value::List(list) => self.allocate_items(list.len()),
            Value::Context(context) => self.allocate_items(context.width() * 2),
            Value::Range(_) | Value::Function(_) => self.allocate_items(3),
            _ => return value,
        };
        charged.and_then(|()| self.check_size(value.size())).map_or(Value::Null, |()| value)
    }

    /// Values share their parts, so a small one can stand for more than could ever be compared or written out.
    #[inline]
    pub(super) fn check_size(&mut self, size: Size) -> Option<()> {
        if size.bytes <= MAX_BYTES && size.depth <= MAX_VALUE_DEPTH {
            return Some(());
        }
        self.stop(if size.depth > MAX_VALUE_DEPTH { LimitError::Depth } else { LimitError::Memory });
        None
    }
}
