//! A file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::SpooledTempFile;

use crate::log::shown;

/// Most transcripts are smaller, so that many inputs at once hold few files open.
const KEPT_IN_MEMORY: usize = 64 << 10;

/// Grows in memory and then as a file without a name, so that a run that is killed leaves nothing behind.
pub struct AtomicFile {
    path: PathBuf,
    content: SpooledTempFile,
}

/// Creates the folder and tries it, so that no work is done for a result that cannot be kept.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).with_context(|| format!("cannot write into {}", shown(folder)))
}

impl AtomicFile {
    /// Also creates its folder. A symbolic link is written through.
    pub fn create(path: &Path) -> Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(|| cannot_write(path))?;
        ensure!(!path.is_dir(), "{}: it is a folder", cannot_write(&path));
        prepare_folder(folder_of(&path))?;
        Ok(Self { content: tempfile::spooled_tempfile_in(KEPT_IN_MEMORY, folder_of(&path)), path })
    }

    pub fn commit(mut self) -> Result<()> {
        let mut publish = || {
            // Unlike a temporary file, this one gets the permissions of any new file.
            let mut named = tempfile::Builder::new()
                .suffix(".partial")
                .make_in(folder_of(&self.path), |path| File::create_new(path))?;
            if let Ok(replaced) = self.path.metadata() {
                // Some file systems have no permissions to set.
                named.as_file().set_permissions(replaced.permissions()).ok();
            }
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
