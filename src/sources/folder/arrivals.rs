//! Tells which files are complete.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

/// A file as one look at the folder found it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub modified: SystemTime,
    pub path: PathBuf,
    length: u64,
}

impl Sighting {
    /// `None` for anything but a plain file: a link could lead out of the folder.
    pub fn of(path: PathBuf) -> Option<Self> {
        let file = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { modified: file.modified().ok()?, path, length: file.len() })
    }

    pub fn still_holds(&self) -> bool {
        Self::of(self.path.clone()).as_ref() == Some(self)
    }
}

/// Since when each file has looked as it does. Our own clock is used, since copying can keep a file's old date.
#[derive(Default)]
pub struct Arrivals(HashMap<PathBuf, (Sighting, Instant)>);

impl Arrivals {
    /// Those of `files` that have not changed for `settle`, and that nobody is seen to write.
    pub fn complete(&mut self, files: &[Sighting], settle: Duration) -> Vec<Sighting> {
        let now = Instant::now();
        let since = |file: &Sighting| self.0.get(&file.path).filter(|seen| seen.0 == *file).map_or(now, |seen| seen.1);
        let mut still: Vec<_> = files.iter().filter(|file| now - since(file) >= settle).cloned().collect();
        self.0 = files.iter().map(|file| (file.path.clone(), (file.clone(), since(file)))).collect();
        if !still.is_empty() {
            let open = open_for_writing();
            still.retain(|file| !open.contains(&file.path));
        }
        still
    }
}

/// What Linux shows of the processes that we may inspect. Elsewhere it is empty, and `settle` alone decides.
fn open_for_writing() -> HashSet<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    entries("/proc".into())
        .flat_map(|process| entries(process.path().join("fd")))
        // A descriptor's link bears the mode in which it was opened.
        .filter(|link| link.metadata().is_ok_and(|link| !link.permissions().readonly()))
        .filter_map(|link| fs::read_link(link.path()).ok())
        .collect()
}
