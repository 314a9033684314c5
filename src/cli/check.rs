//! `correlay check`: loads models, and says how their messages will be matched.

use crate::{
    files::{self, Problems},
    model,
};
use std::{path::PathBuf, process::ExitCode};

/// Loads models, shows how each message event is matched, and warns of likely mistakes.
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders of *.bpmn, *.rules.yaml and *.sources.yaml.
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    let mut problems = Vec::new();
    for file in files::collect(&args.models)?.iter().filter(|file| file.kind() == files::FileKind::Model) {
        match model::load(file) {
            Ok(processes) => {
                for process in &processes {
                    println!("process {}", process.id);
                    model::warnings(process, &Default::default())
                        .iter()
                        .for_each(|warning| eprintln!("warning: {warning}"));
                }
            }
            Err(found) => problems.extend(found.0),
        }
    }
    if problems.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(Problems(problems).into()) }
}
