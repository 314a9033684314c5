//! FEEL, the expression language of DMN 1.5, with Camunda's extra functions.
//!
//! `syntax` turns source text into a `tree` with names resolved and constants folded, `eval` walks that tree within
//! the `limits`, and `builtins` holds the functions. `json` lets a payload be read without decoding all of it.

mod builtins;
mod eval;
mod expression;
mod json;
pub mod limits;
mod number;
mod scope;
mod syntax;
mod temporal;
mod tree;
mod types;
mod value;

pub use builtins::names as function_names;
pub use eval::Function;
pub use expression::{Expression, Options, Path};
pub use json::Json;
pub use limits::LimitError;
pub use number::Number;
pub use scope::{Env, Scope};
pub use syntax::SyntaxError;
pub use temporal::{Date, DateTime, DaysAndTime, Time, YearsAndMonths};
pub use value::{Context, List, Range, SharedText, Value};

/// A name, a tag or other short text.
pub type Text = compact_str::CompactString;
