//! FEEL, the expression language of DMN 1.5, with Camunda's extra functions.
//!
//! `syntax` turns source text into a `tree` with names resolved and constants folded, `eval` walks that tree within
//! the `limits`, and `builtins` holds the functions. `json` lets a payload be read without decoding all of it.

#![allow(dead_code, unused_imports)]
mod expression;
mod json;
pub mod limits;
mod number;
mod scope;
mod temporal;
mod value;

pub use expression::{Expression, Function, Options, Path, SyntaxError};
pub use json::{Json, JsonError};
pub use limits::LimitError;
pub use number::Number;
pub use scope::{Env, Scope};
pub use temporal::{Date, DateTime, DaysAndTime, Time, YearsAndMonths};
pub use value::{Context, List, Range, SharedText, Value};

/// A name, a tag or other short text.
pub type Text = compact_str::CompactString;
