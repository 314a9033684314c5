//! The end of an arrival: the buffer (rule 7), the message's first outcome (rule 9), and its entry in the journal.

use super::{
    Turn,
    arrival::{Arrival, Origin},
    ledger::Stage,
};
use crate::{
    correlate::{
        Channel, Evidence, Screening, Verdict,
        buffer::{self, Buffered},
    },
    message::{Content, Outcome, Reason, Rejection},
};

impl Turn<'_> {
    /// Buffers the message where it is wanted, and gives it the first outcome of rule 9 that applies.
    pub(super) fn conclude(&mut self, arrival: Arrival) {
        let Arrival { number, ref message, origin, ref screening, is_shared, .. } = arrival;
        let mut evidence =
            Evidence { thrown: origin != Origin::Outside, more_events: screening.ruled_out, ..Evidence::default() };
        let events = || screening.verdicts.iter().map(|verdict| &verdict.evidence);
        let mut outcome = if events().any(|event| event.received > 0) {
            Outcome::Delivered
        } else if events().any(|event| event.started.is_some()) {
            Outcome::Started
        } else {
            Outcome::Ignored
        };

        let (now, env, totals) = (self.state.now, self.state.env(), &self.state.totals);
        let holders = buffer::holders(&self.catalog.directory, screening, message, env, self.settings.ttl, |p| {
            arrival.is_taken_by(p)
        });
        let is_full =
            totals.in_buffer >= self.settings.buffer_limit || totals.buffer_bytes >= self.settings.buffer_bytes;
        let overflow = (!holders.is_empty() && is_full).then(|| {
            let detail =
                format!("the buffer is full, with {} messages of {} bytes", totals.in_buffer, totals.buffer_bytes);
            Rejection::new(Reason::BufferFull, detail)
        });
        if !holders.is_empty() && !is_full {
            outcome = if outcome == Outcome::Ignored { Outcome::Buffered } else { outcome };
            evidence.expires = holders.iter().map(|holder| holder.expires).max();
            Buffered { number, arrived: now, outcome, thrown: evidence.thrown, holders, message: message.clone() }
                .add(&mut self.state);
        }

        evidence.detail = overflow.as_ref().map(|overflow| overflow.detail.clone());
        // What we throw ourselves is published too, so it is no fault that no process listens for it.
        let may_die =
            origin == Origin::Outside || (origin == Origin::Thrown(Channel::Message) && screening.has_listeners());
        let is_for_elsewhere = is_shared && !screening.verdicts.iter().any(Verdict::is_open);
        if is_for_elsewhere {
            evidence.detail = Some("it went on to another partition".into());
        } else if outcome == Outcome::Ignored
            && may_die
            && let Some(rejection) = screening.rejection(message).or(overflow).or_else(|| already_running(screening))
        {
            outcome = Outcome::Dead;
            self.bury(number, message, rejection, &mut evidence);
        }
        match origin {
            Origin::Outside => {
                let refused_everywhere = outcome == Outcome::Ignored && !screening.passed_anywhere();
                self.mark(number, message, outcome == Outcome::Dead || refused_everywhere);
            }
            Origin::Thrown(Channel::Message) => {
                self.ledger.count("thrown");
                let (name, payload) = (message.name.clone(), message.payload.clone());
                self.publish(
                    message.traceparent.clone(),
                    Content::Thrown { name, payload, taken: outcome != Outcome::Ignored || is_shared },
                );
            }
            Origin::Thrown(Channel::Signal) => {}
        }
        self.count_stages(&arrival);
        evidence.events = arrival.screening.verdicts.into_iter().map(|verdict| verdict.evidence).collect();
        let record = self.journal(number, &arrival.message, outcome, true, evidence);
        if origin == Origin::Outside {
            self.concluded = Some(record);
        }
    }

    fn count_stages(&mut self, arrival: &Arrival) {
        if arrival.origin == Origin::Thrown(Channel::Signal) || !arrival.screening.has_listeners() {
            return;
        }
        self.ledger.count_name(&arrival.message.name);
        for verdict in &arrival.screening.verdicts {
            let (listener, event) = (self.catalog.directory.get(verdict.listener), &verdict.evidence);
            let reached = [
                (Stage::PassedFilter1, verdict.passed()),
                (Stage::PassedFilter2, !event.waits.is_empty() || event.started.is_some()),
                (Stage::PassedFilter3, event.received > 0 || event.started.is_some()),
            ];
            if let Some((furthest, _)) = reached.into_iter().rfind(|(_, reached)| *reached) {
                self.ledger.count_stage(listener, furthest);
            }
        }
    }
}

fn already_running(screening: &Screening) -> Option<Rejection> {
    screening.verdicts.iter().map(|verdict| &verdict.evidence).find_map(|event| {
        let detail =
            format!("instance {} of {} carries the tag {:?}", event.blocked_by?, event.process, event.tags.first()?);
        Some(Rejection::new(Reason::AlreadyRunning, detail))
    })
}
