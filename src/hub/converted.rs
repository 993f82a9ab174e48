//! The GGUF file that is made from a cached folder, and kept in it, so that later runs start at once.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::cache::file_name;
use super::download::partial_path;
use super::{Cache, Entry};

const BUFFER_BYTES: usize = 1 << 20;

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
            // No hash guards this file, so a power cut must not leave it with holes. Some file systems cannot sync.
            output.into_inner()?.sync_data().ok();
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

    pub(super) fn converted_path(&self, entry: &Entry) -> PathBuf {
        self.folder(entry).join(format!("{}-q8.gguf", file_name(entry)))
    }
}
