//! The JSON files of a wav2vec2 folder, as transformers writes them.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::audio::SAMPLE_RATE;
use crate::decode::{Vocabulary, WORD_MARK};
use crate::model::folder::{ModelFolder, check_sizes};

/// A key that is left out has transformers' default.
#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Config {
    hidden_act: String,
    feat_extract_activation: String,
    feat_extract_norm: String,
    add_adapter: bool,
    adapter_attn_dim: Option<usize>,
    pad_token_id: usize,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub layer_norm_eps: f32,
    pub do_stable_layer_norm: bool,
    pub conv_bias: bool,
    pub conv_dim: Vec<usize>,
    pub conv_kernel: Vec<usize>,
    pub conv_stride: Vec<usize>,
    pub num_conv_pos_embeddings: usize,
    pub num_conv_pos_embedding_groups: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            hidden_act: "gelu".into(),
            feat_extract_activation: "gelu".into(),
            feat_extract_norm: "group".into(),
            add_adapter: false,
            adapter_attn_dim: None,
            pad_token_id: 0,
            vocab_size: 32,
            hidden_size: 768,
            intermediate_size: 3072,
            num_hidden_layers: 12,
            num_attention_heads: 12,
            layer_norm_eps: 1e-5,
            do_stable_layer_norm: false,
            conv_bias: false,
            conv_dim: vec![512; 7],
            conv_kernel: vec![10, 3, 3, 3, 3, 2, 2],
            conv_stride: vec![5, 2, 2, 2, 2, 2, 2],
            num_conv_pos_embeddings: 128,
            num_conv_pos_embedding_groups: 16,
        }
    }
}

impl Config {
    pub(super) fn read(folder: &ModelFolder) -> Result<Self> {
        let config: Self = folder.json("config.json")?;
        config.check_support().and_then(|()| config.check_sizes()).context("config.json")?;
        Ok(config)
    }

    /// Whether each convolution's rows are normalised, rather than the first one's channels.
    pub(super) fn normalises_every_conv(&self) -> bool {
        self.feat_extract_norm == "layer"
    }

    fn check_support(&self) -> Result<()> {
        let choices: [(&str, &str, &[&str]); 3] = [
            ("hidden_act", &self.hidden_act, &["gelu"]),
            ("feat_extract_activation", &self.feat_extract_activation, &["gelu"]),
            ("feat_extract_norm", &self.feat_extract_norm, &["group", "layer"]),
        ];
        for (key, value, supported) in choices {
            ensure!(supported.contains(&value), "{key} {value:?} is not supported, only {}", supported.join(" and "));
        }
        ensure!(!self.add_adapter, "add_adapter is not supported");
        ensure!(self.adapter_attn_dim.is_none(), "adapter_attn_dim (MMS's language adapters) is not supported");
        Ok(())
    }

    fn check_sizes(&self) -> Result<()> {
        let convs =
            [("conv_dim", &self.conv_dim), ("conv_kernel", &self.conv_kernel), ("conv_stride", &self.conv_stride)];
        for (key, sizes) in convs {
            ensure!(!sizes.is_empty() && sizes.len() == self.conv_dim.len(), "{key} needs a size for each convolution");
        }
        let divisors = [
            ("num_attention_heads", self.num_attention_heads),
            ("num_conv_pos_embedding_groups", self.num_conv_pos_embedding_groups),
        ];
        let others = [
            ("vocab_size", self.vocab_size),
            ("intermediate_size", self.intermediate_size),
            ("num_conv_pos_embeddings", self.num_conv_pos_embeddings),
        ];
        let listed = convs.iter().flat_map(|&(key, sizes)| sizes.iter().map(move |&size| (key, size)));
        check_sizes(("hidden_size", self.hidden_size), &divisors, listed.chain(others))?;
        let step = self.conv_stride.iter().fold(1, |step: usize, &stride| step.saturating_mul(stride));
        ensure!(step <= SAMPLE_RATE as usize, "conv_stride makes rows of over a second");
        ensure!(self.pad_token_id < self.vocab_size, "pad_token_id lies beyond vocab_size");
        Ok(())
    }

    pub(super) fn read_vocabulary(&self, folder: &ModelFolder) -> Result<Vocabulary> {
        let ids: HashMap<String, usize> = folder.json("vocab.json")?;
        ensure!(!ids.is_empty(), "vocab.json holds no tokens");
        let mut pieces = vec![String::new(); self.vocab_size];
        // Tokenisers add markers that the head has no row for, and heads have rows for markers listed elsewhere.
        for (text, id) in ids.into_iter().filter(|&(_, id)| id < self.vocab_size) {
            pieces[id] = if text == "|" || text == " " { WORD_MARK.into() } else { text };
        }
        Ok(Vocabulary::new(pieces, self.vocab_size, self.pad_token_id))
    }
}

/// Whether each segment is brought to zero mean and unit variance.
pub(super) fn read_normalisation(folder: &ModelFolder) -> Result<bool> {
    #[derive(Deserialize)]
    struct Preprocessor {
        do_normalize: Option<bool>,
        sampling_rate: Option<u32>,
    }
    let Preprocessor { do_normalize, sampling_rate } = folder.features()?;
    let rate = sampling_rate.unwrap_or(SAMPLE_RATE);
    ensure!(
        rate == SAMPLE_RATE,
        "{}: sampling_rate {rate} is not supported, only {SAMPLE_RATE}",
        folder.features_file()
    );
    Ok(do_normalize.unwrap_or(true))
}
