//! Changes in PostgreSQL. The application's own transaction writes a record into the event store; the reader sends
//! it, and marks it once it has taken effect. The checkpoint lists the one chunk that may be sent but not yet marked.

mod connect;
mod events;
mod script;

pub(super) use connect::Connector;
pub use script::Script;

use super::{
    EventStore, Failure, Monitor, TableSource,
    mapping::{message_name, too_large},
    relay::{Relay, in_chunks},
    status::Gauge,
};
use crate::{
    feel::Json,
    message::{Message, parse_body},
    partition::Input,
};
use bytes::Bytes;
use compact_str::{ToCompactString, format_compact};
use events::{Event, Feed, Ledger, Mark, PASS};
use jiff::Timestamp;
use std::time::{Duration, Instant};

/// The layout of the event store. One that bears a higher number is refused.
const FORMAT: i32 = 1;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// Reads one event store.
pub(super) struct Reader {
    store: EventStore,
    sources: Vec<(TableSource, Gauge)>,
}

impl Reader {
    pub fn new(store: &EventStore, sources: &[&TableSource], monitor: &Monitor) -> Self {
        let gauge = |source: &TableSource| monitor.add("table", source.name());
        Self { store: store.clone(), sources: sources.iter().map(|&source| (source.clone(), gauge(source))).collect() }
    }

    pub fn gauges(&self) -> Vec<Gauge> {
        self.sources.iter().map(|(_, gauge)| gauge.clone()).collect()
    }

    /// Reads until something fails.
    pub fn run(&self, relay: &Relay) -> Result<(), Failure> {
        let objects = self.sources.iter().map(|(source, _)| source.object.to_string()).collect();
        let mut feed = Feed::open(&self.store, objects)?;
        let mut ledger = Ledger::open(&self.store)?;
        if let Some((mut marks, consumed)) = relay.resume::<Vec<Mark>>(&feed.identity)? {
            marks.truncate(consumed);
            ledger.settle(&marks)?;
        }
        let poll = self.sources.iter().map(|(source, _)| source.poll).min().unwrap_or_default();
        let mut next_upkeep = Instant::now();
        loop {
            relay.check()?;
            if Instant::now() >= next_upkeep && self.upkeep(&mut ledger)? {
                next_upkeep = Instant::now() + UPKEEP_INTERVAL;
            }
            if !self.survey(&mut feed)? || self.pass(relay, &mut feed, &mut ledger)? < PASS {
                relay.caught_up();
                relay.wait(poll, |time| feed.notified(time))?;
            }
        }
    }

    /// Prunes, and looks whether the triggers are still there. Tells whether it has finished.
    fn upkeep(&self, ledger: &mut Ledger) -> Result<bool, Failure> {
        let mut finished = true;
        for (source, gauge) in &self.sources {
            finished &= !ledger.prune(&source.object, source.keep)?;
            let unwatched = source.table.is_some() && !ledger.is_watched(&source.object)?;
            gauge.report(unwatched.then(|| "the table has no trigger; run `correlay sources install`".into()));
        }
        Ok(finished)
    }

    /// Measures the lag, and tells whether anything waits.
    fn survey(&self, feed: &mut Feed) -> Result<bool, Failure> {
        let backlog = feed.backlog()?;
        for (source, gauge) in &self.sources {
            let found = backlog.iter().find(|(object, ..)| source.object == object);
            let waiting = found.map_or((0, None), |&(_, count, oldest)| (count.unsigned_abs(), Some(oldest)));
            gauge.update(|status| (status.backlog, status.oldest) = waiting);
        }
        Ok(!backlog.is_empty())
    }

    /// Sends the records of one query, and gives their number.
    fn pass(&self, relay: &Relay, feed: &mut Feed, ledger: &mut Ledger) -> Result<usize, Failure> {
        let identity = feed.identity.clone();
        let rows = feed.unsent()?.map(|row| self.input(Event::of(&row?)?));
        in_chunks(rows, |inputs, marks| {
            relay.submit(inputs, &identity, &marks)?;
            self.count(&marks);
            ledger.settle(&marks)
        })
    }

    fn input(&self, event: Event) -> Result<(Input, Mark), Failure> {
        let mut mark = event.mark;
        let place = self.sources.iter().position(|(source, _)| source.object == event.object);
        mark.source = place.ok_or_else(|| Failure::Other(format!("no source has the object {}", event.object)))?;
        let created_at = Timestamp::try_from(mark.created_at).unwrap_or_default();
        let envelope = Message {
            id: Some(mark.id.to_compact_string()),
            // Other databases count from 1 too, and so does this one after it is restored.
            id_source: Some(format_compact!("{}", created_at.as_microsecond())),
            key: event.key.map(Into::into),
            timestamp: Some(created_at.as_millisecond()),
            // A trigger reports every change, of which a model wants some.
            foreign: true,
            ..Message::new(message_name(event.object, event.verb), Json::null())
        };
        let data = event.data.map(str::as_bytes);
        let payload = data.ok_or_else(|| too_large("the record"));
        let payload = payload.and_then(|data| parse_body(&Bytes::copy_from_slice(data), None));
        let input = self.sources[mark.source].0.mapping.apply_to_row(envelope, payload, data.unwrap_or_default());
        if let Input::Rejected { rejection, .. } = &input {
            mark.reason = Some(format!("{}: {}", rejection.reason, rejection.detail));
        }
        Ok((input, mark))
    }

    fn count(&self, marks: &[Mark]) {
        for (place, (_, gauge)) in self.sources.iter().enumerate() {
            let own = || marks.iter().filter(|mark| mark.source == place);
            let Some(last) = own().next_back() else { continue };
            let (all, failed) = (own().count() as u64, own().filter(|mark| mark.reason.is_some()).count() as u64);
            gauge.update(|status| {
                status.sent += all - failed;
                status.rejected += failed;
                (status.backlog, status.oldest) = (status.backlog.saturating_sub(all), Some(last.created_at));
            });
            if let Some((id, reason)) = own().find_map(|mark| Some((mark.id, mark.reason.as_ref()?))) {
                tracing::warn!(source = gauge.source, failed, "the record {id} is marked as failed: {reason}");
            }
        }
    }
}
