//! Functions as values, and calls to them.

use std::{fmt, sync::Arc};

use super::Machine;
use crate::feel::{
    LimitError, Text, Value,
    builtins::{Builtin, Call},
    limits::MAX_CALL_DEPTH,
    tree::{Lambda, Node},
    types::Type,
    value::Size,
};

/// Steps for a call, besides those of the body.
const CALL_STEPS: u64 = 4;

/// A function that an expression defined, or a built-in one.
#[derive(Clone)]
pub struct Function(Callee);

#[derive(Clone)]
enum Callee {
    Builtin(&'static Builtin),
    Closure(Arc<Closure>),
}

struct Closure {
    lambda: Arc<Lambda>,
    /// The values of `lambda.captures`.
    captured: Vec<Value>,
    depth: usize,
}

impl Function {
    pub(super) fn builtin(builtin: &'static Builtin) -> Value {
        Value::Function(Self(Callee::Builtin(builtin)))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Callee::Builtin(a), Callee::Builtin(b)) => a.name == b.name,
            (Callee::Closure(a), Callee::Closure(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub(crate) fn takes(&self, arguments: usize) -> bool {
        match &self.0 {
            Callee::Builtin(builtin) => builtin.bind(&[], vec![(); arguments], || ()).is_some(),
            Callee::Closure(closure) => closure.lambda.parameters.len() == arguments,
        }
    }

    pub(in crate::feel) fn accepts(&self, arguments: &[Type]) -> bool {
        let declared = if let Callee::Closure(closure) = &self.0 { &closure.lambda.parameters[..] } else { &[] };
        self.takes(arguments.len()) && declared.iter().zip(arguments).all(|((_, kind), given)| kind.includes(given))
    }

    /// Captured values are never compared or written, so only their depth counts: dropping them recurses.
    pub(crate) fn size(&self) -> Size {
        match &self.0 {
            Callee::Builtin(_) => Size::default(),
            Callee::Closure(closure) => Size { bytes: closure.lambda.body.span.len() as u64, depth: closure.depth },
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Callee::Builtin(builtin) => f.write_str(builtin.name),
            Callee::Closure(closure) => {
                let names: Vec<&str> = closure.lambda.parameters.iter().map(|(name, _)| name.as_str()).collect();
                write!(f, "function({})", names.join(", "))
            }
        }
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn closure(&mut self, lambda: &Arc<Lambda>) -> Value {
        if self.allocate_items(lambda.captures.len()).is_none() {
            return Value::Null;
        }
        let captured: Vec<Value> = lambda.captures.iter().map(|slot| self.slots[self.base + slot].clone()).collect();
        let closure = Closure { lambda: lambda.clone(), depth: Size::around(&captured).depth, captured };
        self.built(Value::Function(Function(Callee::Closure(closure.into()))))
    }

    #[inline(never)]
    pub(super) fn call(
        &mut self,
        callee: &Node,
        arguments: &[Node],
        names: &[Text],
        hidden: Option<&'static Builtin>,
    ) -> Value {
        let function = match (self.eval(callee), hidden) {
            (Value::Function(function), _) => function,
            (_, Some(builtin)) => Function(Callee::Builtin(builtin)),
            (other, None) => return self.null(|| format!("cannot call {}", other.describe())),
        };
        let arguments = self.eval_all(arguments);
        self.invoke(&function, arguments, names)
    }

    /// `names` is empty, or has the name of each argument.
    pub(in crate::feel) fn invoke(&mut self, function: &Function, arguments: Vec<Value>, names: &[Text]) -> Value {
        if self.open_calls == MAX_CALL_DEPTH {
            return self.stop(LimitError::Recursion);
        }
        self.reason = None;
        self.open_calls += 1;
        let result = match &function.0 {
            Callee::Builtin(builtin) => (self.spend(10 * CALL_STEPS))
                .and_then(|()| builtin.bind(names, arguments, Value::default))
                .map(|(builtin, arguments)| Call::run(self, builtin, &arguments)),
            Callee::Closure(closure) => {
                let caller = std::mem::replace(&mut self.base, self.slots.len());
                let entered = self.enter(function, closure, &arguments, names);
                let result = entered.map(|()| self.eval_on_enough_stack(&closure.lambda.body));
                self.slots.truncate(std::mem::replace(&mut self.base, caller));
                result
            }
        };
        self.open_calls -= 1;
        result.unwrap_or_else(|| self.null(|| format!("the arguments do not fit `{function}`")))
    }

    /// Fills the slots of a new frame.
    fn enter(&mut self, function: &Function, closure: &Closure, arguments: &[Value], names: &[Text]) -> Option<()> {
        let Lambda { parameters, outer_slots, captures, body } = &*closure.lambda;
        self.spend(CALL_STEPS + body.cost + (outer_slots + parameters.len() * (1 + names.len())) as u64)?;
        self.slots.resize(self.base + outer_slots, Value::Null);
        for (slot, value) in captures.iter().zip(&closure.captured) {
            self.slots[self.base + slot] = value.clone();
        }
        self.slots.push(Value::Function(function.clone()));
        let mut used = 0;
        for (at, (name, kind)) in parameters.iter().enumerate() {
            // A named argument may be left out, and is then null.
            let argument = match names {
                [] => Some(arguments.get(at)?),
                _ => names.iter().position(|given| given == name).map(|at| &arguments[at]),
            };
            used += usize::from(argument.is_some());
            let argument = argument.unwrap_or(&Value::Null);
            if kind.is_deep() {
                self.spend_on_all_of(argument)?;
            }
            self.slots.push(kind.convert(argument)?);
        }
        (used == arguments.len()).then_some(())
    }
}
