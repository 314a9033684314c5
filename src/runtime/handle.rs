//! How other threads reach a writer.

use super::{
    Role, Status, Submission, SubmitError,
    crew::Relay,
    request::{Note, Outcome, Request, answered, size},
};
use crate::{
    lock,
    partition::{Catalog, Input, Partition, Reply, Settings},
    store::{Fault, Reader},
};
use crossbeam_channel::{Receiver, Sender};
use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

/// The most that submissions hold while they wait, in KiB. Each input counts as its body and 1 KiB more.
const ROOM_KIB: u32 = 128 << 10;

/// Opens a connection that reads the writer's partition.
pub type OpenReader = Box<dyn Fn() -> Result<Box<dyn Reader>, Fault> + Send + Sync>;

/// Reaches one writer. It is made first, and given to [`super::Writer::new`].
#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    requests: mpsc::UnboundedSender<Request>,
    room: Arc<Semaphore>,
    /// Wakes the writer. It holds one ring, so none is missed and none piles up.
    bell: (Sender<()>, Receiver<()>),
    status: Mutex<Status>,
    catalog: Mutex<Option<Arc<Catalog>>>,
    open_reader: OpenReader,
    commits: watch::Sender<()>,
    stopping: watch::Sender<bool>,
    /// Tells of `stopping` to threads that have no async runtime.
    stop_signal: (Mutex<()>, Condvar),
    wanted: AtomicBool,
    /// With several partitions: what leads to the owner, and which partition this is.
    relay: OnceLock<(Relay, usize)>,
}

/// The writer's end of the queue of submissions.
pub struct Requests(pub(super) mpsc::UnboundedReceiver<Request>);

