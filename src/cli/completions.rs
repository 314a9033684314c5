//! `correlay completions`.

use std::{io::Write, process::ExitCode};

/// Prints the script that makes a shell complete commands and options.
///
/// For bash, add `source <(correlay completions bash)` to ~/.bashrc.
#[derive(clap::Args)]
pub struct Args {
    /// The shell that the script is for.
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    // The generator panics if it cannot write, as when its reader has had enough.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "correlay", &mut script);
    Ok(std::io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
