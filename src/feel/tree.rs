//! The compiled form of an expression.
//!
//! Names that the expression binds itself are resolved to *slots*: places on a stack that `syntax` and `eval` grow in
//! step. The comment on each operation says what its operands are and which slots it adds.

use std::{ops::Range, sync::Arc};

use super::{Text, Value, builtins::Builtin, types::Type, value::Comparison};

#[derive(Clone)]
pub(super) struct Node {
    pub op: Op,
    pub operands: Vec<Node>,
    pub span: Range<usize>,
    pub height: usize,
    /// Steps for one pass over the node and its operands. Loops and calls charge it, so that other nodes count nothing.
    pub cost: u64,
}

#[derive(Clone)]
pub(super) enum Op {
    Constant(Value),
    /// A name from the caller's scope.
    Name(Text),
    /// The same, where a function may be meant.
    NameOrBuiltin(Text, &'static Builtin),
    Slot(usize),
    /// A name inside filters: a field of the first of their items that has it, else the operand.
    ItemField(Text, Vec<usize>),
    Field(Text),
    /// A list and a condition or position, which sees the item in a slot.
    Filter,
    Negate,
    /// One operator between each two operands, applied from the left.
    Arithmetic(Vec<Operator>),
    Compare(Comparison),
    And,
    Or,
    Between,
    /// A value and its tests.
    In,
    /// The same with the value in a slot, as `?`. A test that reads it (true here) is a condition.
    InWithPlaceholder(Vec<bool>),
    InstanceOf(Type),
    If,
    /// The domains and then the body. Adds a slot for `partial`, and one after each domain.
    For,
    /// The domains and then the condition. Adds a slot after each domain.
    Some,
    Every,
    /// `first..last` as the domain of a loop.
    Sequence,
    List,
    /// Adds a slot after each entry.
    Context(Vec<Text>),
    Interval {
        start_included: bool,
        end_included: bool,
    },
    /// A range such as `< 10`.
    Bound(Comparison),
    Lambda(Arc<Lambda>),
    /// Arguments in the order of the function's parameters.
    Builtin(&'static Builtin),
    /// The function and then its arguments. The built-in is called if a name that hides it holds no function.
    Call {
        names: Vec<Text>,
        hidden: Option<&'static Builtin>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    /// `+` in a tag, which also joins text with a number.
    Join,
    Subtract,
    Multiply,
    Divide,
    Power,
}

/// A function definition. Its body sees the slots around it, one for the function itself, and one for each parameter.
pub(super) struct Lambda {
    pub parameters: Vec<(Text, Type)>,
    pub outer_slots: usize,
    /// The outer slots that the body reads.
    pub captures: Vec<usize>,
    pub body: Node,
}

impl Node {
    pub(super) fn new(op: Op, operands: Vec<Node>, span: Range<usize>) -> Self {
        let height = if let Op::Lambda(lambda) = &op { lambda.body.height + 1 } else { 1 };
        let mut node = Self { op, operands: Vec::with_capacity(operands.len()), span, height, cost: 1 };
        operands.into_iter().for_each(|operand| node.push(operand));
        node
    }

    pub(super) fn push(&mut self, operand: Node) {
        self.height = self.height.max(operand.height + 1);
        self.cost += operand.cost;
        self.span.end = self.span.end.max(operand.span.end);
        self.operands.push(operand);
    }

    #[inline]
    pub(super) fn constant(&self) -> Option<&Value> {
        if let Op::Constant(value) = &self.op { Some(value) } else { None }
    }

    /// Visits this node and, wherever `visit` gives true, what is below it, function bodies included.
    pub(super) fn walk(&self, visit: &mut impl FnMut(&Node) -> bool) {
        if visit(self) {
            if let Op::Lambda(lambda) = &self.op {
                lambda.body.walk(visit);
            }
            for operand in &self.operands {
                operand.walk(visit);
            }
        }
    }

    /// Calls `found` with every slot that is read here or below.
    pub(super) fn slots_read(&self, mut found: impl FnMut(usize)) {
        self.walk(&mut |node| {
            match &node.op {
                Op::Slot(slot) => found(*slot),
                Op::ItemField(_, slots) => slots.iter().copied().for_each(&mut found),
                _ => {}
            }
            true
        });
    }

    pub(super) fn reads_slot(&self, slot: usize) -> bool {
        let mut reads = false;
        self.slots_read(|read| reads |= read == slot);
        reads
    }
}