impl Handle {
    pub fn new(open_reader: OpenReader) -> (Self, Requests) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let shared = Shared {
            requests: sender,
            room: Arc::new(Semaphore::new(ROOM_KIB as usize)),
            bell: crossbeam_channel::bounded(1),
            status: Mutex::default(),
            catalog: Mutex::default(),
            open_reader,
            commits: watch::Sender::new(()),
            stopping: watch::Sender::new(false),
            stop_signal: Default::default(),
            wanted: AtomicBool::new(true),
            relay: OnceLock::new(),
        };
        (Self(Arc::new(shared)), Requests(receiver))
    }

    /// Gives a reply for each input, once all are committed. It blocks, so it is not for async code.
    pub fn submit(&self, submission: Submission) -> Result<Vec<Reply>, SubmitError> {
        self.enqueue(submission)?.blocking_recv().unwrap_or(Err(SubmitError::InDoubt))
    }

    /// Queues the submission at once. Dropping the future does not take it back.
    pub fn submit_async(&self, submission: Submission) -> impl Future<Output = Outcome> + Send + use<> {
        answered(self.enqueue(submission))
    }

    /// Pauses or resumes intake, for whichever worker holds the lease, across restarts. While it is paused, the
    /// broker's queues are left alone and only commands are taken.
    pub async fn set_paused(&self, paused: bool) -> Result<(), SubmitError> {
        answered(self.request(Vec::new(), Some(Note::Pause(paused)), None)).await.map(drop)
    }

    /// `None` unless this worker holds the lease. The number grows whenever it takes the lease anew.
    pub fn term(&self) -> Option<u64> {
        match self.lock_status().role {
            Role::Owner { term } => Some(term),
            _ => None,
        }
    }

    pub fn status(&self) -> Status {
        self.lock_status().clone()
    }

    /// Changes with each of this worker's commits.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.0.commits.subscribe()
    }

    /// What is deployed. A worker that stands by reads it from the store, and so blocks.
    pub fn catalog(&self) -> Result<Arc<Catalog>, Fault> {
        let known = lock(&self.0.catalog).clone();
        known.map_or_else(|| Ok(Partition::open(&mut *self.reader()?, Settings::default())?.catalog()), Ok)
    }

    /// Opens a new connection: keep it for further reads.
    pub fn reader(&self) -> Result<Box<dyn Reader>, Fault> {
        (self.0.open_reader)()
    }

    /// Asks the writer to stop cleanly. It does not wait.
    pub fn stop(&self) {
        let (mutex, signal) = &self.0.stop_signal;
        let _guard = lock(mutex);
        self.0.stopping.send_replace(true);
        signal.notify_all();
        self.wake();
    }

    pub fn is_stopping(&self) -> bool {
        *self.0.stopping.borrow()
    }

    /// Ends when the writer is asked to stop, or has ended by a fault.
    pub async fn stopping(&self) {
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self.0.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }

    /// Sleeps for `time`, or until [`Self::stopping`] would end; says whether it would.
    pub fn wait_for_stop(&self, time: Duration) -> bool {
        let (mutex, signal) = &self.0.stop_signal;
        drop(signal.wait_timeout_while(lock(mutex), time, |()| !self.is_stopping()));
        self.is_stopping()
    }

    /// Whether the writer is to hold the lease when it can. If not, it hands the partition over as in a clean stop.
    pub fn set_wanted(&self, wanted: bool) {
        if self.0.wanted.swap(wanted, Ordering::Relaxed) != wanted {
            self.wake();
        }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.0.wanted.load(Ordering::Relaxed)
    }

    pub(super) fn set_relay(&self, relay: Relay, partition: usize) {
        self.0.relay.get_or_init(|| (relay, partition));
    }

    /// Makes the writer look for work.
    pub fn wake(&self) {
        // A full channel means that it will already.
        let _ = self.0.bell.0.try_send(());
    }

    pub(super) fn sleep(&self, time: Duration) {
        let _ = self.0.bell.1.recv_timeout(time);
    }

    pub(super) fn lock_status(&self) -> MutexGuard<'_, Status> {
        lock(&self.0.status)
    }

    pub(super) fn announce_commit(&self) {
        self.0.commits.send_replace(());
    }

    pub(super) fn set_catalog(&self, catalog: Option<Arc<Catalog>>) {
        *lock(&self.0.catalog) = catalog;
    }

    /// Why nothing can be submitted now, if that is so.
    pub(super) fn refusal(&self) -> Option<SubmitError> {
        if self.is_stopping() {
            return Some(SubmitError::Stopping);
        }
        let status = self.lock_status();
        match (&status.store_trouble, &status.role) {
            (Some(trouble), _) => Some(SubmitError::Unavailable(trouble.clone())),
            (None, Role::Standby { owner }) => Some(SubmitError::Standby { owner: owner.clone() }),
            (None, _) => None,
        }
    }

    fn enqueue(&self, submission: Submission) -> Result<oneshot::Receiver<Outcome>, SubmitError> {
        let note = submission.checkpoint.map(|(name, value)| Note::Checkpoint(name, value));
        self.request(submission.inputs, note, submission.term)
    }

    fn request(
        &self,
        inputs: Vec<Input>,
        note: Option<Note>,
        term: Option<u64>,
    ) -> Result<oneshot::Receiver<Outcome>, SubmitError> {
        match self.0.relay.get().filter(|_| term.is_none()) {
            Some((relay, partition)) => Ok(relay.send(self.clone(), *partition, inputs, note)),
            None => self.request_here(inputs, note, term),
        }
    }

    /// Asks this worker's writer, whoever owns the partition.
    pub(super) fn request_here(
        &self,
        inputs: Vec<Input>,
        note: Option<Note>,
        term: Option<u64>,
    ) -> Result<oneshot::Receiver<Outcome>, SubmitError> {
        if let Some(refusal) = self.refusal() {
            return Err(refusal);
        }
        let kib: usize = inputs.iter().map(|input| 1 + (size(input) >> 10)).sum();
        let room = self.0.room.clone().try_acquire_many_owned(kib.clamp(1, ROOM_KIB as usize) as u32);
        let (answer, answered) = oneshot::channel();
        let room = room.map_err(|_| SubmitError::Overloaded)?;
        let request = Request { inputs, note, term, received: Instant::now(), answer, room };
        self.0.requests.send(request).map_err(|_| SubmitError::Stopping)?;
        self.wake();
        Ok(answered)
    }
}
