//! Walks the tree. Nonsense gives null, a limit stops the machine, and reasons are worded only when asked for.

mod arithmetic;
mod budget;
mod fields;
mod function;
mod logic;
mod loops;

use super::{
    Context, Env, LimitError, Range, Scope, Text, Value,
    builtins::{Builtin, Call},
    tree::{Node, Op},
    value::{Comparison, Endpoint},
};
pub(super) use arithmetic::{SERIES_STEPS, negated};
pub(super) use budget::Budget;
pub use function::Function;
pub(super) use loops::index;

/// The stack that the tallest tree needs in a debug build, and what is added when less is left.
const STACK_NEEDED: usize = 1 << 20;
const STACK_ADDED: usize = 8 << 20;
/// A tree up to this height runs on any stack.
const LOW_TREE: usize = 32;

pub(super) struct Machine<'a> {
    scope: &'a dyn Scope,
    pub(super) env: Env,
    slots: Vec<Value>,
    /// Where the slots of the running function begin.
    base: usize,
    open_calls: usize,
    pub(super) budget: Budget,
    /// Once set, the budget is empty, so every loop and call ends at once.
    stopped: Option<LimitError>,
    explaining: bool,
    /// Why the node being evaluated, or the first of its operands to do so, gave null.
    reason: Option<String>,
    /// The patterns whose compilation was charged.
    pub(super) patterns: Vec<u64>,
}

impl<'a> Machine<'a> {
    #[inline]
    pub(super) fn new(scope: &'a dyn Scope, env: Env, budget: Budget) -> Self {
        let (slots, patterns) = (Vec::new(), Vec::new());
        Self {
            scope,
            env,
            slots,
            base: 0,
            open_calls: 0,
            budget,
            stopped: None,
            explaining: false,
            reason: None,
            patterns,
        }
    }

    #[inline]
    pub(super) fn run(&mut self, root: &Node) -> Result<Value, LimitError> {
        let value = if root.height <= LOW_TREE { self.eval(root) } else { self.eval_on_enough_stack(root) };
        self.check_size(value.size());
        self.stopped.take().map_or(Ok(value), Err)
    }

    pub(super) fn explain(mut self, root: &Node) -> (Value, Option<String>) {
        self.explaining = true;
        match self.run(root) {
            Err(error) => (Value::Null, Some(error.to_string())),
            Ok(Value::Null) => (Value::Null, Some(self.reason.unwrap_or_else(|| "the value is null".into()))),
            Ok(value) => (value, None),
        }
    }

    fn eval_on_enough_stack(&mut self, node: &Node) -> Value {
        stacker::maybe_grow(STACK_NEEDED, STACK_ADDED, || self.eval(node))
    }

    /// Gives null for a reason. If a null operand left a reason, that one is the cause and stays.
    #[cold]
    pub(super) fn null(&mut self, reason: impl FnOnce() -> String) -> Value {
        if self.explaining && self.reason.is_none() {
            self.reason = Some(reason());
        }
        Value::Null
    }

    #[inline]
    fn eval(&mut self, node: &Node) -> Value {
        if self.explaining { self.eval_explained(node) } else { self.dispatch(node) }
    }

    #[cold]
    fn eval_explained(&mut self, node: &Node) -> Value {
        let earlier = self.reason.take();
        let value = self.dispatch(node);
        self.reason = earlier.or(self.reason.take().filter(|_| value.is_null()));
        value
    }

    /// The first half of reading an operand; `view` is the second. Most operands are constants, names or fields of
    /// a loop's item, and moving their values through `eval` would cost more than finding them.
    #[inline(always)]
    fn fetch(&mut self, node: &Node) -> Option<Value> {
        match &node.op {
            Op::Constant(_) => None,
            _ if self.explaining => Some(self.eval_explained(node)),
            Op::Name(name) => self.scope.get(name),
            Op::Field(name) => self.field(&node.operands[0], name),
            _ => Some(self.dispatch(node)),
        }
    }

