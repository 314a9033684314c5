//! Counts steps and memory. Work is charged where it can grow past the size of the source text.

use super::Machine;
use crate::feel::{
    LimitError, Value,
    limits::{MAX_BYTES, MAX_STEPS, MAX_VALUE_DEPTH},
    value::Size,
};

/// What an evaluation may still use.
#[derive(Clone, Copy)]
pub(in crate::feel) struct Budget {
    steps: u64,
    bytes: u64,
}

impl Budget {
    pub const FULL: Self = Self { steps: MAX_STEPS, bytes: MAX_BYTES };
    /// For constants at load. What costs more is left to be evaluated when it is used.
    pub const FOLDING: Self = Self { steps: 200_000, bytes: 8 << 20 };
}

/// Bytes of text that one step scans or copies.
const TEXT_PER_STEP: u64 = 64;
/// Bytes of a list or context that one step compares or writes.
const STRUCTURE_PER_STEP: u64 = 8;

impl Machine<'_> {
    pub(in crate::feel) fn budget(&self) -> Budget {
        self.budget
    }

    #[cold]
    pub(in crate::feel) fn stop(&mut self, error: LimitError) -> Value {
        self.stopped.get_or_insert(error);
        self.budget = Budget { steps: 0, bytes: 0 };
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

    pub(in crate::feel) fn allocate_items(&mut self, count: usize) -> Option<()> {
        self.allocate(count.saturating_mul(size_of::<Value>()))
    }

    #[inline]
    pub(in crate::feel) fn spend_on_text(&mut self, text: &str) -> Option<()> {
        self.spend(text.len() as u64 / TEXT_PER_STEP)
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
    #[inline]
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
