//! What a Whisper model has besides its tensors: two JSON files and the tokens, from a folder or from a GGUF file.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::mel::{HOP, WINDOW_FRAMES};
use super::tokenizer::Tokenizer;
use crate::audio::SAMPLE_RATE;
use crate::graph::{CacheShape, DenseId, Norm};
use crate::model::converted::TOKENS_KEY;
use crate::model::folder::{ModelFolder, TOKENIZER, check_features, check_sizes, parse, tokens_by_id};
use crate::text::language::language_code;
use crate::weights::{Gguf, GgufValue, USE_TRANSFORMERS};

pub(super) const CONFIG: &str = "config.json";
pub(super) const GENERATION: &str = "generation_config.json";
/// What transformers' slow tokenizer saves in its place, as many fine-tunes do.
const SLOW_TOKENIZER: [&str; 2] = ["vocab.json", "added_tokens.json"];

const CONFIG_KEY: &str = "whisper.config";
const GENERATION_KEY: &str = "whisper.generation_config";

/// Space for the opening tokens and some text.
const MIN_POSITIONS: usize = 128;

pub(super) struct Description {
    pub config: String,
    pub generation: String,
    /// By id, in GPT-2's printable spelling of bytes. Empty where the tokenizer lists none.
    pub tokens: Vec<String>,
}

impl Description {
    pub(super) fn of_folder(folder: &ModelFolder) -> Result<Self> {
        let is_slow = !folder.has(TOKENIZER) && SLOW_TOKENIZER.iter().all(|name| folder.has(name));
        let files = [CONFIG, GENERATION, folder.features_file(), if is_slow { SLOW_TOKENIZER[0] } else { TOKENIZER }];
        folder.require("Whisper", &files)?;
        let (config, generation) = (folder.text(CONFIG)?, folder.text(GENERATION)?);
        let sizes = Config::parse(&config)?;
        folder.features::<Preprocessor>()?.check(&sizes).context(folder.features_file())?;
        let tokens = tokens_by_id(files[3], read_token_ids(folder, is_slow)?, sizes.vocab_size)?;
        Ok(Self { config, generation, tokens })
    }

    pub(super) fn of_gguf(file: &Gguf) -> Result<Self> {
        ensure!(file.has(CONFIG_KEY), "this Whisper file has another program's layout: {USE_TRANSFORMERS}");
        let (config, generation) = (file.text(CONFIG_KEY)?.into(), file.text(GENERATION_KEY)?.into());
        Ok(Self { config, generation, tokens: file.texts(TOKENS_KEY)? })
    }

    pub(super) fn gguf_keys(&self) -> [(&str, GgufValue<'_>); 3] {
        [
            (CONFIG_KEY, GgufValue::Text(&self.config)),
            (GENERATION_KEY, GgufValue::Text(&self.generation)),
            (TOKENS_KEY, GgufValue::Texts(&self.tokens)),
        ]
    }
}

fn read_token_ids(folder: &ModelFolder, is_slow: bool) -> Result<Vec<(String, usize)>> {
    if !is_slow {
        return folder.token_ids();
    }
    let [vocabulary, added] = SLOW_TOKENIZER.map(|name| folder.json::<HashMap<String, usize>>(name));
    Ok(vocabulary?.into_iter().chain(added?).collect())
}

#[derive(Deserialize)]
pub(super) struct Config {
    pub d_model: usize,
    pub vocab_size: usize,
    pub num_mel_bins: usize,
    pub encoder_layers: usize,
    pub encoder_attention_heads: usize,
    pub encoder_ffn_dim: usize,
    pub decoder_layers: usize,
    pub decoder_attention_heads: usize,
    pub decoder_ffn_dim: usize,
    pub max_source_positions: usize,
    pub max_target_positions: usize,
    activation_function: Option<String>,
    tie_word_embeddings: Option<bool>,
    #[serde(default)]
    scale_embedding: bool,
}

impl Config {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let config: Self = parse(CONFIG, json)?;
        config.check().context(CONFIG)?;
        Ok(config)
    }

