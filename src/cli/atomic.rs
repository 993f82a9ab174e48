//! A file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::log::shown;

/// Grows as a file without a name, so that a run that is killed leaves nothing behind.
pub struct AtomicFile {
    path: PathBuf,
    content: File,
}

impl AtomicFile {
    /// Also creates its folder. A symbolic link is written through.
    pub fn create(path: &Path) -> Result<Self> {
        let open = || {
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            if path.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            fs::create_dir_all(folder_of(&path))?;
            io::Result::Ok(Self { content: tempfile::tempfile_in(folder_of(&path))?, path })
        };
        open().with_context(|| cannot_write(path))
    }

    pub fn commit(mut self) -> Result<()> {
        let mut publish = || {
            // Unlike a temporary file, this one gets the permissions of any new file.
            let mut named = tempfile::Builder::new().suffix(".partial").make_in(folder_of(&self.path), |path| File::create_new(path))?;
            self.content.rewind()?;
            io::copy(&mut self.content, named.as_file_mut())?;
            // Network file systems report a full disk only now.
            named.as_file().sync_data()?;
            named.persist(&self.path).map_err(io::Error::from)
        };
        publish().map(drop).with_context(|| cannot_write(&self.path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.content.flush()
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", shown(path))
}
