//! Reads the log of sent messages, and waits in it for the replies to requests.

use super::{Error, Manager, Moment, Paging, Result, page::numbers_in, shard::Vigil};
use crate::{
    feel::Json,
    message::{Message, Outcome},
    partition::{Input, LOCAL_REPLY_PREFIX, MessageRecord, Sent, SentKind, Turn},
    state::names,
    store::Entry,
};
use compact_str::format_compact;
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

/// Which sent messages are meant.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SentFilter {
    /// Thrown messages and milestones with this name.
    pub name: Option<String>,
    /// Replies to this address.
    pub reply_to: Option<String>,
}

/// A message that a process sent.
#[derive(Debug, Serialize, ToSchema)]
pub struct SentView {
    /// Its place in the log: read on with this as `after`.
    pub position: String,
    pub at: Moment,
    pub kind: SentKind,
    pub name: String,
    #[schema(value_type = Value)]
    pub payload: Json,
    pub reply_to: Option<String>,
    pub correlation_id: Option<String>,
    pub traceparent: Option<String>,
}

/// A request, and what came of it.
#[derive(Debug, Serialize, ToSchema)]
pub struct Exchange {
    pub request: MessageRecord,
    /// Where the reply is listed among the sent messages, should it come later.
    pub reply_to: String,
    /// Null if none came in time.
    pub reply: Option<SentView>,
}

/// Entries of the log.
#[derive(Debug)]
pub struct SentPage {
    pub items: Vec<SentView>,
    /// Where to read on, now or later.
    pub position: String,
    /// Whether there may be more already.
    pub is_full: bool,
    /// How many entries after the place that was asked for, of any name, had given way to newer ones.
    pub missed: u64,
}

impl Manager {
    /// The sent messages that follow a position, oldest first; it waits if there are none. Reading consumes nothing.
    pub async fn sent(
        &self,
        filter: SentFilter,
        after: Option<&str>,
        limit: Option<usize>,
        wait: Duration,
    ) -> Result<SentPage> {
        if self.0.settings.has_broker && filter.reply_to.is_none() {
            return Err(Error::Refused("this server has a broker, and publishes there what its processes send".into()));
        }
        let limit = Paging { after: None, limit }.checked_limit()?;
        let position = after.map(|text| self.read_position(text)).transpose()?;
        let mut vigil = Vigil::new(&self.0.shards, wait);
        loop {
            let (filter, position) = (filter.clone(), position.clone());
            let page = self.run(move |manager| manager.read_sent(&filter, position, limit)).await?;
            if !page.items.is_empty() || !vigil.next().await {
                return Ok(page);
            }
        }
    }

    /// Publishes a message as a request, and waits for its reply. Sent again with its id, it finds the same reply.
    pub async fn request(&self, mut input: Input, wait: Duration) -> Result<Exchange> {
        let (Input::Message { message, .. } | Input::Rejected { message, .. }) = &mut input else {
            return Err(Error::Invalid("a request is a message".into()));
        };
        if message.reply_to.is_some() {
            return Err(Error::Invalid(
                "a request gets a `reply_to` of its own; to choose one, publish a message".into(),
            ));
        }
        let Message { name, id, id_source, reply_to, .. } = Arc::make_mut(message);
        let own = |id| Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{name:?}{id_source:?}{id:?}").as_bytes());
        let address = format_compact!("{LOCAL_REPLY_PREFIX}{}", id.as_ref().map_or_else(Uuid::new_v4, own).simple());
        let reply_to = reply_to.insert(address).to_string();

        let filter = SentFilter { name: None, reply_to: Some(reply_to.clone()) };
        let before = self.sent(filter.clone(), None, Some(Paging::MAX_LIMIT), Duration::ZERO).await?;
        let request = self.publish(vec![input]).await?.pop().ok_or_else(|| Error::unexpected("nothing"))?;
        let reply = match (request.outcome, before.items.into_iter().next_back()) {
            (Outcome::Dead | Outcome::Ignored, _) => None,
            (Outcome::Duplicate, Some(earlier)) => Some(earlier),
            // An id may come again after the duplicate window, and must not get the old reply.
            _ => self.sent(filter, Some(&before.position), Some(1), wait).await?.items.pop(),
        };
        Ok(Exchange { request, reply_to, reply })
    }

    /// A position has the serial number of the last entry that was read in each partition.
    fn read_position(&self, text: &str) -> Result<Vec<u64>> {
        numbers_in(text)
            .filter(|serials| serials.len() == self.0.shards.len())
            .ok_or_else(|| Error::Invalid(format!("{text:?} is no position in the log; give that of the last entry")))
    }

    fn read_sent(&self, filter: &SentFilter, after: Option<Vec<u64>>, limit: usize) -> Result<SentPage> {
        let index = match (&filter.reply_to, &filter.name) {
            (Some(_), Some(_)) => return Err(Error::Invalid("give `name` or `reply_to`, not both".into())),
            (Some(address), None) => names::sent_to(Sent::address(true, address)),
            (None, Some(name)) => names::sent_to(Sent::address(false, name)),
            (None, None) => names::SENT,
        };
        let mut position = after.clone().unwrap_or_else(|| vec![0; self.0.shards.len()]);
        let (mut queues, mut missed) = (Vec::new(), 0);
        for (shard, last) in self.0.shards.iter().zip(&position) {
            queues.push(shard.look(&self.0.settings, |turn: &mut Turn| {
                let dropped = turn.state.totals.last_sent - turn.state.totals.sent;
                missed += dropped.saturating_sub(*last) * u64::from(after.is_some());
                let entries = turn.state.store.entries(&index, Some(Entry(*last, u64::MAX, u64::MAX)), limit);
                turn.state.store.preload(entries.iter().map(|entry| names::sent(entry.0)));
                let found = entries.iter().filter_map(|entry| Some((entry.0, Sent::load(&mut turn.state, entry.0)?)));
                found.collect::<std::collections::VecDeque<_>>()
            })?);
        }
        let text = |position: &[u64]| position.iter().map(u64::to_string).collect::<Vec<_>>().join("-");
        let mut items = Vec::new();
        while items.len() < limit {
            let heads =
                queues.iter().enumerate().filter_map(|(partition, queue)| Some((queue.front()?.1.at, partition)));
            let Some((_, partition)) = heads.min() else { break };
            let Some((serial, sent)) = queues[partition].pop_front() else { break };
            position[partition] = serial;
            items.push(SentView {
                position: text(&position),
                at: Moment(sent.at),
                kind: sent.kind,
                name: sent.name.into(),
                payload: sent.payload,
                reply_to: sent.reply_to.map(Into::into),
                correlation_id: sent.correlation_id.map(Into::into),
                traceparent: sent.traceparent.map(Into::into),
            });
        }
        Ok(SentPage { is_full: items.len() == limit, items, position: text(&position), missed })
    }
}
