//! `correlay run`: plays a scenario.

use crate::{
    files, model, partition,
    scenario::{self, JsonLines, Narration, Options, Report, ScenarioError},
};
use jiff::Timestamp;
use miette::{IntoDiagnostic, WrapErr};
use std::{
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::PathBuf,
    process::ExitCode,
};

/// Plays a scenario on the real engine, in memory, on a virtual clock.
#[derive(clap::Args)]
pub struct Args {
    /// BPMN files, or folders of models and rule files.
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// The scenario, as JSON Lines; `-` is standard input.
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Prints JSON Lines instead of an account in words.
    #[arg(long)]
    json: bool,
    /// Where the clock starts, such as 2030-01-31T09:00:00Z or 2030-01-31 [default: the present].
    #[arg(long, value_name = "TIME", value_parser = moment)]
    now: Option<Timestamp>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let moment = model::parse_moment(text).map(|moment| moment.timestamp());
    moment.ok_or("write a date or a time as in 2030-01-31 or 2030-01-31T09:00:00Z")
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    let models = files::collect(&args.models)?;
    let input: Box<dyn Read> = match args.input.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(
            File::open(&args.input)
                .into_diagnostic()
                .wrap_err_with(|| format!("{} cannot be read", args.input.display()))?,
        ),
    };
    let now = args.now.map_or_else(|| Timestamp::now().as_second() * 1000, |now| now.as_millisecond());
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let report: &mut dyn Report = if args.json { &mut JsonLines(&mut out) } else { &mut Narration(&mut out) };
    let played = scenario::play(models.clone(), &args.input, input, &Options { now, ..Options::default() }, report);
    match played.and(out.flush().map_err(ScenarioError::Output)) {
        Err(ScenarioError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        // Loaded again, the problems come with their places in the source.
        Err(ScenarioError::Models(problems)) => {
            return Err(partition::validate(&models).err().map_or(miette::miette!(problems), Into::into));
        }
        played => played?,
    }
    Ok(ExitCode::SUCCESS)
}
