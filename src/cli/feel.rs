//! `correlay feel`: evaluates one expression.

use std::{io::Write, process::ExitCode};

use miette::{IntoDiagnostic, LabeledSpan, MietteDiagnostic, NamedSource, Report};

use crate::{
    feel::{Env, Json},
    inspect::{self, Evaluation, Mistake, Typed},
};

/// Evaluates a FEEL expression.
#[derive(clap::Args)]
pub struct Args {
    /// The expression, such as 'amount > 100'.
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
    /// The names that it can read: a JSON object or a FEEL context.
    #[arg(long, value_name = "CONTEXT")]
    with: Option<String>,
    /// Prints the value as JSON, with dates, times and durations as ISO 8601 text.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    let env = Env { now: jiff::Timestamp::now().as_millisecond(), seed: uuid::Uuid::new_v4().as_u64_pair().1 };
    let context = args.with.as_deref().map(|text| Typed { origin: "--with", text });
    let Evaluation { value, why_null, needs_backticks } =
        inspect::evaluate(Typed { origin: "EXPR", text: &args.expression }, context, env).map_err(report)?;
    if needs_backticks {
        note!("note: in a model, write a name with a sign or a keyword in backticks");
    }
    let shown = if args.json { Json::from_value(&value).to_string() } else { value.to_string() };
    writeln!(std::io::stdout(), "{shown}").into_diagnostic()?;
    if let Some(reason) = why_null {
        note!("{reason}");
    }
    Ok(ExitCode::SUCCESS)
}

fn report(mistake: Mistake) -> Report {
    let (Typed { origin, text }, error) = match mistake {
        Mistake::Syntax(typed, error) => (typed, error),
        Mistake::Other(problem) => return Report::msg(problem),
    };
    let mut diagnostic = MietteDiagnostic::new(error.message);
    diagnostic.help = error.help;
    // A line of many kilobytes would bury the message, so only the text around the place is shown.
    const MARGIN: usize = 400;
    let from = text.floor_char_boundary(error.span.start.saturating_sub(MARGIN));
    let shown = &text[from..text.floor_char_boundary(error.span.start + MARGIN)];
    let label = LabeledSpan::at(error.span.start - from..(error.span.end - from).min(shown.len()), "here");
    Report::new(diagnostic.with_label(label)).with_source_code(NamedSource::new(origin, format!("{shown} ")))
}
