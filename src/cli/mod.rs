//! The `correlay` command: a file for each subcommand.

mod feel;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// A message-broker driven event correlator.
#[derive(Parser)]
#[command(name = "correlay", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Feel(feel::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result: miette::Result<ExitCode> = match Cli::parse().command {
        Command::Feel(args) => feel::run(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("{error:?}");
        ExitCode::FAILURE
    })
}