    #[inline(always)]
    fn view<'v>(&mut self, node: &'v Node, fetched: &'v Option<Value>) -> &'v Value {
        match fetched {
            Some(value) => {
                self.budget.decode(value);
                value
            }
            None => node.constant().unwrap_or(&Value::Null),
        }
    }

    /// Every arm is a call, which keeps this frame, the one that recursion repeats, small.
    fn dispatch(&mut self, node: &Node) -> Value {
        let operands = &node.operands[..];
        match &node.op {
            Op::Constant(value) => value.clone(),
            Op::Name(name) => self.name(name),
            Op::NameOrBuiltin(name, builtin) => self.scope.get(name).unwrap_or_else(|| Function::builtin(builtin)),
            Op::Slot(slot) => self.slots[self.base + slot].clone(),
            Op::ItemField(name, items) => self.item_field(name, items, &operands[0]),
            Op::Field(name) => self.path(&operands[0], name),
            Op::Filter => self.filter(&operands[0], &operands[1]),
            Op::Negate => self.negate(&operands[0]),
            Op::Arithmetic(operators) => self.arithmetic(operators, operands),
            Op::Compare(comparison) => self.comparison(*comparison, &operands[0], &operands[1]).into(),
            Op::And => self.junction(operands, false),
            Op::Or => self.junction(operands, true),
            Op::Between => self.between(operands),
            Op::In => self.membership(&operands[0], &operands[1..], None),
            Op::InWithPlaceholder(conditions) => self.membership(&operands[0], &operands[1..], Some(conditions)),
            Op::InstanceOf(kind) => self.instance_of(&operands[0], kind),
            Op::If => self.conditional(operands),
            Op::For => self.for_loop(operands),
            Op::Some => self.quantified(operands, true),
            Op::Every => self.quantified(operands, false),
            Op::List => self.list_literal(operands),
            Op::Context(keys) => self.context_literal(keys, operands),
            Op::Sequence => self.interval(operands, true, true),
            Op::Interval { start_included, end_included } => self.interval(operands, *start_included, *end_included),
            Op::Bound(comparison) => self.bound(*comparison, &operands[0]),
            Op::Lambda(lambda) => self.closure(lambda),
            Op::Builtin(builtin) => self.builtin(builtin, operands),
            Op::Call { names, hidden } => self.call(&operands[0], &operands[1..], names, *hidden),
        }
    }

    #[inline(never)]
    fn builtin(&mut self, builtin: &'static Builtin, operands: &[Node]) -> Value {
        match operands {
            [a] => {
                let arguments = [self.eval(a)];
                Call::run(self, builtin, &arguments)
            }
            [a, b] => {
                let arguments = [self.eval(a), self.eval(b)];
                Call::run(self, builtin, &arguments)
            }
            _ => {
                let arguments = self.eval_all(operands);
                Call::run(self, builtin, &arguments)
            }
        }
    }

    fn eval_all(&mut self, operands: &[Node]) -> Vec<Value> {
        let mut values = Vec::with_capacity(operands.len());
        for operand in operands {
            values.push(self.eval(operand));
        }
        values
    }

    #[inline(never)]
    fn list_literal(&mut self, operands: &[Node]) -> Value {
        let items = self.eval_all(operands);
        self.built(Value::list(items))
    }

    #[inline(never)]
    fn context_literal(&mut self, keys: &[Text], operands: &[Node]) -> Value {
        let first = self.slots.len();
        for operand in operands {
            let value = self.eval(operand);
            self.slots.push(value);
        }
        let fields = keys.iter().cloned().zip(self.slots.drain(first..)).collect();
        self.built(Value::Context(Context::new(fields)))
    }

    #[inline(never)]
    fn interval(&mut self, operands: &[Node], start_included: bool, end_included: bool) -> Value {
        let start = Endpoint { value: self.eval(&operands[0]), included: start_included };
        let end = Endpoint { value: self.eval(&operands[1]), included: end_included };
        self.built(Range::new(start, end).into())
    }

    #[inline(never)]
    fn bound(&mut self, comparison: Comparison, operand: &Node) -> Value {
        let value = self.eval(operand);
        self.built(Range::from_comparison(comparison, value).into())
    }
}
