//! The commands that change instances.

use super::{client::Server, lists::Filter, route::Route, step};
use crate::{feel::Json, manager::Done};
use miette::{Result, bail};
use serde::Serialize;
use std::collections::BTreeMap;

/// Instances by id, by filter, or all of them.
#[derive(clap::Args)]
pub struct Plain {
    /// Ids of instances; or else give a filter, such as --tag, or --all.
    #[arg(value_name = "INSTANCE", required_unless_present_any = ["filter", "all"], conflicts_with_all = ["filter", "all"])]
    ids: Vec<u64>,
    #[command(flatten)]
    filter: Filter,
    /// Every instance that it can apply to.
    #[arg(long)]
    all: bool,
    /// Says what would be done, and changes nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(Default, Serialize)]
struct Arguments {
    name: Option<String>,
    variables: Option<Json>,
    hold: Option<u64>,
    to: Option<u32>,
    mapping: Option<BTreeMap<String, String>>,
}

impl Plain {
    pub fn run(self, action: &str, participle: &str) -> Result<()> {
        self.order(action, participle, &Arguments::default())
    }

    fn order(self, action: &str, participle: &str, arguments: &Arguments) -> Result<()> {
        let mut done = Done::default();
        if self.ids.is_empty() {
            let route = self.filter.narrow(Route::new(&["bulk", action])).with("dry_run", self.dry_run);
            done = self.server.order_all(&route, arguments)?;
            if done.changed == 0 && done.refused.is_empty() {
                self.refuse_an_unknown_tag()?;
            }
        }
        for id in self.ids.iter().copied() {
            let route = Route::new(&["instances", &id.to_string(), action]).with("dry_run", self.dry_run);
            done.count(id, self.server.post(&route, arguments));
        }
        let participle = if self.dry_run { format!("would be {participle}") } else { participle.into() };
        self.server.report(&done, "instance", &participle)
    }

    /// Other filters may rightly find nothing to do. A tag names instances as an id does, so a slip in it is an error.
    fn refuse_an_unknown_tag(&self) -> Result<()> {
        let Some(tag) = &self.filter.tag else { return Ok(()) };
        if self.server.get(&Route::new(&["instances"]).with("tag", tag).with("limit", 1))?.page()?.items.is_empty() {
            bail!(help = "`correlay why --tag` shows who has carried it", "no running instance carries {tag:?}");
        }
        Ok(())
    }
}

/// Tries again what is on hold.
#[derive(clap::Args)]
pub struct Replay {
    /// Sets these first: a JSON object, or @FILE.
    #[arg(long, value_name = "JSON", value_parser = step::json)]
    variables: Option<Json>,
    /// One hold of the instance, instead of all that it has.
    #[arg(long, value_name = "ID", requires = "ids")]
    hold: Option<u64>,
    #[command(flatten)]
    target: Plain,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let arguments = Arguments { variables: self.variables, hold: self.hold, ..Arguments::default() };
        self.target.order("replay", "replayed", &arguments)
    }
}

/// Raises a named exception on instances, for their `external` rules.
#[derive(clap::Args)]
pub struct Raise {
    /// The exception's name.
    name: String,
    #[command(flatten)]
    target: Plain,
}

impl Raise {
    pub fn run(self) -> Result<()> {
        self.target.order("raise", "told", &Arguments { name: Some(self.name), ..Arguments::default() })
    }
}

/// Sets top-level variables of instances. Their tags follow, and buffered messages may then be taken.
#[derive(clap::Args)]
pub struct Set {
    /// A JSON object, or @FILE.
    #[arg(long, value_name = "JSON", value_parser = step::json)]
    variables: Json,
    #[command(flatten)]
    target: Plain,
}

impl Set {
    pub fn run(self) -> Result<()> {
        self.target.order("set", "changed", &Arguments { variables: Some(self.variables), ..Arguments::default() })
    }
}

/// Moves running instances to a newer version of their process. Their open waits take its filters.
///
/// Name the instances, or give --process for all of its older ones.
#[derive(clap::Args)]
pub struct Migrate {
    /// The version [default: the newest].
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    /// An element whose id has changed; may be given several times. The others are matched by id.
    #[arg(long, value_name = "OLD=NEW", value_parser = step::pair)]
    map: Vec<(String, String)>,
    #[command(flatten)]
    target: Plain,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        let arguments =
            Arguments { to: self.to, mapping: Some(self.map.into_iter().collect()), ..Arguments::default() };
        self.target.order("migrate", "migrated", &arguments)
    }
}
