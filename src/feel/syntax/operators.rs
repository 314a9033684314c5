//! Gives the flat sequence of operands and operators its shape.

use super::{Builder, Pair, Parsed, Parts, Rule, SyntaxError, span};
use crate::feel::{
    tree::{Node, Op, Operator},
    value::Comparison,
};

/// How tightly an operator binds, loosest first. All of them group from the left.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Everything,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
    InstanceOf,
}

fn level(operator: &Pair) -> Level {
    match (operator.as_rule(), operator.as_str()) {
        (Rule::or, _) => Level::Or,
        (Rule::and, _) => Level::And,
        (Rule::instance_of, _) => Level::InstanceOf,
        (Rule::arithmetic, "**") => Level::Power,
        (Rule::arithmetic, "*" | "/") => Level::Product,
        (Rule::arithmetic, _) => Level::Sum,
        _ => Level::Comparison,
    }
}

fn comparison(pair: &Pair) -> Comparison {
    Comparison::ALL.into_iter().find(|known| known.symbol() == pair.as_str()).unwrap_or(Comparison::Equal)
}

impl Builder<'_> {
    pub(super) fn expression(&mut self, pair: Pair) -> Parsed {
        self.nested(span(&pair).start, |this| this.tighter_than(Level::Everything, &mut Parts::of(pair)))
    }

    /// An expression, or a comparison without its left side.
    pub(super) fn test(&mut self, pair: Pair) -> Parsed {
        let mut parts = Parts::of(pair);
        let comparator = parts.take(Rule::comparator);
        let operand = self.expression(parts.next()?)?;
        self.bounded(comparator, operand)
    }

    fn bounded(&mut self, comparator: Option<Pair>, operand: Node) -> Parsed {
        match comparator {
            Some(comparator) => self.node(Op::Bound(comparison(&comparator)), vec![operand], span(&comparator)),
            None => Ok(operand),
        }
    }

    fn tighter_than(&mut self, floor: Level, parts: &mut Parts) -> Parsed {
        let mut left = self.operand(parts)?;
        while let Some(operator) = parts.rest.pop_if(|operator| level(operator) > floor) {
            left = self.apply(left, operator, parts)?;
        }
        Ok(left)
    }

    fn apply(&mut self, left: Node, operator: Pair, parts: &mut Parts) -> Parsed {
        let (start, level) = (left.span.clone(), level(&operator));
        match operator.as_rule() {
            Rule::r#in => self.membership(left, parts),
            Rule::instance_of => {
                let end = span(&operator).start + operator.as_str().trim_end().len();
                let kind = self.type_of(Parts::of(operator).next()?)?;
                self.node(Op::InstanceOf(kind), vec![left], start.start..end)
            }
            Rule::between => {
                let low = self.tighter_than(level, parts)?;
                let unpaired =
                    || SyntaxError::new("expected `and` and an upper bound after `between`", span(&operator));
                parts.take(Rule::and).ok_or_else(unpaired)?;
                let high = self.tighter_than(level, parts)?;
                self.node(Op::Between, vec![left, low, high], start)
            }
            _ => {
                let right = self.tighter_than(level, parts)?;
                self.binary(left, &operator, right)
            }
        }
    }

    /// A chain such as `a or b or c` grows one node, so its length does not count as nesting.
    fn binary(&mut self, mut left: Node, operator: &Pair, right: Node) -> Parsed {
        let arithmetic = |symbol| match symbol {
            "+" if self.options.tag_mode => Operator::Join,
            "+" => Operator::Add,
            "-" => Operator::Subtract,
            "*" => Operator::Multiply,
            "/" => Operator::Divide,
            _ => Operator::Power,
        };
        let op = match (operator.as_rule(), &mut left.op) {
            (Rule::and, Op::And) | (Rule::or, Op::Or) => None,
            (Rule::arithmetic, Op::Arithmetic(operators)) => {
                operators.push(arithmetic(operator.as_str()));
                None
            }
            (Rule::and, _) => Some(Op::And),
            (Rule::or, _) => Some(Op::Or),
            (Rule::arithmetic, _) => Some(Op::Arithmetic(vec![arithmetic(operator.as_str())])),
            _ => Some(Op::Compare(comparison(operator))),
        };
        let start = left.span.clone();
        match op {
            Some(op) => self.node(op, vec![left, right], start),
            None => {
                left.push(right);
                self.within_height(left)
            }
        }
    }

    /// What follows `in`: one test, or several in parentheses.
    fn membership(&mut self, value: Node, parts: &mut Parts) -> Parsed {
        let (slot, mut whole) = (self.bindings.count(), value.span.clone());
        if self.has_placeholder {
            self.bindings.bind("?".into());
        }
        let mut operands = vec![value];
        if let Some(group) = parts.rest.pop_if(|pair| is_test_group(pair)) {
            whole.end = span(&group).end;
            for test in group.into_inner().filter(|part| part.as_rule() == Rule::test) {
                operands.push(self.test(test)?);
            }
            if let Some(Rule::field | Rule::filter | Rule::arguments) = parts.peek() {
                return Err(SyntaxError::new("expected an operator after the tests of `in`", span(&parts.next()?)));
            }
        } else {
            let comparator = parts.take(Rule::comparator);
            let operand = self.tighter_than(Level::Comparison, parts)?;
            operands.push(self.bounded(comparator, operand)?);
        }
        self.bindings.release(slot);
        let conditions = || operands[1..].iter().map(|test| test.reads_slot(slot)).collect();
        let op = if self.has_placeholder { Op::InWithPlaceholder(conditions()) } else { Op::In };
        self.node(op, operands, whole)
    }

    fn operand(&mut self, parts: &mut Parts) -> Parsed {
        let signs: Vec<Pair> = std::iter::from_fn(|| parts.take(Rule::negate)).collect();
        let primary = parts.next()?;
        let call = if primary.as_rule() == Rule::name { parts.take(Rule::arguments) } else { None };
        let mut node = match call {
            Some(arguments) => self.call_by_name(&primary, arguments)?,
            None => self.primary(primary)?,
        };
        while let Some(rule @ (Rule::field | Rule::filter | Rule::arguments)) = parts.peek() {
            let postfix = parts.next()?;
            let whole = node.span.start..span(&postfix).end;
            node = match rule {
                Rule::field => self.node(Op::Field(self.name(&Parts::of(postfix).next()?)), vec![node], whole)?,
                Rule::filter => {
                    let slot = self.bindings.count();
                    self.bindings.bind_item();
                    let condition = self.expression(Parts::of(postfix).next()?)?;
                    self.bindings.release(slot);
                    self.node(Op::Filter, vec![node, condition], whole)?
                }
                _ => self.call(node, postfix, None)?,
            };
        }
        signs.iter().rev().try_fold(node, |node, sign| self.node(Op::Negate, vec![node], span(sign)))
    }
}

/// Whether the pair is `(a, b)`.
fn is_test_group(pair: &Pair) -> bool {
    pair.as_rule() == Rule::bracketed
        && pair.as_str().starts_with('(')
        && pair.as_str().ends_with(')')
        && pair.clone().into_inner().any(|part| part.as_rule() == Rule::comma)
}
