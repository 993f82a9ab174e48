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
mod download;
mod error;
#[cfg(test)]
mod tests;

pub use cache::Cache;
pub use catalogue::{DEFAULT_MODEL, Entry, catalogue, find};
pub use client::Hub;
pub use error::FetchError;
