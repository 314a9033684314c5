//! Which partition something belongs to.

use super::{Manager, Result, shard::Shard};
use crate::partition::{Input, Reply};

impl Manager {
    /// The partition of an instance, message, hold or job.
    pub(super) fn partition_of(&self, id: u64) -> usize {
        (id % self.0.shards.len() as u64) as usize
    }

    pub(super) fn shard_of(&self, id: u64) -> &Shard {
        &self.0.shards[self.partition_of(id)]
    }

    /// The partition that takes a message or a job's answer.
    pub(super) fn destination(&self, input: &Input) -> &Shard {
        match input {
            Input::Answer { job, .. } => self.shard_of(job.instance),
            _ => &self.0.shards[0],
        }
    }

    /// Hands inputs to their writers, in order, and gives a reply for each once all are committed.
    pub(super) async fn submit(&self, inputs: Vec<Input>) -> Result<Vec<Reply>> {
        let Some(first) = inputs.first() else { return Ok(Vec::new()) };
        Ok(self.destination(first).handle.submit_async(inputs.into()).await?)
    }
}
