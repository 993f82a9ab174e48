//! The models that can be asked for by name, as `models/catalogue.json` pins them.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::REPOSITORY_PREFIX;

/// The name of the model that runs when none is named.
pub const DEFAULT_MODEL: &str = "sensevoice";
/// The name of the model that tells voices apart when none is named.
pub const DEFAULT_SPEAKER_MODEL: &str = "campplus";

/// A model of the catalogue, or one that [`Cache::resolve`](super::Cache::resolve) found on Hugging Face.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry(pub(super) Record);

/// Apart from [`Entry`], so that the file's schema is not public API.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    pub name: String,
    /// Only for the catalogue's recognisers.
    #[serde(default, skip_serializing)]
    pub family: Option<String>,
    pub description: String,
    pub licence: String,
    pub repo: String,
    pub revision: String,
    pub on_modelscope: bool,
    /// The revision is then a tag there, and otherwise a commit on Hugging Face.
    #[serde(default, skip_serializing)]
    pub only_on_modelscope: bool,
    pub files: Vec<PinnedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PinnedFile {
    pub name: String,
    /// Its path in the repository, where that is not its name.
    #[serde(default, skip_serializing)]
    pub source: Option<String>,
    pub bytes: u64,
    /// The hub states none for a repository's small files, so theirs are taken once they are downloaded.
    pub sha256: Option<String>,
}

impl PinnedFile {
    pub fn source(&self) -> &str {
        self.source.as_ref().unwrap_or(&self.name)
    }

    /// Whether the file at `path` is this one. It is read to its end.
    pub fn matches(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.len() == self.bytes)
            && self.sha256.as_ref().is_none_or(|pinned| sha256_of(path).is_ok_and(|found| found == *pinned))
    }
}

pub(super) fn sha256_of(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

impl Entry {
    /// The name to ask for it by.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The [family](crate::Transcriber::family) of a recogniser.
    pub fn family(&self) -> Option<&str> {
        self.0.family.as_deref()
    }

    /// What it is, in one line.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The terms of its weights, in one line.
    pub fn licence(&self) -> &str {
        &self.0.licence
    }

    /// The publisher's page for it.
    pub fn homepage(&self) -> String {
        let site = if self.0.only_on_modelscope { "modelscope.cn/models" } else { "huggingface.co" };
        format!("https://{site}/{}", self.0.repo)
    }

    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        self.0.files.iter().map(|file| file.bytes).sum()
    }

    /// Whether one of its files has this hash.
    pub(crate) fn pins(&self, sha256: &str) -> bool {
        self.0.files.iter().any(|file| file.sha256.as_deref() == Some(sha256))
    }

    pub(super) fn is_repository(&self) -> bool {
        self.name().starts_with(REPOSITORY_PREFIX)
    }
}

/// Every model that can be asked for by name.
pub fn catalogue() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let records: Vec<Record> =
            serde_json::from_str(include_str!("../../models/catalogue.json")).expect("the built-in catalogue is valid");
        records.into_iter().map(Entry).collect()
    });
    &ENTRIES
}

/// The model of this name, if the catalogue has one.
pub fn find(name: &str) -> Option<&'static Entry> {
    catalogue().iter().find(|entry| entry.name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_are_found_by_their_exact_names() {
        let sizes: Vec<_> = catalogue().iter().map(|entry| (entry.name(), entry.bytes())).collect();
        let expected = [
            ("sensevoice", 254_208_320),
            ("sensevoice-f16", 470_197_600),
            ("parakeet", 2_509_472_914),
            ("fsmn-vad", 1_720_512),
            ("pyannote", 5_986_908),
            ("campplus", 28_044_640),
            ("wav2vec2-en", 377_609_947),
            ("whisper-tiny", 153_732_858),
            ("whisper-base", 293_075_182),
            ("whisper-small", 969_666_371),
            ("whisper-turbo", 1_620_540_569),
        ];
        assert_eq!(sizes, expected);
        assert_eq!(find("fsmn-vad").unwrap().licence(), "Apache-2.0");
        assert_eq!(find("fsmn-vad.gguf"), None);
    }

    #[test]
    fn every_model_is_pinned_and_documented() {
        let readme = include_str!("../../models/README.md");
        let is_hex = |text: &str, digits| text.len() == digits && text.chars().all(|c| "0123456789abcdef".contains(c));
        for Entry(record) in catalogue() {
            let is_pinned =
                if record.only_on_modelscope { record.revision == "v1.0.0" } else { is_hex(&record.revision, 40) };
            assert!(is_pinned && readme.contains(&record.repo), "{}", record.name);
            for file in &record.files {
                assert!(is_hex(file.sha256.as_ref().unwrap(), 64) && readme.contains(&file.name), "{}", file.name);
            }
        }
    }
}
