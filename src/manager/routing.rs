//! Which partition something belongs to.

use super::{
    Error, Manager, Result,
    shard::{Shard, now},
};
use crate::{
    correlate::{Channel, Screening},
    feel::Env,
    partition::{Catalog, Input, Reply, Route},
    runtime::SubmitError,
    state::{Seat, Totals, names},
    store::{Key, Reads},
};
use futures_util::future::join_all;
use std::collections::BTreeMap;

impl Manager {
    fn seat(&self) -> Seat {
        Seat { index: 0, count: self.0.shards.len() as u32 }
    }

    /// The partition that gave an id in this run of the workers.
    pub(super) fn shard_of(&self, id: u64) -> &Shard {
        &self.0.shards[self.seat().of_id(id) as usize]
    }

    /// The partition that holds each of these instances or messages, whose records `key` names. An id tells that,
    /// unless it is older than the count of partitions.
    pub(super) fn holders(&self, key: fn(u64) -> Key, ids: &[u64]) -> Result<Vec<usize>> {
        let mut holders: Vec<usize> = ids.iter().map(|id| self.seat().of_id(*id) as usize).collect();
        let inherited = if self.seat().is_alone() { 0 } else { self.inherited()? };
        let old: Vec<usize> = (0..ids.len()).filter(|place| ids[*place] <= inherited && inherited > 0).collect();
        let reads = Reads { records: old.iter().map(|place| key(ids[*place])).collect(), pages: Vec::new() };
        for (partition, shard) in self.0.shards.iter().enumerate().filter(|_| !old.is_empty()) {
            let found = shard.read(|reader| reader.read(&reads))?.records;
            old.iter()
                .zip(found)
                .filter(|(_, record)| record.is_some())
                .for_each(|(place, _)| holders[*place] = partition);
        }
        Ok(holders)
    }

    pub(super) fn holder(&self, key: fn(u64) -> Key, id: u64) -> Result<&Shard> {
        Ok(&self.0.shards[self.holders(key, &[id])?.pop().unwrap_or_default()])
    }

    /// It changes only while no worker runs.
    fn inherited(&self) -> Result<u64> {
        if let Some(known) = self.0.inherited.get() {
            return Ok(*known);
        }
        let totals = self.0.shards[0].read(|reader| Totals::read(reader))?.unwrap_or_default();
        Ok(*self.0.inherited.get_or_init(|| totals.inherited))
    }

    /// The partitions that take a message or a job's answer, each with the input as it is to get it. There is at least one.
    pub(super) fn destinations(&self, catalog: &Catalog, input: &Input) -> Result<Vec<(usize, Input)>> {
        Ok(match input {
            _ if self.seat().is_alone() => vec![(0, input.clone())],
            Input::Answer { job, .. } => {
                self.holders(names::instance, &[job.instance])?.into_iter().zip([input.clone()]).collect()
            }
            Input::Message { message, .. } => {
                let screening =
                    Screening::of(&catalog.directory, Channel::Message, message, Env { now: now(), seed: 0 });
                let mut route: Route = catalog.route(&screening, self.seat());
                route.extend(route.is_empty().then_some(0));
                let routed = Input::Routed { message: message.clone(), deployments: catalog.deployments() };
                route.into_iter().map(|partition| (partition as usize, routed.clone())).collect()
            }
            _ => vec![(0, input.clone())],
        })
    }

    /// Hands inputs to their writers, in order, and gives a reply for each once all are committed. A message goes to
    /// each of its partitions from here, not by a hop, which the caller's next message could overtake.
    pub(super) async fn submit(&self, inputs: Vec<Input>) -> Result<Vec<Reply>> {
        if inputs.is_empty() {
            return Ok(Vec::new());
        } else if self.seat().is_alone() {
            return Ok(self.0.shards[0].handle.submit_async(inputs.into()).await?);
        }
        let shares = self.run(move |manager| manager.share_out(&inputs)).await?;
        let submit = async |(partition, (places, inputs)): (usize, (Vec<usize>, Vec<Input>))| {
            let replies = self.0.shards[partition].handle.submit_async(inputs.into()).await?;
            Ok(places.into_iter().zip(replies))
        };
        let results: Vec<std::result::Result<_, SubmitError>> = join_all(shares.into_iter().map(submit)).await;
        let is_in_part = results.iter().any(|result| matches!(result, Ok(_) | Err(SubmitError::InDoubt)));
        let mut replies = BTreeMap::<usize, Reply>::new();
        for result in results {
            for (place, reply) in
                result.map_err(|error| Error::from(if is_in_part { SubmitError::InDoubt } else { error }))?
            {
                if replies.get(&place).is_none_or(|known| rank(&reply) < rank(known)) {
                    replies.insert(place, reply);
                }
            }
        }
        Ok(replies.into_values().collect())
    }

    /// By partition: the places of its inputs, and those inputs.
    fn share_out(&self, inputs: &[Input]) -> Result<BTreeMap<usize, Share>> {
        let (catalog, mut shares) = (self.catalog()?, BTreeMap::<usize, Share>::new());
        for (place, input) in inputs.iter().enumerate() {
            for (partition, input) in self.destinations(&catalog, input)? {
                shares.entry(partition).or_default().extend([(place, input)]);
            }
        }
        Ok(shares)
    }
}

type Share = (Vec<usize>, Vec<Input>);

/// Of a message's outcomes in several partitions, the first in the order of rule 9 counts.
fn rank(reply: &Reply) -> Option<crate::message::Outcome> {
    if let Reply::Message(record) = reply { Some(record.outcome) } else { None }
}
