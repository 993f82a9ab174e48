//! The GGUF file that is made from a cached folder, and kept in it, so that later runs start at once.
//! Weights that were downloaded only to make it are then deleted.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::cache::file_name;
use super::catalogue::sha256_of;
use super::download::partial_path;
use super::{Cache, Entry, FetchError, Hub};
use crate::Quantization;
use crate::model::{Model, converted_in};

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
    /// Whether the model can be run without a download: from [all its files](Self::contains), or its converted one.
    pub fn can_run(&self, entry: &Entry) -> bool {
        self.contains(entry) || self.has_only_converted(entry)
    }

    /// As [`repair`](Self::repair), for a model that is to be run with this precision. Unless that is
    /// [`Quantization::None`], the 8-bit file of a Whisper or Parakeet model takes the place of newly downloaded weights.
    ///
    /// # Errors
    ///
    /// As for [`fetch`](Self::fetch).
    pub fn pull(
        &self,
        entry: &Entry,
        damaged: &[PathBuf],
        quantization: Quantization,
        hub: Hub,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<PathBuf, FetchError> {
        self.discard_converted_if_damaged(entry);
        let repair = |progress: &mut dyn FnMut(u64, u64)| self.repair(entry, damaged, hub, progress);
        if damaged.is_empty() { self.fetch_for(entry, quantization, progress, repair) } else { repair(progress) }
    }

    /// Calls `fetch`, unless the converted file will do. Gives the model's [path](Self::path).
    pub(crate) fn fetch_for(
        &self,
        entry: &Entry,
        quantization: Quantization,
        progress: &mut dyn FnMut(u64, u64),
        fetch: impl FnOnce(&mut dyn FnMut(u64, u64)) -> Result<PathBuf, FetchError>,
    ) -> Result<PathBuf, FetchError> {
        let wants_8_bits = quantization != Quantization::None;
        if wants_8_bits && self.has_only_converted(entry) {
            return Ok(self.path(entry));
        }
        // Others must not see weights that are about to be deleted. A cache that cannot be locked deletes none.
        let name = format!("{}.weights", file_name(entry));
        let wait = |_| self.wait_for(&name, entry, &mut |held| progress(held, entry.bytes())).ok();
        let lock = self.weights(entry).next().and_then(wait);
        if wants_8_bits && self.has_only_converted(entry) {
            return Ok(self.path(entry));
        }
        let is_new = self.lacks_weights(entry);
        let path = fetch(progress)?;
        if wants_8_bits && is_new && lock.is_some() && self.intact_converted(entry).is_some() {
            self.weights(entry).for_each(|weights| _ = fs::remove_file(weights));
        }
        Ok(path)
    }

    /// Makes it if need be. `None` if the family has no such file, or the cache cannot be written.
    pub(crate) fn intact_converted(&self, entry: &Entry) -> Option<PathBuf> {
        let make = || self.converted(entry, Model::converter(&self.path(entry))?).ok();
        Some(self.converted_path(entry)).filter(|path| Model::is_intact(path)).or_else(|| {
            make().filter(|path| Model::is_intact(path)).or_else(|| {
                self.discard_converted(entry);
                make().filter(|path| Model::is_intact(path))
            })
        })
    }

    fn has_only_converted(&self, entry: &Entry) -> bool {
        self.lacks_weights(entry) && Model::is_intact(&self.converted_path(entry))
    }

    fn lacks_weights(&self, entry: &Entry) -> bool {
        self.weights(entry).all(|path| path.symlink_metadata().is_err())
    }

    fn weights(&self, entry: &Entry) -> impl Iterator<Item = PathBuf> {
        let paths = self.files(entry).map(|(_, path)| path);
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "safetensors"))
    }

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
        converted_in(&self.dir().join(file_name(entry)))
    }
}
