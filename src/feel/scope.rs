//! What an expression gets from its caller.

use super::{Json, Value};

/// Gives the values of free names.
pub trait Scope {
    fn get(&self, name: &str) -> Option<Value>;
}

impl Scope for Value {
    fn get(&self, name: &str) -> Option<Value> {
        self.field(name)
    }
}

impl Scope for Json {
    fn get(&self, name: &str) -> Option<Value> {
        self.field(name)
    }
}

impl Scope for () {
    fn get(&self, _: &str) -> Option<Value> {
        None
    }
}

impl<F: Fn(&str) -> Option<Value>> Scope for F {
    fn get(&self, name: &str) -> Option<Value> {
        self(name)
    }
}

/// The clock and the dice, so that evaluation itself is deterministic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Env {
    /// Unix time in milliseconds.
    pub now: i64,
    /// Decides what `random number()` and `uuid()` give.
    pub seed: u64,
}
