//! Tells which redeliveries of one queue have already taken effect.
//!
//! Each commit stores the fingerprints of its deliveries, and they stay until the acks are durable. To the next
//! session they are *suspects*. A redelivery that matches none is new. One that matches is either the same message
//! or a twin that was merely prefetched.
//!
//! The *anchor* settles that. It is the last committed delivery, and its ack is held back until a later commit says
//! otherwise. So it is sure to come again, and all that comes before it has been committed too.

use super::records::Record;
use crate::{
    amqp::{Delivered, Delivery, Queue},
    store::{Fault, Reader, Reads, Writes},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, VecDeque, btree_map},
    mem,
    ops::Range,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    New,
    /// This very message has been committed.
    Committed,
    /// A message with the same content has been committed.
    Suspect,
}

/// What the ledger needs to know of a delivery once it is consumed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Receipt {
    pub queue: usize,
    pub verdict: Verdict,
    tag: u64,
    redelivered: bool,
    /// The last session's anchor is still to come, and goes on serving as this one's.
    precedes_anchor: bool,
    /// Markers have none: they are harmless however often they come.
    fingerprint: Option<u64>,
}

/// Fingerprints, each as often as it was committed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Bag(BTreeMap<u64, u32>);

impl Bag {
    fn take(&mut self, fingerprint: u64) -> bool {
        let btree_map::Entry::Occupied(mut count) = self.0.entry(fingerprint) else { return false };
        match count.get() {
            1 => drop(count.remove()),
            _ => *count.get_mut() -= 1,
        }
        true
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Head {
    /// The records that hold this session's fingerprints, one for each commit.
    pages: Range<u64>,
    suspects: Bag,
    anchor: Option<u64>,
}

pub(super) struct Ledger {
    queue: Queue,
    prefetch: u64,
    head: Head,
    changed: bool,
    /// The lowest page that is still in the store.
    oldest_stored: u64,
    /// The last tag of each of `head.pages`.
    page_ends: VecDeque<u64>,
    /// The fingerprints of the commit that is being put together.
    page: Vec<u8>,
    page_end: u64,
    /// `head.suspects`, less those matched by deliveries that are not consumed yet.
    unmatched: Bag,
    /// The last session's anchor, until it has come.
    awaited: Option<u64>,
    /// The tag of this session's anchor, while its ack is held back.
    held: Option<u64>,
    /// The tag of the message before that.
    before_anchor: u64,
    consumed: u64,
    acked: u64,
    durable: u64,
    /// The tag up to which the broker is making acks durable.
    settling: Option<u64>,
}

impl Ledger {
    pub fn load(reader: &mut dyn Reader, queue: Queue, prefetch: u16) -> Result<Self, Fault> {
        let mut head: Head = Record::Ledger(&queue.name).read(reader)?.unwrap_or_default();
        let records = head.pages.clone().map(|page| Record::LedgerPage(&queue.name, page).key()).collect();
        for page in reader.read(&Reads { records, pages: Vec::new() })?.records.iter().flatten() {
            for bytes in page.as_chunks().0 {
                *head.suspects.0.entry(u64::from_le_bytes(*bytes)).or_default() += 1;
            }
        }
        Ok(Self {
            queue,
            prefetch: prefetch.into(),
            changed: false,
            oldest_stored: mem::replace(&mut head.pages.start, head.pages.end),
            page_ends: VecDeque::new(),
            page: Vec::new(),
            page_end: 0,
            unmatched: head.suspects.clone(),
            awaited: head.anchor,
            held: None,
            before_anchor: 0,
            consumed: 0,
            acked: 0,
            durable: 0,
            settling: None,
            head,
        })
    }

    pub fn has_suspects(&self) -> bool {
        !self.head.suspects.0.is_empty()
    }

    /// Call this once for each delivery, in their order.
    pub fn judge(&mut self, delivery: &Delivery) -> Receipt {
        let Delivery { queue, tag, redelivered, fingerprint, .. } = *delivery;
        if let Delivered::Marker(_) = delivery.content {
            return Receipt {
                queue,
                verdict: Verdict::New,
                tag,
                redelivered,
                precedes_anchor: false,
                fingerprint: None,
            };
        }
        let verdict = match (redelivered && self.unmatched.take(fingerprint), self.awaited) {
            (false, _) => Verdict::New,
            (true, None) => Verdict::Suspect,
            (true, Some(_)) => Verdict::Committed,
        };
        // Something new before the anchor means that the anchor is gone or the order is broken: it proves no more.
        if verdict == Verdict::New || self.awaited == Some(fingerprint) {
            self.awaited = None;
        }
        let precedes_anchor = self.awaited.is_some();
        Receipt { queue, verdict, tag, redelivered, precedes_anchor, fingerprint: Some(fingerprint) }
    }

    /// The delivery is part of the next commit.
    pub fn consume(&mut self, receipt: Receipt) {
        self.consumed = receipt.tag;
        // Redeliveries come first, so none follows a fresh message. A user's queue may have priorities, and there
        // only a marker is sure to come last.
        if !receipt.redelivered && self.has_suspects() && (self.queue.ours || receipt.fingerprint.is_none()) {
            (self.head.suspects, self.unmatched) = Default::default();
            self.head.anchor = self.head.anchor.filter(|_| self.held.is_some());
            self.changed = true;
        }
        let Some(fingerprint) = receipt.fingerprint else { return };
        if receipt.verdict != Verdict::New {
            self.head.suspects.take(fingerprint);
        }
        self.page.extend(fingerprint.to_le_bytes());
        (self.before_anchor, self.page_end, self.changed) = (self.page_end, receipt.tag, true);
        if !receipt.precedes_anchor {
            (self.head.anchor, self.held) = (Some(fingerprint), Some(receipt.tag));
        }
    }

    /// Adds what has changed to a commit.
    pub fn write(&mut self, writes: &mut Writes) -> Result<(), Fault> {
        if !mem::take(&mut self.changed) {
            return Ok(());
        }
        // The broker sends a delivery only when the ack that made room for it is durable.
        self.forget(self.consumed.saturating_sub(self.prefetch));
        let name = &self.queue.name;
        if !self.page.is_empty() {
            let key = Record::LedgerPage(name, self.head.pages.end).key();
            writes.records.push((key, Some(mem::take(&mut self.page).into())));
            self.head.pages.end += 1;
            self.page_ends.push_back(self.page_end);
        }
        let forgotten = mem::replace(&mut self.oldest_stored, self.head.pages.start)..self.head.pages.start;
        writes.records.extend(forgotten.map(|page| Record::LedgerPage(name, page).delete()));
        writes.records.push(Record::Ledger(name).set(&self.head)?);
        Ok(())
    }

    /// After a commit: the tag to ack, if there is a new one.
    pub fn next_ack(&mut self) -> Option<u64> {
        let tag = self.held.map_or(self.consumed, |anchor| anchor - 1);
        (tag > mem::replace(&mut self.acked, tag)).then_some(tag)
    }

    /// Works towards an empty ledger, for when the queue is quiet, and says whether to make the acks durable now.
    /// The anchor is let go only when all before it is settled, so that a crash then leaves no more than it in doubt.
    pub fn wind_down(&mut self) -> bool {
        if self.held.is_some() && self.before_anchor > self.durable {
            return self.settle_past(Some(self.before_anchor));
        }
        if self.held.take().is_some() {
            (self.head.anchor, self.changed) = (None, true);
        }
        self.settle_past(self.page_ends.back().copied())
    }

    /// Says whether making the acks durable now would let any fingerprints go. If so, the caller must.
    pub fn settle_some(&mut self) -> bool {
        self.settle_past(self.page_ends.front().copied())
    }

    fn settle_past(&mut self, page_end: Option<u64>) -> bool {
        let settle = self.settling.is_none() && page_end.is_some_and(|end| end <= self.acked);
        if settle {
            self.settling = Some(self.acked);
        }
        settle
    }

    pub fn settled(&mut self) {
        if let Some(tag) = self.settling.take() {
            self.forget(tag);
            self.changed |= self.oldest_stored < self.head.pages.start;
        }
    }

    pub fn has_changed(&self) -> bool {
        self.changed
    }

    /// Whether [`Self::wind_down`] would do something.
    pub fn can_wind_down(&self) -> bool {
        self.settling.is_none() && (self.held.is_some() || !self.page_ends.is_empty())
    }

    /// Whether nothing of this session can come again.
    pub fn is_settled(&self) -> bool {
        self.page_ends.is_empty() && !self.changed
    }

    fn forget(&mut self, durable: u64) {
        self.durable = self.durable.max(durable);
        let pages = self.page_ends.partition_point(|end| *end <= durable);
        self.page_ends.drain(..pages);
        self.head.pages.start += pages as u64;
    }
}
