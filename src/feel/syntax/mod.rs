//! From source text to a tree: pest parses, then one pass applies precedence, resolves names and folds constants.

mod bindings;
mod calls;
mod error;
mod names;
mod operators;
mod primaries;

use std::ops::Range;

use pest::Parser as _;

use super::{
    Env, Options, Text,
    eval::{Budget, Machine},
    limits::{MAX_NESTING, MAX_SOURCE_BYTES},
    tree::{Node, Op},
};
use bindings::Bindings;
pub use error::SyntaxError;
use grammar::{Grammar, Rule};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "../grammar/feel.pest"]
    pub(super) struct Grammar;
}

type Pair<'a> = pest::iterators::Pair<'a, Rule>;
type Parsed<T = Node> = Result<T, SyntaxError>;

/// Enough stack to parse the deepest expression in a debug build. pest stops by itself when the stack runs low.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn parse(source: &str, options: &Options) -> Parsed {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the expression is longer than the limit of {} KiB", MAX_SOURCE_BYTES >> 10);
        return Err(SyntaxError::new(message, 0..source.ceil_char_boundary(1)));
    }
    let masked = names::mask(source, options.known_names);
    // A level takes at least a byte, and a new stack costs more than parsing a short expression does.
    let needed = STACK_BYTES.min(STACK_BYTES / MAX_NESTING * (source.len() + 8));
    stacker::maybe_grow(needed, STACK_BYTES, || {
        let pairs = Grammar::parse(Rule::source, &masked).map_err(|error| SyntaxError::from_pest(&error, source))?;
        let mut builder = Builder {
            source,
            options,
            bindings: Bindings::default(),
            nesting: 0,
            has_placeholder: source.contains('?'),
            budget: Budget::FOLDING,
        };
        builder.expression(Parts::new(pairs, 0..source.len()).next()?)
    })
}

/// Whether the text is an interval between two literals.
pub(super) fn is_range_literal(text: &str) -> bool {
    Grammar::parse(Rule::range_literal, text).is_ok()
}

struct Builder<'a> {
    /// The text as it was written. Pairs point into its masked copy, at the same offsets.
    source: &'a str,
    options: &'a Options<'a>,
    bindings: Bindings,
    nesting: usize,
    has_placeholder: bool,
    /// What is left for folding, which all nodes share.
    budget: Budget,
}

impl Builder<'_> {
    fn within_height(&self, node: Node) -> Parsed {
        if node.height > MAX_NESTING { Err(SyntaxError::too_deep(self.source, node.span.start)) } else { Ok(node) }
    }

    /// A new node, or its value if that is already known. A null is not folded, so that it keeps its reason.
    fn node(&mut self, op: Op, operands: Vec<Node>, span: Range<usize>) -> Parsed {
        let node = self.within_height(Node::new(op, operands, span))?;
        let foldable = match node.op {
            Op::Builtin(builtin) => builtin.is_pure(),
            Op::ItemField(..) | Op::Sequence | Op::Call { .. } => false,
            Op::List | Op::Context(_) => true,
            _ => !node.operands.is_empty(),
        };
        if foldable && node.operands.iter().all(|operand| operand.constant().is_some()) {
            let mut machine = Machine::new(&(), Env::default(), self.budget);
            let result = machine.run(&node);
            self.budget = machine.budget;
            if let Some(value) = result.ok().filter(|value| !value.is_null()) {
                return Ok(Node::new(Op::Constant(value), Vec::new(), node.span));
            }
        }
        Ok(node)
    }

    fn nested<T>(&mut self, at: usize, build: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(SyntaxError::too_deep(self.source, at));
        }
        self.nesting += 1;
        let built = build(self);
        self.nesting -= 1;
        built
    }

    fn name(&self, pair: &Pair) -> Text {
        names::normalise(&self.source[span(pair)])
    }
}

fn span(pair: &Pair) -> Range<usize> {
    pair.as_span().start()..pair.as_span().end()
}

/// The children of a pair, without the words and signs that only separate them.
struct Parts<'a> {
    /// Last first.
    rest: Vec<Pair<'a>>,
    span: Range<usize>,
}

impl<'a> Parts<'a> {
    fn of(pair: Pair<'a>) -> Self {
        let span = span(&pair);
        Self::new(pair.into_inner(), span)
    }

    fn new(pairs: pest::iterators::Pairs<'a, Rule>, span: Range<usize>) -> Self {
        use Rule::*;
        let separates = |pair: &Pair| {
            matches!(
                pair.as_rule(),
                comma
                    | colon
                    | close_brace
                    | close_angle
                    | if_word
                    | then
                    | else_word
                    | for_word
                    | return_word
                    | satisfies
                    | function_word
                    | instance_word
            )
        };
        Self { rest: pairs.rev().filter(|pair| !separates(pair)).collect(), span }
    }

    /// The start of a construct that ends with an expression, whose own span says where that is.
    fn opening(&self) -> Range<usize> {
        self.span.start..self.span.start
    }

    fn peek(&self) -> Option<Rule> {
        self.rest.last().map(Pair::as_rule)
    }

    fn take(&mut self, rule: Rule) -> Option<Pair<'a>> {
        self.rest.pop_if(|pair| pair.as_rule() == rule)
    }

    /// The next part, which the grammar says is there.
    fn next(&mut self) -> Parsed<Pair<'a>> {
        self.rest.pop().ok_or_else(|| SyntaxError::new("the expression is incomplete", self.span.clone()))
    }
}
