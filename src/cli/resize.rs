//! `correlay resize`: changes the count of partitions.

use super::serve::{Storage, partition_count};
use crate::{amqp::Names, runtime, store::Fault};
use miette::{IntoDiagnostic, Result, miette};
use std::{
    io::{Write, stdout},
    process::ExitCode,
    time::{Duration, Instant},
};

/// Long enough for the lease of a worker that was killed, or of a run that was cut short, to lapse.
const LEASE_PATIENCE: Duration = Duration::from_secs(7);

/// Changes the count of partitions. All workers must be stopped. If it is cut short, run it again.
#[derive(clap::Args)]
pub struct Args {
    /// The new count, which workers then need as --partitions.
    #[arg(value_name = "N", value_parser = partition_count())]
    count: u32,
    /// Begins the names of exchanges, queues and Redis keys.
    #[arg(long, env = "CORRELAY_NAMESPACE", value_name = "NAME", default_value = "correlay")]
    namespace: String,
    #[command(flatten)]
    storage: Storage,
}

pub fn run(Args { count, namespace, storage }: Args) -> Result<ExitCode> {
    let names = Names::new(&namespace).map_err(|problem| miette!(problem))?;
    let location = storage.location(&namespace).map_err(|fault| miette!("{fault}"))?;
    let deadline = Instant::now() + LEASE_PATIENCE;
    let resized = loop {
        match runtime::resize(&location, &names, count) {
            Ok(resized) => break resized,
            Err(Fault::Fenced) if Instant::now() < deadline => std::thread::sleep(LEASE_PATIENCE / 20),
            Err(Fault::Fenced) => return Err(miette!(help = "stop all workers first", "a worker holds a partition")),
            Err(Fault::Unusable(reason)) => return Err(miette!("{reason}")),
            Err(fault) => return Err(miette!(help = "nothing is lost: run the same command again", "{fault}")),
        }
    };
    let runtime::Resized { from, instances, buffered } = resized;
    match from == count {
        true => writeln!(stdout(), "The count of partitions is {count} already."),
        false => writeln!(
            stdout(),
            "Changed from {from} to {count} partitions: moved {instances} instances and {buffered} buffered messages."
        ),
    }
    .into_diagnostic()?;
    Ok(ExitCode::SUCCESS)
}
