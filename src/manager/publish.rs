//! Messages that are handed to the writer directly.

use super::{Error, InstanceDetail, JournalLine, Manager, Result, processes, shard::Vigil};
use crate::{
    correlate::Evidence,
    feel::Json,
    inspect::journal_entry,
    message::Message,
    partition::{Input, MessageRecord, Reply},
    runtime::SubmitError,
};
use compact_str::format_compact;

impl Manager {
    /// Takes messages in, in order, and gives their records once all are committed.
    pub async fn publish(&self, inputs: Vec<Input>) -> Result<Vec<MessageRecord>> {
        let mut records = Vec::with_capacity(inputs.len());
        for reply in self.submit(inputs).await? {
            records.push(match reply {
                Reply::Message(record) => record,
                Reply::Accepted { number } => self.conclusion(number).await?,
                other => return Err(Error::unexpected(other)),
            });
        }
        Ok(records)
    }

    /// Starts an instance at its process's plain start event. With an `id`, a repeat is refused as a duplicate.
    pub async fn start(
        &self,
        process: &str,
        variables: Json,
        id: Option<&str>,
        traceparent: Option<&str>,
    ) -> Result<InstanceDetail> {
        let catalog = self.run(Self::catalog).await?;
        if processes::newest(&catalog, process)?.process.plain_start().is_none() {
            return Err(Error::Refused(format!(
                "`{process}` has no plain start event; send the message that starts it"
            )));
        }
        let message = Message {
            id: id.filter(|id| !id.is_empty()).map(Into::into),
            traceparent: traceparent.map(Into::into),
            ..Message::new(format_compact!("start.{process}"), variables)
        };
        let input = Input::arrived(message, Ok(()));
        let record = self.publish(vec![input]).await?.pop().ok_or_else(|| Error::unexpected("nothing"))?;
        let process = process.to_owned();
        self.run(move |manager| {
            let entry = manager
                .shard_of(record.number)
                .look(&manager.0.settings, |turn| journal_entry(&mut turn.state, record.number))?;
            let evidence: Evidence = entry.and_then(|it| serde_json::from_slice(&it.evidence).ok()).unwrap_or_default();
            match evidence.events.iter().filter(|event| event.process == process).find_map(|event| event.started) {
                Some(instance) => manager.instance(instance),
                None => Err(Error::Refused(format!(
                    "the message #{} is {}: {}",
                    record.number,
                    record.outcome,
                    record.detail.as_deref().unwrap_or("`why` tells more")
                ))),
            }
        })
        .await
    }

    /// Waits for the outcome of a message whose many receivers are served over several commits.
    async fn conclusion(&self, number: u64) -> Result<MessageRecord> {
        let mut vigil = Vigil::new(std::slice::from_ref(self.shard_of(number)), Vigil::LONGEST);
        loop {
            if let Some(entry) = self
                .run(move |it| it.shard_of(number).look(&it.0.settings, |turn| journal_entry(&mut turn.state, number)))
                .await?
            {
                return Ok(JournalLine::of(entry).record);
            } else if !vigil.next().await {
                let text = format!("message #{number} is committed, but still being delivered: do not send it again");
                return Err(SubmitError::Unavailable(text).into());
            }
        }
    }
}
