//! The `correlay` command: a file for each subcommand.

/// A line on standard error. Unlike `eprintln!` it does not panic if that is closed or full: nobody is left to tell.
macro_rules! note {
    ($($line:tt)*) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($line)*)));
    }};
}

mod bench;
mod check;
mod completions;
mod draw;
mod feel;
mod init;
mod remote;
mod resize;
mod run;
mod serve;
mod sources;

use crate::files::Problems;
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
    Init(init::Args),
    Check(check::Args),
    Run(run::Args),
    Serve(Box<serve::Args>),
    #[command(flatten)]
    Remote(Box<remote::Command>),
    Draw(draw::Args),
    Feel(feel::Args),
    Sources(sources::Args),
    Resize(resize::Args),
    Bench(bench::Args),
    Completions(completions::Args),
}

/// The grammar of the command line.
pub fn command() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    // Lines stay whole, so that editors and grep find `file:line`. It fails only if an embedding program has its own hook.
    miette::set_hook(Box::new(|_| Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build()))).ok();
    let result: miette::Result<ExitCode> = match Cli::parse().command {
        Command::Bench(args) => bench::run(args),
        Command::Check(args) => check::run(args),
        Command::Draw(args) => draw::run(args),
        Command::Init(args) => init::run(args),
        Command::Feel(args) => feel::run(args),
        Command::Sources(args) => sources::run(args),
        Command::Resize(args) => resize::run(args),
        Command::Run(args) => run::run(args),
        Command::Serve(args) => serve::run(*args),
        Command::Remote(command) => remote::run(*command),
        Command::Completions(args) => completions::run(args),
    };
    result.unwrap_or_else(|error| {
        match error.downcast::<Problems>() {
            Ok(problems) => problems.0.into_iter().for_each(|problem| note!("{:?}", miette::Report::new(problem))),
            Err(error) => note!("{error:?}"),
        }
        ExitCode::FAILURE
    })
}
