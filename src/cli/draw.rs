//! `correlay draw`: a model as SVG.

use crate::{
    draw::{self, Overlay},
    files::{self, FileKind, suggestion},
    model,
};
use miette::{Context, IntoDiagnostic, miette};
use std::{fs, io::Write, path::PathBuf, process::ExitCode};

/// Draws a process as SVG.
#[derive(clap::Args)]
pub struct Args {
    /// A BPMN file, or a folder of them.
    model: PathBuf,
    /// The id of the process to draw [default: the first].
    #[arg(long, value_name = "ID")]
    process: Option<String>,
    /// Where to write the SVG [default: standard output].
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    let mut processes = Vec::new();
    for file in files::collect(std::slice::from_ref(&args.model))?.iter().filter(|file| file.kind() == FileKind::Model)
    {
        processes.extend(model::load(file)?);
    }
    let ids: Vec<_> = processes.iter().map(|process| process.id.as_str()).collect();
    let Some(&first) = ids.first() else {
        let help = "a process that says isExecutable=\"false\" is left out";
        return Err(miette!(help = help, "{} holds no process to draw", args.model.display()));
    };
    let id = args.process.as_deref().unwrap_or(first);
    let process = processes.iter().find(|process| process.id == id);
    let process = process.ok_or_else(|| miette!(help = suggestion(id, &ids), "there is no process `{id}`"))?;
    if args.process.is_none() && ids.len() > 1 {
        note!("Drawing `{id}`. Choose another with --process: {}.", ids[1..].join(", "));
    }
    let svg = draw::svg(process, &Overlay::default()) + "\n";
    match &args.output {
        Some(path) => {
            fs::write(path, svg).into_diagnostic().wrap_err_with(|| format!("cannot write {}", path.display()))?
        }
        None => std::io::stdout().write_all(svg.as_bytes()).into_diagnostic()?,
    }
    Ok(ExitCode::SUCCESS)
}
