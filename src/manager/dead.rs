//! The list of dead messages. It is the store's own, so looking takes nothing from the broker's queue.

use super::{
    Cursor, Done, Error, Manager, MessageView, Moment, Page, Paging, Refused, Result,
    actions::{COMMITS_PER_CALL, PER_COMMIT},
    page::numbered,
    shard::now,
};
use crate::{
    Millis,
    correlate::dead::Dead,
    message::Reason,
    partition::{Command, Input, MessageRecord, Reply},
    state::names,
    store::Entry,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Which dead messages are meant. All that is given must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeadFilter {
    /// Why they are dead.
    pub reason: Option<Reason>,
    /// The message's name.
    pub name: Option<String>,
}

/// A dead message.
#[derive(Debug, Serialize, ToSchema)]
pub struct DeadView {
    #[serde(flatten)]
    pub message: MessageView,
    pub at: Moment,
    pub reason: Reason,
    pub detail: String,
}

impl DeadView {
    fn of(dead: Dead, whole: bool) -> Self {
        let message = MessageView::of(dead.number, &dead.message, whole);
        Self { message, at: Moment(dead.at), reason: dead.rejection.reason, detail: dead.rejection.detail }
    }
}

impl Manager {
    /// Oldest first, without large bodies.
    pub fn dead(&self, filter: &DeadFilter, paging: Paging) -> Result<Page<DeadView>> {
        self.select_dead(filter, paging, |dead| Some(DeadView::of(dead, false)))
    }

    /// One dead message, whole, by its internal id.
    pub fn dead_message(&self, number: u64) -> Result<DeadView> {
        let dead =
            self.holder(names::dead, number)?.look(&self.0.settings, |turn| Dead::load(&mut turn.state, number))?;
        let unlisted = || Error::NotFound(format!("no dead message #{number} is listed"));
        dead.map(|dead| DeadView::of(dead, true)).ok_or_else(unlisted)
    }

    /// Sends it through correlation again, and gives its new record; a thrown one is published again, and has none.
    pub fn retry_dead(&self, number: u64) -> Result<Option<MessageRecord>> {
        match self.order_dead(number, Command::RetryDead)? {
            Reply::Message(record) => Ok(Some(record)),
            _ => Ok(None),
        }
    }

    /// Takes it off the list.
    pub fn drop_dead(&self, number: u64) -> Result<()> {
        self.order_dead(number, Command::DropDead).map(drop)
    }

    /// Retries some thousands at most: [`Done::next`] leads on. Those that die again count as refused. A
    /// `possible-duplicate` may have taken effect already, so it is left out unless the filter names that reason.
    pub fn retry_all_dead(&self, filter: &DeadFilter, after: Option<Cursor>) -> Result<Done> {
        let is_meant = |reason| filter.reason.is_some() || reason != Reason::PossibleDuplicate;
        self.order_all_dead(filter, after, is_meant, Command::RetryDead)
    }

    /// Drops some thousands at most: [`Done::next`] leads on.
    pub fn drop_all_dead(&self, filter: &DeadFilter, after: Option<Cursor>) -> Result<Done> {
        self.order_all_dead(filter, after, |_| true, Command::DropDead)
    }

    fn select_dead<T>(&self, filter: &DeadFilter, paging: Paging, view: impl Fn(Dead) -> Option<T>) -> Result<Page<T>> {
        let index = filter.reason.map_or(names::DEAD, names::dead_of);
        let passes = |dead: &Dead| filter.name.as_ref().is_none_or(|name| dead.message.name == name);
        self.page(paging, |turn, after, count| {
            let entries = turn.state.store.entries(&index, after.map(|at| Entry(at.0, u64::MAX, u64::MAX)), count);
            turn.state.store.preload(entries.iter().map(|entry| names::dead(entry.0)));
            let mut item = |number| Dead::load(&mut turn.state, number).filter(passes).and_then(&view);
            entries.into_iter().map(|Entry(number, ..)| (numbered(number), item(number))).collect()
        })
    }

    fn order_dead(&self, number: u64, command: fn(u64) -> Command) -> Result<Reply> {
        match self.holder(names::dead, number)?.order(command(number))? {
            Reply::Refused(reason) => self.dead_message(number).and(Err(Error::Refused(reason))),
            reply => Ok(reply),
        }
    }

    fn order_all_dead(
        &self,
        filter: &DeadFilter,
        after: Option<Cursor>,
        is_meant: impl Fn(Reason) -> bool,
        command: fn(u64) -> Command,
    ) -> Result<Done> {
        // What dies again is listed anew, and must not be met again. The cursor carries the moment when the order began.
        let began = after.map(|at| at.0.1 as Millis).filter(|began| *began > 0).unwrap_or_else(|| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            now()
        });
        let meant = |dead: Dead| (dead.at < began && is_meant(dead.rejection.reason)).then_some(dead.number);
        let mut done = Done { next: after, ..Done::default() };
        for _ in 0..COMMITS_PER_CALL {
            let page = self.select_dead(filter, Paging { after: done.next, limit: Some(PER_COMMIT) }, meant)?;
            let holders = self.holders(names::dead, &page.items)?;
            for (partition, shard) in self.0.shards.iter().enumerate() {
                let numbers = page
                    .items
                    .iter()
                    .zip(&holders)
                    .filter(|(_, holder)| **holder == partition)
                    .map(|(number, _)| *number);
                let inputs: Vec<Input> = numbers.clone().map(|number| Input::Command(command(number))).collect();
                let replies = if inputs.is_empty() { Vec::new() } else { shard.handle.submit(inputs.into())? };
                for (id, reply) in numbers.zip(replies) {
                    match reply {
                        Reply::Refused(reason) => done.refused.push(Refused { id, reason }),
                        Reply::Message(MessageRecord { number, reason: Some(reason), .. }) => {
                            done.refused
                                .push(Refused { id, reason: format!("it is dead again, as #{number}: {reason}") });
                        }
                        _ => done.changed += 1,
                    }
                }
            }
            done.next = page.next.map(|at| Cursor(Entry(at.0.0, began as u64, 0)));
            if done.next.is_none() {
                break;
            }
        }
        Ok(done)
    }
}