    pub(super) fn cache(&self, slot_rows: usize, min_slots: usize, source: (Norm, DenseId)) -> CacheShape {
        let heads = self.decoder_attention_heads;
        CacheShape { heads, head_size: self.d_model / heads, slot_rows, min_slots, is_coarse: false, source }
    }

    fn check(&self) -> Result<()> {
        let activation = self.activation_function.as_deref().unwrap_or("gelu");
        ensure!(activation == "gelu", "activation_function {activation:?} is not supported, only gelu");
        ensure!(!self.scale_embedding, "scale_embedding is not supported");
        ensure!(self.tie_word_embeddings != Some(false), "an output matrix apart from the embedding is not supported");
        let heads = [
            ("encoder_attention_heads", self.encoder_attention_heads),
            ("decoder_attention_heads", self.decoder_attention_heads),
        ];
        let others = [
            ("vocab_size", self.vocab_size),
            ("num_mel_bins", self.num_mel_bins),
            ("encoder_layers", self.encoder_layers),
            ("encoder_ffn_dim", self.encoder_ffn_dim),
            ("decoder_layers", self.decoder_layers),
            ("decoder_ffn_dim", self.decoder_ffn_dim),
        ];
        check_sizes(("d_model", self.d_model), &heads, others)?;
        let (source, target) = (self.max_source_positions, self.max_target_positions);
        ensure!(2 * source == WINDOW_FRAMES, "max_source_positions is {source}: only windows of 30 s are supported");
        let heads = self.decoder_attention_heads;
        ensure!(
            target >= MIN_POSITIONS && CacheShape::supports(heads, self.d_model / heads, target),
            "a decoder of {target} positions and {} heads is not supported at this width",
            self.decoder_attention_heads
        );
        Ok(())
    }
}

/// The special ids in here only confirm the tokenizer's, since they move from one version of Whisper to the next.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Generation {
    pub alignment_heads: Option<Vec<(usize, usize)>>,
    pub suppress_tokens: Option<Vec<i64>>,
    pub begin_suppress_tokens: Option<Vec<i64>>,
    pub is_multilingual: Option<bool>,
    /// A fine-tune's own language, whose detection has often been trained away.
    language: Option<String>,
    task: Option<String>,
    /// The older way to fix those two: places among the opening tokens, and the ids there.
    forced_decoder_ids: Option<Vec<(usize, Option<u32>)>>,
    pub decoder_start_token_id: Option<u32>,
    pub no_timestamps_token_id: Option<u32>,
}

/// As in transformers, `language` and `task` win over the forced ids.
impl Generation {
    pub(super) fn own_language(&self, tokenizer: &Tokenizer) -> Option<usize> {
        match &self.language {
            Some(name) => {
                tokenizer.languages.iter().position(|code| *code == language_code(name.trim_matches(['<', '|', '>'])))
            }
            None => (0..tokenizer.languages.len()).find(|&language| self.forces(tokenizer.language_token(language))),
        }
    }

    pub(super) fn always_translates(&self, tokenizer: &Tokenizer) -> bool {
        self.task.as_deref().map_or(self.forces(tokenizer.translate), |task| task == "translate")
    }

    fn forces(&self, token: u32) -> bool {
        self.forced_decoder_ids.iter().flatten().any(|(_, id)| *id == Some(token))
    }
}

#[derive(Deserialize)]
struct Preprocessor {
    feature_size: Option<usize>,
    sampling_rate: Option<usize>,
    hop_length: Option<usize>,
}

impl Preprocessor {
    fn check(&self, config: &Config) -> Result<()> {
        check_features(&[
            ("feature_size", self.feature_size, config.num_mel_bins),
            ("sampling_rate", self.sampling_rate, SAMPLE_RATE as usize),
            ("hop_length", self.hop_length, HOP),
        ])
    }
}
