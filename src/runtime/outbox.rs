//! What is to be published. It is stored by the commit that causes it, and deleted once the broker has confirmed it.

use super::{
    packing::{self, Contents},
    records::Record,
};
use crate::{
    amqp::{Parcel, Session},
    message::Outgoing,
    store::{Entry, Fault, Index, IndexChange, Page, Reader, Reads, Writes},
};
use std::{collections::BTreeMap, mem};
use uuid::Uuid;

/// With this much unconfirmed, nothing more is published and intake waits.
const MOST_MESSAGES: usize = 20_000;
const MOST_BYTES: usize = 64 << 20;
/// How many stored parcels are read at a time.
const PAGE: usize = 16;

const INDEX: Index = Index::Private(crate::feel::Text::const_new("outbox"));

/// A parcel, and how many bytes it publishes.
pub(super) struct Packed {
    parcel: Parcel,
    bytes: usize,
}

#[derive(Default)]
struct Load {
    messages: usize,
    bytes: usize,
}

pub(super) struct Outbox {
    origin: Uuid,
    unconfirmed: BTreeMap<u64, Load>,
    total: Load,
    last_sent: u64,
    /// The store may hold parcels after `last_sent`.
    behind: bool,
    /// Parcels that the next commit deletes.
    done: Vec<u64>,
}

impl Outbox {
    pub fn new(origin: Uuid) -> Self {
        let (unconfirmed, total, done) = Default::default();
        Self { origin, unconfirmed, total, last_sent: 0, behind: true, done }
    }

    /// Makes a new session send all that is stored.
    pub fn rewind(&mut self) {
        *self = Self { done: mem::take(&mut self.done), ..Self::new(self.origin) };
    }

    /// Adds `messages` to the commit with this number, along with the deletion of what is done.
    pub fn write(
        &mut self,
        number: u64,
        messages: Vec<Outgoing>,
        writes: &mut Writes,
    ) -> Result<Option<Packed>, Fault> {
        let mut change = IndexChange { index: INDEX, add: Vec::new(), remove: Vec::new() };
        for number in self.done.drain(..) {
            writes.records.push(Record::Parcel(number).delete());
            change.remove.push(Entry(number, 0, 0));
        }
        let mut packed = None;
        if !messages.is_empty() {
            let record = Record::Parcel(number);
            let (stored, Contents { messages, bytes }) = packing::pack(&record, messages)?;
            packed = Some(Packed { bytes, parcel: Parcel { number, origin: self.origin, messages } });
            writes.records.push((record.key(), Some(stored)));
            change.add.push(Entry(number, 0, 0));
        }
        if packed.is_some() || !change.remove.is_empty() {
            writes.indexes.push(change);
        }
        Ok(packed)
    }

    /// Publishes a parcel that has just been committed, unless it has to wait its turn in the store.
    pub fn committed(&mut self, packed: Packed, session: &mut dyn Session) {
        self.behind |= self.is_full();
        if !self.behind {
            self.send(packed, session);
        }
    }

    /// Publishes stored parcels while there is room.
    pub fn catch_up(&mut self, reader: &mut dyn Reader, session: &mut dyn Session) -> Result<(), Fault> {
        while self.behind && !self.is_full() {
            let page = Page { index: INDEX, after: Some(Entry(self.last_sent, 0, 0)), limit: PAGE };
            let entries = reader.read(&Reads { records: Vec::new(), pages: vec![page] })?.pages.concat();
            let records = entries.iter().map(|entry| Record::Parcel(entry.0).key()).collect();
            let found = reader.read(&Reads { records, pages: Vec::new() })?;
            for (&Entry(number, ..), stored) in entries.iter().zip(found.records) {
                self.last_sent = number;
                if let Some(stored) = stored.filter(|_| !self.done.contains(&number)) {
                    let Contents { messages, bytes } = packing::unpack(&Record::Parcel(number), &stored)?;
                    let parcel = Parcel { number, origin: self.origin, messages };
                    self.send(Packed { parcel, bytes }, session);
                }
            }
            self.behind = entries.len() == PAGE;
        }
        Ok(())
    }

    pub fn confirmed(&mut self, number: u64) {
        let load = self.unconfirmed.remove(&number).unwrap_or_default();
        self.total.messages -= load.messages;
        self.total.bytes -= load.bytes;
    }

    /// The parcel is confirmed, and what came back of it is part of the next commit.
    pub fn finish(&mut self, number: u64) {
        self.done.push(number);
    }

    pub fn has_changed(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.total.messages >= MOST_MESSAGES || self.total.bytes >= MOST_BYTES
    }

    /// Whether the broker has enough to do for the moment.
    pub fn is_loaded(&self) -> bool {
        self.total.messages >= MOST_MESSAGES / 5 || self.total.bytes >= MOST_BYTES / 2
    }

    pub fn is_empty(&self) -> bool {
        !self.behind && self.unconfirmed.is_empty() && self.done.is_empty()
    }

    pub fn unconfirmed(&self) -> usize {
        self.total.messages
    }

    fn send(&mut self, Packed { parcel, bytes }: Packed, session: &mut dyn Session) {
        self.total.messages += parcel.messages.len();
        self.total.bytes += bytes;
        self.unconfirmed.insert(parcel.number, Load { messages: parcel.messages.len(), bytes });
        self.last_sent = parcel.number;
        session.publish(parcel);
    }
}

/// Whether anything is still to be published.
pub(super) fn has_parcels(reader: &mut dyn Reader) -> Result<bool, Fault> {
    let page = Page { index: INDEX, after: None, limit: 1 };
    Ok(!reader.read(&Reads { records: Vec::new(), pages: vec![page] })?.pages.concat().is_empty())
}
