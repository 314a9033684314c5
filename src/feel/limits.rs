//! The stated limits on expressions and on their evaluation.

/// Bytes of source text in one expression.
pub const MAX_SOURCE_BYTES: usize = 256 * 1024;
/// Levels of nesting in one expression.
pub const MAX_NESTING: usize = 200;
/// Levels of nesting in a JSON document from outside.
pub const MAX_JSON_DEPTH: usize = 128;
/// Levels of nesting in a computed value. It leaves room to wrap the deepest payload.
pub const MAX_VALUE_DEPTH: usize = 160;
/// Calls of user-defined functions that are open at once.
pub const MAX_CALL_DEPTH: usize = 1_000;
/// Times that one search with back-references or look-around may go back.
pub const MAX_BACKTRACKS: usize = 100_000;
/// Steps in one evaluation. A step is about one operator applied, or one list item visited.
pub const MAX_STEPS: u64 = 10_000_000;
/// Bytes that one evaluation may allocate, and the size of any one value with shared parts counted each time.
pub const MAX_BYTES: u64 = 64 * 1024 * 1024;

/// An evaluation was stopped: at a limit, or by `assert`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    #[error("the expression needs more than the limit of {MAX_STEPS} steps; loop over fewer items")]
    Steps,
    #[error("the expression needs more than the limit of {} MiB of memory; build smaller values", MAX_BYTES >> 20)]
    Memory,
    #[error("functions call each other past the limit of {MAX_CALL_DEPTH} levels; check that the recursion ends")]
    Recursion,
    #[error("a value is nested past the limit of {MAX_VALUE_DEPTH} levels")]
    Depth,
    #[error("the power is too large: the limit for numbers is just under 1e6145")]
    Power,
    #[error("a regular expression backtracks past the limit of {MAX_BACKTRACKS} times; simplify it")]
    Backtracking,
    #[error("assertion failed: {0}")]
    Assertion(Box<str>),
}
