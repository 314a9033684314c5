//! Literals, brackets, contexts, conditionals, loops, function definitions and types.

use std::{collections::BTreeSet, sync::Arc};

use super::{Builder, Pair, Parsed, Parts, Rule, SyntaxError, calls::allow_builtins, span};
use crate::{
    feel::{
        Number, Text, Value,
        tree::{Lambda, Node, Op},
        types::{SIMPLE_TYPES, Type},
        value::{Escapes, unescape},
    },
    files::did_you_mean,
};

impl Builder<'_> {
    pub(super) fn primary(&mut self, pair: Pair) -> Parsed {
        let whole = span(&pair);
        let value = match pair.as_rule() {
            Rule::name => return Ok(self.bindings.resolve(self.name(&pair), whole)),
            Rule::bracketed => return self.bracketed(Parts::of(pair)),
            Rule::context => return self.context(Parts::of(pair)),
            Rule::conditional => return self.conditional(Parts::of(pair)),
            Rule::for_loop | Rule::quantified => return self.iterate(Parts::of(pair)),
            Rule::lambda => return self.lambda(Parts::of(pair), Text::default()),
            Rule::number => Value::Number(Number::parse(pair.as_str()).ok_or_else(|| {
                SyntaxError::new("the number is too large: the limit is just under 1e6145", whole.clone())
            })?),
            Rule::string => Value::text(&self.string(&pair)),
            Rule::temporal => Value::temporal(&self.string(&Parts::of(pair).next()?)).ok_or_else(|| {
                let help = r#"write ISO 8601, as in @"2026-03-01", @"10:30:00", @"2026-03-01T10:30:00Z" or @"PT2H""#;
                SyntaxError::new("expected a date, time or duration", whole.clone()).with_help(Some(help.into()))
            })?,
            Rule::empty_list => {
                let end = whole.start + pair.as_str().trim_end().len();
                return self.node(Op::List, Vec::new(), whole.start..end);
            }
            Rule::true_value => true.into(),
            Rule::false_value => false.into(),
            _ => Value::Null,
        };
        Ok(Node::new(Op::Constant(value), Vec::new(), whole))
    }

    fn string(&self, pair: &Pair) -> String {
        let whole = span(pair);
        unescape(&self.source[whole.start + 1..whole.end - 1], Escapes::Feel)
    }

    fn bracketed(&mut self, mut parts: Parts) -> Parsed {
        let (opener, whole) = (parts.next()?, parts.span.clone());
        let mut items = Vec::new();
        while let Some(test) = parts.take(Rule::test) {
            items.push(self.test(test)?);
        }
        if parts.take(Rule::dots).is_some() {
            items.push(self.expression(parts.next()?)?);
            let op =
                Op::Interval { start_included: opener.as_str() == "[", end_included: parts.next()?.as_str() == "]" };
            return self.node(op, items, whole);
        }
        let closer = parts.next()?;
        let unpaired =
            |expected| SyntaxError::new(format!("expected `{expected}`, found `{}`", closer.as_str()), span(&closer));
        match (opener.as_str(), closer.as_str()) {
            ("[", "]") => self.node(Op::List, items, whole),
            ("(", ")") => match <[Node; 1]>::try_from(items) {
                Ok([inner]) => Ok(Node { span: whole, ..inner }),
                Err(_) => Err(SyntaxError::new("several values in parentheses can only follow `in`", whole)
                    .with_help(Some("a list stands in square brackets".into()))),
            },
            ("[", _) => Err(unpaired("]")),
            ("(", _) => Err(unpaired(")")),
            _ => Err(unpaired("..")),
        }
    }

    fn context(&mut self, mut parts: Parts) -> Parsed {
        let first = self.bindings.count();
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        while let Some(entry) = parts.take(Rule::entry) {
            let mut entry = Parts::of(entry);
            let (key, value) = (entry.next()?, entry.next()?);
            let name = if key.as_rule() == Rule::string { self.string(&key).into() } else { self.name(&key) };
            if self.bindings.slot(&name) >= Some(first) {
                return Err(SyntaxError::new(format!("the context already has an entry `{name}`"), span(&key)));
            }
            // A function knows the name of its own entry, so that it can call itself.
            values.push(match value.clone().into_inner().next().filter(|inner| inner.as_rule() == Rule::lambda) {
                Some(lambda) => self.lambda(Parts::of(lambda), name.clone())?,
                None => self.expression(value)?,
            });
            self.bindings.bind(name.clone());
            keys.push(name);
        }
        for called in self.bindings.release(first) {
            allow_builtins(&mut values[called - first]);
        }
        self.node(Op::Context(keys), values, parts.span)
    }

    fn conditional(&mut self, mut parts: Parts) -> Parsed {
        let mut operands = Vec::with_capacity(3);
        while let Some(operand) = parts.take(Rule::expression) {
            operands.push(self.expression(operand)?);
        }
        self.node(Op::If, operands, parts.opening())
    }

    /// `for`, `some` or `every`.
    fn iterate(&mut self, mut parts: Parts) -> Parsed {
        let (first, quantifier) = (self.bindings.count(), parts.take(Rule::quantifier));
        if quantifier.is_none() {
            self.bindings.bind("partial".into());
        }
        let mut operands = Vec::new();
        let body = self.domains_and_body(&mut parts, &mut operands)?;
        let first_domain = self.bindings.count() - operands.len();
        for called in self.bindings.release(first).range(first_domain..) {
            if let Node { op: Op::List, operands: items, .. } = &mut operands[called - first_domain] {
                items.iter_mut().for_each(allow_builtins);
            }
        }
        let op = match quantifier.as_ref().map(Pair::as_str) {
            Some("some") => Op::Some,
            Some(_) => Op::Every,
            None => Op::For,
        };
        operands.push(body);
        self.node(op, operands, parts.opening())
    }

    /// Each domain counts as a level of nesting, since it is evaluated as a loop inside the one before.
    fn domains_and_body(&mut self, parts: &mut Parts, domains: &mut Vec<Node>) -> Parsed {
        let Some(iteration) = parts.take(Rule::iteration) else { return self.expression(parts.next()?) };
        let mut iteration = Parts::of(iteration);
        let name = self.name(&iteration.next()?);
        iteration.take(Rule::r#in);
        let mut domain = self.expression(iteration.next()?)?;
        if iteration.take(Rule::dots).is_some() {
            let (start, last) = (domain.span.clone(), self.expression(iteration.next()?)?);
            domain = self.node(Op::Sequence, vec![domain, last], start)?;
        }
        domains.push(domain);
        self.bindings.bind(name);
        let body = self.nested(iteration.span.start, |this| this.domains_and_body(parts, domains))?;
        Ok(Node { height: body.height + 1, ..body })
    }

    fn lambda(&mut self, mut parts: Parts, own_name: Text) -> Parsed {
        let first = self.bindings.count();
        self.bindings.bind(own_name);
        let (mut parameters, mut names) = (Vec::new(), BTreeSet::new());
        while let Some(parameter) = parts.take(Rule::parameter) {
            let mut parameter = Parts::of(parameter);
            let name = self.name(&parameter.next()?);
            if !names.insert(name.clone()) {
                return Err(SyntaxError::new(format!("the function already has a parameter `{name}`"), parameter.span));
            }
            let kind = match parameter.take(Rule::type_of) {
                Some(kind) => self.type_of(kind)?,
                None => Type::Any,
            };
            self.bindings.bind(name.clone());
            parameters.push((name, kind));
        }
        parts.take(Rule::close_paren);
        let body = self.expression(parts.next()?)?;
        self.bindings.release(first);
        let mut captures = BTreeSet::new();
        body.slots_read(|slot| captures.extend((slot < first).then_some(slot)));
        let whole = parts.span.start..body.span.end;
        let lambda = Lambda { parameters, outer_slots: first, captures: captures.into_iter().collect(), body };
        self.node(Op::Lambda(Arc::new(lambda)), Vec::new(), whole)
    }

    pub(super) fn type_of(&mut self, pair: Pair) -> Parsed<Type> {
        let mut parts = Parts::of(pair);
        let name = self.name(&parts.next()?);
        let unknown = |span, known: &str| SyntaxError::new(format!("expected {known}"), span);
        if parts.take(Rule::open_angle).is_none() {
            let known = SIMPLE_TYPES.iter().find(|(known, _)| *known == name).map(|(_, kind)| Type::Simple(kind));
            return known.or((name == "Any").then_some(Type::Any)).ok_or_else(|| {
                let help = did_you_mean(&name, SIMPLE_TYPES.iter().map(|(known, _)| *known).chain(["Any"]));
                SyntaxError::new(format!("unknown type `{name}`"), parts.span).with_help(help)
            });
        }
        let mut inner = Vec::new();
        while parts.peek().is_some() {
            let label = parts.take(Rule::label).map(|label| self.name(&label));
            inner.push((label, self.nested(parts.span.start, |this| this.type_of(parts.next()?))?));
        }
        match (name.as_str(), &inner[..]) {
            ("list", [(None, item)]) => Ok(Type::List(item.clone().into())),
            ("range", [(None, point)]) => Ok(Type::Range(point.clone().into())),
            ("function", [parameters @ .., _result]) => {
                Ok(Type::Function(parameters.iter().map(|(_, kind)| kind.clone()).collect()))
            }
            ("context", _) => (inner.into_iter().map(|(label, kind)| Some((label?, kind))).collect::<Option<_>>())
                .map(Type::Context)
                .ok_or_else(|| unknown(parts.span, "`context<name: type>`")),
            _ => Err(unknown(
                parts.span,
                "`list<type>`, `range<type>`, `context<name: type>` or `function<type> -> type`",
            )),
        }
    }
}
