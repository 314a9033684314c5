//! The runtime's own records, which travel in the same commits as the partition's.

use crate::{
    feel::Text,
    store::{Fault, Key, Reader, Reads, Space},
};
use bytes::Bytes;
use compact_str::format_compact;
use serde::{Serialize, de::DeserializeOwned};

/// Every record in [`Space::Runtime`].
pub(super) enum Record<'a> {
    /// The store's own id.
    Origin,
    /// Present while intake is paused.
    Paused,
    Checkpoint(&'a str),
    /// What the commit with this number has to publish.
    Parcel(u64),
    Ledger(&'a str),
    LedgerPage(&'a str, u64),
}

/// Whether intake is paused, whichever worker holds the lease.
pub fn is_paused(reader: &mut dyn Reader) -> Result<bool, Fault> {
    Ok(Record::Paused.read(reader)?.unwrap_or(false))
}

impl Record<'_> {
    pub fn key(&self) -> Key {
        let name = match self {
            Self::Origin => Text::const_new("origin"),
            Self::Paused => Text::const_new("paused"),
            Self::Checkpoint(name) => format_compact!("checkpoint:{name}"),
            Self::Parcel(number) => format_compact!("parcel:{number}"),
            Self::Ledger(queue) => format_compact!("ledger:{queue}"),
            Self::LedgerPage(queue, page) => format_compact!("page:{page}:{queue}"),
        };
        Key::new(Space::Runtime, name)
    }

    pub fn read<T: DeserializeOwned>(&self, reader: &mut dyn Reader) -> Result<Option<T>, Fault> {
        let found = reader.read(&Reads { records: vec![self.key()], pages: Vec::new() })?;
        found.records.into_iter().flatten().next().map(|bytes| self.decode(&bytes)).transpose()
    }

    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, Fault> {
        postcard::from_bytes_exact(bytes).map_err(|error| self.fault("is damaged", error))
    }

    pub fn encode(&self, value: &impl Serialize) -> Result<Bytes, Fault> {
        postcard::to_vec(value).map(Bytes::from).map_err(|error| self.fault("cannot be written", error))
    }

    pub fn set(&self, value: &impl Serialize) -> Result<(Key, Option<Bytes>), Fault> {
        Ok((self.key(), Some(self.encode(value)?)))
    }

    pub fn delete(&self) -> (Key, Option<Bytes>) {
        (self.key(), None)
    }

    fn fault(&self, what: &str, error: impl std::fmt::Display) -> Fault {
        Fault::Unusable(format!("the record `{}` of `{}` {what}: {error}", self.key().name, Space::Runtime))
    }
}
