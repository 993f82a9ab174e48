//! The folder that holds downloaded models, shared safely between processes.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use anyhow::Context;

use super::catalogue::{PinnedFile, sha256_of};
use super::client::Client;
use super::download::{download, file_size, partial_path};
use super::error::Cause;
use super::reuse::reuse;
use super::{Entry, FetchError, Hub, REPOSITORY_PREFIX, environment, record, repository};

const LOCK_POLL: Duration = Duration::from_millis(100);

/// A folder of downloaded models. Any number of threads and processes may use it at once.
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
        let named = environment::folder("SENSEVOX_MODELS");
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
            [only] => self.folder(entry).join(&only.name),
            _ => self.folder(entry),
        }
    }

    /// Whether all the model's files are here at their right sizes, downloaded or put here by hand.
    pub fn contains(&self, entry: &Entry) -> bool {
        self.wanted(entry, &[]).is_empty()
    }

    /// Deletes the model's files and unfinished downloads, and says whether there were any. Other files stay.
    ///
    /// # Errors
    ///
    /// When a file cannot be deleted, or the model is being downloaded.
    pub fn remove(&self, entry: &Entry) -> anyhow::Result<bool> {
        let paths = self
            .files(entry)
            .map(|(_, path)| path)
            .chain([self.converted_path(entry), self.converted_hash_path(entry)]);
        let paths = paths.chain(entry.is_repository().then(|| record::path(&self.folder(entry))));
        let paths = paths.flat_map(|path| [partial_path(&path), path]);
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
        fs::remove_dir(self.dir.join(file_name(entry))).ok();
        Ok(true)
    }

    /// Gives the model's [path](Self::path), downloading from `hub` whatever is missing.
    ///
    /// `progress` gets the model's bytes held and its total, from the moment that bytes begin to arrive, here or in
    /// another process that this one waits for. The count falls back if a download has to start over. A cached model
    /// touches neither `progress` nor the network. `HF_ENDPOINT`, `HF_TOKEN` and the usual proxy variables apply, and a
    /// file in the cache of Hugging Face's own tools is taken from there.
    ///
    /// # Errors
    ///
    /// When the download fails or is not the pinned file, or when a file of another size is in the way; that file is
    /// left as it is. The next call resumes a download that broke off.
    pub fn fetch(&self, entry: &Entry, hub: Hub, progress: &mut dyn FnMut(u64, u64)) -> Result<PathBuf, FetchError> {
        self.fetch_with(&Client::from_env(), entry, &[], hub, progress)
    }

    /// The model's files that have the right size but not the right hash. It reads them all.
    pub fn damaged(&self, entry: &Entry) -> Vec<PathBuf> {
        let entry = &self.as_recorded(entry);
        let present = self.files(entry).filter(|(file, path)| file_size(path) == Some(file.bytes));
        present.filter(|(file, path)| !file.matches(path)).map(|(_, path)| path).collect()
    }

    /// As [`fetch`](Self::fetch), but also replaces the files that [`damaged`](Self::damaged) gave, and those for
    /// which no hash is on record. Each stays until its replacement is complete. A converted copy that is damaged, or was
    /// made from those files, is made anew when it is next needed.
    ///
    /// # Errors
    ///
    /// As for [`fetch`](Self::fetch).
    pub fn repair(
        &self,
        entry: &Entry,
        damaged: &[PathBuf],
        hub: Hub,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<PathBuf, FetchError> {
        self.discard_converted_if_damaged(entry);
        self.fetch_with(&Client::from_env(), entry, &[damaged, &self.unhashed(entry)].concat(), hub, progress)
    }

    /// The model that a name stands for: one of the catalogue, or a repository on Hugging Face, as `hf:OWNER/NAME` or
    /// `hf:OWNER/NAME/FILE.gguf`. `None` for any other name.
    ///
    /// A repository is looked up once. It then keeps its revision, and needs no network, until it is removed.
    ///
    /// # Errors
    ///
    /// When the hub cannot be asked, or the repository holds no model that can be run.
    pub fn resolve(&self, name: &str) -> Result<Option<Entry>, FetchError> {
        if !name.starts_with(REPOSITORY_PREFIX) {
            return Ok(super::find(name).cloned());
        }
        let known = self.entries().into_iter().find(|entry| entry.name() == name);
        let entry = known.map_or_else(|| repository::describe(&Client::from_env(), name), Ok);
        entry.map(Some).map_err(|cause| FetchError { model: name.into(), cause: Box::new(cause), wanted: Vec::new() })
    }

    /// The catalogue's models, and then the repositories that have been fetched into this cache.
    pub fn entries(&self) -> Vec<Entry> {
        let folders = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut repositories: Vec<_> = folders.filter_map(|folder| record::read(&folder.path())).collect();
        repositories.sort_by(|one, other| one.name().cmp(other.name()));
        [super::catalogue(), &repositories].concat()
    }

    /// The entry with the hashes that have been recorded since it was resolved, perhaps by another process.
    fn as_recorded(&self, entry: &Entry) -> Entry {
        let is_same = |recorded: &Entry| (recorded.name(), &recorded.0.revision) == (entry.name(), &entry.0.revision);
        record::read(&self.folder(entry)).filter(is_same).unwrap_or_else(|| entry.clone())
    }

    /// The files that cannot be verified.
    pub(super) fn unhashed(&self, entry: &Entry) -> Vec<PathBuf> {
        self.files(&self.as_recorded(entry)).filter(|(file, _)| file.sha256.is_none()).map(|(_, path)| path).collect()
    }

    pub(super) fn fetch_with(
        &self,
        client: &Client,
        entry: &Entry,
        damaged: &[PathBuf],
        hub: Hub,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<PathBuf, FetchError> {
        let hub = match hub {
            _ if entry.is_repository() => Hub::HuggingFace,
            _ if entry.0.only_on_modelscope => Hub::ModelScope,
            hub => hub,
        };
        if !self.wanted(entry, damaged).is_empty() {
            let mut progress = |held| progress(held, entry.bytes());
            self.download_wanted(client, entry, damaged, hub, &mut progress).map_err(|cause| {
                let source = if matches!(cause, Cause::NotOnModelScope) { Hub::HuggingFace } else { hub };
                let wanted = self.wanted(entry, damaged).into_iter();
                let wanted = wanted.map(|(file, path)| (client.url(source, entry, file), path)).collect();
                FetchError { model: entry.name().to_owned(), cause: Box::new(cause), wanted }
            })?;
        }
        Ok(self.path(entry))
    }

    fn download_wanted(
        &self,
        client: &Client,
        entry: &Entry,
        damaged: &[PathBuf],
        hub: Hub,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), Cause> {
        if hub == Hub::ModelScope && !entry.0.on_modelscope {
            return Err(Cause::NotOnModelScope);
        }
        let _lock = self.wait_for_lock(entry, progress)?;
        let missing = self.wanted(entry, &[]);
        if let Some((file, path)) = missing.iter().find(|(_, path)| path.symlink_metadata().is_ok()) {
            return Err(Cause::Occupied { path: path.clone(), expected: file.bytes });
        }
        let folder = self.folder(entry);
        let mut pinned = self.as_recorded(entry);
        if entry.is_repository() {
            record::write(&folder, &pinned)?;
        }
        let entry = &pinned.clone();
        let wanted = self.wanted(entry, damaged);
        let replaces = wanted.iter().any(|(_, path)| path.exists());
        let mut finished = entry.bytes() - wanted.iter().map(|(file, _)| file.bytes).sum::<u64>();
        for (file, path) in wanted {
            fs::create_dir_all(&folder)?;
            // A file in doubt may be a link to their copy, and without a hash nothing would show that both are damaged.
            let theirs = client.huggingface_cache.as_ref().filter(|_| file.sha256.is_some() || !path.exists());
            if !theirs.is_some_and(|theirs| reuse(theirs, &entry.0, file, &path)) {
                download(client, &client.url(hub, entry, file), file, &path, &mut |held| progress(finished + held))?;
            }
            if let Some(unhashed) = pinned.0.files.iter_mut().find(|each| *each == file && each.sha256.is_none()) {
                unhashed.sha256 = Some(sha256_of(&path)?);
                record::write(&folder, &pinned)?;
            }
            finished += file.bytes;
        }
        // Not sooner, since it may be all that is left of the model.
        if replaces {
            self.discard_converted(entry);
        }
        Ok(())
    }

    /// Waits for any other download of the model, and reports its progress meanwhile.
    pub(super) fn wait_for_lock(&self, entry: &Entry, progress: &mut dyn FnMut(u64)) -> io::Result<File> {
        self.wait_for(&file_name(entry), entry, progress)
    }

    pub(super) fn wait_for(&self, lock: &str, entry: &Entry, progress: &mut dyn FnMut(u64)) -> io::Result<File> {
        fs::create_dir_all(&self.dir)?;
        loop {
            if let Some(lock) = self.try_named_lock(lock)? {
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

    pub(super) fn try_lock(&self, entry: &Entry) -> io::Result<Option<File>> {
        self.try_named_lock(&file_name(entry))
    }

    /// The lock file is never deleted: two processes could then each lock a file of their own.
    fn try_named_lock(&self, name: &str) -> io::Result<Option<File>> {
        let lock = File::create(self.dir.join(format!(".{name}.lock")))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            // Some network file systems have no locks. The hash still keeps a garbled download out.
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::Unsupported => Ok(Some(lock)),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// A catalogue model of one file needs no folder of its own.
    pub(super) fn folder(&self, entry: &Entry) -> PathBuf {
        let is_lone_file = entry.0.files.len() == 1 && !entry.is_repository();
        if is_lone_file { self.dir.clone() } else { self.dir.join(file_name(entry)) }
    }

    pub(super) fn files<'a>(&self, entry: &'a Entry) -> impl Iterator<Item = (&'a PinnedFile, PathBuf)> {
        let folder = self.folder(entry);
        entry.0.files.iter().map(move |file| (file, folder.join(&file.name)))
    }

    /// The files that are missing, or among the `damaged`.
    fn wanted<'a>(&self, entry: &'a Entry, damaged: &[PathBuf]) -> Vec<(&'a PinnedFile, PathBuf)> {
        self.files(entry).filter(|(file, path)| file_size(path) != Some(file.bytes) || damaged.contains(path)).collect()
    }
}

pub(super) fn file_name(entry: &Entry) -> String {
    entry.name().replace([':', '/'], "--")
}
