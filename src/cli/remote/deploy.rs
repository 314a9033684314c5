//! `correlay deploy` and `correlay start`.

use super::{client::Server, lists, route::Route, show, step};
use crate::{
    feel::Json,
    files::{self, FileKind, SourceFile},
    partition::{self, Deployed},
};
use miette::Result;
use serde::Serialize;
use std::{path::PathBuf, sync::Arc};

/// Deploys models and rule files to a running server: all of them, or none.
///
/// Running instances stay on their version; `migrate` moves them. Rules apply to them at once.
#[derive(clap::Args)]
pub struct Args {
    /// BPMN files, rule files, or folders of them.
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    server: Server,
}

impl Args {
    pub fn run(self) -> Result<()> {
        #[derive(Serialize)]
        struct Deployment<'a> {
            files: &'a [Arc<SourceFile>],
        }

        let (sources, files): (Vec<_>, Vec<_>) =
            files::collect(&self.models)?.into_iter().partition(|file| file.kind() == FileKind::Sources);
        for file in sources {
            note!("{} is left out: a worker reads its sources when it starts.", file.name);
        }
        // Here the problems come with their source. Rules may be for a process that only the server has.
        let (models, rules): (Vec<_>, Vec<_>) = files.iter().cloned().partition(|file| file.kind() == FileKind::Model);
        partition::validate(&models)?;
        let deployed: Vec<Deployed> =
            self.server.post(&Route::new(&["deployments"]), &Deployment { files: &files })?.parse()?;
        if self.server.json {
            return show::json_lines(&deployed);
        }
        let processes = deployed.iter().map(|Deployed { process, version, is_new }| match is_new {
            true => format!("{process} is deployed as version {version}"),
            false => format!("{process} is unchanged, at version {version}"),
        });
        show::lines(processes.chain(rules.iter().map(|file| format!("the rules of {} apply", file.name))))
    }
}

/// Starts an instance at a process's plain start event.
#[derive(clap::Args)]
pub struct Start {
    /// The id of the process. Its newest version is started.
    process: String,
    #[command(flatten)]
    body: StartBody,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args, Serialize)]
struct StartBody {
    /// The first variables: a JSON object, or @FILE [default: none].
    #[arg(long, value_name = "JSON", value_parser = step::json)]
    variables: Option<Json>,
    /// A second start with this id is refused, so it is safe to try again.
    #[arg(long)]
    id: Option<String>,
}

impl Start {
    pub fn run(self) -> Result<()> {
        let started = self.server.post(&Route::new(&["processes", &self.process, "instances"]), &self.body)?;
        lists::print_instance(&self.server, &started.parse()?)
    }
}
