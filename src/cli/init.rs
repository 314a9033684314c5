//! `correlay init`: a starter model with its scenario.

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use std::{
    fs,
    io::{Write, stdout},
    path::PathBuf,
    process::ExitCode,
};

const STARTER: [(&str, &str); 2] = [
    ("order.bpmn", include_str!("../../examples/order/order.bpmn")),
    ("scenario.jsonl", include_str!("../../examples/order/scenario.jsonl")),
];

/// Writes a starter model, and a scenario that tries it.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write them. It is made if it does not exist.
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<ExitCode> {
    let files = STARTER.map(|(name, text)| (folder.join(name), text));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!(
            help = "name another folder, or move that file",
            "{} is there already, so nothing was written",
            path.display()
        );
    }
    for (path, text) in &files {
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(path, text));
        written.into_diagnostic().wrap_err_with(|| format!("{} cannot be written", path.display()))?;
    }
    let [model, scenario] = STARTER.map(|(name, _)| name);
    let hints = format!("  correlay run {model} --input {scenario}\n  correlay serve {model}");
    writeln!(stdout(), "Wrote {model} and {scenario} in `{}`. In that folder, try:\n{hints}", folder.display())
        .into_diagnostic()?;
    Ok(ExitCode::SUCCESS)
}
