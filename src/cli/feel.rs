//! `correlay feel`: evaluates one expression.

use std::{io::Write, process::ExitCode};

use miette::{IntoDiagnostic, LabeledSpan, MietteDiagnostic, NamedSource, Report, bail};

use crate::feel::{Env, Expression, Json, Options, Text, Value};

/// Evaluate a FEEL expression
#[derive(clap::Args)]
pub struct Args {
    /// The expression, such as 'amount > 100'
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
    /// The names that it can read: a JSON object or a FEEL context
    #[arg(long, value_name = "CONTEXT")]
    with: Option<String>,
    /// Print the value as JSON, with dates, times and durations as ISO 8601 text
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    let env = Env { now: jiff::Timestamp::now().as_millisecond(), seed: uuid::Uuid::new_v4().as_u64_pair().1 };
    let scope = args.with.map_or(Ok(Value::Null), |context| read_context(context, env))?;
    let names: Vec<Text> = scope.entries().into_iter().flatten().map(|(name, _)| name).collect();
    let expression = compile("EXPR", &args.expression, &names)?;
    if !compile("EXPR", &args.expression, &[]).is_ok_and(|alone| alone.reads() == expression.reads()) {
        eprintln!("note: in a model, write a name with a sign or a keyword in backticks");
    }
    let value = expression.evaluate(&scope, env).into_diagnostic()?;
    let shown = if args.json { Json::from_value(&value).to_string() } else { value.to_string() };
    writeln!(std::io::stdout(), "{shown}").into_diagnostic()?;
    if value.is_null() {
        eprintln!("{}", expression.explain(&scope, env).1.unwrap_or_default());
    }
    Ok(ExitCode::SUCCESS)
}

fn read_context(text: String, env: Env) -> miette::Result<Value> {
    let value = match Json::parse(text.clone().into()) {
        Ok(json) => json.value(),
        Err(error) if error.is_limit() => bail!("--with: {error}"),
        Err(_) => compile("--with", &text, &[])?.evaluate(&(), Env { seed: !env.seed, ..env }).into_diagnostic()?,
    };
    match value {
        Value::Context(_) => Ok(value),
        other => bail!("--with needs a JSON object or a FEEL context, not {}", other.describe()),
    }
}

/// Accepts a leading `=`, so that an expression can be pasted from a model.
fn compile(origin: &str, text: &str, known_names: &[Text]) -> miette::Result<Expression> {
    let source = text.trim_start().strip_prefix('=').unwrap_or(text);
    Expression::compile(source, &Options { known_names, tag_mode: false }).map_err(|error| {
        let mut diagnostic = MietteDiagnostic::new(error.message);
        diagnostic.help = error.help;
        // A line of many kilobytes would bury the message, so only the text around the place is shown.
        const MARGIN: usize = 400;
        let from = source.floor_char_boundary(error.span.start.saturating_sub(MARGIN));
        let shown = &source[from..source.floor_char_boundary(error.span.start + MARGIN)];
        let label = LabeledSpan::at(error.span.start - from..(error.span.end - from).min(shown.len()), "here");
        Report::new(diagnostic.with_label(label)).with_source_code(NamedSource::new(origin, format!("{shown} ")))
    })
}
