//! Opens the partitions of a durable store.

use super::{Fault, Reader, Store, file, redis};
use std::{fmt, path::PathBuf, time::Duration};
use uuid::Uuid;

/// Where a namespace's state is kept. It prints without its password.
#[derive(Clone)]
pub enum Location {
    Redis(redis::Namespace),
    File(file::Folder),
}

impl Location {
    /// Reads the URL; nothing connects yet.
    pub fn redis(url: &str, namespace: &str, options: redis::Options) -> Result<Self, Fault> {
        redis::Namespace::new(url, namespace, options).map(Self::Redis)
    }

    /// Clones share the open files, so a process makes one and clones it.
    pub fn file(folder: impl Into<PathBuf>) -> Self {
        Self::File(file::Folder::new(folder.into()))
    }

    /// Refuses a store that could lose what it has acknowledged.
    pub fn writer(&self, partition: u32) -> Result<Box<dyn Store>, Fault> {
        Ok(match self {
            Self::Redis(namespace) => Box::new(namespace.open(partition, redis::Role::Writer)?),
            Self::File(folder) => Box::new(folder.open(partition)?),
        })
    }

    pub fn reader(&self, partition: u32) -> Result<Box<dyn Reader>, Fault> {
        Ok(match self {
            Self::Redis(namespace) => Box::new(namespace.open(partition, redis::Role::Reader)?),
            Self::File(folder) => Box::new(folder.open(partition)?),
        })
    }

    pub fn roll(&self) -> Result<Roll, Fault> {
        match self {
            Self::Redis(namespace) => Ok(Roll(Some(namespace.open(0, redis::Role::Reader)?))),
            Self::File(_) => Ok(Roll(None)),
        }
    }

    /// What the server that holds partition 0 has used, if there is one and it tells.
    pub fn usage(&self) -> Option<redis::Usage> {
        match self {
            Self::Redis(namespace) => namespace.open(0, redis::Role::Reader).ok()?.usage(),
            Self::File(_) => None,
        }
    }

    /// Removes all that a stopped partition holds, its lease too. A namespace is gone once each partition is.
    pub fn erase(&self, partition: u32) -> Result<(), Fault> {
        match self {
            Self::Redis(namespace) => namespace.open(partition, redis::Role::Reader)?.erase(),
            Self::File(folder) => folder.open(partition)?.erase(),
        }
    }
}

/// The living workers of a namespace. Files have only the one that holds them open.
pub struct Roll(Option<redis::Partition>);

impl Roll {
    /// Notes that `worker` lives for another `term`, and gives all that live.
    pub fn attend(&mut self, worker: Uuid, term: Duration) -> Result<Vec<Uuid>, Fault> {
        self.0.as_mut().map_or_else(|| Ok(vec![worker]), |first| first.attend(worker, term))
    }

    /// As [`Self::attend`], for the labels of workers that hold no lease. A `term` of zero takes this one off.
    pub fn stand_by(&mut self, label: &str, term: Duration) -> Result<Vec<String>, Fault> {
        self.0.as_mut().map_or_else(|| Ok(Vec::new()), |first| first.stand_by(label, term))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Redis(namespace) => namespace.fmt(f),
            Self::File(folder) => folder.fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
