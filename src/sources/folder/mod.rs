//! Files that are dropped into a folder. They are read one at a time, and the checkpoint names the lines of the last
//! chunk, so a reader that starts over knows the first line that has not taken effect.

mod arrivals;
mod cells;
mod layout;
mod records;
mod rows;
mod tray;

pub use rows::Rows;

use super::{
    Failure, FolderSource, Monitor,
    relay::{Relay, in_chunks},
    status::Gauge,
};
use crate::partition::Input;
use arrivals::{Arrivals, Sighting};
use rows::{Syntax, Unopened};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use tray::{Claim, Report, Tray};

const NOT_UTF_8: &str = "the text is not UTF-8; save the file as UTF-8, or set `encoding` (windows-1252, utf-16le…)";
const UNKNOWN_KIND: &str = "only *.csv, *.tsv, *.txt, *.jsonl and *.ndjson are read";
const SCAN_INTERVAL: Duration = Duration::from_millis(250);

/// The checkpoint: a chunk's file, and the line of each of its rows.
#[derive(Serialize, Deserialize)]
struct Progress {
    claim: String,
    lines: Vec<u64>,
}

pub(super) struct Reader {
    source: FolderSource,
    pub gauge: Gauge,
    arrivals: Arrivals,
    /// Files of a kind that we do not read, of which the log has been told.
    strangers: HashSet<PathBuf>,
}

impl Reader {
    pub fn new(source: &FolderSource, monitor: &Monitor) -> Self {
        let gauge = monitor.add("folder", &source.path.to_string_lossy());
        Self { source: source.clone(), gauge, arrivals: Arrivals::default(), strangers: HashSet::new() }
    }

    /// Reads until something fails.
    pub fn run(&mut self, relay: &Relay) -> Result<(), Failure> {
        let mut first_look = None::<Instant>;
        loop {
            // By then a file that was complete at the first look counts as such.
            let mut is_through = first_look.is_some_and(|look| look.elapsed() >= self.source.settle);
            // Opened anew for each look, since people empty a folder by deleting it.
            let tray = Tray::open(&self.source.path).map_err(failed(&self.source.path))?;
            let unfinished = tray.unfinished().map_err(failed(&self.source.path))?;
            let dropped = self.readable(tray.dropped().map_err(failed(&self.source.path))?);
            let waiting = [unfinished.as_slice(), &dropped].concat();
            let oldest = waiting.iter().map(|file| file.modified).min();
            self.gauge.update(|status| (status.backlog, status.oldest) = (waiting.len() as u64, oldest));
            self.gauge.report(None);
            // The checkpoint speaks of one file, so no other may begin before that one has ended.
            let complete = self.arrivals.complete(&waiting, self.source.settle);
            first_look.get_or_insert_with(Instant::now);
            if unfinished.is_empty() {
                self.take(relay, &tray, &complete)?;
            } else if complete.starts_with(&unfinished) {
                self.resume(relay, &tray, unfinished)?;
                is_through = false;
            }
            if is_through || waiting.is_empty() {
                relay.caught_up();
            }
            relay.sleep(SCAN_INTERVAL)?;
        }
    }

    fn readable(&mut self, files: Vec<Sighting>) -> Vec<Sighting> {
        let (readable, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| Syntax::of(&file.path).is_some());
        let others: HashSet<PathBuf> = others.into_iter().map(|file| file.path).collect();
        for path in others.difference(&self.strangers) {
            tracing::info!(source = self.gauge.source, "{:?} is left alone: {UNKNOWN_KIND}", path);
        }
        self.strangers = others;
        readable
    }

    fn take(&self, relay: &Relay, tray: &Tray, files: &[Sighting]) -> Result<(), Failure> {
        if !files.is_empty() {
            relay.own(&tray.identity)?;
        }
        for file in files.iter().filter(|file| file.still_holds()) {
            relay.check()?;
            self.gauge.update(|status| status.oldest = Some(file.modified));
            self.send(relay, tray, &tray.claim(&file.path).map_err(failed(&file.path))?, 0)?;
        }
        Ok(())
    }

