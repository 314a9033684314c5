//! `correlay jobs` and `correlay sent`: what a server without a broker has for the world outside.

use super::{
    client::Server,
    listing::{Extent, Listing},
    route::Route,
    show::{self, Item},
    step,
};
use crate::{
    feel::{Json, Text, Value},
    http::{MISSED_HEADER, POSITION_HEADER},
    message::JobRef,
};
use miette::{Result, miette};
use serde_json::json;

const JOB: &[&str] = &["id", "type", "process", "element", "attempt", "since", "variables"];

/// Lists, fetches and answers jobs. With a broker they are in its queues, and can only be answered here, by id.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Lists the open jobs, oldest first.
    List {
        /// Only the jobs of this type.
        #[arg(long = "type", value_name = "TYPE")]
        job_type: Option<String>,
        #[command(flatten)]
        extent: Extent,
    },
    /// Takes jobs of a type, as a worker does.
    Fetch {
        /// The type in the task's zeebe:taskDefinition, or else the task's id.
        #[arg(value_name = "TYPE")]
        job_type: String,
        /// The most jobs, up to 1,000.
        #[arg(long, value_name = "N", default_value_t = 1)]
        limit: usize,
        /// How long to wait if there is none, up to 60.
        #[arg(long, value_name = "SECONDS", default_value_t = 0)]
        wait: u32,
        /// How long no other worker gets them [default: 300].
        #[arg(long, value_name = "SECONDS")]
        lock: Option<u32>,
    },
    /// Says that a job is done.
    Complete {
        #[command(flatten)]
        job: Job,
        /// The results: a JSON object, or @FILE.
        #[arg(long, value_name = "JSON", value_parser = step::json, default_value = "{}")]
        variables: Json,
    },
    /// Says that an attempt failed.
    Fail(Failure),
    /// Says that what the job needs is not to be had.
    Unavailable(Failure),
    /// Ends a job with a BPMN error.
    Error {
        #[command(flatten)]
        job: Job,
        /// The error's code, by which an event catches it. If none does, the task goes on hold.
        #[arg(long)]
        code: String,
        /// For the event that catches it: a JSON object, or @FILE.
        #[arg(long, value_name = "JSON", value_parser = step::json, default_value = "null")]
        variables: Json,
    },
}

#[derive(clap::Args)]
struct Job {
    /// A job's id, or a type for the oldest open job of that type.
    job: String,
}

#[derive(clap::Args)]
struct Failure {
    #[command(flatten)]
    job: Job,
    /// What went wrong. The history and a hold show it, and rules see it as `exception.reason`.
    #[arg(long, default_value = "")]
    reason: String,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let server = &self.server;
        match self.command {
            Command::List { job_type, extent } => {
                extent.print(server, &Route::new(&["jobs"]).with("type", job_type), None, JOB)
            }
            Command::Fetch { job_type, limit, wait, lock } => {
                let wanted = json!({"type": job_type, "limit": limit, "wait": wait, "lock": lock});
                server.print(&server.post(&Route::new(&["jobs", "fetch"]), &wanted)?.parse::<Vec<_>>()?, JOB)
            }
            Command::Complete { job, variables } => job.answer(server, "complete", &variables),
            Command::Fail(Failure { job, reason }) => job.answer(server, "fail", &json!({"reason": reason})),
            Command::Unavailable(Failure { job, reason }) => {
                job.answer(server, "unavailable", &json!({"reason": reason}))
            }
            Command::Error { job, code, variables } => {
                let fields = [("code", Json::from_value(&Value::text(&code))), ("variables", variables)];
                job.answer(server, "error", &Json::object(fields.map(|(name, value)| (Text::from(name), value))))
            }
        }
    }
}

impl Job {
    fn answer(self, server: &Server, kind: &str, body: &impl serde::Serialize) -> Result<()> {
        let id = if JobRef::parse(&self.job).is_some() { self.job } else { self.oldest(server)? };
        let done: Item = server.post(&Route::new(&["jobs", &id, kind]), body)?.parse()?;
        match (server.json, done.get::<u64>("changed")) {
            (true, _) => show::json_lines(&[done]),
            (false, 0) => show::lines([format!("{id} was answered before, so nothing has changed")]),
            (false, _) => show::lines([format!("{id} is answered: {kind}")]),
        }
    }

    fn oldest(&self, server: &Server) -> Result<String> {
        let open: Vec<Item> = server.get(&Route::new(&["jobs"]).with("type", &self.job).with("limit", 1))?.parse()?;
        let help = "`correlay jobs list` shows those that are";
        open.first()
            .map(|job| job.text("id"))
            .ok_or_else(|| miette!(help = help, "no job of the type {:?} is open", self.job))
    }
}

/// Lists the messages that processes have sent on a server without a broker, oldest first.
#[derive(clap::Args)]
pub struct Sent {
    /// Thrown messages and milestones with this name.
    #[arg(long)]
    name: Option<String>,
    /// Replies to this address.
    #[arg(long, value_name = "ADDRESS", conflicts_with = "name")]
    reply_to: Option<String>,
    /// Those that follow this position [default: from the oldest that is kept].
    #[arg(long, value_name = "POSITION")]
    after: Option<String>,
    /// Goes on printing them as they come.
    #[arg(long, conflicts_with_all = ["limit", "all"])]
    follow: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Sent {
    pub fn run(mut self) -> Result<()> {
        let route = Route::new(&["sent"]).with("name", &self.name).with("reply_to", &self.reply_to);
        let columns = ["position", "at", "kind", "name", "correlation_id", "payload"];
        let Listing { extent, server } = &self.listing;
        if !self.follow {
            return extent.print(server, &route, self.after, &columns);
        }
        loop {
            let page = server.get(&route.clone().with("after", &self.after).with("wait", 30))?;
            let items: Vec<Item> = page.parse()?;
            if let Some(missed) = page.header(MISSED_HEADER).filter(|missed| *missed != "0") {
                note!("{missed} sent messages gave way to newer ones before they were read.");
            }
            match server.json {
                true => show::json_lines(&items)?,
                false => show::lines(
                    items.iter().map(|it| ["position", "at", "name", "payload"].map(|name| it.text(name)).join("  ")),
                )?,
            }
            self.after = page.header(POSITION_HEADER).map(String::from);
        }
    }
}
