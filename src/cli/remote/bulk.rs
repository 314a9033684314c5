//! Orders for many instances or messages, and the account of what they did.

use super::{client::Server, route::Route, show};
use crate::{console::counted, manager::Done};
use miette::{Result, bail};
use serde::Serialize;

impl Server {
    /// Repeats an order for many until it has reached all.
    pub fn order_all(&self, route: &Route, body: &impl Serialize) -> Result<Done> {
        let (progress, mut all) = (show::progress(None), Done::default());
        loop {
            let done: Done = self.post(&route.clone().with("all", true).with("after", all.next), body)?.parse()?;
            progress.inc((done.changed + done.refused.len()) as u64);
            all.changed += done.changed;
            all.refused.extend(done.refused);
            all.next = done.next;
            if all.next.is_none() {
                return Ok(all);
            }
        }
    }

    /// Tells what an order did, and fails if it left any as they were.
    pub fn report(&self, done: &Done, noun: &str, participle: &str) -> Result<()> {
        if self.json {
            show::json_lines(&[done])?;
        } else {
            let refusals = done.refused.iter().map(|refused| match format!("{noun} {}", refused.id) {
                subject if refused.reason.starts_with(&format!("{subject} ")) => refused.reason.clone(),
                subject => format!("{subject}: {}", refused.reason),
            });
            show::lines(refusals.chain([format!("{} {participle}", counted(done.changed as u64, noun))]))?;
        }
        if !done.refused.is_empty() {
            bail!("{} refused", counted(done.refused.len() as u64, noun));
        }
        Ok(())
    }
}