    fn resume(&self, relay: &Relay, tray: &Tray, files: Vec<Sighting>) -> Result<(), Failure> {
        let mut claims: Vec<Claim> = files.into_iter().map(|file| Claim { path: file.path }).collect();
        if let Some((Progress { claim, lines }, consumed)) = relay.resume(&tray.identity)?
            && let Some(place) = claims.iter().position(|found| found.id() == claim)
        {
            let next = lines.get(consumed).copied().or(lines.last().map(|last| last + 1));
            self.send(relay, tray, &claims.remove(place), next.unwrap_or(0))?;
        }
        claims.iter().try_for_each(|claim| self.send(relay, tray, claim, 0))
    }

    /// Sends the rows from `first_line` on, and moves the file aside. The rows before it are read for the report.
    fn send(&self, relay: &Relay, tray: &Tray, claim: &Claim, first_line: u64) -> Result<(), Failure> {
        let (source, failed) = (self.gauge.source.as_str(), failed(&claim.path));
        let mut rows = match Rows::open(&self.source, &claim.path, &claim.id()) {
            Ok(rows) => rows,
            Err(Unopened::Io(error)) => return Err(failed(error)),
            // Other settings have read a part of it, and only they can tell where its rows begin.
            Err(Unopened::Refused(why)) if first_line > 0 => return Err(Failure::Other(why)),
            Err(Unopened::Refused(why)) => {
                tracing::error!(source, "{why}; the file goes to failed/");
                self.gauge
                    .update(|status| (status.rejected, status.backlog) = (status.rejected + 1, status.backlog - 1));
                return tray.refuse(claim, &why).map_err(failed);
            }
        };
        let (mut report, mut bad) = (None, 0_u64);
        let mut next = || {
            while let Some((input, line)) = rows.next().transpose()? {
                if let Input::Rejected { rejection, .. } = &input {
                    let report = match &mut report {
                        Some(report) => report,
                        None => {
                            tracing::warn!(source, "{}", rejection.detail);
                            report.insert(Report::create(claim, &self.head(&rows))?)
                        }
                    };
                    report.add(rows.raw(), &rejection.detail)?;
                    bad += 1;
                }
                if line >= first_line {
                    return Ok(Some((input, line)));
                }
            }
            Ok(None)
        };
        let count = in_chunks(std::iter::from_fn(|| next().map_err(&failed).transpose()), |inputs, lines| {
            let all = inputs.len() as u64;
            let bad = inputs.iter().filter(|input| matches!(input, Input::Rejected { .. })).count() as u64;
            relay.submit(inputs, &tray.identity, &Progress { claim: claim.id(), lines })?;
            self.gauge
                .update(|status| (status.sent, status.rejected) = (status.sent + all - bad, status.rejected + bad));
            Ok(())
        })?;
        tray.finish(claim, report).map_err(failed)?;
        self.gauge.update(|status| status.backlog -= 1);
        let file = claim.path.file_name().unwrap_or_default();
        match bad {
            0 => tracing::info!(source, rows = count, "{file:?} is done"),
            _ => tracing::warn!(source, rows = count, "{file:?} is done, but for {bad} bad rows, which are in failed/"),
        }
        Ok(())
    }

    /// What a file of bad rows begins with, so that this source can read it. It is in UTF-8, whatever the source says.
    fn head(&self, rows: &Rows) -> Vec<u8> {
        let mut head = Vec::from(if self.source.format.encoding.is_some() { "\u{feff}" } else { "" });
        if let Some(header) = rows.header() {
            head.extend((1..self.source.format.header.unwrap_or(1)).map(|_| b'\n'));
            head.extend([header, b"\n"].concat());
        }
        head
    }
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::Other(format!("{}: {error}", path.display()))
}

#[cfg(test)]
mod tests;
