//! `correlay dead`.

use super::{
    client::Server,
    listing::Extent,
    publish::in_words,
    route::Route,
    show::{self, Item},
};
use crate::{manager::Done, message::Reason};
use clap::builder::PossibleValuesParser;
use miette::{Result, miette};
use ureq::http::Method;

/// Looks at dead messages, and retries or drops them. Looking takes nothing from the dead queue.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Lists them, oldest first.
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        extent: Extent,
    },
    /// Shows one, whole.
    Show {
        /// As `list` shows it.
        #[arg(value_parser = number)]
        number: u64,
    },
    /// Sends them through correlation again. A possible-duplicate is left out unless its number or reason is named.
    Retry(Target),
    /// Takes them off the list.
    Drop(Target),
}

#[derive(clap::Args)]
#[group(id = "filter")]
struct Filter {
    /// Those that are dead for this reason.
    #[arg(long, value_parser = PossibleValuesParser::new(Reason::ALL.iter().map(|reason| reason.name())))]
    reason: Option<String>,
    /// Those with this name.
    #[arg(long)]
    name: Option<String>,
}

#[derive(clap::Args)]
struct Target {
    /// As `list` shows them.
    #[arg(value_name = "NUMBER", value_parser = number, required_unless_present_any = ["filter", "all"], conflicts_with_all = ["filter", "all"])]
    numbers: Vec<u64>,
    #[command(flatten)]
    filter: Filter,
    /// All that are listed.
    #[arg(long)]
    all: bool,
}

fn number(text: &str) -> Result<u64, &'static str> {
    text.trim_start_matches('#').parse().map_err(|_| "give the number that `correlay dead list` shows")
}

impl Filter {
    fn route(&self, parts: &[&str]) -> Route {
        Route::new(parts).with("reason", &self.reason).with("name", &self.name)
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let server = &self.server;
        match self.command {
            Command::List { filter, extent } => extent.print(
                server,
                &filter.route(&["dead"]),
                None,
                &["number", "at", "name", "id", "reason", "detail"],
            ),
            Command::Show { number } => {
                let dead: Item = server.get(&Route::new(&["dead", &number.to_string()]))?.parse()?;
                let fields = ["number", "at", "name", "id", "key", "reason", "detail", "headers", "payload", "body"];
                if server.json { show::json_lines(&[dead]) } else { dead.print_fields(&fields) }
            }
            Command::Retry(target) => target.order(server, "retry", "retried", |number| {
                // A thrown message that is published again has no record.
                let record: Item =
                    server.post(&Route::new(&["dead", number, "retry"]), &())?.parse().unwrap_or_default();
                match record.text("outcome").as_str() {
                    "dead" => Err(miette!("{}", in_words(&record))),
                    outcome if server.json || outcome.is_empty() => Ok(()),
                    _ => show::lines([in_words(&record)]),
                }
            }),
            Command::Drop(target) => target.order(server, "drop", "dropped", |number| {
                server.send(Method::DELETE, &Route::new(&["dead", number]), "").map(drop)
            }),
        }
    }
}

impl Target {
    fn order(&self, server: &Server, verb: &str, participle: &str, one: impl Fn(&str) -> Result<()>) -> Result<()> {
        let mut done = Done::default();
        if self.numbers.is_empty() {
            done = server.order_all(&self.filter.route(&["dead", verb]), &())?;
        }
        self.numbers.iter().for_each(|number| done.count(*number, one(&number.to_string())));
        server.report(&done, "message", participle)
    }
}
