//! Publishing to `correlay.in`, as any application may.

use super::{Address, BrokerFault, Names, connection::Connection, encode::Publication, outlet::send_all};
use crate::message::Message;
use lapin::{Channel, ExchangeKind, options::ExchangeDeclareOptions};

pub struct Client {
    connection: Connection,
    channel: Channel,
    names: Names,
}

impl Client {
    pub async fn connect(address: &Address, names: Names) -> Result<Self, BrokerFault> {
        let connection = Connection::open(address, 0, "correlay publish", None).await?;
        let channel = connection.create_channel().await?;
        let passive = ExchangeDeclareOptions { passive: true, ..Default::default() };
        let found = channel.exchange_declare(names.incoming.clone(), ExchangeKind::Topic, passive, Default::default());
        found.await.map_err(|error| if error.is_amqp_soft_error() { not_served(&names) } else { error.into() })?;
        channel.confirm_select(Default::default()).await?;
        Ok(Self { connection, channel, names })
    }

    /// Returns once the broker has them all. If AMQP cannot carry one of them, none is sent.
    pub async fn publish(&self, messages: impl IntoIterator<Item = &Message>) -> Result<(), BrokerFault> {
        let encode = |message| {
            let refused = |problem| BrokerFault::Refused(format!("a message cannot be sent: {problem}"));
            Publication::incoming(&self.names, message).map_err(refused)
        };
        let publications = messages.into_iter().map(encode).collect::<Result<_, _>>()?;
        let returned = send_all(&self.channel, publications).await?;
        if returned.is_empty() { Ok(()) } else { Err(not_served(&self.names)) }
    }

    pub async fn close(self) -> Result<(), BrokerFault> {
        self.connection.close().await
    }
}

fn not_served(names: &Names) -> BrokerFault {
    BrokerFault::Refused(format!(
        "nothing takes messages at the exchange `{}`: run `correlay serve` once, or name its --namespace",
        names.incoming
    ))
}
