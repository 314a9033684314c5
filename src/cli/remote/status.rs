//! `correlay status`, and the switches that pause the server.

use super::{
    client::Server,
    route::Route,
    show::{self, Item},
};
use indexmap::IndexMap;
use miette::Result;

/// Shows what is running, waiting, failing and on hold, and who holds the lease.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: Server,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let all: Item = self.server.get(&Route::new(&["monitor"]))?.parse()?;
        if self.server.json {
            return show::json_lines(&[all]);
        }
        let switch = |name| if all.get(name) { "PAUSED" } else { "running" };
        let counts = |name| {
            let counts = all.get::<IndexMap<String, u64>>(name).into_iter().filter(|(_, count)| *count > 0);
            let counts: Vec<String> = counts.map(|(name, count)| format!("{count} {name}")).collect();
            if counts.is_empty() { "none".into() } else { counts.join(", ") }
        };
        let scheduler = match (all.text("next_timer"), all.get::<u64>("overdue_ms")) {
            (next, _) if next.is_empty() => "nothing is scheduled".into(),
            (next, 0) => format!("the next timer is due at {next}"),
            (next, late) => format!("a timer is overdue by {} s, since {next}", late / 1000),
        };
        let holds = match all.text("oldest_hold") {
            since if since.is_empty() => "none".into(),
            since => format!("{}, the oldest since {since}", all.text("on_hold")),
        };
        let has_broker: bool = all.get("has_broker");
        let lines = [
            ("intake", switch("intake_paused").into()),
            ("scheduler", format!("{}; {scheduler}", switch("scheduler_paused"))),
            ("received", all.text("received")),
            ("outcomes", counts("outcomes")),
            if has_broker { ("backlog", all.text("backlog")) } else { ("open jobs", counts("jobs")) },
            ("buffer", all.text("in_buffer")),
            ("dead", counts("dead")),
            ("instances", counts("instances")),
            ("on hold", holds),
        ];
        show::pairs(lines.map(|(name, text)| (name.into(), text)))?;
        all.print_list("partitions", &["partition", "role", "owner", "broker_connected", "trouble"])?;
        let standbys: Vec<String> = all.get("standbys");
        if !standbys.is_empty() {
            show::lines([String::new(), "standing by:".into()].into_iter().chain(standbys))?;
        }
        all.print_list(
            "sources",
            &["source", "kind", "state", "backlog", "lag_ms", "sent", "rejected", "faults", "problem"],
        )
    }
}

#[derive(clap::Args)]
pub struct Switch {
    /// A pause lasts across restarts.
    #[arg(value_parser = ["pause", "resume"])]
    action: String,
    #[command(flatten)]
    server: Server,
}

impl Switch {
    pub fn run(self, what: &str) -> Result<()> {
        self.server.post(&Route::new(&[what, &self.action]), &())?;
        let paused = self.action == "pause";
        match self.server.json {
            true => show::json_lines(&[serde_json::json!({format!("{what}_paused"): paused})]),
            false => show::lines([format!("the {what} is {}", if paused { "paused" } else { "running" })]),
        }
    }
}
