//! Where the readers' messages go.

use crate::{feel::Text, partition::Input};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The partition's writer, as a reader sees it. Every method may block.
pub trait Sink: Send + Sync {
    /// Names the present spell as the writer; `None` while another worker is, or none. Whatever was read from the
    /// sink in one term is out of date in the next.
    fn term(&self) -> Option<u64>;

    /// What was last committed under `name`, by any worker.
    fn checkpoint(&self, term: u64, name: &str) -> Result<Option<Checkpoint>, Failure>;

    /// Applies `inputs` in order, unless `term` is over. Each commit that holds some of them also holds the
    /// checkpoint. `Ok` means that all are committed; after an error only the checkpoint tells how many are.
    fn submit(&self, term: u64, inputs: Vec<Input>, checkpoint: (Text, Bytes)) -> Result<(), Failure>;

    /// The reader with this number has submitted its backlog, or cannot, so that timers need not wait for it.
    fn caught_up(&self, term: u64, reader: usize);
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub bytes: Bytes,
    /// How many of the inputs that came with it have taken effect.
    pub consumed: usize,
}

/// Why a reader starts over.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Failure {
    /// Not the source's fault: the term is over, or the worker stops.
    #[error("this worker no longer writes")]
    Interrupted,
    #[error("{0}")]
    Other(String),
}

impl From<postgres::Error> for Failure {
    fn from(error: postgres::Error) -> Self {
        Self::Other(match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => format!("PostgreSQL says: {}", refusal.message()),
            (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
            (None, None) => format!("PostgreSQL: {error}"),
        })
    }
}
