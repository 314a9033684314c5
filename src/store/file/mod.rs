//! State in an embedded database, a file for each partition. One process at a time has a file open.

mod commit;
mod layout;
mod recent;
mod snapshot;

use super::{
    Counters, Entry, Fault, Found, Glance, Index, JournalEntry, Owner, Reader, Reads, Store, Writes, check_format,
    fence::{Admission, Fence, Stamp},
};
use crate::{Millis, feel::Text, lock};
use redb::{Database, Error, WriteTransaction};
use snapshot::Snapshot;
use std::{
    collections::HashMap,
    fmt, fs, io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard, Weak},
    time::{Duration, Instant},
};

/// redb's default is 1 GiB. The system's page cache holds the rest.
const CACHE_BYTES: usize = 32 << 20;

/// The folder of a namespace's files.
#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// A file can be opened only once, so its readers and its writer share it.
    open: Arc<Mutex<HashMap<u32, Weak<File>>>>,
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, open: Arc::default() }
    }

    pub(super) fn open(&self, partition: u32) -> Result<Partition, Fault> {
        let mut open = lock(&self.open);
        if let Some(file) = open.get(&partition).and_then(Weak::upgrade) {
            return Ok(Partition(file));
        }
        let path = self.path.join(format!("partition-{partition}.redb"));
        let file = File { path, open: RwLock::default(), fence: Mutex::default(), opened: Instant::now() };
        // redb would take it for a new one.
        if fs::metadata(&file.path).is_ok_and(|found| found.len() == 0) {
            let path = file.path.display();
            return Err(Fault::Unusable(format!(
                "{path} is empty, so any state that it held is gone. Restore it from a backup, or delete it to start anew"
            )));
        }
        create_privately(&self.path).map_err(|error| fault(&file.path, error.into()))?;
        file.read(|_| Ok(()))?;
        let file = Arc::new(file);
        open.insert(partition, Arc::downgrade(&file));
        Ok(Partition(file))
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "files in {}", self.path.display())
    }
}

struct File {
    path: PathBuf,
    /// Closed after an error, from which redb recovers only by opening again. A commit that failed may have reached
    /// the file all the same, and opening shows whether it did.
    open: RwLock<Option<Open>>,
    /// The lease is not stored: whoever can open the file knows that the last owner is gone. A commit holds this lock.
    fence: Mutex<Fence>,
    opened: Instant,
}

struct Open {
    snapshot: Snapshot,
    database: Database,
}

impl File {
    fn load(&self) -> Result<Open, Fault> {
        let fault = |error| fault(&self.path, error);
        let database =
            Database::builder().set_cache_size(CACHE_BYTES).create(&self.path).map_err(|e| fault(e.into()))?;
        match layout::format(&database).map_err(fault)? {
            Some(format) => check_format(format)?,
            None => write(&database, layout::create).and_then(|()| Ok(sync_name(&self.path)?)).map_err(fault)?,
        }
        Ok(Open { snapshot: Snapshot::load(&database).map_err(fault)?, database })
    }

    fn with<T>(&self, work: impl FnOnce(&Open) -> Result<T, Error>) -> Result<T, Fault> {
        let result = loop {
            if let Some(open) = &*self.open.read().unwrap_or_else(PoisonError::into_inner) {
                break contained(|| work(open));
            }
            let mut slot = self.exclusive();
            if slot.is_none() {
                *slot = Some(contained(|| Ok(self.load())).map_err(|error| fault(&self.path, error))??);
            }
        };
        result.map_err(|error| {
            close(&mut self.exclusive());
            fault(&self.path, error)
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Snapshot) -> Result<T, Error>) -> Result<T, Fault> {
        self.with(|open| work(&open.snapshot))
    }

    /// Readers go on with the last snapshot until the commit is on disk.
    fn commit(&self, stamp: Stamp, writes: &Writes) -> Result<(), Fault> {
        let logged = self.with(|Open { snapshot, database }| {
            write(database, |transaction| commit::apply(transaction, snapshot, stamp, writes))
        })?;
        let mut slot = self.exclusive();
        // After a reader's error the file may have been opened again, and then the snapshot has the commit.
        let advance = |Open { snapshot, database }: &mut Open| -> Result<(), Error> {
            match snapshot.last_commit()? == stamp {
                true => Ok(()),
                false => snapshot.advance(database, logged),
            }
        };
        close(&mut slot.take_if(|open| contained(|| advance(open)).is_err()));
        Ok(())
    }

    fn exclusive(&self) -> RwLockWriteGuard<'_, Option<Open>> {
        self.open.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn fence(&self) -> Result<MutexGuard<'_, Fence>, Fault> {
        let mut fence = lock(&self.fence);
        fence.last = self.read(Snapshot::last_commit)?;
        Ok(fence)
    }

