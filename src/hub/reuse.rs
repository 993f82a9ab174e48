//! Takes a file from the cache of Hugging Face's own tools, which saves downloading it again.

use std::fs;
use std::path::Path;

use super::catalogue::{PinnedFile, Record};
use super::download::partial_path;

/// Links or copies the file to `path`, and says whether that was possible. Their cache is never changed.
pub(super) fn reuse(their_cache: &Path, record: &Record, file: &PinnedFile, path: &Path) -> bool {
    let snapshots = their_cache.join(format!("models--{}", record.repo.replace('/', "--"))).join("snapshots");
    let revisions = fs::read_dir(snapshots).into_iter().flatten().flatten();
    // Any revision will do if a hash shows that the file is the same.
    let usable = revisions.filter(|revision| file.sha256.is_some() || revision.file_name() == *record.revision);
    let mut copies = usable.filter_map(|revision| revision.path().join(file.source()).canonicalize().ok());
    copies.find(|copy| file.matches(copy)).is_some_and(|copy| {
        let partial = partial_path(path);
        // Writing through a link that a killed run left would change their file.
        fs::remove_file(&partial).ok();
        let placed = fs::hard_link(&copy, &partial).or_else(|_| fs::copy(&copy, &partial).map(drop));
        placed.and_then(|()| fs::rename(&partial, path)).is_ok()
    })
}
