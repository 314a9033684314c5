//! What `*.sources.yaml` files declare.

mod entry;
mod variables;

use super::Mapping;
use crate::{
    feel::Text,
    files::{self, FileKind, Problem, Problems, SourceFile},
};
use encoding_rs::Encoding;
use serde::Deserialize;
use std::{path::PathBuf, sync::Arc, time::Duration};

#[derive(Debug, Default, Clone)]
pub struct Sources {
    pub broker: Vec<BrokerSource>,
    pub tables: Vec<TableSource>,
    pub folders: Vec<FolderSource>,
    /// A problem for each `${VARIABLE}` without a value.
    unset: Vec<Problem>,
}

/// Traffic that is already on the broker.
#[derive(Debug, Clone)]
pub struct BrokerSource {
    pub origin: Origin,
    pub mapping: Arc<Mapping>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    Exchange { name: String, pattern: String },
    Queue(String),
}

/// One object's records in an event store.
#[derive(Debug, Clone)]
pub struct TableSource {
    pub store: EventStore,
    /// Absent where the application writes the records itself.
    pub table: Option<String>,
    pub object: Text,
    pub notify: bool,
    pub poll: Duration,
    /// How long a record stays once it is done.
    pub keep: Duration,
    pub mapping: Arc<Mapping>,
}

impl TableSource {
    pub fn name(&self) -> &str {
        self.table.as_deref().unwrap_or(&self.object)
    }
}

/// A schema of ours in an application's database.
#[derive(Debug, Clone, PartialEq)]
pub struct EventStore {
    pub database: Secret,
    pub schema: String,
}

/// Text that may hold a password, and so cannot be printed.
#[derive(Clone, PartialEq)]
pub struct Secret(pub(super) String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("***")
    }
}

/// A folder that files are dropped into.
#[derive(Debug, Clone)]
pub struct FolderSource {
    pub path: PathBuf,
    pub object: Text,
    /// How long a file must stay unchanged before it is taken.
    pub settle: Duration,
    pub format: FileFormat,
    pub mapping: Arc<Mapping>,
}

/// What a source says of its files. Whatever it leaves out is read from each file.
#[derive(Debug, Clone, Default)]
pub struct FileFormat {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    /// The header's line.
    pub header: Option<u64>,
    pub decimal: Option<char>,
    pub date_format: Option<String>,
    pub columns: Vec<(String, ColumnType)>,
    /// The columns that each of the source's expressions reads, by its key.
    pub read: Vec<(&'static str, Vec<Text>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Text,
    Number,
    Boolean,
    Date,
}

/// Reads the `*.sources.yaml` among `files`. A variable that is not set is no error until [`Sources::resolved`].
pub fn load(files: &[Arc<SourceFile>]) -> Result<Sources, Problems> {
    load_with(files, &|name| std::env::var(name).ok())
}

pub(super) fn load_with(files: &[Arc<SourceFile>], environment: variables::Environment) -> Result<Sources, Problems> {
    let mut sources = Sources::default();
    let mut problems = Vec::new();
    for file in files.iter().filter(|file| file.kind() == FileKind::Sources) {
        match files::yaml::<Option<entry::Document>>(file) {
            Ok(document) => {
                for entry in document.and_then(|document| document.sources).unwrap_or_default() {
                    problems.extend(entry::add(&mut sources, file, &entry, environment).err());
                }
            }
            Err(found) => problems.extend(found.0),
        }
    }
    refuse(problems).map(|()| sources)
}

impl Sources {
    /// Refuses sources that name a variable which is not set. Whatever connects to them calls this first.
    pub fn resolved(mut self) -> Result<Self, Problems> {
        refuse(std::mem::take(&mut self.unset)).map(|()| self)
    }

    /// The table sources of each event store. One reader serves them all, which keeps their changes in order.
    pub fn event_stores(&self) -> Vec<(&EventStore, Vec<&TableSource>)> {
        let mut stores: Vec<(&EventStore, Vec<&TableSource>)> = Vec::new();
        for source in &self.tables {
            match stores.iter_mut().find(|(store, _)| **store == source.store) {
                Some((_, sources)) => sources.push(source),
                None => stores.push((&source.store, vec![source])),
            }
        }
        stores
    }
}

fn refuse(problems: Vec<Problem>) -> Result<(), Problems> {
    if problems.is_empty() { Ok(()) } else { Err(Problems(variables::censor(problems))) }
}

#[cfg(test)]
mod tests;
