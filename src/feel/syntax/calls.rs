//! Calls. A built-in function is found, and its arguments are put in order, here and not on each evaluation.

use super::{Builder, Pair, Parsed, Parts, Rule, SyntaxError, span};
use crate::{
    feel::{
        Text, Value,
        builtins::{self, Builtin},
        tree::{Node, Op},
    },
    files::nearest,
};

impl Builder<'_> {
    pub(super) fn call_by_name(&mut self, callee: &Pair, arguments: Pair) -> Parsed {
        let name = self.name(callee);
        match (builtins::find(&name), self.bindings.slot(&name)) {
            (Some(builtin), None) => self.call_builtin(builtin, span(callee).start, arguments),
            (None, None) if !self.options.known_names.contains(&name) => {
                let help = nearest(&name, builtins::names()).map(|near| format!("did you mean `{near}`?"));
                Err(SyntaxError::new(format!("unknown function `{name}`"), span(callee)).with_help(help))
            }
            (hidden, _) => self.call(self.bindings.resolve(name, span(callee)), arguments, hidden),
        }
    }

    pub(super) fn call(&mut self, callee: Node, arguments: Pair, hidden: Option<&'static Builtin>) -> Parsed {
        let whole = callee.span.start..span(&arguments).end;
        let (names, arguments) = self.arguments(arguments)?;
        let operands = std::iter::once(callee).chain(arguments.into_iter().map(maybe_function)).collect();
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
        if builtin.name == "sort" && operands.len() == 2 {
            let precedes = operands.pop().map(maybe_function);
            operands.extend(precedes);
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

/// Lets a built-in function be passed by name. Elsewhere a missing `date` or `count` must stay null.
fn maybe_function(mut node: Node) -> Node {
    if let Op::Name(name) = &node.op
        && let Some(builtin) = builtins::find(name)
    {
        node.op = Op::NameOrBuiltin(name.clone(), builtin);
    }
    node
}
