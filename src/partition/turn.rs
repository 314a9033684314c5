//! One pass over a batch: takes inputs, works off the agenda, and ends in a commit.

use super::{
    Batch, Catalog, Input, MessageRecord, Outlook, Reply, Settings, Trace,
    agenda::{Agenda, Chain},
    ledger::Ledger,
    settle::Touched,
};
use crate::{
    Millis,
    correlate::Screening,
    engine::Cause,
    state::{State, TURN_BYTES, Transaction, names},
    store::Fault,
};
use std::sync::Arc;

/// The steps that an ordinary input takes, which do not count against the slice.
const STEPS_PER_INPUT: usize = 8;

pub struct Turn<'a> {
    pub state: State<'a>,
    pub catalog: Arc<Catalog>,
    pub(super) settings: &'a Settings,
    pub(super) agenda: Agenda,
    pub(super) ledger: Ledger,
    /// What the engine's running command has changed.
    pub(super) touched: Touched,
    pub(super) cause: Cause,
    /// The outcome of the newest message from outside.
    pub(super) concluded: Option<MessageRecord>,
    pub(super) steps: usize,
    /// The steps after which work is left for the next turn.
    pub(super) most_steps: usize,
    /// The bytes of the payloads that have gone to instances or expired.
    pub(super) payload_bytes: usize,
    /// An old version has got an instance, so messages that were screened before may have missed its events.
    pub(super) has_revived: bool,
    /// How many messages may still expire in this turn.
    pub(super) most_expiries: usize,
    /// Receivers and timers up to this step have had their instances read ahead.
    pub(super) read_ahead_until: usize,
}

impl<'a> Turn<'a> {
    pub(super) fn new(mut store: Transaction<'a>, catalog: Arc<Catalog>, settings: &'a Settings, now: Millis) -> Self {
        store.preload([names::totals(), names::agenda()]);
        let agenda = store.get_json(&names::agenda()).unwrap_or_default();
        Self {
            state: State::new(store, catalog.versions.clone(), now),
            catalog,
            settings,
            agenda,
            ledger: Ledger::default(),
            touched: Touched::default(),
            cause: Cause::default(),
            concluded: None,
            steps: 0,
            most_steps: usize::MAX,
            payload_bytes: 0,
            has_revived: false,
            most_expiries: usize::MAX,
            read_ahead_until: 0,
        }
    }

    /// Bounds the work of a turn with this many inputs.
    pub(super) fn allow(&mut self, slice: usize, inputs: usize) {
        let slice = slice.max(1);
        self.most_steps = slice + inputs * STEPS_PER_INPUT.min(slice - 1);
        // An expiry costs a publish, which is several messages' worth, so under load it gets a small share.
        let is_crowded = self.state.totals.in_buffer > self.settings.buffer_limit / 4 * 3;
        self.most_expiries = match inputs {
            0 => slice.div_ceil(10),
            _ if is_crowded => inputs.max(64),
            _ => (inputs / 16).max(64),
        };
    }

    pub(super) fn trace(&mut self) {
        self.ledger.trace = Some(Vec::new());
    }

    /// What happened since this was last asked, in order. Empty unless the turn is driven by hand.
    pub fn take_trace(&mut self) -> Vec<Trace> {
        self.ledger.trace.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Applies an input, and all that it causes.
    pub fn take(&mut self, input: &Input) -> Reply {
        self.take_screened(input, None)
    }

    pub(super) fn take_screened(&mut self, input: &Input, screening: Option<Screening>) -> Reply {
        if input.deployments() > self.catalog.deployments() {
            self.follow_leader();
        }
        self.agenda.chain = Chain::default();
        let screening = screening.filter(|_| !self.has_revived);
        match input {
            Input::Routed { message, .. } => self.receive(message, false, screening),
            Input::Message { message, redelivered } => self.route(message, *redelivered, screening),
            Input::Rejected { message, rejection, redelivered } => {
                self.route_rejected(message, rejection, *redelivered)
            }
            Input::Ignored { message } => self.turn_away(message, None, false),
            Input::Answer { job, answer, message } => self.route_answer(*job, answer, message),
            Input::Due { until } => {
                self.pass_time(*until);
                Reply::done(0)
            }
            Input::Forwarded(hop) => self.take_forwarded(hop, screening),
            Input::Command(command) => self.obey(command),
        }
    }

    /// Works off the agenda, and tells whether it came to the end before the slice did.
    pub(super) fn work(&mut self) -> bool {
        loop {
            self.state.put_instances_away();
            if self.agenda.is_empty() || self.steps >= self.most_steps || self.is_heavy() {
                return self.agenda.is_empty();
            }
            self.steps += 1;
            self.step();
        }
    }

    /// Whether a turn that may be cut has taken on enough bytes.
    pub(super) fn is_heavy(&self) -> bool {
        self.most_steps != usize::MAX && self.payload_bytes + self.state.instance_bytes() > TURN_BYTES
    }

    fn step(&mut self) {
        if let Some(arrival) = self.agenda.arrival.take() {
            self.advance(arrival);
        } else if let Some(stirred) = self.agenda.stirred.pop(&mut self.state.store, &names::AGENDA_STIRRED) {
            self.look_into_buffer(stirred);
        } else if let Some(freed) = self.agenda.freed.pop(&mut self.state.store, &names::AGENDA_FREED) {
            self.start_blocked(freed);
        } else if let Some(instance) = self.agenda.woken.first() {
            self.unpark(*instance);
        } else if let Some(thrown) = self.agenda.thrown.pop(&mut self.state) {
            self.begin_thrown(thrown);
        } else if let Some(after) = self.agenda.covering.take() {
            self.cover_buffer(after);
        } else if let Some(until) = self.agenda.due_until {
            self.fire_next(until);
        }
    }

    pub(super) fn outlook(&mut self) -> Outlook {
        let (has_chores, next_chore) = self.chore_outlook();
        let own = next_chore.into_iter().chain(self.next_timer()).min();
        let next_due = self.next_due_among_partitions(own);
        Outlook { has_agenda: !self.agenda.is_empty(), has_chores, next_due }
    }

    pub(super) fn finish(mut self, replies: Vec<Reply>) -> Result<(Batch, Outlook), Fault> {
        // What follows reads in bulk, and cannot be rolled back.
        self.state.store.insist();
        self.do_chores(replies.len());
        self.close(replies)
    }

    pub(super) fn close(mut self, replies: Vec<Reply>) -> Result<(Batch, Outlook), Fault> {
        self.send_packs();
        self.ledger.sequels.flush(&mut self.state, self.settings.journal_limit);
        let ledger = std::mem::take(&mut self.ledger);
        let (journal, outgoing) = ledger.close(&mut self.state, &self.catalog.directory);
        self.agenda.save(&mut self.state);
        let outlook = self.outlook();
        let span = self.settings.journal_limit.saturating_mul(self.state.totals.seat.count.into());
        let journal_floor = (self.state.totals.messages + 1).saturating_sub(span);
        let mut writes = self.state.finish()?;
        (writes.journal, writes.journal_floor) = (journal, journal_floor);
        Ok((Batch { consumed: replies.len(), replies, writes, outgoing }, outlook))
    }
}
