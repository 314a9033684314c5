//! Calls. A built-in function is found, and its arguments are put in order, here and not on each evaluation.

use super::{Builder, Pair, Parsed, Parts, Rule, SyntaxError, span};
use crate::{
    feel::{
        Text, Value,
        builtins::{self, Builtin},
        tree::{Node, Op},
    },
    files::did_you_mean,
};

impl Builder<'_> {
    pub(super) fn call_by_name(&mut self, callee: &Pair, arguments: Pair) -> Parsed {
        let name = self.name(callee);
        match (builtins::find(&name), self.bindings.slot(&name)) {
            (Some(builtin), None) => self.call_builtin(builtin, span(callee).start, arguments),
            (None, None) if !self.options.known_names.contains(&name) => {
                let help = did_you_mean(&name, builtins::names());
                Err(SyntaxError::new(format!("unknown function `{name}`"), span(callee)).with_help(help))
            }
            (hidden, slot) => {
                // A name such as `date` is called for the built-in that it hides, and its own value stays data.
                self.bindings.note_call(slot.filter(|_| hidden.is_none()));
                self.call(self.bindings.resolve(name, span(callee)), arguments, hidden)
            }
        }
    }

    pub(super) fn call(&mut self, callee: Node, arguments: Pair, hidden: Option<&'static Builtin>) -> Parsed {
        let whole = callee.span.start..span(&arguments).end;
        let (names, arguments) = self.arguments(arguments)?;
        let mut operands: Vec<Node> = std::iter::once(callee).chain(arguments).collect();
        operands.iter_mut().for_each(allow_builtins);
        self.node(Op::Call { names, hidden }, operands, whole)
    }

    fn call_builtin(&mut self, builtin: &'static Builtin, start: usize, arguments: Pair) -> Parsed {
        let whole = start..span(&arguments).end;
        let (names, arguments) = self.arguments(arguments)?;
        let null = || Node::new(Op::Constant(Value::Null), Vec::new(), whole.clone());
        let Some((builtin, mut operands)) = builtin.bind(&names, arguments, null) else {
            let message = format!("the arguments do not fit `{}`", builtin.name);
            return Err(SyntaxError::new(message, whole).with_help(Some(format!("write {}", builtin.usage()))));
        };
        if let ("sort" | "list replace", Some(function)) = (builtin.name, operands.get_mut(1)) {
            allow_builtins(function);
        }
        self.node(Op::Builtin(builtin), operands, whole)
    }

    /// The names, if the arguments have them, and the values.
    fn arguments(&mut self, pair: Pair) -> Parsed<(Vec<Text>, Vec<Node>)> {
        let mut parts = Parts::of(pair);
        let (mut names, mut values) = (Vec::new(), Vec::new());
        while parts.take(Rule::close_paren).is_none() {
            names.extend(parts.take(Rule::label).map(|label| self.name(&label)));
            values.push(self.test(parts.next()?)?);
        }
        if !names.is_empty() && names.len() != values.len() {
            return Err(SyntaxError::new("name all the arguments, or none", parts.span));
        }
        Ok((names, values))
    }
}

/// Lets a built-in function be named in what is called or passed. Elsewhere a missing `date` or `count` must stay null.
pub(super) fn allow_builtins(node: &mut Node) {
    match &node.op {
        Op::Name(name) => {
            if let Some(builtin) = builtins::find(name) {
                node.op = Op::NameOrBuiltin(name.clone(), builtin);
            }
        }
        Op::If => node.operands[1..].iter_mut().for_each(allow_builtins),
        _ => {}
    }
}
