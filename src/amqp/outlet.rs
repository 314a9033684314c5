//! A channel with confirms, on a connection that can be replaced when a message has made the broker end it.

use super::{Address, BrokerFault, connection::Connection, encode::Publication};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse, try_join_all},
};
use lapin::{Channel, Confirmation, message::BasicReturnMessage, options::BasicPublishOptions};

pub(super) struct Outlet {
    pub connection: Connection,
    pub channel: Channel,
    pub failure: Fuse<BoxFuture<'static, BrokerFault>>,
    /// As [`Connection::open`] takes them.
    way: (Address, usize, String),
}

impl Outlet {
    pub async fn open(address: Address, first: usize, name: String) -> Result<Self, BrokerFault> {
        let connection = Connection::open(&address, first, &name, None).await?;
        let channel = connection.confirming_channel().await?;
        Ok(Self { failure: connection.failure().boxed().fuse(), connection, channel, way: (address, first, name) })
    }

    pub async fn reopen(&mut self) -> Result<(), BrokerFault> {
        let (address, first, name) = self.way.clone();
        *self = Self::open(address, first, name).await?;
        Ok(())
    }

    /// A quorum queue can go on rejecting a channel after its limit was lifted (rabbitmq-server#12206), but judges a new
    /// one afresh.
    pub async fn renew_channel(&mut self) -> lapin::Result<()> {
        let old = std::mem::replace(&mut self.channel, self.connection.confirming_channel().await?);
        old.close(200, "done".into()).await
    }

    /// Publishes in order, and gives the broker's word on each.
    pub async fn send(&mut self, publications: Vec<Publication<'_>>) -> lapin::Result<Vec<Confirmation>> {
        let mut sent = std::pin::pin!(send_each(&self.channel, publications));
        // Watching the connection is what logs an alarm of the broker, during which no confirm comes.
        tokio::select! {
            confirms = &mut sent => confirms,
            _ = &mut self.failure => sent.await,
        }
    }
}

/// Publishes in order on a channel with confirms, and fails unless the broker takes all. Gives what it returned.
pub(super) async fn send_all(
    channel: &Channel,
    publications: Vec<Publication<'_>>,
) -> Result<Vec<BasicReturnMessage>, BrokerFault> {
    let confirms = send_each(channel, publications).await?;
    if confirms.iter().all(Confirmation::is_ack) { Ok(returns(confirms).collect()) } else { Err(not_taken()) }
}

/// lapin may attach a return to the wrong confirm, but the set is right.
pub(super) fn returns(confirms: Vec<Confirmation>) -> impl Iterator<Item = BasicReturnMessage> {
    confirms.into_iter().filter_map(Confirmation::take_message)
}

pub(super) fn not_taken() -> BrokerFault {
    BrokerFault::Unreachable("RabbitMQ did not take a message; its queue may be full or down".into())
}

async fn send_each(channel: &Channel, publications: Vec<Publication<'_>>) -> lapin::Result<Vec<Confirmation>> {
    // Each is queued when it is first polled, and `try_join_all` does that in order.
    try_join_all(publications.into_iter().map(|publication| send(channel, publication))).await
}

async fn send(channel: &Channel, publication: Publication<'_>) -> lapin::Result<Confirmation> {
    let Publication { exchange, routing_key, mandatory, properties, body } = publication;
    let options = BasicPublishOptions { mandatory, immediate: false };
    channel.basic_publish(exchange, routing_key, options, &body, properties).await?.await
}
