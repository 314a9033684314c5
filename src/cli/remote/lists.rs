//! The commands that only look.

use super::{
    client::Server,
    listing::Listing,
    route::Route,
    show::{self, Item},
};
use crate::{engine::State, message::Outcome};
use clap::builder::PossibleValuesParser;
use miette::Result;

const HOLD: &[&str] = &["id", "since", "instance", "process", "element", "tags", "kind", "reason"];
const TIMER: &[&str] = &["due", "overdue", "kind", "instance", "process", "element", "detail"];
const BUFFERED: &[&str] = &["number", "name", "id", "tags", "processes", "expires", "payload"];

/// Which instances are meant. All that is given must hold.
#[derive(clap::Args)]
#[group(id = "filter")]
pub struct Filter {
    /// Running instances that carry this tag; with a finished --state, those that carried it at their end.
    #[arg(long)]
    pub tag: Option<String>,
    /// Those of this process.
    #[arg(long, value_name = "ID")]
    process: Option<String>,
    /// Those that run this version.
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Those in this state. Finished ones are found for as long as they are kept.
    #[arg(long, value_parser = PossibleValuesParser::new(State::ALL.iter().map(|state| state.name())))]
    state: Option<String>,
    /// Those that wait at this event or task.
    #[arg(long, value_name = "ELEMENT")]
    waiting: Option<String>,
    /// Those that are on hold at this element.
    #[arg(long, value_name = "ELEMENT")]
    on_hold: Option<String>,
}

impl Filter {
    pub fn narrow(&self, route: Route) -> Route {
        let route = route.with("tag", &self.tag).with("process", &self.process).with("version", self.version);
        route.with("state", &self.state).with("waiting", &self.waiting).with("on_hold", &self.on_hold)
    }
}

/// Lists the processes, or the elements of one, with their counts.
#[derive(clap::Args)]
pub struct Processes {
    /// Shows this process, element by element [default: a row for each process].
    process: Option<String>,
    #[command(flatten)]
    server: Server,
}

impl Processes {
    pub fn run(self) -> Result<()> {
        let columns =
            ["id", "name", "version", "active", "suspended", "on_hold", "buffered", "completed", "terminated"];
        let Some(id) = &self.process else {
            return self.server.print(&self.server.get(&Route::new(&["processes"]))?.parse::<Vec<_>>()?, &columns);
        };
        let process: Item = self.server.get(&Route::new(&["processes", id]))?.parse()?;
        if self.server.json {
            return show::json_lines(&[process]);
        }
        process.print_fields(&[&columns[..], &["running"]].concat())?;
        let own = ["id", "name", "waiting", "on_hold"];
        let of_filters = ["message", "seen", "passed_filter_1", "passed_filter_2", "passed_filter_3", "from_buffer"];
        let row = |element: &Item| [element.row(&own), element.get::<Item>("filters").row(&of_filters)].concat();
        show::lines([String::new()])?;
        show::table(&[&own[..], &of_filters].concat(), process.get::<Vec<Item>>("elements").iter().map(row).collect())
    }
}

/// Lists instances, oldest first.
#[derive(clap::Args)]
pub struct Instances {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    listing: Listing,
}

impl Instances {
    pub fn run(self) -> Result<()> {
        let columns = ["id", "process", "version", "state", "tags", "waiting", "on_hold"];
        self.listing.print(&self.filter.narrow(Route::new(&["instances"])), &columns)
    }
}

/// Shows an instance, with all that it has open.
#[derive(clap::Args)]
pub struct Instance {
    /// As `instances` shows it.
    id: u64,
    #[command(flatten)]
    server: Server,
}

impl Instance {
    pub fn run(self) -> Result<()> {
        print_instance(&self.server, &self.server.get(&Route::new(&["instances", &self.id.to_string()]))?.parse()?)
    }
}

pub fn print_instance(server: &Server, instance: &Item) -> Result<()> {
    if server.json {
        return show::json_lines(&[instance]);
    }
    instance.print_fields(&[
        "id",
        "process",
        "version",
        "state",
        "tags",
        "waiting",
        "parent",
        "children",
        "variables",
    ])?;
    instance.print_list("scopes", &["element", "variables"])?;
    instance.print_list("holds", &["id", "since", "element", "kind", "reason"])?;
    instance.print_list("timers", &["due", "kind", "element", "detail"])?;
    instance.print_list("jobs", &["id", "type", "element", "attempt", "offered"])?;
    instance.print_list("buffered", BUFFERED)
}

/// Lists the latest things that happened to an instance, the rules that were tried among them.
#[derive(clap::Args)]
pub struct History {
    /// As `instances` shows it.
    id: u64,
    #[command(flatten)]
    server: Server,
}

impl History {
    pub fn run(self) -> Result<()> {
        let history = self.server.get(&Route::new(&["instances", &self.id.to_string(), "history"]))?;
        self.server.print(&history.parse::<Vec<_>>()?, &["at", "message", "element", "what"])
    }
}

/// Lists what became of the latest messages, newest first.
#[derive(clap::Args)]
pub struct Journal {
    /// Only the entries with this outcome.
    #[arg(long, value_parser = PossibleValuesParser::new(Outcome::ALL.iter().map(|outcome| outcome.name())))]
    outcome: Option<String>,
    /// Only the messages with this name.
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

impl Journal {
    pub fn run(self) -> Result<()> {
        let route = Route::new(&["messages"]).with("outcome", self.outcome).with("name", self.name);
        self.listing.print(&route, &["number", "at", "name", "id", "thrown", "outcome", "reason", "detail"])
    }
}

/// Lists the messages that wait for their instances, the next to expire first.
#[derive(clap::Args)]
pub struct Buffer {
    /// Those that seek this tag.
    #[arg(long)]
    tag: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

impl Buffer {
    pub fn run(self) -> Result<()> {
        self.listing.print(&Route::new(&["buffer"]).with("tag", self.tag), BUFFERED)
    }
}

/// Lists what is on hold, and why.
#[derive(clap::Args)]
pub struct Holds {
    /// Only in the instances of this process.
    #[arg(long, value_name = "ID")]
    process: Option<String>,
    /// Only at this element.
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// Only in the instances that carry this tag.
    #[arg(long)]
    tag: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

impl Holds {
    pub fn run(self) -> Result<()> {
        let route = Route::new(&["holds"]).with("process", self.process).with("element", self.element);
        self.listing.print(&route.with("tag", self.tag), HOLD)
    }
}

/// Lists timers, retries and deadlines, the next one first.
#[derive(clap::Args)]
pub struct Schedule {
    /// Only the timers that start processes.
    #[arg(long)]
    starts: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Schedule {
    pub fn run(self) -> Result<()> {
        self.listing.print(&Route::new(&["schedule"]).with("starts", self.starts), TIMER)
    }
}
