//! Filters, `for`, `some` and `every`.

use super::Machine;
use crate::feel::{
    Date, List, Number, Range, Value,
    tree::{Node, Op},
};

/// What a loop runs over.
enum Domain {
    List(List),
    /// Whole numbers, or days since 1970.
    Run {
        first: Number,
        step: i64,
        count: usize,
        dates: bool,
    },
}

impl Domain {
    /// Any other value counts as a list of one item.
    fn list(value: Value) -> List {
        match value {
            Value::List(list) => list,
            single => List::new(vec![single]),
        }
    }

    /// The points of a range. Only `a..b`, and not an interval, may run backwards.
    fn run(range: &Range, may_descend: bool) -> Option<Self> {
        let (start, end, dates) = match (&range.start.value, &range.end.value) {
            (Value::Date(start), Value::Date(end)) => (start.days().into(), end.days().into(), true),
            (Value::Number(start), Value::Number(end)) => (start.clone(), end.clone(), false),
            _ => return None,
        };
        if range.comparison.is_some() || !start.is_whole() || !end.is_whole() || (start > end && !may_descend) {
            return None;
        }
        let (skipped, dropped) = (!range.start.included, !range.end.included);
        let distance = end.minus(&start)?.abs().to_i64().unwrap_or(i64::MAX) as usize;
        let count = (distance + 1).saturating_sub(usize::from(skipped) + usize::from(dropped));
        let step = if start > end { -1 } else { 1 };
        Some(Self::Run { first: start.plus(&i64::from(skipped).into())?, step, count, dates })
    }

    fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Run { count, .. } => *count,
        }
    }

    #[inline]
    fn load(&self, at: usize, place: &mut Value) {
        match self {
            Self::List(list) => list.load(at, place),
            Self::Run { first, step, dates, .. } => {
                let point = first.plus(&(step * at as i64).into());
                let date = |point: Number| Date::from_days(point.to_i64()?).map(Value::Date);
                *place = if *dates { point.and_then(date) } else { point.map(Value::Number) }.unwrap_or_default();
            }
        }
    }
}

/// The index of a position that counts from 1, or from the end if it is negative.
pub(in crate::feel) fn index(position: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(position.unsigned_abs()).ok().filter(|distance| (1..=length).contains(distance))?;
    Some(if position > 0 { distance - 1 } else { length - distance })
}

impl Machine<'_> {
    fn domain(&mut self, node: &Node) -> Option<Domain> {
        let value = self.eval(node);
        let domain = match &value {
            Value::Null => None,
            Value::Range(range) => Domain::run(range, matches!(node.op, Op::Sequence)),
            _ => return Some(Domain::List(Domain::list(value))),
        };
        if domain.is_none() {
            self.null(|| format!("cannot loop over {}", value.describe()));
        }
        domain
    }

    /// Evaluates the last operand for each combination of the domains before it, for as long as `visit` gives true.
    /// Gives whether it reached the end, or None if a domain is unfit or the machine stopped.
    fn each(&mut self, operands: &[Node], visit: &mut impl FnMut(&mut Self, &Node) -> bool) -> Option<bool> {
        let (domain, inner) = (self.domain(&operands[0])?, &operands[1..]);
        let slot = self.slots.len();
        // A run that cannot be afforded is refused before it starts.
        let prepaid = matches!(domain, Domain::Run { .. });
        self.spend(if prepaid { domain.len() as u64 } else { 0 })?;
        self.slots.push(Value::Null);
        let mut finished = Some(true);
        for at in 0..domain.len() {
            domain.load(at, &mut self.slots[slot]);
            self.budget.decode(&self.slots[slot]);
            finished = match (self.spend(inner[0].cost), inner) {
                (None, _) => None,
                (_, [body]) => Some(visit(self, body)),
                _ => self.each(inner, visit),
            };
            if finished != Some(true) {
                break;
            }
        }
        self.slots.truncate(slot);
        finished
    }

    #[inline(never)]
    pub(super) fn for_loop(&mut self, operands: &[Node]) -> Value {
        // The results grow in the slot of `partial`.
        let slot = self.slots.len();
        self.slots.push(Value::list(Vec::new()));
        let finished = self.each(operands, &mut |machine, body| {
            let result = machine.eval(body);
            let Value::List(results) = &mut machine.slots[slot] else { return false };
            let copied = results.push(result);
            let size = machine.slots[slot].size();
            machine.allocate_items(copied + 1).and_then(|()| machine.check_size(size)).is_some()
        });
        self.slots.pop().filter(|_| finished == Some(true)).unwrap_or_default()
    }

    /// `some` if `decisive` is true, `every` if it is false.
    #[inline(never)]
    pub(super) fn quantified(&mut self, operands: &[Node], decisive: bool) -> Value {
        let mut unknown = false;
        let finished = self.each(operands, &mut |machine, condition| {
            let truth = machine.truth(condition);
            unknown |= truth.is_none();
            truth != Some(decisive)
        });
        match finished {
            Some(false) => decisive.into(),
            Some(true) if !unknown => (!decisive).into(),
            _ => Value::Null,
        }
    }

    /// The items for which the condition is true, or one item if the condition is a number.
    #[inline(never)]
    pub(super) fn filter(&mut self, list: &Node, condition: &Node) -> Value {
        let list = match self.eval(list) {
            Value::Null => return self.null(|| "cannot filter null".into()),
            value => Domain::list(value),
        };
        if let Some(position @ Value::Number(_)) = condition.constant() {
            return self.item(&list, position);
        }
        let (slot, mut kept, mut position) = (self.slots.len(), Vec::new(), None);
        self.slots.push(Value::Null);
        // An empty list is asked once too, since `[][1]` is null and `[][true]` is empty.
        for at in 0..list.len().max(1) {
            list.load(at, &mut self.slots[slot]);
            self.budget.decode(&self.slots[slot]);
            match self.spend(condition.cost).map(|()| self.eval(condition)) {
                Some(Value::Bool(true)) if at < list.len() => kept.push(self.slots[slot].clone()),
                number @ Some(Value::Number(_)) if at == 0 => {
                    position = number;
                    break;
                }
                Some(_) => {}
                None => break,
            }
        }
        self.slots.pop();
        match position {
            Some(position) => self.item(&list, &position),
            None => self.built(Value::list(kept)),
        }
    }

    fn item(&mut self, list: &List, position: &Value) -> Value {
        let item = position.as_i64().and_then(|position| list.get(index(position, list.len())?));
        let item = item.unwrap_or_else(|| self.null(|| format!("a list of {} has no item {position}", list.len())));
        self.budget.decode(&item);
        item
    }
}
