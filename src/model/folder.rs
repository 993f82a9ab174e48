//! A model's folder as transformers saves it: JSON files, and safetensors in one file or in shards.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::weights::{Tensors, USE_TRANSFORMERS, read_safetensors};

const WEIGHTS_FILE: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";
const PREPROCESSOR: &str = "preprocessor_config.json";
/// Since version 5, transformers saves the same settings within this file.
const PROCESSOR: &str = "processor_config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
/// Far above any real size, and low enough that products of sizes cannot overflow.
const MAX_SIZE: usize = 1 << 20;

pub(super) struct ModelFolder {
    path: PathBuf,
    /// The weights, or the index of their shards.
    pub weights_file: PathBuf,
}

impl ModelFolder {
    /// `None` unless the path is a folder or a safetensors file.
    pub(super) fn at(path: &Path) -> Option<Self> {
        if path.is_dir() {
            let is_sharded = path.join(SHARD_INDEX).is_file() && !path.join(WEIGHTS_FILE).is_file();
            return Some(Self {
                path: path.into(),
                weights_file: path.join(if is_sharded { SHARD_INDEX } else { WEIGHTS_FILE }),
            });
        }
        let is_weights = path.is_file() && path.extension().is_some_and(|extension| extension == "safetensors");
        is_weights.then(|| Self { path: path.parent().unwrap_or(Path::new("")).into(), weights_file: path.into() })
    }

    pub(super) fn model_type(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(default)]
            model_type: String,
        }
        ensure!(
            self.weights_file.is_file() || !self.has("model.bin"),
            "this is a CTranslate2 (faster-whisper) folder, whose model.bin is not supported: {USE_TRANSFORMERS}"
        );
        self.require("model", &["config.json"])?;
        Ok(self.json::<Config>("config.json")?.model_type)
    }

    pub(super) fn has_weights(&self) -> bool {
        let is_weights = |entry: std::fs::DirEntry| entry.path().extension().is_some_and(|own| own == "safetensors");
        std::fs::read_dir(&self.path).into_iter().flatten().flatten().any(is_weights)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.path.join(name).is_file()
    }

    /// Names all the files that are missing at once.
    pub(super) fn require(&self, kind: &str, names: &[&str]) -> Result<()> {
        let mut missing: Vec<&str> = names.iter().copied().filter(|name| !self.has(name)).collect();
        missing.extend((!self.weights_file.is_file()).then_some(WEIGHTS_FILE));
        let missing = missing.join(", ");
        ensure!(
            missing.is_empty(),
            "a {kind} folder needs {missing}, which this one lacks; a GGUF model is named by its file"
        );
        Ok(())
    }

    pub(super) fn text(&self, name: &str) -> Result<String> {
        std::fs::read_to_string(self.path.join(name)).with_context(|| format!("cannot read {name}"))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        parse(name, &self.text(name)?)
    }

    /// The file with the feature extractor's settings.
    pub(super) fn features_file(&self) -> &'static str {
        if self.has(PROCESSOR) && !self.has(PREPROCESSOR) { PROCESSOR } else { PREPROCESSOR }
    }

    pub(super) fn features<T: DeserializeOwned>(&self) -> Result<T> {
        #[derive(Deserialize)]
        struct Processor<T> {
            #[serde(alias = "audio_processor")]
            feature_extractor: T,
        }
        match self.features_file() {
            PROCESSOR => Ok(self.json::<Processor<T>>(PROCESSOR)?.feature_extractor),
            name => self.json(name),
        }
    }

    /// Each token of the [`TOKENIZER`] with its id.
    pub(super) fn token_ids(&self) -> Result<Vec<(String, usize)>> {
        #[derive(Deserialize)]
        struct File {
            model: Bpe,
            added_tokens: Vec<Added>,
        }
        #[derive(Deserialize)]
        struct Bpe {
            vocab: HashMap<String, usize>,
        }
        #[derive(Deserialize)]
        struct Added {
            id: usize,
            content: String,
        }
        let File { model, added_tokens } = self.json(TOKENIZER)?;
        Ok(model.vocab.into_iter().chain(added_tokens.into_iter().map(|added| (added.content, added.id))).collect())
    }

    pub(super) fn tensors(&self) -> Result<Tensors> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: HashMap<String, String>,
        }
        if !self.weights_file.ends_with(SHARD_INDEX) {
            return read_safetensors(&self.weights_file).context(WEIGHTS_FILE);
        }
        let mut tensors = Tensors::default();
        for shard in self.json::<Index>(SHARD_INDEX)?.weight_map.into_values().collect::<BTreeSet<_>>() {
            ensure!(
                Path::new(&shard).file_name() == Some(shard.as_ref()),
                "{SHARD_INDEX} names {shard:?}, outside the folder"
            );
            tensors.extend(read_safetensors(&self.path.join(&shard)).context(shard)?);
        }
        Ok(tensors)
    }
}

/// The tokens in order of their ids, empty where the `file` lists none.
pub(super) fn tokens_by_id(file: &str, ids: Vec<(String, usize)>, vocab_size: usize) -> Result<Vec<String>> {
    let mut tokens = vec![String::new(); vocab_size];
    for (text, id) in ids {
        let lacking = || format!("{file} has the id {id}, beyond the vocab_size of config.json");
        *tokens.get_mut(id).with_context(lacking)? = text;
    }
    Ok(tokens)
}

/// Refuses a setting of the feature extractor that is stated, and is not what the model's front end does.
pub(super) fn check_features<T: PartialEq + Display + Copy>(stated: &[(&str, Option<T>, T)]) -> Result<()> {
    for &(key, value, expected) in stated {
        let value = value.unwrap_or(expected);
        ensure!(value == expected, "{key} is {value}, where this model needs {expected}");
    }
    Ok(())
}

/// Editors on Windows put a byte-order mark before JSON.
pub(super) fn parse<'a, T: Deserialize<'a>>(name: &str, json: &'a str) -> Result<T> {
    serde_json::from_str(json.trim_start_matches('\u{feff}')).with_context(|| format!("cannot read {name}"))
}

/// Refuses a configuration's impossible sizes, and `divisors` that do not divide its `width`.
pub(super) fn check_sizes<'a>(
    width: (&'a str, usize),
    divisors: &[(&'a str, usize)],
    others: impl IntoIterator<Item = (&'a str, usize)>,
) -> Result<()> {
    for (key, size) in others.into_iter().chain(divisors.iter().copied()).chain([width]) {
        ensure!((1..=MAX_SIZE).contains(&size), "{key} has the impossible value {size}");
    }
    for &(key, size) in divisors {
        ensure!(width.1.is_multiple_of(size), "{key} is {size}, which does not divide {}", width.0);
    }
    Ok(())
}
