//! The GGUF file that is made from a cached folder, and kept in it, so that later runs start at once.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cache::file_name;
use super::catalogue::sha256_of;
use super::download::partial_path;
use super::{Cache, Entry};

const HASH_EXTENSION: &str = "sha256";
const BUFFER_BYTES: usize = 1 << 20;

/// Whether a converted file still has the hash that was noted beside it. `None` if none was.
pub(crate) fn is_as_converted(path: &Path) -> Option<bool> {
    let noted = fs::read_to_string(path.with_extension(HASH_EXTENSION)).ok()?;
    // Other programs' lists of hashes have the file's name too.
    Some(noted.split_whitespace().next() == sha256_of(path).ok().as_deref())
}

impl Cache {
    /// Gives the converted file's path, after `convert` has written it if it was not there.
    pub(crate) fn converted(
        &self,
        entry: &Entry,
        convert: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.converted_path(entry);
        if path.is_file() {
            return Ok(path);
        }
        let (_lock, partial) = (self.wait_for_lock(entry, &mut |_| {})?, partial_path(&path));
        let write = || {
            let mut output = BufWriter::with_capacity(BUFFER_BYTES, File::create(&partial)?);
            convert(&mut output)?;
            // Only a repair reads the hash, so a power cut must not leave holes. Some file systems cannot sync.
            output.into_inner()?.sync_data().ok();
            fs::write(self.converted_hash_path(entry), sha256_of(&partial)?)?;
            anyhow::Ok(fs::rename(&partial, &path)?)
        };
        if !path.is_file() {
            write().inspect_err(|_| _ = fs::remove_file(&partial))?;
        }
        Ok(path)
    }

    pub(crate) fn discard_converted(&self, entry: &Entry) {
        fs::remove_file(self.converted_path(entry)).ok();
    }

    /// Unless another process is at work on the model.
    pub(super) fn discard_converted_if_damaged(&self, entry: &Entry) {
        let path = self.converted_path(entry);
        if path.is_file()
            && let Ok(Some(_lock)) = self.try_lock(entry)
            && is_as_converted(&path) != Some(true)
        {
            self.discard_converted(entry);
        }
    }

    pub(super) fn converted_hash_path(&self, entry: &Entry) -> PathBuf {
        self.converted_path(entry).with_extension(HASH_EXTENSION)
    }

    pub(crate) fn converted_path(&self, entry: &Entry) -> PathBuf {
        self.folder(entry).join(format!("{}-q8.gguf", file_name(entry)))
    }
}
