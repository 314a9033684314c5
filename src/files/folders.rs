//! Finds the models, rules and sources among the paths that a user names.

use super::source::{FileError, FileKind, SourceFile, unreadable};
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Reads each path that is a file, and the models, rules and sources in each that is a folder, sorted by name.
/// A file that is reached twice is read once.
pub fn collect(paths: &[PathBuf]) -> Result<Vec<Arc<SourceFile>>, FileError> {
    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    for path in paths {
        for path in if path.is_dir() { list(path)? } else { vec![path.clone()] } {
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                files.push(SourceFile::read(&path)?);
            }
        }
    }
    Ok(files)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        // Hidden files are editors' locks and macOS's resource forks.
        if name.starts_with('.') || path.is_dir() {
            continue;
        }
        if FileKind::of(&name).is_some() {
            found.push(path);
        } else if is_misnamed(&name) {
            return Err(FileError::Misnamed { name: path.display().to_string() });
        }
    }
    if found.is_empty() {
        return Err(FileError::EmptyFolder { name: folder.display().to_string() });
    }
    found.sort();
    Ok(found)
}

/// Whether a name such as `rules.yaml` or `order.rule.yml` was surely meant to be read.
fn is_misnamed(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.rsplit(['.', '-', '_']);
    matches!((words.next(), words.next()), (Some("yaml" | "yml"), Some("rule" | "rules" | "source" | "sources")))
}
