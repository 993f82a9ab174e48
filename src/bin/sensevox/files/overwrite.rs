//! Keeps outputs from replacing what a run reads, under whatever name or link they reach it.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use same_file::Handle;
use sensevox::Input;

use super::STANDARD_STREAM;
use crate::log::shown;

/// The regular files that a run reads. It grows as a list arrives.
#[derive(Default)]
pub struct ReadFiles(Mutex<HashMap<FileId, PathBuf>>);

impl ReadFiles {
    pub fn add(&self, path: &Path) {
        if let Some(id) = FileId::of(path) {
            self.0.lock().unwrap().insert(id, path.to_owned());
        }
    }

    /// Refuses an output that is one of these files, or any recording.
    pub fn check_output(&self, output: &Path) -> Result<()> {
        let Some(id) = FileId::of(output) else { return Ok(()) };
        // An input may have been deleted since, and its identity given to another file.
        let is_read = self.0.lock().unwrap().get(&id).is_some_and(|input| FileId::of(input) == Some(id));
        ensure!(
            !is_read && !Input::is_media(output),
            "{} is an input or a recording, and is not overwritten; choose another output",
            shown(output)
        );
        Ok(())
    }
}

/// The same for every name of one file. Unlike a [`Handle`], it holds no file open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64);

impl FileId {
    #[cfg(unix)]
    pub fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        regular_file(path).map(|file| Self(file.dev(), file.ino()))
    }

    /// Windows' volume and file numbers can be had only through a handle's hash.
    #[cfg(not(unix))]
    pub fn of(path: &Path) -> Option<Self> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        regular_file(path)?;
        let handle = if path == Path::new(STANDARD_STREAM) { Handle::stdin() } else { Handle::from_path(path) };
        Some(Self(0, BuildHasherDefault::<DefaultHasher>::default().hash_one(handle.ok()?)))
    }
}

/// The metadata of a regular file, which for `-` is one that standard input was redirected from.
pub fn regular_file(path: &Path) -> Option<Metadata> {
    let is_stdin = path == Path::new(STANDARD_STREAM);
    let metadata =
        if is_stdin { Handle::stdin().and_then(|stdin| stdin.as_file().metadata()) } else { path.metadata() };
    metadata.ok().filter(Metadata::is_file)
}
