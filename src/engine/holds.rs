//! Tokens that cannot go on until an operator replays them.

use super::{Effect, Happening, Refusal, instance::Hold, run::Run, step::Step};
use crate::{message::named, model::ElementIx};
use serde::{Deserialize, Serialize};

named! {
    /// What kind of trouble a token is in.
    HoldKind {
        JobFailed = "job-failed",
        Expression = "expression",
        NoWayOut = "no-way-out",
        UncaughtError = "uncaught-error",
        WrongType = "wrong-type",
        Endless = "endless",
        Call = "call",
    }
}

/// Why a step failed.
#[derive(Debug)]
pub(super) struct Stuck {
    pub kind: HoldKind,
    pub reason: String,
    /// Where the hold shows, if not at the token's own element.
    pub element: Option<ElementIx>,
}

pub(super) type Progress<T = ()> = Result<T, Box<Stuck>>;

impl Stuck {
    #[cold]
    pub fn new(kind: HoldKind, reason: impl Into<String>) -> Box<Self> {
        Box::new(Self { kind, reason: reason.into(), element: None })
    }

    pub fn at(mut self: Box<Self>, element: ElementIx) -> Box<Self> {
        self.element = Some(element);
        self
    }
}

/// A reason may quote a worker or a payload, and is stored with the instance.
pub(super) fn shortened(reason: &str) -> String {
    const MAX_BYTES: usize = 500;
    match reason.len() > MAX_BYTES {
        true => format!("{}…", &reason[..reason.floor_char_boundary(MAX_BYTES)]),
        false => reason.into(),
    }
}

impl Run<'_> {
    /// Pays for one element, or says why its token must go on hold.
    pub(super) fn spend_fuel(&mut self) -> Progress {
        const REASON: &str =
            "it has gone on for too long without waiting for anything: is this a loop with no way out?";
        if self.agenda.fuel.enter() { Ok(()) } else { Err(Stuck::new(HoldKind::Endless, REASON)) }
    }

    /// Puts a token on hold; a replay takes the step `retry`.
    pub(super) fn hold(&mut self, token: u64, stuck: Stuck, retry: Step) {
        let element = stuck.element.unwrap_or(self.token(token).element);
        let reason = shortened(&stuck.reason);
        self.note(Some(element), Happening::Held { reason: reason.clone() });
        if !self.instance.state.is_running() {
            // A procedure of a finished instance has no token to hold, so the history is all that tells of it.
            return self.drop_idle_procedures();
        }
        let (hold, since) = (self.own(token), self.agenda.now);
        self.instance
            .live
            .holds
            .insert(hold, Box::new(Hold { token, element, since, kind: stuck.kind, reason, retry }));
        self.emit(Effect::Held { instance: self.instance.id, hold, since });
    }

    pub(super) fn held_token(&self, hold: u64) -> Result<u64, Refusal> {
        let holds = &self.instance.live.holds;
        holds.get(&hold).map(|hold| hold.token).ok_or_else(|| match holds.first_key_value() {
            Some((oldest, _)) => {
                self.refusal(format_args!("has no hold {hold}; it has {}, and the oldest is {oldest}", holds.len()))
            }
            None => self.refusal(format_args!("has no hold {hold}, nor any other")),
        })
    }

    pub(super) fn replay(&mut self, only: Option<u64>) -> Result<(), Refusal> {
        let holds: Vec<u64> = match only {
            Some(hold) => self.held_token(hold).map(|_| vec![hold])?,
            None => self.instance.live.holds.keys().copied().collect(),
        };
        if holds.is_empty() {
            return Err(self.refusal("has nothing on hold"));
        }
        for id in holds {
            let Some(hold) = self.instance.live.holds.get(&id).cloned() else { continue };
            self.close(hold.token, id);
            self.note(Some(hold.element), Happening::Replayed);
            self.then(hold.token, hold.retry);
        }
        Ok(())
    }
}
