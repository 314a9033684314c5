//! How points and ranges lie to each other.

use std::cmp::Ordering;

use super::{Builtin, Call, builtin};
use crate::feel::Value;

const ANY: &str = "point1, point2 | point, range | range, point | range1, range2";
const RANGES: &str = "range1, range2";
const IN_RANGE: &str = "point, range | range1, range2";
const OF_RANGE: &str = "range, point | range1, range2";

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("before", ANY, |call| relate(call, before)),
    builtin("after", ANY, |call| relate(call, |a, b| before(b, a))),
    builtin("meets", RANGES, |call| relate(call, meets)),
    builtin("met by", RANGES, |call| relate(call, |a, b| meets(b, a))),
    builtin("overlaps", RANGES, |call| relate(call, |a, b| Some(!(before(a.range()?, b.range()?)? || before(b, a)?)))),
    builtin("overlaps before", RANGES, |call| relate(call, overlaps_before)),
    builtin("overlaps after", RANGES, |call| relate(call, |a, b| overlaps_before(b, a))),
    builtin("finishes", IN_RANGE, |call| relate(call, finishes)),
    builtin("finished by", OF_RANGE, |call| relate(call, |a, b| finishes(b, a))),
    builtin("during", IN_RANGE, |call| relate(call, during)),
    builtin("includes", OF_RANGE, |call| relate(call, |a, b| during(b, a))),
    builtin("starts", IN_RANGE, |call| relate(call, starts)),
    builtin("started by", OF_RANGE, |call| relate(call, |a, b| starts(b, a))),
    builtin("coincides", "point1, point2 | range1, range2", |call| relate(call, coincides)),
];

/// An end of a range. One that is left out lies just inside its value: `nudge` is 1 at a start and -1 at an end.
#[derive(Clone, Copy)]
struct Edge<'a> {
    /// None where a range such as `< 5` has no bound.
    value: Option<&'a Value>,
    nudge: i8,
}

impl Edge<'_> {
    fn order(self, other: Self) -> Option<Ordering> {
        let infinity = |edge: Self| if edge.value.is_none() { -edge.nudge } else { 0 };
        match (self.value, other.value) {
            (Some(a), Some(b)) => Some(a.order(b)?.then(self.nudge.cmp(&other.nudge))),
            _ => Some(infinity(self).cmp(&infinity(other))),
        }
    }
}

/// A range, or a point as the range that holds only itself.
#[derive(Clone, Copy)]
struct Extent<'a> {
    start: Edge<'a>,
    end: Edge<'a>,
    is_range: bool,
}

impl<'a> Extent<'a> {
    fn of(value: &'a Value) -> Self {
        let Value::Range(range) = value else {
            let point = Edge { value: Some(value), nudge: 0 };
            return Self { start: point, end: point, is_range: false };
        };
        let bound = |value: &'a Value| (range.comparison.is_none() || !value.is_null()).then_some(value);
        Self {
            start: Edge { value: bound(&range.start.value), nudge: i8::from(!range.start.included) },
            end: Edge { value: bound(&range.end.value), nudge: -i8::from(!range.end.included) },
            is_range: true,
        }
    }

    fn range(self) -> Option<Self> {
        self.is_range.then_some(self)
    }
}

fn relate(call: &mut Call, relation: for<'a> fn(Extent<'a>, Extent<'a>) -> Option<bool>) -> Option<Value> {
    let (a, b) = (call.single(0), call.single(1));
    call.machine.spend_on_all_of(a)?;
    relation(Extent::of(a), Extent::of(b)).map(Value::Bool)
}

fn before<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    Some(a.end.order(b.start)?.is_lt())
}

fn meets<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    Some(a.range()?.end.order(b.range()?.start)?.is_eq())
}

fn overlaps_before<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    Some(!before(a.range()?, b.range()?)? && a.start.order(b.start)?.is_lt() && a.end.order(b.end)?.is_le())
}

fn during<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    Some(a.start.order(b.range()?.start)?.is_ge() && a.end.order(b.end)?.is_le())
}

fn starts<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    Some(during(a, b)? && a.start.order(b.start)?.is_eq())
}

fn finishes<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    Some(during(a, b)? && a.end.order(b.end)?.is_eq())
}

fn coincides<'a>(a: Extent<'a>, b: Extent<'a>) -> Option<bool> {
    (a.is_range == b.is_range).then_some(a.start.order(b.start)?.is_eq() && a.end.order(b.end)?.is_eq())
}
