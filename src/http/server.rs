//! Listens, and serves connections until it is told to stop.

use super::{Token, guard::Guard, token::Trust};
use axum::{Router, http::Request, middleware};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    pin::pin,
    sync::Arc,
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{Semaphore, watch},
};
use tracing::{debug, warn};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7411";

/// Further connections wait in the system's queue.
const MOST_CONNECTIONS: u32 = 4096;
const MOST_HEAD_BYTES: usize = 64 << 10;
/// A connection on which no request's head has come for this long is closed. Load balancers mostly close at 60 s.
const IDLE: Duration = Duration::from_secs(75);
/// How long we go on reading from a connection that we have ended.
const LINGER: Duration = Duration::from_secs(2);
/// How long requests that are under way may take after the stop.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum ListenError {
    #[error("{0:?} is no address to listen on: {1}")]
    #[diagnostic(help("give --listen a host and a port, such as {DEFAULT_ADDRESS}"))]
    Address(String, io::Error),
    #[error("other machines could reach {0}, and there is no token")]
    #[diagnostic(help(
        "set CORRELAY_TOKEN to a secret, such as `openssl rand -hex 24` prints, or listen on 127.0.0.1"
    ))]
    Exposed(SocketAddr),
    #[error("cannot listen on {0}: {1}")]
    #[diagnostic(help("give --listen another address; port 0 takes any that is free"))]
    Bind(SocketAddr, io::Error),
}

/// A bound socket. Connections wait until it is served.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    guard: Guard,
}

impl Listener {
    /// Without an `address` it takes [`DEFAULT_ADDRESS`], or any free port of loopback if another program has that.
    pub fn bind(address: Option<&str>, token: Option<Token>, rate: NonZeroU32) -> Result<Self, ListenError> {
        let text = address.unwrap_or(DEFAULT_ADDRESS);
        let resolved = text.to_socket_addrs().and_then(|all| {
            // Of the addresses of `localhost`, clients are surest to try the older kind.
            all.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("the name has no address"))
        });
        let wanted = resolved.map_err(|error| ListenError::Address(text.into(), error))?;
        if !wanted.ip().to_canonical().is_loopback() && token.is_none() {
            return Err(ListenError::Exposed(wanted));
        }
        let bound = match listen(wanted) {
            Err(error) if address.is_none() && error.kind() == io::ErrorKind::AddrInUse => {
                listen(SocketAddr::new(wanted.ip(), 0)).inspect(|(_, address)| {
                    warn!("another program has {wanted}, so commands reach this worker with --server http://{address}");
                })
            }
            bound => bound,
        };
        // A process mostly starts with room for 1,024 files, which connections would use up and leave the store none.
        if let Err(error) = rlimit::increase_nofile_limit(2 * u64::from(MOST_CONNECTIONS)) {
            warn!("the limit on open files cannot be raised: {error}");
        }
        let (socket, address) = bound.map_err(|error| ListenError::Bind(wanted, error))?;
        Ok(Self { socket, address, guard: Guard::new(token, rate) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves `router` behind the guard. After `stop` it lets the requests finish that are under way.
    pub async fn serve(self, router: Router, stop: impl Future<Output = ()>) {
        let router = router.layer(middleware::from_fn_with_state(Arc::new(self.guard), Guard::admit));
        let (places, (stopping, _)) = (Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)), watch::channel(()));
        let accept = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                match self.socket.accept().await {
                    Ok((stream, _)) => {
                        let conversation = converse(stream, router.clone(), stopping.subscribe());
                        tokio::spawn(async move {
                            conversation.await;
                            drop(place);
                        });
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop((self.socket, stopping));
        // What has not been answered by then is as if the connection had broken.
        let _ = tokio::time::timeout(STOP_PATIENCE, places.acquire_many(MOST_CONNECTIONS)).await;
    }
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // A restarted worker gets its port back at once. On Windows this would instead let two programs share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let listener = socket.listen(MOST_CONNECTIONS)?;
    listener.local_addr().map(|address| (listener, address))
}

async fn converse(mut stream: TcpStream, router: Router, mut stopping: watch::Receiver<()>) {
    // It only costs latency if this fails.
    let _ = stream.set_nodelay(true);
    answer_requests(&mut stream, router, &mut stopping).await;
    // To close with a body unread is to reset the connection, and the client may then never see why it was refused.
    if stopping.has_changed().is_ok() {
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}

async fn answer_requests(stream: &mut TcpStream, router: Router, stopping: &mut watch::Receiver<()>) {
    let (routes, trust) = (TowerToHyperService::new(router), Trust::default());
    let service = service_fn(move |mut request: Request<_>| {
        request.extensions_mut().insert(trust.clone());
        routes.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_buf_size(MOST_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    let ended = tokio::select! {
        ended = connection.as_mut() => ended,
        _ = stopping.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        debug!("a connection ended: {error}");
    }
}
