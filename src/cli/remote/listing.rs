//! Prints a list of the server's, page by page.

use super::{
    client::Server,
    route::Route,
    show::{self, Item},
};
use crate::{http::NEXT_HEADER, manager::Paging};
use miette::Result;

#[derive(clap::Args)]
pub struct Extent {
    /// The most rows. A note on standard error says if there are more.
    #[arg(long, value_name = "N", default_value_t = Paging::DEFAULT_LIMIT as u64, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// Every row. A table is printed at the end, and --json as the pages come.
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

// The options that a command shares with all others that only print a list.
#[derive(clap::Args)]
pub struct Listing {
    #[command(flatten)]
    pub extent: Extent,
    #[command(flatten)]
    pub server: Server,
}

impl Listing {
    pub fn print(&self, route: &Route, columns: &[&str]) -> Result<()> {
        self.extent.print(&self.server, route, None, columns)
    }
}

impl Extent {
    /// Prints the items that follow `after`. Each column is a field of theirs.
    pub fn print(&self, server: &Server, route: &Route, mut after: Option<String>, columns: &[&str]) -> Result<()> {
        let (mut left, mut rows) = (if self.all { u64::MAX } else { self.limit }, Vec::new());
        loop {
            let page =
                server.get(&route.clone().with("limit", left.min(Paging::MAX_LIMIT as u64)).with("after", &after))?;
            let items: Vec<Item> = page.parse()?;
            (left, after) = (left.saturating_sub(items.len() as u64), page.header(NEXT_HEADER).map(String::from));
            match server.json {
                true => show::json_lines(&items)?,
                false => rows.extend(items.iter().map(|item| item.row(columns))),
            }
            if after.is_none() || left == 0 {
                break;
            }
        }
        if !server.json {
            show::table(columns, rows)?;
        }
        if after.is_some() {
            note!("There are more: raise --limit, or give --all.");
        }
        Ok(())
    }
}
