//! `correlay why`.

use super::{
    client::Server,
    route::Route,
    show::{self, Item},
    step::{Fields, Step},
};
use crate::manager::seek_to_the_end;
use miette::Result;

/// Says why a message did what it did, what stands between a tag and its messages, or what a message would do.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["message", "tag", "dry_run"]))]
pub struct Args {
    /// A message's id, or its number, as in '#12'.
    #[arg(value_name = "MESSAGE-ID", conflicts_with = "fields")]
    message: Option<String>,
    /// Tells who carries this tag, where they wait, and which buffered and dead messages seek it.
    #[arg(long, conflicts_with = "fields")]
    tag: Option<String>,
    /// Tries a message with this name, and sends nothing.
    #[arg(long, value_name = "NAME")]
    dry_run: Option<String>,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    server: Server,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Self { server, fields, .. } = &self;
        let accounts: Vec<Item> = match (&self.dry_run, &self.tag) {
            (Some(message), _) => {
                vec![server.post(&Route::new(&["why", "dry-run"]), &Step { message, fields })?.parse()?]
            }
            (_, Some(tag)) => vec![server.get(&Route::new(&["why", "tag"]).with("tag", tag))?.parse()?],
            _ => {
                let id = self.message.as_deref().unwrap_or_default();
                let route = Route::new(&["why", "message"]).with("id", id);
                seek_to_the_end(id, |after| server.get(&route.clone().with("after", after))?.page())?
            }
        };
        match server.json {
            true => show::json_lines(&accounts),
            false => show::lines(accounts.iter().flat_map(|account| account.get::<Vec<String>>("lines"))),
        }
    }
}
