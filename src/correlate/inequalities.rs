//! The parts of Filter 3 that compare the size of something in the instance with something in the message.
//!
//! Each side becomes a number, so that a wait can accept a message only if its level is under the message's. Unequal
//! values may get one number; that costs time only, since the whole filter still decides.

use super::plan::Sides;
use crate::{
    engine::{Instance, Wait},
    feel::{Env, Expression, Scope, Value},
    message::Message,
    state::Level,
};

#[derive(Debug, Clone, Default)]
pub(super) struct Inequalities {
    /// At most two, each with whether the instance's side must be the lesser.
    all: Vec<(Sides, bool)>,
}

impl Inequalities {
    pub fn among(conjuncts: &[Expression]) -> Self {
        let pairs = conjuncts.iter().flat_map(Expression::as_inequalities);
        Self { all: pairs.filter_map(|(lesser, greater)| Sides::of(lesser, greater)).take(2).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn of_wait(&self, instance: &Instance, wait: &Wait, env: Env) -> Level {
        let scope = |name: &str| instance.variable(wait.scope, name);
        self.level(|sides| &sides.instance, &scope, env, u64::MAX)
    }

    pub fn of_message(&self, message: &Message, env: Env) -> Level {
        self.level(|sides| &sides.message, &|name: &str| message.reserved(name), env, 0)
    }

    /// Null fails every comparison, and gets the number that `fits_nothing`.
    fn level(&self, side: fn(&Sides) -> &Expression, scope: &dyn Scope, env: Env, fits_nothing: u64) -> Level {
        let mut level = [!fits_nothing; 2];
        for (number, (sides, instance_is_lesser)) in level.iter_mut().zip(&self.all) {
            let value = side(sides).evaluate(scope, env).unwrap_or(Value::Null);
            if let Some(key) = value.order_key() {
                *number = if *instance_is_lesser { key } else { !key };
            } else if value.is_null() {
                *number = fits_nothing;
            }
        }
        Level(level)
    }
}
