//! The model catalogue, its cache and downloads.
//!
//! ```no_run
//! use sensevox::hub::{self, Cache, Hub};
//!
//! let entry = hub::find("sensevoice").expect("a catalogue name");
//! let path = Cache::from_env()?.fetch(entry, Hub::HuggingFace, &mut |done, total| eprintln!("{done}/{total}"))?;
//! # Ok::<(), anyhow::Error>(())
//! ```

mod cache;
mod catalogue;
mod client;
mod converted;
mod download;
mod environment;
mod error;
mod record;
mod repository;
mod reuse;
#[cfg(test)]
mod tests;

pub use cache::Cache;
pub use catalogue::{DEFAULT_MODEL, DEFAULT_SPEAKER_MODEL, Entry, catalogue, find};
pub(crate) use converted::is_as_converted;
pub use error::FetchError;

pub use crate::settings::Hub;

/// What a model's name starts with when it is that of a repository on Hugging Face.
const REPOSITORY_PREFIX: &str = "hf:";

/// The catalogue's name for a size as Whisper's users type it: `whisper-base` for `base`. Other names stay.
pub fn full_name(name: &str) -> &str {
    find(&format!("whisper-{name}")).map_or(name, Entry::name)
}

/// Whether this is a model's name, and not a path.
pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(REPOSITORY_PREFIX) || find(name).is_some()
}
