//! Evaluates an expression that someone has typed, on a context that they have typed.

use crate::feel::{Env, Expression, Json, Options, SyntaxError, Text, Value};

pub struct Evaluation {
    pub value: Value,
    /// The reason, if the value is null.
    pub why_null: Option<String>,
    /// A name was recognised only because the context has it. A model would have to write it in backticks.
    pub needs_backticks: bool,
}

/// Text, and what its writer knows it as.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    pub origin: &'static str,
    pub text: &'a str,
}

pub enum Mistake<'a> {
    /// The error's span is within this text.
    Syntax(Typed<'a>, SyntaxError),
    Other(String),
}

/// `context` is a JSON object or a FEEL context. A leading `=` is accepted, so that text can be pasted from a model.
pub fn evaluate<'a>(expression: Typed<'a>, context: Option<Typed<'a>>, env: Env) -> Result<Evaluation, Mistake<'a>> {
    let scope = context.map_or(Ok(Value::Null), |context| read_context(context, env))?;
    let names: Vec<Text> = scope.entries().into_iter().flatten().map(|(name, _)| name).collect();
    let compiled = compile(expression, &names)?;
    let needs_backticks = !compile(expression, &[]).is_ok_and(|alone| alone.reads() == compiled.reads());
    let value = compiled.evaluate(&scope, env).map_err(|limit| Mistake::Other(limit.to_string()))?;
    let why_null = value.is_null().then(|| compiled.explain(&scope, env).1.unwrap_or_default());
    Ok(Evaluation { value, why_null, needs_backticks })
}

fn read_context(context: Typed, env: Env) -> Result<Value, Mistake> {
    let origin = context.origin;
    let value = match Json::parse(context.text.to_owned().into()) {
        Ok(json) => json.value(),
        Err(error) if error.is_limit() => return Err(Mistake::Other(format!("{origin}: {error}"))),
        Err(_) => {
            let value = compile(context, &[])?.evaluate(&(), Env { seed: !env.seed, ..env });
            value.map_err(|limit| Mistake::Other(limit.to_string()))?
        }
    };
    match value {
        Value::Context(_) => Ok(value),
        other => {
            Err(Mistake::Other(format!("{origin} needs a JSON object or a FEEL context, not {}", other.describe())))
        }
    }
}

fn compile<'a>(typed: Typed<'a>, known_names: &[Text]) -> Result<Expression, Mistake<'a>> {
    let text = typed.text.trim_start().strip_prefix('=').unwrap_or(typed.text);
    Expression::compile(text, &Options { known_names, tag_mode: false })
        .map_err(|error| Mistake::Syntax(Typed { text, ..typed }, error))
}