    fn now(&self) -> Millis {
        self.opened.elapsed().as_millis() as Millis
    }
}

impl Drop for File {
    fn drop(&mut self) {
        close(&mut self.exclusive());
    }
}

pub(super) struct Partition(Arc<File>);

impl Partition {
    pub fn erase(&self) -> Result<(), Fault> {
        let mut fence = lock(&self.0.fence);
        *fence = Fence::default();
        close(&mut self.0.exclusive());
        fs::remove_file(&self.0.path).map_err(|error| fault(&self.0.path, error.into()))
    }
}

impl Reader for Partition {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        self.0.read(|snapshot| snapshot.read(reads))
    }

    fn glance(&mut self, tag: &Text, after: u64, limit: usize) -> Result<Glance, Fault> {
        let (index, bounds) = (Index::Tag(tag.clone()), (Some(Entry(after, 0, 0)), limit));
        Ok(Glance::cut(self.0.read(|snapshot| snapshot.entries(&index, bounds))?, after, limit))
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        self.0.read(|snapshot| snapshot.counters(group))
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        self.0.read(|snapshot| snapshot.journal(from, limit))
    }

    fn owner(&mut self) -> Result<Option<Owner>, Fault> {
        Ok(lock(&self.0.fence).holder(self.0.now()).cloned())
    }
}

impl Store for Partition {
    fn lease(&mut self, owner: &Owner, term: Duration) -> Result<Option<u64>, Fault> {
        Ok(self.0.fence()?.lease(owner, term, self.0.now()))
    }

    fn release(&mut self, owner: &Owner) -> Result<(), Fault> {
        lock(&self.0.fence).release(owner);
        Ok(())
    }

    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault> {
        let stamp = Stamp::of(number, writes);
        let fence = self.0.fence()?;
        match fence.admit(owner, stamp)? {
            Admission::AlreadyApplied => Ok(()),
            Admission::Apply => self.0.commit(stamp, writes),
        }
    }

    fn beside(&self) -> Option<Box<dyn Reader>> {
        Some(Box::new(Self(self.0.clone())))
    }
}

/// redb checks its pages only in a repair, and otherwise panics at one that is damaged. Left alone, that would end the
/// worker with no way out, or be blamed on the message that was being applied.
fn contained<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::Corrupted("a page cannot be read".into())))
}

/// Closing reads pages too. Every commit is on disk by then, so nothing is lost if it fails.
fn close(slot: &mut Option<Open>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(slot.take())));
}

/// Returns once the change is on disk.
fn write<T>(database: &Database, change: impl FnOnce(&WriteTransaction) -> Result<T, Error>) -> Result<T, Error> {
    let mut transaction = database.begin_write()?;
    // Without it, the start after a crash reads the whole file.
    transaction.set_quick_repair(true);
    let result = change(&transaction)?;
    transaction.commit()?;
    Ok(result)
}

/// The files hold the users' business data.
fn create_privately(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A new file outlasts a loss of power only once its folder has been synced too.
fn sync_name(file: &Path) -> io::Result<()> {
    match std::path::absolute(file)?.parent() {
        Some(folder) if cfg!(unix) => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

fn fault(path: &Path, error: Error) -> Fault {
    use io::ErrorKind::*;
    let path = path.display();
    let damaged = |cause: &dyn fmt::Display| {
        Fault::Unusable(format!(
            "{path} is damaged, or not a correlay store: {cause}. Restore it from a backup, or give --data another folder"
        ))
    };
    match &error {
        Error::DatabaseAlreadyOpen => Fault::Unusable(format!(
            "another process has {path} open: stop it, or give this one another --data folder. \
             Workers that stand by for each other need --redis"
        )),
        Error::Io(cause) => match cause.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Fault::Full(format!("{path}: {cause}")),
            PermissionDenied | ReadOnlyFilesystem | NotADirectory | IsADirectory | AlreadyExists | NotFound => {
                Fault::Unusable(format!("cannot keep state in {path}: {cause}. Give --data a folder that we may write"))
            }
            InvalidData | UnexpectedEof => damaged(cause),
            _ => Fault::Unreachable(format!("{path}: {cause}")),
        },
        Error::PreviousIo => Fault::Unreachable(format!("{path}: {error}")),
        _ => damaged(&error),
    }
}
