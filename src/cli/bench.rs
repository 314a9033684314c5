//! `correlay bench`: its options, and its table.

use super::serve::stop_signal;
use crate::bench::{self, BASELINE, Measurement, Plan, Size, WORKLOADS, Workload};
use clap::builder::{BoolishValueParser, PossibleValue, PossibleValuesParser};
use comfy_table::{CellAlignment, Table, presets::NOTHING};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use miette::{IntoDiagnostic, Result, WrapErr, bail};
use std::{
    io::{self, Write},
    process::ExitCode,
};

const MOST: u64 = 100_000_000;
const ALL: &str = "all";

/// Measures `serve` on your RabbitMQ and Redis, in a namespace of its own that it removes.
#[derive(clap::Args)]
pub struct Args {
    /// What to measure [default: tags, starts, data, early and jobs].
    #[arg(value_name = "WORKLOAD", value_parser = workload_names())]
    workloads: Vec<String>,
    /// RabbitMQ, as for `serve`.
    #[arg(long, env = "CORRELAY_AMQP", value_name = "URL", hide_env_values = true)]
    amqp: Option<String>,
    /// Redis, as for `serve`.
    #[arg(long, env = "CORRELAY_REDIS", value_name = "URL", hide_env_values = true)]
    redis: Option<String>,
    /// How many messages are timed.
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u64).range(1..=MOST))]
    count: u64,
    /// How many instances wait, where that is to be more than are resumed [default: the count].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MOST))]
    waiting: Option<u64>,
    /// Publishes while the worker runs. Otherwise the worker starts on a backlog, with a cold cache.
    #[arg(long)]
    live: bool,
    /// Prints a JSON object for each workload as it ends, one on each line.
    #[arg(long)]
    json: bool,
    /// Measure on a Redis that may forget what it acknowledged, or that hides whether it may.
    #[arg(long, env = "CORRELAY_ACCEPT_DATA_LOSS", value_parser = BoolishValueParser::new())]
    accept_data_loss: bool,
}

fn workload_names() -> PossibleValuesParser {
    let each = WORKLOADS.iter().map(|workload| PossibleValue::new(workload.name).help(workload.about));
    PossibleValuesParser::new(each.chain([PossibleValue::new(ALL).help("every workload")]))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (Some(amqp), Some(redis)) = (args.amqp, args.redis) else {
        bail!(
            help = "for example: correlay bench --amqp amqp://guest:guest@localhost --redis redis://localhost",
            "bench needs a RabbitMQ and a Redis to measure: give --amqp and --redis"
        );
    };
    let size = Size { count: args.count, waiting: args.waiting.unwrap_or(args.count) };
    if size.waiting < size.count {
        bail!("each message needs an instance: --waiting must be at least the --count of {}", size.count);
    }
    let plan = Plan { amqp, redis, accept_data_loss: args.accept_data_loss, size, live: args.live };
    let is_chosen = |workload: &&Workload| match args.workloads.as_slice() {
        [] => workload.is_default,
        names => names.iter().any(|name| name == workload.name || name == ALL),
    };

    let (mut results, mut out) = (Vec::new(), io::stdout());
    let report = |result: Measurement| {
        if args.json {
            return writeln!(out, "{}", serde_json::to_string(&result)?);
        }
        results.push(result);
        Ok(())
    };
    let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
    let ended = runtime.block_on(measure_each(&plan, WORKLOADS.iter().filter(is_chosen), report));
    // What was measured before a failure is still worth showing.
    if !results.is_empty() {
        writeln!(out, "{}", table(&results).trim_fmt()).into_diagnostic()?;
    }
    ended.map(|()| ExitCode::SUCCESS)
}

async fn measure_each(
    plan: &Plan,
    workloads: impl Iterator<Item = &Workload>,
    mut report: impl FnMut(Measurement) -> io::Result<()>,
) -> Result<()> {
    let mut interrupt = std::pin::pin!(stop_signal().into_diagnostic()?);
    let style = ProgressStyle::with_template("{msg:24} {wide_bar} {human_pos}/{human_len}").into_diagnostic()?;
    let progress = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut baseline = None;
    for workload in workloads {
        let measured = bench::measure(plan, workload, &progress, &mut interrupt).await;
        let measured = measured.wrap_err_with(|| format!("`{}` was not measured", workload.name))?;
        baseline = baseline.or((workload.name == BASELINE).then_some(measured.per_second));
        let ratio = baseline.map(|baseline| measured.per_second / baseline);
        progress.suspend(|| report(Measurement { ratio, ..measured })).into_diagnostic()?;
    }
    Ok(())
}

fn table(results: &[Measurement]) -> Table {
    let mut table = Table::new();
    let header =
        ["WORKLOAD", "COUNT", "PER SECOND", "RATIO", "WORKER µs", "REDIS µs", "PEAK MB", "BYTES/INSTANCE", "DEAD"];
    table.load_style(NOTHING).set_header(header);
    let shown = |value: Option<f64>, decimals: usize| value.map_or("-".into(), |value| format!("{value:.decimals$}"));
    for result in results {
        table.add_row([
            result.workload.into(),
            HumanCount(result.count).to_string(),
            HumanCount(result.per_second as u64).to_string(),
            shown(result.ratio, 2),
            shown(result.worker_micros, 1),
            shown(result.redis_micros, 1),
            shown(result.worker_peak_bytes.map(|bytes| bytes as f64 / 1e6), 0),
            shown(result.redis_bytes_per_instance.map(|bytes| bytes as f64), 0),
            HumanCount(result.dead).to_string(),
        ]);
    }
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
