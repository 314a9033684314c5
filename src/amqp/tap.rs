//! Stands between the socket and lapin.
//!
//! lapin ends the connection on a delivery that it cannot parse, such as one with invalid UTF-8 in a property, and the
//! broker would bring that message again for ever. So deliveries leave the stream here, and lapin sees all the rest.

use super::frames::{HEARTBEAT, RawDelivery, Splitter};
use bytes::{Buf, BytesMut};
use futures_io::{AsyncRead, AsyncWrite};
use futures_util::task::AtomicWaker;
use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
};

const READ_BYTES: usize = 128 << 10;

/// Takes deliveries, on the connection's own thread.
pub(super) trait Receiver: Send + Sync {
    /// While this is pending, nothing is read from the socket.
    fn poll_room(&self, context: &mut Context<'_>) -> Poll<()>;

    fn receive(&self, deliveries: Vec<RawDelivery>);
}

/// Ends a connection without a word. lapin would cancel its consumers first, which breaks the order of what they held.
#[derive(Default)]
pub(super) struct Switch {
    is_cut: AtomicBool,
    reader: AtomicWaker,
}

impl Switch {
    pub fn cut(&self) {
        self.is_cut.store(true, Ordering::SeqCst);
        self.reader.wake();
    }

    fn check(&self) -> io::Result<()> {
        if self.is_cut.load(Ordering::SeqCst) { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }
}

pub(super) struct Tap<S> {
    socket: S,
    switch: Arc<Switch>,
    receiver: Option<Arc<dyn Receiver>>,
    scratch: Vec<u8>,
    splitter: Splitter,
    for_lapin: BytesMut,
}

impl<S> Tap<S> {
    /// Without a `receiver`, lapin sees everything.
    pub fn new(socket: S, switch: Arc<Switch>, receiver: Option<Arc<dyn Receiver>>) -> Self {
        let scratch = vec![0; if receiver.is_some() { READ_BYTES } else { 0 }];
        Self { socket, switch, receiver, scratch, splitter: Splitter::default(), for_lapin: BytesMut::new() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Tap<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let Self { socket, switch, receiver, scratch, splitter, for_lapin } = self.get_mut();
        switch.reader.register(context.waker());
        switch.check()?;
        let Some(receiver) = receiver else { return Pin::new(socket).poll_read(context, buffer) };
        while for_lapin.is_empty() {
            ready!(receiver.poll_room(context));
            let count = ready!(Pin::new(&mut *socket).poll_read(context, scratch))?;
            if count == 0 {
                return Poll::Ready(Ok(0));
            }
            let mut deliveries = Vec::new();
            splitter.feed(&scratch[..count], &mut deliveries, for_lapin)?;
            if !deliveries.is_empty() {
                receiver.receive(deliveries);
                // A busy broker sends no heartbeats, and lapin would take the silence for its death.
                for_lapin.extend_from_slice(&HEARTBEAT);
            }
        }
        let count = buffer.len().min(for_lapin.len());
        for_lapin.copy_to_slice(&mut buffer[..count]);
        Poll::Ready(Ok(count))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Tap<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.switch.check()?;
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.switch.check()?;
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.switch.check()?;
        Pin::new(&mut self.socket).poll_close(context)
    }
}
