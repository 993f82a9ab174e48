//! Says which model a file is.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::finding::Finding;
use crate::hub::{Cache, catalogue, is_as_converted};
use crate::model::{Model, converted_in};

#[derive(Clone, Debug, Serialize)]
pub(super) struct ModelFile {
    /// Without its folders, which may name the user.
    pub name: String,
    pub family: &'static str,
    pub bytes: u64,
    pub sha256: String,
    /// The catalogue model that it is, or whose place in the cache it has.
    pub catalogue_name: Option<&'static str>,
    #[serde(skip)]
    /// `None` for a converted file.
    is_published: Option<bool>,
}

pub(super) fn identify(path: &Path, family: &'static str) -> Result<ModelFile> {
    let (file, mut hasher) = (Model::weights_file(path), Sha256::new());
    let bytes = File::open(&file).and_then(|mut content| std::io::copy(&mut content, &mut hasher));
    let bytes = bytes.with_context(|| format!("cannot read {}", file.display()))?;
    let sha256 = format!("{:x}", hasher.finalize());
    let published = catalogue().iter().find(|entry| entry.pins(&sha256));
    let cached = || Cache::from_env().ok().and_then(|cache| catalogue().iter().find(|entry| cache.path(entry) == path));
    Ok(ModelFile {
        name: file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        family,
        bytes,
        sha256,
        catalogue_name: published.or_else(cached).map(|entry| entry.name()),
        is_published: (file != converted_in(path)).then_some(published.is_some()),
    })
}

/// For a converted file, or for the one that runs in place of a cached folder.
pub(super) fn converted_finding(path: &Path) -> Option<Finding> {
    let of_folder = |cache: Cache| {
        cache.entries().iter().find(|entry| cache.path(entry) == path).map(|entry| cache.converted_path(entry))
    };
    let converted = if path.is_dir() { of_folder(Cache::from_env().ok()?)? } else { path.to_owned() };
    let name = converted.file_name().filter(|_| converted.is_file())?.to_string_lossy();
    Some(match is_as_converted(&converted)? {
        true => Finding::pass("converted file", format!("{name} is as it was written")),
        false => Finding::fault("converted file", format!("{name} is damaged; delete it, and it is made again")),
    })
}

impl ModelFile {
    pub fn finding(&self) -> Option<Finding> {
        let name = self.catalogue_name?;
        Some(match self.is_published? {
            true => Finding::pass("file", format!("it is {name} as published")),
            false => Finding::fault(
                "file",
                format!("it differs from {name} as published; run `sensevox models remove {name}` and fetch it again"),
            ),
        })
    }
}
