//! What a benchmark does to a namespace of its own, beyond publishing.

use super::{
    Address, BrokerFault, Names,
    connection::Connection,
    encode::Publication,
    outlet::send_all,
    topology::{declare_outlet, inspect},
};
use futures_util::StreamExt;
use lapin::{BasicProperties, Channel, message::Delivery, options::BasicAckOptions};

/// How many jobs are answered in one round of confirms.
const ROUND: u16 = 1000;

pub struct Sandbox {
    connection: Connection,
    channel: Channel,
    names: Names,
}

impl Sandbox {
    pub async fn connect(address: &Address, names: Names) -> Result<Self, BrokerFault> {
        let connection = Connection::open(address, 0, "correlay bench", None).await?;
        let channel = connection.create_channel().await?;
        Ok(Self { connection, channel, names })
    }

    /// Whether a worker consumes the inbox.
    pub async fn is_served(&mut self) -> Result<bool, BrokerFault> {
        match inspect(&self.channel, self.names.inbox.as_str()).await {
            // Asking for a queue that is not there yet costs the channel.
            Err(BrokerFault::Refused(_)) => self.channel = self.connection.create_channel().await?,
            found => return Ok(found?.consumer_count() > 0),
        }
        Ok(false)
    }

    /// Completes every job of a type, without variables, until the connection fails.
    pub async fn complete_jobs(self, job_type: &str) -> Result<(), BrokerFault> {
        let (channel, queue) = (&self.channel, self.names.jobs(job_type).map_err(BrokerFault::Refused)?);
        declare_outlet(&self.connection, queue.clone()).await?;
        channel.confirm_select(Default::default()).await?;
        channel.basic_qos(2 * ROUND, Default::default()).await?;
        let jobs = channel.basic_consume(queue, "".into(), Default::default(), Default::default()).await?;
        let mut rounds = jobs.ready_chunks(ROUND.into());
        while let Some(round) = rounds.next().await {
            let round: Vec<Delivery> = round.into_iter().collect::<Result<_, _>>()?;
            send_all(channel, round.iter().filter_map(completion).collect()).await?;
            if let Some(last) = round.last() {
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
        }
        Ok(())
    }

    /// Deletes the namespace's queues, with all that is in them, and its exchanges.
    pub async fn remove(self, job_types: &[&str]) -> Result<(), BrokerFault> {
        let Names { incoming, outgoing, events, inbox, dead, .. } = self.names.clone();
        let jobs = job_types.iter().filter_map(|job_type| self.names.jobs(job_type).ok());
        for queue in jobs.chain([inbox, dead.clone()]) {
            self.channel.queue_delete(queue, Default::default()).await?;
        }
        for exchange in [incoming, outgoing, events, dead] {
            self.channel.exchange_delete(exchange, Default::default()).await?;
        }
        self.connection.close().await
    }
}

fn completion(job: &Delivery) -> Option<Publication<'static>> {
    let correlation_id = job.properties.correlation_id().clone()?;
    let answer = Publication::new(&Default::default(), job.properties.reply_to().clone()?, &b"{}"[..]);
    Some(answer.with(|properties: BasicProperties| properties.with_correlation_id(correlation_id)))
}
