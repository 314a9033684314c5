//! From pending inputs to a commit, and what may happen only after it.

use super::{Setback, Term};
use crate::{
    Millis,
    partition::{Batch, Catalog, Partition, Reply},
    runtime::{
        Role,
        link::Link,
        outbox::{Outbox, Packed},
        pending::{Caller, Isolated, Origin},
        records::Record,
        request::Note,
        writer::Parts,
    },
    sources::Checkpoint,
    store::{Fault, Writes},
};
use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};
use tracing::{error, info};

/// How long timers and expiries rest after a panic in one of them, so that messages go on.
const REST_AFTER_PANIC: Millis = 5000;

/// A commit, and all that waits for it.
#[derive(Default)]
pub(super) struct Staged {
    writes: Writes,
    /// It may have landed already.
    was_sent: bool,
    catalog: Option<Arc<Catalog>>,
    parcel: Option<Packed>,
    callers: Vec<Caller>,
    /// The reply to the deployment that begins the term.
    started: Option<Reply>,
    /// When deliveries were received, and how many at each time.
    received: Vec<(Instant, u32)>,
}

impl Term {
    /// Applies pending inputs, and makes the next commit of what they did. After a panic there may be none.
    pub(super) fn stage(&mut self, parts: &mut Parts, now: Millis) -> Result<(), Setback> {
        let Some(Batch { replies, writes, outgoing, .. }) = self.apply(parts, now)? else { return Ok(()) };
        let mut staged =
            Staged { writes, catalog: self.partition.as_ref().map(Partition::catalog), ..Staged::default() };
        self.pending.consume(replies, |origin, reply| match origin {
            Origin::Delivery(receipt, received) => {
                if let Some(link) = &mut self.link {
                    link.consume(receipt);
                }
                match staged.received.last_mut() {
                    _ if reply.is_none() => {}
                    Some((at, count)) if *at == received => *count += 1,
                    _ => staged.received.push((received, 1)),
                }
            }
            Origin::Caller(caller) => staged.callers.push(*caller),
            Origin::Returned(parcel) => self.outbox.finish(parcel),
            Origin::Start => staged.started = reply,
            Origin::Clock => {}
        });

        let mut notes = BTreeMap::new();
        for caller in staged.callers.iter().chain(self.pending.caller_under_way()) {
            notes.extend(match &caller.note {
                None => None,
                Some(Note::Checkpoint(name, value)) => {
                    let checkpoint = Checkpoint { bytes: value.clone(), consumed: caller.replies.len() };
                    Some(Record::Checkpoint(name).set(&checkpoint)?)
                }
                Some(Note::Pause(paused)) => {
                    self.paused = *paused;
                    Some(Record::Paused.set(paused)?)
                }
            });
        }
        staged.writes.records.extend(notes);
        if let Some(origin) = self.new_origin.take() {
            staged.writes.records.push(Record::Origin.set(origin.as_bytes())?);
        }
        if let Some(link) = &mut self.link {
            link.write(&mut staged.writes)?;
        }
        staged.parcel = self.outbox.write(self.committed + 1, outgoing, &mut staged.writes)?;
        self.sweep_at = None;
        self.staged = Some(staged);
        Ok(())
    }

    fn apply(&mut self, parts: &mut Parts, now: Millis) -> Result<Option<Batch>, Setback> {
        if self.ahead.is_some() {
            return Ok(self.ahead.take());
        }
        let Some(mut partition) = self.partition.take() else { return Ok(None) };
        // Work that is under way runs alone while a panic is traced, so that no input is blamed for it.
        let was_busy = partition.is_busy();
        let is_alone = was_busy && self.pending.is_tracing_panic();
        let limit = if is_alone { 0 } else { 2 * parts.config.batch };
        let goes_on = is_alone || self.may_work_on(&partition);
        let inputs = self.pending.next(limit);
        if inputs.is_empty() && !goes_on {
            self.partition = Some(partition);
            return Ok(Some(Batch::default()));
        }
        let time = parts.host.now();
        let panic = match catch_unwind(AssertUnwindSafe(|| partition.apply(&mut *parts.store, time, inputs))) {
            Ok(batch) => {
                let batch = batch?;
                self.partition = Some(partition);
                return Ok(Some(batch));
            }
            Err(panic) => panic,
        };
        let cause = crate::amqp::panic_message(&*panic);
        let tried = inputs.len();
        error!(inputs = tried, "a bug in Correlay: {cause}");
        match self.pending.isolate(tried, was_busy, cause) {
            Isolated::Retry => Ok(None),
            Isolated::Stuck => Err(Setback::Bug),
            Isolated::Skip => {
                self.due_after = now + REST_AFTER_PANIC;
                let replies = vec![Reply::Refused(format!("this hit a bug in Correlay: {cause}"))];
                Ok(Some(Batch { consumed: 1, replies, ..Batch::default() }))
            }
        }
    }

