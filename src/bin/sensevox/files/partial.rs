//! The names of unfinished outputs, and which of them a later run may delete.
//!
//! Text from a pipe or a microphone cannot be made again, and nothing in such a file shows where it came from. So a
//! partial file stays, unless the user's cache notes that it came from a file and has not been changed since.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::overwrite::regular_file;
use crate::log::{Log, shown};

pub const PARTIAL: &str = "partial";

/// `NAME.partial.EXT`, then `NAME.2.partial.EXT` and so on.
pub fn partial_path(output: &Path, number: usize) -> PathBuf {
    let mut name = output.file_stem().unwrap_or_default().to_owned();
    name.push(if number == 1 { format!(".{PARTIAL}") } else { format!(".{number}.{PARTIAL}") });
    if let Some(extension) = output.extension() {
        name.push(".");
        name.push(extension);
    }
    output.with_file_name(name)
}

pub fn warn_of_partial(output: &Path, partial: &Path, log: &Log) {
    log.warn(format_args!("{} is unfinished; the text so far is in {}", shown(output), shown(partial)));
}

pub fn note_as_repeatable(partial: &Path) {
    if let Some(note) = note_of(partial) {
        note.parent().map(fs::create_dir_all);
        fs::write(note, "").ok();
    }
}

pub fn is_repeatable(partial: &Path) -> bool {
    note_of(partial).is_some_and(|note| note.exists())
}

pub fn remove_if_repeatable(partial: &Path) {
    if note_of(partial).is_some_and(|note| fs::remove_file(note).is_ok()) {
        fs::remove_file(partial).ok();
    }
}

/// An empty file, named by the hash of the partial file's path and content.
fn note_of(partial: &Path) -> Option<PathBuf> {
    regular_file(partial)?;
    let path = partial.canonicalize().ok()?;
    let hash = Sha256::new_with_prefix(path.as_os_str().as_encoded_bytes()).chain_update(fs::read(partial).ok()?);
    let chosen = std::env::var_os("SENSEVOX_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(
        chosen
            .or_else(|| Some(dirs::cache_dir()?.join("sensevox")))?
            .join(PARTIAL)
            .join(format!("{:x}", hash.finalize())),
    )
}
