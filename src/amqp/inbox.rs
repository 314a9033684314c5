//! Deliveries that are decoded, and wait for the writer.

use super::{Delivery, decode::decode, frames::RawDelivery, routes::Routes, session::Wake, tap::Receiver};
use crate::lock;
use futures_util::task::AtomicWaker;
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Instant,
};

/// With this much waiting, the socket is left unread. The prefetch bounds only the count.
const MOST_BYTES: usize = 32 << 20;

pub(super) struct Inbox {
    routes: Arc<Routes>,
    waiting: Mutex<Waiting>,
    reader: AtomicWaker,
    wake_writer: Wake,
}

#[derive(Default)]
struct Waiting {
    deliveries: VecDeque<Delivery>,
    bytes: usize,
}

impl Inbox {
    pub fn new(routes: Arc<Routes>, wake_writer: Wake) -> Self {
        Self { routes, waiting: Mutex::default(), reader: AtomicWaker::new(), wake_writer }
    }

    /// What tells the deliveries of this queue from those of the others.
    pub fn consumer_tag(queue: usize) -> String {
        queue.to_string()
    }

    pub fn take(&self, count: usize, bytes: usize) -> Vec<Delivery> {
        let mut waiting = lock(&self.waiting);
        let (mut taken, mut held) = (Vec::with_capacity(count.min(waiting.deliveries.len())), 0);
        while let Some(delivery) = waiting.deliveries.pop_front_if(|_| taken.len() < count && held < bytes) {
            held += delivery.size;
            taken.push(delivery);
        }
        if waiting.bytes >= MOST_BYTES {
            self.reader.wake();
        }
        waiting.bytes -= held;
        taken
    }
}

impl Receiver for Inbox {
    fn poll_room(&self, context: &mut Context<'_>) -> Poll<()> {
        let waiting = lock(&self.waiting);
        if waiting.bytes < MOST_BYTES {
            return Poll::Ready(());
        }
        self.reader.register(context.waker());
        Poll::Pending
    }

    fn receive(&self, deliveries: Vec<RawDelivery>) {
        let (received, now) = (Instant::now(), jiff::Timestamp::now().as_millisecond());
        let decode = |raw: &RawDelivery| {
            let queue = str::from_utf8(&raw.consumer).ok()?.parse().ok()?;
            Some(decode(&self.routes, queue, raw, received, now))
        };
        let decoded: Vec<Delivery> = deliveries.iter().filter_map(decode).collect();
        let mut waiting = lock(&self.waiting);
        waiting.bytes += decoded.iter().map(|delivery| delivery.size).sum::<usize>();
        waiting.deliveries.extend(decoded);
        drop(waiting);
        (self.wake_writer)();
    }
}
