//! Brings a model of the catalogue into the cache, and says which file of it to load.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use crate::hub::{Cache, Entry, FetchError, Hub, is_as_converted};
use crate::{Error, ErrorKind, Quantization};

pub(super) type DownloadObserver = dyn FnMut(&Entry, u64, u64) + Send;

/// A model on disk.
pub(super) struct Located {
    pub path: PathBuf,
    /// `None` unless it lies in the cache.
    pub entry: Option<Entry>,
}

#[derive(Clone)]
pub(super) struct Fetcher {
    pub hub: Hub,
    pub quantization: Quantization,
    pub observer: Arc<Mutex<DownloadObserver>>,
}

impl Fetcher {
    pub fn fetch(&self, entry: &Entry) -> Result<Located> {
        let cache = Cache::from_env()?;
        // An observer may unwind to end a download.
        let mut progress =
            |done, total| self.observer.lock().unwrap_or_else(PoisonError::into_inner)(entry, done, total);
        let path = cache
            .fetch_for(entry, self.quantization, &mut progress, |progress| cache.fetch(entry, self.hub, progress))?;
        Ok(Located { path, entry: Some(entry.clone()) })
    }

    /// A cached model's converted file, if its family has one. Without it, as in a read-only cache, the folder serves.
    pub fn file_to_load(&self, model: &Located) -> PathBuf {
        let entry = model.entry.as_ref().filter(|_| self.quantization != Quantization::None);
        entry.and_then(|entry| Cache::from_env().ok()?.intact_converted(entry)).unwrap_or_else(|| model.path.clone())
    }
}

/// A [`FetchError`]'s cause, without the lines that say how to download by hand.
pub(super) fn first_line(cause: &impl ToString) -> String {
    cause.to_string().lines().next().unwrap_or_default().to_owned()
}

/// A [`FetchError`]'s message holds its cause and ends with a path, so its source must not be appended.
pub(super) fn model_error(cause: anyhow::Error) -> Error {
    match cause.downcast_ref::<FetchError>() {
        Some(failure) => Error::new(ErrorKind::Model, failure.to_string()),
        None => Error::caused_by(ErrorKind::Model, cause),
    }
}

/// The cache trusts a file's size, so its hash is worth reading only once loading has failed.
pub(super) fn with_repair_advice(error: Error, cached: &[Entry]) -> Error {
    let is_damaged = |entry: &&Entry| {
        Cache::from_env().is_ok_and(|cache| {
            !cache.damaged(entry).is_empty() || is_as_converted(&cache.converted_path(entry)) == Some(false)
        })
    };
    match cached.iter().filter(|_| error.kind() == ErrorKind::Model).find(is_damaged) {
        Some(entry) => {
            let advice = format!("the cached copy is damaged; `sensevox models pull {}` repairs it", entry.name());
            error.with_advice(advice)
        }
        None => error,
    }
}
