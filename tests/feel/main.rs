//! FEEL through its public interface.

mod analysis;
mod command;
mod documentation;
mod invariants;
mod json;
mod language;
mod limits;
mod properties;

use correlay::feel::{Env, Expression, Json, Options, Scope};

/// 2026-03-01T12:00:00Z.
const ENV: Env = Env { now: 1_772_366_400_000, seed: 7 };

fn compile(source: &str) -> Expression {
    Expression::compile(source, &Options::default()).unwrap_or_else(|error| panic!("{source}: {error}"))
}

fn json(text: &str) -> Json {
    Json::parse(text.to_owned().into()).unwrap()
}

/// The value as FEEL, `null: reason`, or `error: message`.
fn outcome(source: &str, scope: &dyn Scope) -> String {
    let expression = match Expression::compile(source, &Options::default()) {
        Ok(expression) => expression,
        Err(error) => return format!("error: {error}"),
    };
    match expression.evaluate(scope, ENV) {
        Ok(value) if value.is_null() => format!("null: {}", expression.explain(scope, ENV).1.unwrap()),
        Ok(value) => value.to_string(),
        Err(error) => format!("error: {error}"),
    }
}

/// Checks every case before it fails. A null or an error needs only to begin as expected.
fn check<S: AsRef<str>>(scope: &dyn Scope, cases: &[(S, &str)]) {
    let mut faults = String::new();
    for (source, expected) in cases {
        let (source, found) = (source.as_ref(), outcome(source.as_ref(), scope));
        let by_start = expected.starts_with("null") || expected.starts_with("error:");
        if !(found == *expected || (by_start && found.starts_with(expected))) {
            faults += &format!("\n{source:.150}\n    expected {expected}\n    found    {found:.200}");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}
