//! Where a term's inputs come from: the broker, callers and the clock.

use super::{Setback, Term};
use crate::{
    Millis,
    amqp::{BrokerFault, Event},
    partition::Input,
    runtime::{
        SubmitError,
        link::{BATCH_BYTES, Link},
        pending::Origin,
        request::{self, Request},
        writer::Parts,
    },
};
use tracing::{info, warn};

/// The least time between two `Due`s, so that dense timers share their markers and commits.
const DUE_SPACING: Millis = 10;
/// How long a confirmed parcel waits for a commit to share.
const SWEEP_DELAY: Millis = 250;

impl Term {
    /// Connects, hears what the broker has to say, and closes the link when it is no longer the one we need.
    pub(super) fn tend_link(&mut self, parts: &mut Parts, now: Millis) -> Result<(), Setback> {
        let stopping = parts.is_leaving;
        let Some(broker) = &mut parts.broker else { return Ok(()) };
        if self.link.is_none() && !stopping && now >= self.reconnect.next_attempt {
            self.link = Some(Link::open(&mut **broker, &mut *parts.store, !self.paused)?);
            self.declare_jobs(0);
        }
        while let Some(event) = self.link.as_mut().and_then(|link| link.session.event()) {
            self.hear(parts, event, now)?;
        }
        let Some(link) = &mut self.link else { return Ok(()) };
        if link.is_open {
            self.outbox.catch_up(&mut *parts.store, &mut *link.session)?;
        }
        parts.handle.lock_status().unconfirmed = self.outbox.unconfirmed();
        // A paused worker holds no delivery: the broker would take it back after a while, and count that against it.
        if stopping || link.consumes == self.paused {
            link.drain(now);
        }
        // One marker may not do: if another consumer had it first, it comes as a redelivery itself.
        if link.can_mark() && link.has_suspects() && !self.pending.has_deliveries() {
            link.mark(parts.host.now(), now);
        }
        if self.outbox.has_changed() {
            let at = if link.is_running() { now + SWEEP_DELAY } else { now };
            self.sweep_at = Some(self.sweep_at.unwrap_or(at).min(at));
        }
        if !self.pending.has_deliveries() && !link.tend(self.outbox.is_empty(), now) {
            self.drop_link(parts);
        }
        Ok(())
    }

    fn hear(&mut self, parts: &mut Parts, event: Event, now: Millis) -> Result<(), Setback> {
        let Some(link) = &mut self.link else { return Ok(()) };
        match event {
            Event::Opened => {
                (link.is_open, parts.has_connected) = (true, true);
                let mut status = parts.handle.lock_status();
                (status.connected, status.broker_trouble) = (status.connected.and(Some(true)), None);
                if status.connected.is_some() {
                    info!(consuming = link.consumes, "connected to the broker");
                }
            }
            Event::Confirmed { parcel, returned } => {
                self.outbox.confirmed(parcel);
                match returned.is_empty() {
                    true => self.outbox.finish(parcel),
                    false => self.pending.push(Origin::Returned(parcel), returned),
                }
            }
            Event::Settled { queue } => link.settled(queue),
            Event::Backlog(messages) => parts.handle.lock_status().backlog = messages,
            Event::Closed => self.drop_link(parts),
            Event::Lost(BrokerFault::Refused(reason)) if !parts.has_connected => return Err(Setback::Fatal(reason)),
            Event::Lost(fault) => {
                let trouble = fault.to_string();
                if parts.handle.lock_status().broker_trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
                    warn!("{trouble}; trying again until it works");
                }
                self.reconnect.failed(now);
                self.drop_link(parts);
            }
        }
        Ok(())
    }

    fn drop_link(&mut self, parts: &Parts) {
        self.link = None;
        self.pending.drop_session();
        if self.ahead.take().is_some() {
            self.partition = None;
        }
        self.outbox.rewind();
        let mut status = parts.handle.lock_status();
        status.connected = status.connected.and(Some(false));
    }

    /// Declares the queues of all versions but the first `known`.
    pub(super) fn declare_jobs(&mut self, known: usize) {
        if let (Some(link), Some(catalog)) = (&mut self.link, &self.catalog) {
            link.session.declare_jobs(catalog.job_types(known).into_iter().collect());
        }
    }

    /// Takes what is ready, up to the caps, and waits for nothing.
    pub(super) fn take_inputs(&mut self, parts: &mut Parts, now: Millis) {
        let due = self.due_at(parts, now).is_some_and(|at| at <= now).then(|| parts.host.now());
        // Without a broker, the submissions that are there now are the backlog that goes before what is due.
        let takes_all = due.is_some() && !parts.config.settings.has_broker;
        let (mut count, mut bytes) = (0, 0);
        for _ in 0..parts.requests.0.len() {
            let has_room = takes_all || (count < parts.config.batch && bytes < BATCH_BYTES);
            let Some(request) = has_room.then(|| parts.requests.0.try_recv().ok()).flatten() else { break };
            if let Some(refusal) = self.refusal(parts, &request) {
                request.refuse(refusal);
                continue;
            }
            count += request.inputs.len().max(1);
            bytes += request.inputs.iter().map(request::size).sum::<usize>();
            self.pending.push_request(request);
        }
        if let Some(until) = due {
            self.due_after = now + DUE_SPACING;
            match &mut self.link {
                Some(link) => link.mark(until, now),
                None => self.pending.push(Origin::Clock, [Input::Due { until }]),
            }
        }
        if let Some(link) = &mut self.link
            && (!self.outbox.is_full() || !link.is_running())
        {
            link.take(&mut self.pending, parts.config.batch, now);
        }
    }

    fn refusal(&self, parts: &Parts, request: &Request) -> Option<SubmitError> {
        if parts.is_leaving {
            Some(SubmitError::Stopping)
        } else if request.term.is_some_and(|term| term != self.number) {
            Some(SubmitError::Stale)
        } else if self.paused && request.inputs.iter().any(|input| !matches!(input, Input::Command(_))) {
            Some(SubmitError::Paused)
        } else {
            None
        }
    }

    /// When to ask for the next `Due`. `None` while that is not possible, or one is on its way.
    pub(super) fn due_at(&self, parts: &Parts, now: Millis) -> Option<Millis> {
        let possible = match &self.link {
            Some(link) => link.can_mark(),
            None => parts.broker.is_none() && !parts.is_leaving,
        };
        let possible = possible && parts.handle.lock_status().readers_behind.is_empty();
        let due = self.partition.as_ref().filter(|_| possible)?.next_due()?;
        Some(now.saturating_add(due.saturating_sub(parts.host.now())).max(self.due_after))
    }
}
