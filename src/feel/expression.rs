//! A compiled expression, and what can be learnt from it without running it.

use std::{fmt, sync::Arc};

use indexmap::IndexSet;

use super::{
    Env, LimitError, Scope, SyntaxError, Text, Value,
    eval::{Budget, Machine},
    syntax,
    tree::{Node, Op},
    value::Comparison,
};

/// A name from the scope and the fields read below it: `payload.amount` is `["payload", "amount"]`.
pub type Path = Vec<Text>;

/// How to read source text.
#[derive(Default)]
pub struct Options<'a> {
    /// Names in the scope. Only those with a keyword or a sign such as `-` in them need to be known.
    pub known_names: &'a [Text],
    /// Whether `+` also joins text with a number.
    pub tag_mode: bool,
}

/// An expression that is ready to be evaluated. Clones share it.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    /// The text that the spans in `root` refer to. A part of an expression shares it with the whole.
    text: Arc<str>,
    source: std::ops::Range<usize>,
    root: Node,
    constant: Option<Value>,
    reads: Vec<Path>,
    pure: bool,
}

impl Expression {
    /// Compiles `source`, which has no leading `=`.
    pub fn compile(source: &str, options: &Options) -> Result<Self, SyntaxError> {
        Ok(Self::new(source.into(), 0..source.len(), syntax::parse(source, options)?))
    }

    pub fn constant(value: Value) -> Self {
        let text = value.to_string();
        let span = 0..text.len();
        Self::new(text.into(), span.clone(), Node::new(Op::Constant(value), Vec::new(), span))
    }

    fn new(text: Arc<str>, source: std::ops::Range<usize>, root: Node) -> Self {
        let (mut reads, mut pure) = (IndexSet::new(), true);
        root.walk(&mut |node| {
            if let Op::Builtin(builtin) | Op::NameOrBuiltin(_, builtin) | Op::Call { hidden: Some(builtin), .. } =
                &node.op
            {
                pure &= builtin.is_pure();
            }
            path(node).map(|path| reads.insert(path)).is_none()
        });
        let constant = match root.constant() {
            Some(value) => Some(value.clone()),
            None if pure && reads.is_empty() => Machine::new(&(), Env::default(), Budget::FOLDING).run(&root).ok(),
            None => None,
        };
        Self(Arc::new(Compiled { text, source, root, constant, reads: reads.into_iter().collect(), pure }))
    }

    pub fn source(&self) -> &str {
        &self.0.text[self.0.source.clone()]
    }

    /// The value, if it is the same in every scope and at every time, and cheap to find.
    pub fn as_constant(&self) -> Option<&Value> {
        self.0.constant.as_ref()
    }

    /// The value. As in all FEEL, an operation that makes no sense gives null; `explain` tells why.
    #[inline]
    pub fn evaluate(&self, scope: &dyn Scope, env: Env) -> Result<Value, LimitError> {
        match &self.0.constant {
            Some(value) => Ok(value.clone()),
            None => Machine::new(scope, env, Budget::FULL).run(&self.0.root),
        }
    }

    /// The value, and the reason if it is null or the evaluation was stopped.
    pub fn explain(&self, scope: &dyn Scope, env: Env) -> (Value, Option<String>) {
        Machine::new(scope, env, Budget::FULL).explain(&self.0.root)
    }

    /// Everything that may be read from the scope, each with its longest fixed path, in order of appearance.
    pub fn reads(&self) -> &[Path] {
        &self.0.reads
    }

    /// False if the value depends on the clock or on chance.
    pub fn is_pure(&self) -> bool {
        self.0.pure
    }

    /// Whether the expression itself makes a list. A name that it only passes on may hold one too.
    pub fn builds_a_list(&self) -> bool {
        builds_a_list(&self.0.root)
    }

    /// Whether it surely gives one value, or a list as long as is written. `false` where that is not plain to see.
    pub fn has_a_fixed_size(&self) -> bool {
        has_a_fixed_size(&self.0.root)
    }

    /// The operands of the outermost `and`, or the expression itself.
    pub fn conjuncts(&self) -> Vec<Self> {
        if !matches!(self.0.root.op, Op::And) {
            return vec![self.clone()];
        }
        let mut parts = Vec::new();
        self.0.root.walk(&mut |node| {
            let is_and = matches!(node.op, Op::And);
            parts.extend((!is_and).then(|| self.part(node)));
            is_and
        });
        parts
    }

    /// The two sides, if the outermost operator is `=`.
    pub fn as_equality(&self) -> Option<(Self, Self)> {
        match (&self.0.root.op, &self.0.root.operands[..]) {
            (Op::Compare(Comparison::Equal), [left, right]) => Some((self.part(left), self.part(right))),
            _ => None,
        }
    }

    /// Pairs of which the first is not above the second wherever this is true: for `<`, `<=`, `>`, `>=`, `between`, and
    /// `in` with one interval.
    pub fn as_inequalities(&self) -> Vec<(Self, Self)> {
        let pairs = match (&self.0.root.op, &self.0.root.operands[..]) {
            (Op::Compare(Comparison::Less | Comparison::AtMost), [left, right]) => vec![(left, right)],
            (Op::Compare(Comparison::Greater | Comparison::AtLeast), [left, right]) => vec![(right, left)],
            (Op::Between, [value, low, high]) => vec![(low, value), (value, high)],
            (Op::In, [value, test]) if let (Op::Interval { .. }, [low, high]) = (&test.op, &test.operands[..]) => {
                vec![(low, value), (value, high)]
            }
            _ => Vec::new(),
        };
        pairs.into_iter().map(|(lesser, greater)| (self.part(lesser), self.part(greater))).collect()
    }

    fn part(&self, node: &Node) -> Self {
        Self::new(self.0.text.clone(), node.span.clone(), node.clone())
    }
}

fn builds_a_list(node: &Node) -> bool {
    match (&node.op, &node.operands[..]) {
        (Op::Constant(value), _) => value.as_list().is_some_and(|items| items.len() > 1),
        (Op::List, [only]) | (Op::Field(_), [only]) => builds_a_list(only),
        (Op::List | Op::For, _) => true,
        (Op::Filter, [_, selector]) => !matches!(selector.constant(), Some(Value::Number(_))),
        (Op::If, [_, branches @ ..]) => branches.iter().any(builds_a_list),
        (Op::Builtin(builtin), arguments) if builtin.name == "get or else" => arguments.iter().any(builds_a_list),
        (Op::Builtin(builtin), _) => builtin.gives_a_list(),
        _ => false,
    }
}

fn has_a_fixed_size(node: &Node) -> bool {
    match (&node.op, &node.operands[..]) {
        (Op::Constant(_) | Op::Arithmetic(_), _) => true,
        (Op::List, parts) | (Op::If, [_, parts @ ..]) => parts.iter().all(has_a_fixed_size),
        _ => false,
    }
}

fn path(node: &Node) -> Option<Path> {
    match &node.op {
        Op::Name(name) | Op::NameOrBuiltin(name, _) => Some(vec![name.clone()]),
        Op::Field(name) => {
            let mut path = path(&node.operands[0])?;
            path.push(name.clone());
            Some(path)
        }
        _ => None,
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source()).finish()
    }
}
