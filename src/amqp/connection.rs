//! Connects to the first node that answers, through a tap, and says what lapin's errors mean for us.

use super::{
    Address, BrokerFault,
    address::describe,
    tap::{Receiver, Switch, Tap},
};
use async_rs::{Runtime, Tokio, traits::Reactor, util::RuntimeParts};
use futures_io::{AsyncRead, AsyncWrite};
use futures_util::{Stream, StreamExt};
use lapin::{
    AsyncTcpStream, ConnectionProperties, ErrorKind,
    protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError},
    tcp::AMQPUriTcpExt,
    uri::AMQPUri,
};
use std::{
    future, io,
    net::SocketAddr,
    ops::Deref,
    sync::Arc,
    time::{Duration, Instant},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it cuts the connection, so it must be dropped before any `lapin::Consumer` of its own.
pub(super) struct Connection {
    inner: lapin::Connection,
    switch: Arc<Switch>,
}

impl Connection {
    /// `name` shows in the broker's list of connections. The nodes are tried in turn, beginning at `first`.
    pub async fn open(
        address: &Address,
        first: usize,
        name: &str,
        receiver: Option<Arc<dyn Receiver>>,
    ) -> Result<Self, BrokerFault> {
        let (nodes, mut troubles) = (address.nodes(), Vec::new());
        for node in nodes.iter().cycle().skip(first % nodes.len()).take(nodes.len()) {
            let opened = tokio::time::timeout(CONNECT_TIMEOUT, Self::open_node(node, name, receiver.clone())).await;
            let place = describe(node);
            match opened.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut).into())) {
                Ok(connection) => return Ok(connection),
                Err(error) if is_refusal(&error) => {
                    let user = &node.authority.userinfo.username;
                    return Err(BrokerFault::Refused(format!(
                        "RabbitMQ at {place} refuses `{user}`: {}",
                        cause(&error)
                    )));
                }
                Err(error) => troubles.push(format!("RabbitMQ at {place} cannot be reached: {}", cause(&error))),
            }
        }
        Err(BrokerFault::Unreachable(troubles.join("; ")))
    }

    async fn open_node(node: &AMQPUri, name: &str, receiver: Option<Arc<dyn Receiver>>) -> lapin::Result<Self> {
        let (tokio, switch) = (Tokio::current(), Arc::new(Switch::default()));
        let runtime = Runtime::new(RuntimeParts::new(tokio.clone(), TapReactor(tokio.clone())));
        let (plain, tap_switch) = (Runtime::new(tokio), switch.clone());
        let connect = async move |node: AMQPUri, _| {
            let socket = node.connect_async(&plain).await?;
            Ok(AsyncTcpStream::Plain(Tap::new(socket, tap_switch.clone(), receiver.clone())))
        };
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        Ok(Self { inner: lapin::Connection::connector(node.clone(), runtime, connect, properties).await?, switch })
    }

    pub async fn confirming_channel(&self) -> lapin::Result<lapin::Channel> {
        let channel = self.inner.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(channel)
    }

    /// Ends when the connection fails, even if nothing is under way on it.
    pub fn failure(&self) -> impl Future<Output = BrokerFault> + use<> {
        let mut events = self.inner.events_listener().boxed();
        async move {
            while let Some(event) = events.next().await {
                match event {
                    lapin::Event::Error(error) if !error.is_amqp_soft_error() => return error.into(),
                    lapin::Event::ConnectionBlocked(why) => tracing::warn!(why, "RabbitMQ blocks publishing"),
                    lapin::Event::ConnectionUnblocked => tracing::info!("RabbitMQ allows publishing again"),
                    _ => {}
                }
            }
            BrokerFault::Unreachable("RabbitMQ closed the connection".into())
        }
    }

    /// Returns once the broker has had all that was sent before.
    pub async fn close(&self) -> Result<(), BrokerFault> {
        Ok(self.inner.close(lapin::protocol::constants::REPLY_SUCCESS, "done".into()).await?)
    }
}

impl Deref for Connection {
    type Target = lapin::Connection;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.switch.cut();
    }
}

impl From<lapin::Error> for BrokerFault {
    fn from(error: lapin::Error) -> Self {
        match is_refusal(&error) {
            true => Self::Refused(format!("RabbitMQ refuses: {}", cause(&error))),
            false => Self::Unreachable(format!("the connection to RabbitMQ failed: {}", cause(&error))),
        }
    }
}

pub(super) fn soft_error(error: &lapin::Error) -> Option<&AMQPSoftError> {
    match error.kind() {
        ErrorKind::ProtocolError(error) => match error.kind() {
            AMQPErrorKind::Soft(soft) => Some(soft),
            AMQPErrorKind::Hard(_) => None,
        },
        _ => None,
    }
}

fn is_refusal(error: &lapin::Error) -> bool {
    match error.kind() {
        ErrorKind::ProtocolError(error) => matches!(
            error.kind(),
            AMQPErrorKind::Soft(AMQPSoftError::ACCESSREFUSED | AMQPSoftError::PRECONDITIONFAILED)
                | AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED)
        ),
        _ => false,
    }
}

pub(super) fn cause(error: &lapin::Error) -> String {
    match error.kind() {
        ErrorKind::ProtocolError(error) => error.get_message().to_string(),
        ErrorKind::IOError(error) => error.to_string(),
        _ => error.to_string(),
    }
}

/// lapin takes the type of its socket from a reactor, so this is tokio's with another such type. It makes no sockets:
/// we hand lapin the connected one.
#[derive(Debug, Clone)]
struct TapReactor(Tokio);

impl Reactor for TapReactor {
    type TcpStream = Tap<AsyncTcpStream<<Tokio as Reactor>::TcpStream>>;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H>(&self, _: H) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        Err::<Self::TcpStream, _>(io::ErrorKind::Unsupported.into())
    }

    fn sleep(&self, time: Duration) -> Self::Sleep {
        self.0.sleep(time)
    }

    fn interval(&self, time: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(time)
    }

    fn tcp_connect_addr(&self, _: SocketAddr) -> impl Future<Output = io::Result<Self::TcpStream>> + Send + 'static {
        future::ready(Err(io::ErrorKind::Unsupported.into()))
    }
}
