//! The folder that holds downloaded models, shared safely between processes.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::Context;

use super::catalogue::PinnedFile;
use super::client::Client;
use super::download::{download, file_size, partial_path};
use super::error::Cause;
use super::{Entry, FetchError, Hub};

const LOCK_POLL: Duration = Duration::from_millis(100);

/// A folder of catalogue models. Any number of threads and processes may use it at once.
#[derive(Clone, Debug)]
pub struct Cache {
    dir: PathBuf,
}

impl Cache {
    /// The folder that `SENSEVOX_MODELS` names, or else `sensevox/models` in the user's cache folder.
    ///
    /// # Errors
    ///
    /// When the variable is unset and the user has no cache folder.
    pub fn from_env() -> anyhow::Result<Self> {
        let named = env::var_os("SENSEVOX_MODELS").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir = named.or_else(|| Some(dirs::cache_dir()?.join("sensevox").join("models")));
        dir.map(Self::at).context("this user has no cache folder; set SENSEVOX_MODELS to a folder for the models")
    }

    /// A cache in `dir`, which is created when a download needs it.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The cache's folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where the model lies or would lie: a file, or a folder for a model of several files.
    pub fn path(&self, entry: &Entry) -> PathBuf {
        match entry.0.files.as_slice() {
            [only] => self.dir.join(&only.name),
            _ => self.dir.join(entry.name()),
        }
    }

    /// Whether all the model's files are here at their right sizes, downloaded or put here by hand.
    pub fn contains(&self, entry: &Entry) -> bool {
        self.missing(entry).is_empty()
    }

    /// Deletes the model's files and unfinished downloads, and says whether there were any. Other files stay.
    ///
    /// # Errors
    ///
    /// When a file cannot be deleted, or the model is being downloaded.
    pub fn remove(&self, entry: &Entry) -> anyhow::Result<bool> {
        let paths = self.files(entry).flat_map(|(_, path)| [partial_path(&path), path]);
        let present: Vec<_> = paths.filter(|path| path.symlink_metadata().is_ok()).collect();
        if present.is_empty() {
            return Ok(false);
        }
        let _lock = self
            .try_lock(entry)
            .with_context(|| format!("cannot write to {}", self.dir.display()))?
            .with_context(|| format!("cannot remove {} while it is being downloaded", entry.name()))?;
        for path in present {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        // Fails, as it should, for a folder that holds anything else.
        fs::remove_dir(self.path(entry)).ok();
        Ok(true)
    }

    /// Gives the model's [path](Self::path), downloading from `hub` whatever is missing.
    ///
    /// `progress` gets the model's bytes held and its total, from the moment that bytes begin to arrive, here or in
    /// another process that this one waits for. The count falls back if a download has to start over. A cached model
    /// touches neither `progress` nor the network. `HF_ENDPOINT` and the usual proxy variables apply.
    ///
    /// # Errors
    ///
    /// When the download fails or is not the pinned file, or when a file of another size is in the way; that file is
    /// left as it is. The next call resumes a download that broke off.
    pub fn fetch(&self, entry: &Entry, hub: Hub, progress: &mut dyn FnMut(u64, u64)) -> Result<PathBuf, FetchError> {
        self.fetch_with(&Client::from_env(), entry, hub, progress)
    }

    pub(super) fn fetch_with(
        &self,
        client: &Client,
        entry: &Entry,
        hub: Hub,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<PathBuf, FetchError> {
        if !self.contains(entry) {
            self.download_missing(client, entry, hub, &mut |held| progress(held, entry.bytes())).map_err(|cause| {
                let source = if matches!(cause, Cause::NotOnModelScope) { Hub::HuggingFace } else { hub };
                let missing = self.missing(entry).into_iter();
                let wanted = missing.map(|(file, path)| (client.url(source, entry, file), path)).collect();
                FetchError { model: entry.name().to_owned(), cause: Box::new(cause), wanted }
            })?;
        }
        Ok(self.path(entry))
    }

    fn download_missing(
        &self,
        client: &Client,
        entry: &Entry,
        hub: Hub,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), Cause> {
        if hub == Hub::ModelScope && !entry.0.on_modelscope {
            return Err(Cause::NotOnModelScope);
        }
        let _lock = self.wait_for_lock(entry, progress)?;
        let missing = self.missing(entry);
        if let Some((file, path)) = missing.iter().find(|(_, path)| path.symlink_metadata().is_ok()) {
            return Err(Cause::Occupied { path: path.clone(), expected: file.bytes });
        }
        let mut finished = entry.bytes() - missing.iter().map(|(file, _)| file.bytes).sum::<u64>();
        for (file, path) in missing {
            download(client, &client.url(hub, entry, file), file, &path, &mut |held| progress(finished + held))?;
            finished += file.bytes;
        }
        Ok(())
    }

    /// Waits for any other download of the model, and reports its progress meanwhile.
    fn wait_for_lock(&self, entry: &Entry, progress: &mut dyn FnMut(u64)) -> io::Result<File> {
        fs::create_dir_all(&self.dir)?;
        loop {
            if let Some(lock) = self.try_lock(entry)? {
                return Ok(lock);
            }
            let sizes = self.files(entry).filter_map(|(_, path)| file_size(&partial_path(&path)).or(file_size(&path)));
            match sizes.sum::<u64>() {
                0 => {}
                held => progress(held.min(entry.bytes())),
            }
            thread::sleep(LOCK_POLL);
        }
    }

    /// The lock file is never deleted: two processes could then each lock a file of their own.
    fn try_lock(&self, entry: &Entry) -> io::Result<Option<File>> {
        let lock = File::create(self.dir.join(format!(".{}.lock", entry.name())))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            // Some network file systems have no locks. The hash still keeps a garbled download out.
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::Unsupported => Ok(Some(lock)),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn files<'a>(&self, entry: &'a Entry) -> impl Iterator<Item = (&'a PinnedFile, PathBuf)> {
        let folder = if entry.0.files.len() == 1 { self.dir.clone() } else { self.path(entry) };
        entry.0.files.iter().map(move |file| (file, folder.join(&file.name)))
    }

    fn missing<'a>(&self, entry: &'a Entry) -> Vec<(&'a PinnedFile, PathBuf)> {
        self.files(entry).filter(|(file, path)| file_size(path) != Some(file.bytes)).collect()
    }
}
