//! `correlay sources`: sets up event stores, and tries files against a folder source.

use crate::{
    feel::{Json, Value},
    files,
    partition::Input,
    sources::{self, EventStore, FolderSource, Rows, Script, Sources, TableSource},
};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

/// Sets up the tables, and tries the files, that *.sources.yaml declares.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Creates the event store and the triggers of the table sources. Safe to run again.
    Install(Change),
    /// Removes the triggers, and the event store if all its records are sent.
    Uninstall {
        #[command(flatten)]
        change: Change,
        /// Drops records that were not sent, too.
        #[arg(long)]
        force: bool,
    },
    /// Prints the messages that a file would become, and sends none.
    Preview {
        /// Source files, or folders that hold them.
        #[arg(value_name = "MODEL", required = true)]
        models: Vec<PathBuf>,
        /// A CSV or JSON Lines file.
        #[arg(long)]
        file: PathBuf,
        /// The `object` of the folder source, if there are several.
        #[arg(long)]
        object: Option<String>,
    },
}

#[derive(clap::Args)]
struct Change {
    /// Source files, or folders that hold them.
    #[arg(value_name = "MODEL", required = true)]
    models: Vec<PathBuf>,
    /// Prints the SQL for an administrator to run, and connects to nothing.
    #[arg(long)]
    print: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.action {
        Action::Install(change) => change.apply("installed", |store, tables| Script::install(store, tables)),
        Action::Uninstall { change, force } => change.apply("uninstalled", |store, _| Script::uninstall(store, force)),
        Action::Preview { models, file, object } => preview(pick(&load(&models)?, object.as_deref())?, &file),
    }
}

fn load(models: &[PathBuf]) -> Result<Sources> {
    Ok(sources::load(&files::collect(models)?)?)
}

impl Change {
    fn apply(
        &self,
        done: &str,
        script: impl for<'a> Fn(&'a EventStore, &[&TableSource]) -> Script<'a>,
    ) -> Result<ExitCode> {
        let sources = load(&self.models)?;
        let sources = if self.print { sources } else { sources.resolved()? };
        if sources.tables.is_empty() {
            bail!(help = "name a *.sources.yaml that has one, or its folder", "these files declare no table source");
        }
        for (store, tables) in sources.event_stores() {
            let names = tables.iter().map(|source| source.name()).collect::<Vec<_>>();
            let script = script(store, &tables);
            if self.print {
                writeln!(io::stdout(), "-- For the database of {names:?}\n{}", script.sql).into_diagnostic()?;
                continue;
            }
            let names = names.join(", ");
            for warning in script.run().map_err(|failure| miette!("{names}: {failure}"))? {
                note!("warning: {warning}");
            }
            writeln!(io::stdout(), "{done}: {names}").into_diagnostic()?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn pick<'a>(sources: &'a Sources, object: Option<&str>) -> Result<&'a FolderSource> {
    let mut found = sources.folders.iter().filter(|source| object.is_none_or(|object| source.object == object));
    match (found.next(), found.next()) {
        (Some(source), None) => Ok(source),
        _ if sources.folders.is_empty() => Err(miette!("these files declare no folder source")),
        _ => {
            let objects: Vec<_> = sources.folders.iter().map(|source| source.object.as_str()).collect();
            Err(miette!("choose one folder source with --object: {}", objects.join(", ")))
        }
    }
}

/// Prints a scenario step for each row, so that `correlay run` can play them.
fn preview(source: &FolderSource, file: &Path) -> Result<ExitCode> {
    let (mut out, mut code) = (io::BufWriter::new(io::stdout().lock()), ExitCode::SUCCESS);
    for row in Rows::open(source, file, "preview").into_diagnostic()? {
        match row.into_diagnostic()?.0 {
            Input::Message { message, .. } => {
                let texts =
                    [("message", Some(&message.name)), ("id", message.id.as_ref()), ("key", message.key.as_ref())];
                let texts =
                    texts.into_iter().filter_map(|(name, text)| Some((name, Json::from_value(&Value::text(text?)))));
                let fields =
                    texts.chain([("payload", message.payload.clone())]).map(|(name, json)| (name.into(), json));
                writeln!(out, "{}", Json::object(fields)).into_diagnostic()?;
            }
            Input::Rejected { rejection, .. } => {
                note!("{}", rejection.detail);
                code = ExitCode::FAILURE;
            }
            _ => {}
        }
    }
    out.flush().into_diagnostic().map(|()| code)
}
