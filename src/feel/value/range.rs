//! Ranges, written as an interval (`[1..5)`) or as a comparison (`< 5`).

use super::{Comparison, Size, Value, all};

/// A set of values that `in` can test.
#[derive(Clone)]
pub struct Range {
    pub(crate) start: Endpoint,
    pub(crate) end: Endpoint,
    /// Set if the range was written as a comparison. Its missing end is then unbounded, not unknown.
    pub(crate) comparison: Option<Comparison>,
    pub(super) size: Size,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Endpoint {
    pub value: Value,
    pub included: bool,
}

impl Range {
    pub(crate) fn new(start: Endpoint, end: Endpoint) -> Self {
        Self { size: Size::around([&start.value, &end.value]), start, end, comparison: None }
    }

    pub(crate) fn from_comparison(comparison: Comparison, value: Value) -> Self {
        use Comparison::*;
        let bound = Endpoint { value, included: matches!(comparison, Equal | AtMost | AtLeast) };
        let (start, end) = match comparison {
            Less | AtMost => (Endpoint::default(), bound),
            Greater | AtLeast => (bound, Endpoint::default()),
            Equal | NotEqual => (bound.clone(), bound),
        };
        Self { comparison: Some(comparison), ..Self::new(start, end) }
    }

    /// The operand of a range that was written as a comparison.
    pub(super) fn bound(&self) -> &Value {
        if self.start.value.is_null() { &self.end.value } else { &self.start.value }
    }

    pub(crate) fn contains(&self, value: &Value) -> Option<bool> {
        if let Some(comparison) = self.comparison {
            return comparison.test(value, self.bound());
        }
        let below = |included| if included { Comparison::AtMost } else { Comparison::Less };
        all([
            below(self.start.included).test(&self.start.value, value),
            below(self.end.included).test(value, &self.end.value),
        ])
    }
}
