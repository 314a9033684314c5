//! The door: a message from outside is counted, and gets no further if it is a duplicate (rule 2) or was refused.

use super::{Reply, Turn, arrival::Origin};
use crate::{
    correlate::{Evidence, Screening, marks::Subject},
    message::{Message, Outcome, Reason, Rejection},
};
use std::sync::Arc;

impl Turn<'_> {
    pub(super) fn receive(&mut self, message: &Arc<Message>, redelivered: bool, screening: Option<Screening>) -> Reply {
        if let Some(duplicate) = self.admit(message, redelivered, false) {
            return duplicate;
        }
        let number = self.begin(message.clone(), Origin::Outside, screening);
        self.concluded = None;
        self.work();
        self.concluded.take().map_or(Reply::Accepted { number }, Reply::Message)
    }

    /// A message that does not reach the filters: it is dead, or ignored if there is no `rejection`.
    pub(super) fn turn_away(
        &mut self,
        message: &Arc<Message>,
        rejection: Option<&Rejection>,
        redelivered: bool,
    ) -> Reply {
        let has_come_before = rejection.is_some_and(|rejection| rejection.reason == Reason::PossibleDuplicate);
        if let Some(duplicate) = self.admit(message, redelivered, has_come_before) {
            return duplicate;
        }
        let number = self.next_number();
        let mut evidence = Evidence::default();
        match rejection {
            Some(rejection) => self.bury(number, message, rejection.clone(), &mut evidence),
            None => evidence.detail = Some("its source's `when` refused it".into()),
        }
        self.mark(number, message, true);
        let outcome = if rejection.is_some() { Outcome::Dead } else { Outcome::Ignored };
        Reply::Message(self.journal(number, message, outcome, true, evidence))
    }

    /// Counts a message from outside. If it is a duplicate, that is the end of it. One with an id is a duplicate,
    /// even if its mark has lapsed, when the writer knows that one just like it `has_come_before`.
    fn admit(&mut self, message: &Message, redelivered: bool, has_come_before: bool) -> Option<Reply> {
        self.ledger.count("received");
        let subject = Subject::of(message)?;
        let detail = match subject.original(&mut self.state, message, redelivered) {
            Some(original) => format!("it repeats message #{original}"),
            None if has_come_before => "the broker delivered it again".into(),
            None => return None,
        };
        let number = self.next_number();
        self.ledger.marks.note_entry(subject, number);
        let evidence = Evidence { detail: Some(detail), ..Evidence::default() };
        Some(Reply::Message(self.journal(number, message, Outcome::Duplicate, true, evidence)))
    }

    pub(super) fn mark(&mut self, number: u64, message: &Message, may_be_sent_again: bool) {
        if let Some(subject) = Subject::of(message) {
            let resendable = may_be_sent_again.then_some(message);
            self.ledger.marks.set(&mut self.state, subject, number, self.settings.duplicate_window, resendable);
        }
    }
}
