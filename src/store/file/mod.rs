//! State in an embedded database, a file for each partition. One process at a time has a file open.

mod marks;
mod tables;

use super::{
    Counters, Fault, Found, Glance, JournalEntry, Owner, Reader, Reads, Space, Store, Visit, Writes, check_format,
    fence::{Admission, Fence, Stamp},
};
use crate::{Millis, feel::Text};
use redb::{Database, Error, ReadTransaction, ReadableDatabase, WriteTransaction};
use std::{
    collections::HashMap,
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

/// redb's default is 1 GiB. The system's page cache holds the rest.
const CACHE_BYTES: usize = 64 << 20;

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
        let file = File {
            path,
            database: Mutex::default(),
            fence: Mutex::default(),
            recent: Mutex::default(),
            opened: Instant::now(),
        };
        create_privately(&self.path).map_err(|error| fault(&file.path, error.into()))?;
        file.database()?;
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
    /// Closed after an I/O error, from which redb recovers only by opening again.
    database: Mutex<Option<Arc<Database>>>,
    /// The lease is not stored: whoever can open the file knows that the last owner is gone.
    fence: Mutex<Fence>,
    recent: Mutex<marks::Recent>,
    opened: Instant,
}

impl File {
    fn database(&self) -> Result<Arc<Database>, Fault> {
        let mut slot = lock(&self.database);
        if let Some(database) = &*slot {
            return Ok(database.clone());
        }
        let fault = |error| fault(&self.path, error);
        let database =
            Database::builder().set_cache_size(CACHE_BYTES).create(&self.path).map_err(|e| fault(e.into()))?;
        match tables::format(&database).map_err(fault)? {
            Some(format) => check_format(format)?,
            None => write(&database, tables::create).and_then(|()| Ok(sync_name(&self.path)?)).map_err(fault)?,
        }
        Ok(slot.insert(Arc::new(database)).clone())
    }

    fn with<T>(&self, work: impl FnOnce(&Database) -> Result<T, Error>) -> Result<T, Fault> {
        let result = work(&*self.database()?);
        if let Err(Error::Io(_) | Error::PreviousIo) = result {
            let mut slot = lock(&self.database);
            // While a reader still has it, it could not be opened again; the next failure closes it.
            slot.take_if(|database| Arc::strong_count(database) == 1);
        }
        result.map_err(|error| fault(&self.path, error))
    }

    fn read<T>(&self, work: impl FnOnce(&ReadTransaction) -> Result<T, Error>) -> Result<T, Fault> {
        self.with(|database| work(&database.begin_read()?))
    }

    /// The last commit is read from the file, since one that failed may have reached it all the same.
    fn fence(&self) -> Result<MutexGuard<'_, Fence>, Fault> {
        let mut fence = lock(&self.fence);
        fence.last = self.read(tables::last_commit)?;
        Ok(fence)
    }

    fn now(&self) -> Millis {
        self.opened.elapsed().as_millis() as Millis
    }
}

pub(super) struct Partition(Arc<File>);

impl Partition {
    pub fn scan(&self, visit: Visit) -> Result<(), Fault> {
        self.0.with(|database| write(database, marks::fold))?;
        self.0.read(|transaction| tables::scan(transaction, visit))?
    }

    pub fn erase(&self) -> Result<(), Fault> {
        let mut fence = lock(&self.0.fence);
        *fence = Fence::default();
        *lock(&self.0.database) = None;
        *lock(&self.0.recent) = marks::Recent::default();
        fs::remove_file(&self.0.path).map_err(|error| fault(&self.0.path, error.into()))
    }
}

impl Reader for Partition {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        if reads.records.iter().all(|key| key.space != Space::Mark) {
            return self.0.read(|transaction| tables::read(transaction, &marks::Recent::default(), reads));
        }
        // Locked before the transaction begins, so that the map is never ahead of it.
        let mut recent = lock(&self.0.recent);
        self.0.read(|transaction| {
            recent.catch_up(transaction)?;
            tables::read(transaction, &recent, reads)
        })
    }

    fn glance(&mut self, tag: &Text, after: u64, limit: usize) -> Result<Glance, Fault> {
        self.0.read(|transaction| tables::glance(transaction, tag, after, limit))
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        self.0.read(|transaction| tables::counters(transaction, group))
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        self.0.read(|transaction| tables::journal(transaction, from, limit))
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
            Admission::Apply => {
                self.0.with(|database| write(database, |transaction| tables::apply(transaction, stamp, writes)))
            }
        }
    }
}

/// Returns once the change is on disk.
fn write(database: &Database, change: impl FnOnce(&WriteTransaction) -> Result<(), Error>) -> Result<(), Error> {
    let mut transaction = database.begin_write()?;
    // Without it, the start after a crash reads the whole file.
    transaction.set_quick_repair(true);
    change(&transaction)?;
    Ok(transaction.commit()?)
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
            InvalidData | UnexpectedEof => {
                Fault::Unusable(format!("{path} is damaged, or not a correlay store: {cause}"))
            }
            _ => Fault::Unreachable(format!("{path}: {cause}")),
        },
        Error::PreviousIo => Fault::Unreachable(format!("{path}: {error}")),
        _ => Fault::Unusable(format!("{path} is damaged, or not a correlay store: {error}")),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
