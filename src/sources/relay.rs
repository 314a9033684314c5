//! A reader's tie to the sink for one term: chunks, checkpoints and waiting.

use super::{Failure, Sink};
use crate::{feel::Text, lock, partition::Input};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

const CHUNK_ROWS: usize = 2_000;
const CHUNK_BYTES: usize = 4 << 20;
/// How soon a waiting reader notices that it should stop, or may begin.
pub const TICK: Duration = Duration::from_millis(100);

/// What the readers of one worker have in common.
pub struct Shared {
    pub sink: Box<dyn Sink>,
    pub stopping: AtomicBool,
    /// The reader that each checkpoint belongs to.
    pub owners: Mutex<HashMap<Text, ThreadId>>,
}

pub struct Relay<'a> {
    pub shared: &'a Shared,
    pub term: u64,
    /// The reader's number.
    pub reader: usize,
}

impl Relay<'_> {
    /// Refuses a checkpoint's name that another reader uses, since each would overwrite the other's place.
    pub fn own(&self, name: &Text) -> Result<(), Failure> {
        let me = thread::current().id();
        if *lock(&self.shared.owners).entry(name.clone()).or_insert(me) == me {
            return Ok(());
        }
        Err(Failure::Other(
            "another source reads the same place, or a copy of it, under another address: \
             write `database` alike for the tables of one database, and delete `.correlay` from a copied folder"
                .into(),
        ))
    }

    /// The last checkpoint under `name`, and how many of its inputs have taken effect.
    pub fn resume<T: DeserializeOwned>(&self, name: &Text) -> Result<Option<(T, usize)>, Failure> {
        self.own(name)?;
        let Some(found) = self.shared.sink.checkpoint(self.term, name)? else { return Ok(None) };
        Ok(Some((postcard::from_bytes_exact(&found.bytes).map_err(damaged)?, found.consumed)))
    }

    pub fn submit(&self, inputs: Vec<Input>, name: &Text, checkpoint: &impl Serialize) -> Result<(), Failure> {
        self.check()?;
        let checkpoint = postcard::to_vec(checkpoint).map_err(damaged)?;
        self.shared.sink.submit(self.term, inputs, (name.clone(), checkpoint.into()))
    }

    pub fn caught_up(&self) {
        self.shared.sink.caught_up(self.term, self.reader);
    }

    pub fn check(&self) -> Result<(), Failure> {
        let over = self.shared.stopping.load(Ordering::Relaxed) || self.shared.sink.term() != Some(self.term);
        if over { Err(Failure::Interrupted) } else { Ok(()) }
    }

    /// Waits for up to `time`, or until `woken`, which may block for as long as it is told, gives true.
    pub fn wait(
        &self,
        time: Duration,
        mut woken: impl FnMut(Duration) -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            if woken(left.min(TICK))? {
                break;
            }
        }
        Ok(())
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Failure> {
        self.wait(time, |time| {
            thread::sleep(time);
            Ok(false)
        })
    }
}

/// Gives `rows` to `commit` in chunks, and reads each chunk while the one before it commits. Each input comes with a
/// mark, which says where it came from. Gives the number of rows.
pub fn in_chunks<Mark: Send>(
    rows: impl Iterator<Item = Result<(Input, Mark), Failure>>,
    mut commit: impl FnMut(Vec<Input>, Vec<Mark>) -> Result<(), Failure> + Send,
) -> Result<usize, Failure> {
    thread::scope(|scope| {
        let (chunks, queue) = mpsc::sync_channel(0);
        let committer = scope.spawn(move || queue.into_iter().try_for_each(|(inputs, marks)| commit(inputs, marks)));
        let read = fill(rows, chunks);
        committer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(read)
    })
}

fn fill<Mark>(
    rows: impl Iterator<Item = Result<(Input, Mark), Failure>>,
    chunks: mpsc::SyncSender<(Vec<Input>, Vec<Mark>)>,
) -> Result<usize, Failure> {
    let (mut rows, mut count) = (rows.fuse(), 0);
    loop {
        let (mut inputs, mut marks, mut bytes) = (Vec::new(), Vec::new(), 0);
        while inputs.len() < CHUNK_ROWS
            && bytes < CHUNK_BYTES
            && let Some((input, mark)) = rows.next().transpose()?
        {
            if let Some(message) = input.outside_message() {
                bytes += message.payload.as_str().len() + message.original.body.as_ref().map_or(0, |body| body.len());
            }
            inputs.push(input);
            marks.push(mark);
        }
        count += inputs.len();
        if inputs.is_empty() || chunks.send((inputs, marks)).is_err() {
            return Ok(count);
        }
    }
}

fn damaged(error: impl std::fmt::Display) -> Failure {
    Failure::Other(format!("the source's checkpoint is damaged: {error}"))
}
