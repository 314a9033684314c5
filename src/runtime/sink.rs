//! The writer as the readers of tables and folders see it.

use super::{Handle, Role, Submission, SubmitError, records::Record};
use crate::{
    feel::Text,
    partition::Input,
    sources::{Checkpoint, Failure, Sink},
};
use bytes::Bytes;

impl Sink for Handle {
    /// While intake is paused, the readers rest as they do on a worker that stands by.
    fn term(&self) -> Option<u64> {
        Handle::term(self).filter(|_| !self.status().paused)
    }

    fn checkpoint(&self, _term: u64, name: &str) -> Result<Option<Checkpoint>, Failure> {
        let found = self.reader().and_then(|mut reader| Record::Checkpoint(name).read(&mut *reader));
        found.map_err(|fault| Failure::Other(fault.to_string()))
    }

    fn caught_up(&self, term: u64, reader: usize) {
        let mut status = self.lock_status();
        if status.role == (Role::Owner { term }) && !status.paused && status.readers_behind.remove(&reader) {
            self.wake();
        }
    }

    fn submit(&self, term: u64, inputs: Vec<Input>, checkpoint: (Text, Bytes)) -> Result<(), Failure> {
        match Handle::submit(self, Submission { inputs, checkpoint: Some(checkpoint), term: Some(term) }) {
            Ok(_) => Ok(()),
            Err(SubmitError::Unavailable(trouble)) => Err(Failure::Other(trouble)),
            Err(_) => Err(Failure::Interrupted),
        }
    }
}
