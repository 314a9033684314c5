//! Comparisons, tests and three-valued logic.

use super::Machine;
use crate::feel::{
    Value,
    tree::{Node, Op},
    types::Type,
    value::{Comparison, all, any},
};

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn comparison(&mut self, comparison: Comparison, left: &Node, right: &Node) -> Option<bool> {
        let a = self.fetch(left);
        let b = self.fetch(right);
        let (a, b) = (self.view(left, &a), self.view(right, &b));
        self.compare(comparison, a, b)
    }

    #[inline(always)]
    pub(in crate::feel) fn compare(&mut self, comparison: Comparison, a: &Value, b: &Value) -> Option<bool> {
        self.spend_on_comparing(a, b)?;
        comparison.test(a, b).or_else(|| self.incomparable(a, b))
    }

    #[cold]
    pub(in crate::feel) fn incomparable<T>(&mut self, a: &Value, b: &Value) -> Option<T> {
        self.null(|| {
            let zones = matches!((a, b), (Value::Time(_), Value::Time(_)) | (Value::DateTime(_), Value::DateTime(_)));
            let cause = if zones { ": only one has a time zone" } else { "" };
            format!("cannot compare {} with {}{cause}", a.describe(), b.describe())
        });
        None
    }

    #[inline]
    pub(super) fn truth(&mut self, node: &Node) -> Option<bool> {
        if let (Op::Compare(comparison), [left, right], false) = (&node.op, &node.operands[..], self.explaining) {
            return self.comparison(*comparison, left, right);
        }
        match self.eval(node) {
            Value::Bool(truth) => Some(truth),
            other => self.null(|| format!("expected true or false, found {}", other.describe())).as_bool(),
        }
    }

    /// `or` if `decisive` is true, `and` if it is false.
    #[inline(never)]
    pub(super) fn junction(&mut self, operands: &[Node], decisive: bool) -> Value {
        let decided = any(operands.iter().map(|operand| self.truth(operand).map(|truth| truth == decisive)));
        decided.map(|decided| decided == decisive).into()
    }

    #[inline(never)]
    pub(super) fn between(&mut self, operands: &[Node]) -> Value {
        let (value, low, high) = (self.eval(&operands[0]), self.eval(&operands[1]), self.eval(&operands[2]));
        let (above, below) =
            (self.compare(Comparison::AtLeast, &value, &low), self.compare(Comparison::AtMost, &value, &high));
        all([above, below]).into()
    }

    #[inline(never)]
    pub(super) fn conditional(&mut self, operands: &[Node]) -> Value {
        let holds = self.truth(&operands[0]) == Some(true);
        // A null condition takes the `else` branch, so it does not explain a null result.
        self.reason = None;
        self.eval(&operands[if holds { 1 } else { 2 }])
    }

    #[inline(never)]
    pub(super) fn instance_of(&mut self, operand: &Node, kind: &Type) -> Value {
        let value = self.eval(operand);
        let affordable = !kind.is_deep() || self.spend_on_all_of(&value).is_some();
        (affordable && kind.has_instance(&value)).into()
    }

    /// `in`. With `conditions`, the value is also in a slot, and the tests that read it there are conditions.
    #[inline(never)]
    pub(super) fn membership(&mut self, value: &Node, tests: &[Node], conditions: Option<&[bool]>) -> Value {
        let fetched = self.fetch(value);
        let (value, first) = (self.view(value, &fetched), self.slots.len());
        if conditions.is_some() {
            self.slots.push(value.clone());
        }
        let passed = any(tests.iter().enumerate().map(|(at, test)| {
            if conditions.is_some_and(|conditions| conditions[at]) {
                return self.truth(test);
            }
            let fetched = self.fetch(test);
            let test = self.view(test, &fetched);
            self.passes(value, test)
        }));
        self.slots.truncate(first);
        passed.into()
    }

    #[inline]
    fn passes(&mut self, value: &Value, test: &Value) -> Option<bool> {
        let Value::List(list) = test else { return self.matches(value, test) };
        if let (Some(json), Value::Text(text)) = (list.json(), value) {
            return self.spend_on_items(list).map(|()| json.has_text(text));
        }
        let listed = self.items(list)?.iter().any(|item| self.matches(value, item) == Some(true));
        Some(listed || (matches!(value, Value::List(_)) && self.compare(Comparison::Equal, value, test)?))
    }

    /// Whether the value is in a range, or equal to anything else.
    #[inline]
    fn matches(&mut self, value: &Value, test: &Value) -> Option<bool> {
        match test {
            Value::Range(range) if !matches!(value, Value::Range(_)) => {
                self.spend_on_comparing(value, test)?;
                range.contains(value).or_else(|| self.incomparable(value, test))
            }
            _ => self.compare(Comparison::Equal, value, test),
        }
    }
}
