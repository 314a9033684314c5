//! The loop: wait for the lease, serve a term, and start over after a fault.

use super::{
    Config, Handle, Host, Requests, Role, SubmitError,
    term::{Setback, Term},
    timing::Backoff,
};
use crate::{
    Millis,
    amqp::Broker,
    store::{Fault, Owner, Store},
};
use std::time::Duration;
use tracing::{info, warn};

/// How often a worker that stands by asks for the lease.
const STANDBY_POLL: Millis = 200;
/// How often it looks who owns a partition that is not in its share.
const IDLE_POLL: Millis = 1000;
/// How long a clean stop may take. After that the writer ends as in a crash, which loses nothing.
const STOP_PATIENCE: Millis = 8000;

/// Trying again cannot help, so the writer ends.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{0}")]
pub struct Fatal(pub String);

/// When to step again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    Now,
    /// After this many milliseconds, or sooner if woken.
    Sleep(Millis),
    Stopped,
}

/// What outlives a term.
pub(super) struct Parts {
    pub config: Config,
    pub store: Box<dyn Store>,
    pub broker: Option<Box<dyn Broker>>,
    pub host: Box<dyn Host>,
    pub handle: Handle,
    pub requests: Requests,
    /// Once the broker has let us in, a refusal is taken for part of an outage.
    pub has_connected: bool,
    /// The term is being ended cleanly, for a stop or so that another worker gets the partition.
    pub is_leaving: bool,
}

impl Parts {
    pub fn lease(&mut self, owner: &Owner) -> Result<Option<u64>, Fault> {
        self.store.lease(owner, Duration::from_millis(self.config.lease.unsigned_abs()))
    }
}

/// The one writer of a partition.
pub struct Writer {
    parts: Parts,
    /// Who we are in this term or the next. Each term has a new id, which fences what the last one left in flight.
    owner: Owner,
    term: Option<Term>,
    terms: u64,
    backoff: Backoff,
    /// When a clean stop is given up.
    stop_by: Option<Millis>,
}

impl Writer {
    /// A `broker` wakes the writer through [`Handle::wake`].
    pub fn new(
        mut config: Config,
        store: Box<dyn Store>,
        broker: Option<Box<dyn Broker>>,
        mut host: Box<dyn Host>,
        (handle, requests): (Handle, Requests),
    ) -> Self {
        config.settings.has_broker = broker.as_ref().is_some_and(|broker| broker.reaches_outside());
        handle.lock_status().connected = config.settings.has_broker.then_some(false);
        let owner = Owner { id: host.new_id(), label: config.label.clone() };
        let parts = Parts { config, store, broker, host, handle, requests, has_connected: false, is_leaving: false };
        Self { parts, owner, term: None, terms: 0, backoff: Backoff::default(), stop_by: None }
    }

    /// Steps until it is stopped through its handle.
    pub fn run(mut self) -> Result<(), Fatal> {
        loop {
            match self.step()? {
                Next::Now => {}
                Next::Sleep(time) => self.parts.handle.sleep(Duration::from_millis(time.unsigned_abs())),
                Next::Stopped => return Ok(()),
            }
        }
    }

    /// Does what can be done now, with at most one commit.
    pub fn step(&mut self) -> Result<Next, Fatal> {
        let now = self.parts.host.steady();
        let is_stopping = self.parts.handle.is_stopping();
        self.parts.is_leaving |= is_stopping || (self.term.is_some() && !self.parts.handle.is_wanted());
        if self.parts.is_leaving {
            let is_finished = self.term.as_ref().is_none_or(Term::is_finished);
            if is_finished || now >= *self.stop_by.get_or_insert(now + STOP_PATIENCE) {
                if !is_finished {
                    warn!("leaving without having finished; the next worker takes it from here");
                }
                self.resign();
                (self.parts.is_leaving, self.stop_by) = (false, None);
                return Ok(if is_stopping { Next::Stopped } else { Next::Now });
            }
        }
        if now < self.backoff.next_attempt {
            return Ok(Next::Sleep(self.backoff.next_attempt - now));
        }
        let result = match &mut self.term {
            Some(term) => term.step(&mut self.parts),
            None => self.stand_by().map_err(Setback::Store),
        };
        match result {
            Ok(next) => {
                self.backoff = Backoff::default();
                if self.parts.handle.lock_status().store_trouble.take().is_some() {
                    info!("the store works again");
                }
                Ok(next)
            }
            Err(Setback::Store(Fault::Unusable(reason)) | Setback::Fatal(reason)) => {
                self.resign();
                Err(Fatal(reason))
            }
            Err(Setback::Store(Fault::Fenced)) => {
                warn!("lost the lease");
                self.end_term();
                Ok(Next::Now)
            }
            Err(Setback::Store(fault)) => Ok(self.wait_out(&fault)),
            Err(Setback::Bug) => {
                self.backoff.failed(now);
                Ok(Next::Now)
            }
        }
    }

    fn stand_by(&mut self) -> Result<Next, Fault> {
        let parts = &mut self.parts;
        let is_wanted = parts.handle.is_wanted();
        if is_wanted && let Some(committed) = parts.lease(&self.owner)? {
            self.terms += 1;
            self.term = Some(Term::begin(parts, self.owner.clone(), self.terms, committed)?);
            return Ok(Next::Now);
        }
        let owner = parts.store.owner()?.map(|owner| owner.label);
        let role = Role::Standby { owner: owner.clone() };
        if std::mem::replace(&mut parts.handle.lock_status().role, role.clone()) != role {
            info!(owner, "standing by");
        }
        self.refuse_requests();
        Ok(Next::Sleep(if is_wanted { STANDBY_POLL } else { IDLE_POLL }))
    }

    /// The term goes on, and with it any commit that is in doubt, for as long as the lease can have lasted.
    fn wait_out(&mut self, fault: &Fault) -> Next {
        let (now, trouble) = (self.parts.host.steady(), fault.to_string());
        if self.parts.handle.lock_status().store_trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
            warn!("{trouble}; trying again until it works");
        }
        // A worker that can reach the store may have taken over, and gets no message while we hold the inbox.
        if self.term.as_ref().is_some_and(|term| now > term.renewed + self.parts.config.lease) {
            self.end_term();
        }
        self.refuse_requests();
        self.backoff.failed(now);
        Next::Now
    }

    fn end_term(&mut self) {
        self.owner.id = self.parts.host.new_id();
        self.parts.handle.set_catalog(None);
        let mut status = self.parts.handle.lock_status();
        status.role = Role::Standby { owner: None };
        (status.connected, status.backlog, status.unconfirmed) = (status.connected.and(Some(false)), 0, 0);
        drop(status);
        self.term = None;
    }

    fn resign(&mut self) {
        let owner = self.owner.clone();
        let had_term = self.term.is_some();
        self.end_term();
        if had_term && let Err(fault) = self.parts.store.release(&owner) {
            warn!("the lease is left to lapse: {fault}");
        }
    }

    fn refuse_requests(&mut self) {
        while let Ok(request) = self.parts.requests.0.try_recv() {
            request.refuse(self.parts.handle.refusal().unwrap_or(SubmitError::Stopping));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.parts.handle.stop();
        self.parts.handle.lock_status().role = Role::Stopped;
        self.refuse_requests();
    }
}
