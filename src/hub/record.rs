//! The file in a repository's folder that pins it, as the catalogue pins its own models.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Entry;
use super::download::partial_path;

pub(super) fn path(folder: &Path) -> PathBuf {
    folder.join(".sensevox.json")
}

pub(super) fn read(folder: &Path) -> Option<Entry> {
    serde_json::from_slice(&fs::read(path(folder)).ok()?).ok().map(Entry).filter(Entry::is_repository)
}

/// The caller holds the model's lock. Readers do not, so the file is replaced whole.
pub(super) fn write(folder: &Path, entry: &Entry) -> io::Result<()> {
    let partial = partial_path(&path(folder));
    fs::create_dir_all(folder)?;
    fs::write(&partial, serde_json::to_vec_pretty(&entry.0)?)?;
    fs::rename(partial, path(folder))
}
