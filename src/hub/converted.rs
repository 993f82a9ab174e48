//! The GGUF file that is made from a cached folder, and kept in it, so that later runs start at once.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::cache::file_name;
use super::catalogue::sha256_of;
use super::download::partial_path;
use super::{Cache, Entry};

const HASH_EXTENSION: &str = "sha256";
/// The last tensor is followed by this, and by the hash of all before it. Readers of GGUF do not look there.
const TRAILER: &str = "\nsensevox sha256 ";
const BUFFER_BYTES: usize = 1 << 20;

/// Whether a converted file still has the hash that it was written with. `None` if it has none.
pub(crate) fn is_as_converted(path: &Path) -> Option<bool> {
    has_own_hash(path).ok().flatten().or_else(|| {
        // Older files have it only beside them.
        let noted = fs::read_to_string(path.with_extension(HASH_EXTENSION)).ok()?;
        Some(noted.split_whitespace().next() == sha256_of(path).ok().as_deref())
    })
}

fn has_own_hash(path: &Path) -> io::Result<Option<bool>> {
    let (mut file, mut trailer, mut hasher) = (File::open(path)?, String::new(), Sha256::new());
    let length = file.seek(SeekFrom::End(-((TRAILER.len() + 2 * Sha256::output_size()) as i64)))?;
    file.read_to_string(&mut trailer)?;
    let Some(noted) = trailer.strip_prefix(TRAILER) else { return Ok(None) };
    file.rewind()?;
    io::copy(&mut file.take(length), &mut hasher)?;
    Ok(Some(noted == format!("{:x}", hasher.finalize())))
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
            output.flush()?;
            write!(output, "{TRAILER}{}", sha256_of(&partial)?)?;
            // Only a repair reads the hash, so a power cut must not leave holes. Some file systems cannot sync.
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