    /// Sends the staged commit, perhaps again, and then lets go what waits for it.
    pub(super) fn commit(&mut self, parts: &mut Parts) -> Result<(), Setback> {
        let Some(mut staged) = self.staged.take() else { return Ok(()) };
        let Writes { records, indexes, counts, journal, .. } = &staged.writes;
        let is_needed = !(records.is_empty() && indexes.is_empty() && counts.is_empty() && journal.is_empty());
        // A caller's answer has to hold for the store as it is, which only a commit shows.
        if is_needed || !staged.callers.is_empty() {
            let sent = match !staged.was_sent && self.gathers_next(parts, &staged.writes) {
                true => self.commit_overlapped(parts, &staged.writes, &mut staged.parcel),
                false => parts.store.commit(&self.owner, self.committed + 1, &staged.writes),
            };
            if let Err(fault) = sent {
                let staged = self.staged.insert(Staged { was_sent: true, ..staged });
                // The term lasts until there is room, however long that takes.
                if let Fault::Full(_) = fault {
                    staged.callers.iter_mut().chain(self.pending.callers()).for_each(Caller::leave_in_doubt);
                    self.renew(parts, parts.host.steady())?;
                }
                return Err(fault.into());
            }
            self.committed += 1;
            parts.handle.announce_commit();
        }

        release(&mut self.link, &mut self.outbox, &mut staged.parcel);
        let started = staged.started.map(log_deployment).transpose()?.is_some();
        if let Some(catalog) = staged.catalog.filter(|_| started || self.catalog.is_some()) {
            self.share_catalog(parts, catalog);
        }
        let (mut status, now) = (parts.handle.lock_status(), Instant::now());
        if started {
            status.role = Role::Owner { term: self.number };
        }
        if self.paused {
            status.readers_behind.extend(0..parts.config.readers);
        }
        status.paused = self.paused;
        status.commits += u64::from(is_needed);
        let submitted = staged.callers.iter().map(|caller| (caller.received, caller.replies.len() as u32));
        for (received, count) in submitted.chain(staged.received) {
            status.latency.record(now - received, count);
        }
        drop(status);
        for caller in staged.callers {
            // The caller may have gone away.
            let _ = caller.answer.map(|answer| answer.send(Ok(caller.replies)));
        }
        Ok(())
    }

    fn share_catalog(&mut self, parts: &Parts, catalog: Arc<Catalog>) {
        if self.catalog.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &catalog)) {
            let known = self.catalog.replace(catalog).map_or(0, |known| known.versions.all().len());
            parts.handle.set_catalog(self.catalog.clone());
            self.declare_jobs(known);
        }
    }
}

/// Acks and publishes what has just been committed. A second call finds nothing left.
pub(super) fn release(link: &mut Option<Link>, outbox: &mut Outbox, parcel: &mut Option<Packed>) {
    let Some(link) = link else { return };
    link.ack();
    if let Some(parcel) = parcel.take() {
        outbox.committed(parcel, &mut *link.session);
    }
}

fn log_deployment(reply: Reply) -> Result<(), Setback> {
    if let Reply::Refused(reason) = reply {
        return Err(Setback::Fatal(format!("the models cannot be deployed: {reason}")));
    }
    if let Reply::Deployed(processes) = reply {
        for deployed in processes {
            info!(process = %deployed.process, version = deployed.version, new = deployed.is_new, "deployed");
        }
    }
    info!("holding the lease");
    Ok(())
}
