//! The places of a file: the folder, then `.correlay/<claim>/` while it is read, then `done/` or `failed/`.
//!
//! A claim names one arrival of one file, so a later file of the same name is never taken for it.

use super::arrivals::Sighting;
use crate::feel::Text;
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};
use uuid::Uuid;

const WORK: &str = ".correlay";
const DONE: &str = "done";
const FAILED: &str = "failed";
/// Begins the file `id`. A folder that bears another is refused.
const FORMAT: &str = "1";

pub struct Tray {
    root: PathBuf,
    /// Names the folder, wherever it is mounted.
    pub identity: Text,
}

impl Tray {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        let root = path.canonicalize()?;
        let work = root.join(WORK);
        if !work.exists() {
            // Renaming onto a folder that is not empty fails, so two workers cannot both name it.
            let draft = root.join(format!("{WORK}-{}", Uuid::new_v4()));
            fs::create_dir(&draft)?;
            fs::write(draft.join("id"), format!("{FORMAT}:{}", Uuid::new_v4()))?;
            sync(&draft.join("id"))?;
            sync(&draft)?;
            move_durably(&draft, &work)?;
        }
        match fs::read_to_string(work.join("id"))?.split_once(':') {
            Some((FORMAT, id)) => Ok(Self { root, identity: format!("folder:{id}").into() }),
            _ => Err(io::Error::other(format!("{WORK} was made by a newer Correlay; use that one"))),
        }
    }

    /// The files that were dropped, oldest first.
    pub fn dropped(&self) -> io::Result<Vec<Sighting>> {
        let mut files = visible_files(&self.root)?;
        files.sort();
        Ok(files)
    }

    /// The files that were claimed and never finished.
    pub fn unfinished(&self) -> io::Result<Vec<Sighting>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.root.join(WORK))? {
            let claim = entry?.path();
            if claim.is_dir() {
                files.extend(visible_files(&claim)?);
                // Succeeds only for one that a crash left empty.
                let _ = fs::remove_dir(claim);
            }
        }
        files.sort();
        Ok(files)
    }

    pub fn claim(&self, file: &Path) -> io::Result<Claim> {
        let folder = self.root.join(WORK).join(Uuid::new_v4().simple().to_string());
        fs::create_dir(&folder)?;
        sync(&self.root.join(WORK))?;
        let claim = Claim { path: folder.join(file.file_name().unwrap_or_default()) };
        move_durably(file, &claim.path)?;
        Ok(claim)
    }

    /// Moves a file whose rows have all taken effect to `done/`, and the report of its bad rows to `failed/`.
    pub fn finish(&self, claim: &Claim, report: Option<Report>) -> io::Result<()> {
        let name = self.free_name(claim);
        if let Some(report) = report {
            self.put(&report.rows.close()?, FAILED, &name)?;
            self.put(&report.errors.close()?, FAILED, &errors_name(&name))?;
        }
        self.put(&claim.path, DONE, &name)?;
        fs::remove_dir_all(claim.folder())
    }

    /// Moves a file that cannot be read to `failed/`, with the reason beside it.
    pub fn refuse(&self, claim: &Claim, why: &str) -> io::Result<()> {
        let name = self.free_name(claim);
        let mut errors = Draft::create(claim)?;
        errors.line(why.as_bytes())?;
        self.put(&errors.close()?, FAILED, &errors_name(&name))?;
        self.put(&claim.path, FAILED, &name)?;
        fs::remove_dir_all(claim.folder())
    }

    /// The file's own name, unless an earlier file has it or it leaves no room for an ending.
    fn free_name(&self, claim: &Claim) -> PathBuf {
        let name = Path::new(claim.path.file_name().unwrap_or_default());
        let taken = [DONE, FAILED].iter().any(|place| self.root.join(place).join(name).exists());
        if !taken && name.as_os_str().len() <= 240 {
            return name.into();
        }
        let stem = name.file_stem().unwrap_or_default().to_string_lossy();
        let name_with_id = format!("{}.{}", &stem[..stem.floor_char_boundary(200)], claim.id());
        PathBuf::from(name_with_id).with_added_extension(name.extension().unwrap_or_default())
    }

    fn put(&self, file: &Path, place: &str, name: &Path) -> io::Result<()> {
        let place = self.root.join(place);
        if !place.is_dir() {
            fs::create_dir_all(&place)?;
            sync(&self.root)?;
        }
        move_durably(file, &place.join(name))
    }
}

/// A file that is being read.
pub struct Claim {
    pub path: PathBuf,
}

impl Claim {
    pub fn id(&self) -> String {
        self.folder().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// A file's bad rows, under its header so that they can be mended and dropped again, and what is wrong with each.
pub struct Report {
    rows: Draft,
    errors: Draft,
}

impl Report {
    /// `head` is what precedes the first row.
    pub fn create(claim: &Claim, head: &[u8]) -> io::Result<Self> {
        let mut rows = Draft::create(claim)?;
        rows.file.write_all(head)?;
        Ok(Self { rows, errors: Draft::create(claim)? })
    }

    pub fn add(&mut self, row: &[u8], error: &str) -> io::Result<()> {
        self.rows.line(row)?;
        self.errors.line(error.as_bytes())
    }
}

/// A hidden file beside a claimed one. Each attempt writes its own, so a worker that lost the lease spoils none.
struct Draft {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Draft {
    fn create(claim: &Claim) -> io::Result<Self> {
        let path = claim.folder().join(format!(".{}", Uuid::new_v4()));
        Ok(Self { file: BufWriter::new(File::create_new(&path)?), path })
    }

    fn line(&mut self, text: &[u8]) -> io::Result<()> {
        self.file.write_all(text)?;
        self.file.write_all(b"\n")
    }

    fn close(self) -> io::Result<PathBuf> {
        self.file.into_inner()?.sync_all()?;
        Ok(self.path)
    }
}

fn errors_name(name: &Path) -> PathBuf {
    name.with_added_extension("errors")
}

/// Hidden files and those that begin with `~` are uploads in progress and the locks of editors.
fn visible_files(folder: &Path) -> io::Result<Vec<Sighting>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'~', ..]) {
            files.extend(Sighting::of(entry.path()));
        }
    }
    Ok(files)
}

/// A move that a power cut undid would make the file arrive again.
fn move_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    [to, from].into_iter().filter_map(Path::parent).try_for_each(sync)
}

/// Some network file systems cannot sync a folder, and need not.
fn sync(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}
