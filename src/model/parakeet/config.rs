//! What a Parakeet model has besides its tensors: its configuration and its tokens, from a folder or a GGUF file.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::mel::{FFT_SIZE, PRE_EMPHASIS};
use crate::audio::SAMPLE_RATE;
use crate::audio::features::{FRAME_LENGTH, FRAME_SHIFT};
use crate::graph::Transducer;
use crate::model::converted::TOKENS_KEY;
use crate::model::folder::{ModelFolder, TOKENIZER, check_features, check_sizes, parse, tokens_by_id};
use crate::weights::{Gguf, GgufValue, USE_TRANSFORMERS};

pub(super) const CONFIG: &str = "config.json";
const CONFIG_KEY: &str = "parakeet.config";

pub(super) struct Description {
    pub config: String,
    pub tokens: Vec<String>,
}

impl Description {
    pub(super) fn of_folder(folder: &ModelFolder) -> Result<Self> {
        folder.require("Parakeet", &[CONFIG, folder.features_file(), TOKENIZER])?;
        let config = folder.text(CONFIG)?;
        let sizes = Config::parse(&config)?;
        folder.features::<Preprocessor>()?.check(&sizes).context(folder.features_file())?;
        Ok(Self { config, tokens: tokens_by_id(TOKENIZER, folder.token_ids()?, sizes.vocab_size)? })
    }

    pub(super) fn of_gguf(file: &Gguf) -> Result<Self> {
        ensure!(file.has(CONFIG_KEY), "this Parakeet file has another program's layout: {USE_TRANSFORMERS}");
        Ok(Self { config: file.text(CONFIG_KEY)?.into(), tokens: file.texts(TOKENS_KEY)? })
    }

    pub(super) fn gguf_keys(&self) -> [(&str, GgufValue<'_>); 2] {
        [(CONFIG_KEY, GgufValue::Text(&self.config)), (TOKENS_KEY, GgufValue::Texts(&self.tokens))]
    }
}

#[derive(Deserialize)]
pub(super) struct Config {
    pub encoder_config: EncoderConfig,
    pub vocab_size: usize,
    pub blank_token_id: usize,
    pub decoder_hidden_size: usize,
    pub num_decoder_layers: usize,
    pub durations: Vec<usize>,
    pub max_symbols_per_step: usize,
    hidden_act: String,
}

#[derive(Deserialize)]
pub(super) struct EncoderConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_mel_bins: usize,
    pub conv_kernel_size: usize,
    pub subsampling_conv_channels: usize,
    pub subsampling_factor: usize,
    pub attention_bias: bool,
    pub convolution_bias: bool,
    pub scale_input: bool,
    subsampling_conv_kernel_size: usize,
    subsampling_conv_stride: usize,
    num_key_value_heads: Option<usize>,
    hidden_act: String,
    subsampler_hidden_act: Option<String>,
}

impl Config {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let config: Self = parse(CONFIG, json)?;
        config.check_sizes().and_then(|()| config.check_support()).context(CONFIG)?;
        Ok(config)
    }

    fn check_sizes(&self) -> Result<()> {
        let encoder = &self.encoder_config;
        let others = [
            ("vocab_size", self.vocab_size),
            ("decoder_hidden_size", self.decoder_hidden_size),
            ("num_decoder_layers", self.num_decoder_layers),
            ("max_symbols_per_step", self.max_symbols_per_step),
            ("intermediate_size", encoder.intermediate_size),
            ("num_hidden_layers", encoder.num_hidden_layers),
            ("num_mel_bins", encoder.num_mel_bins),
            ("conv_kernel_size", encoder.conv_kernel_size),
            ("subsampling_conv_channels", encoder.subsampling_conv_channels),
        ];
        let heads = ("num_attention_heads", encoder.num_attention_heads);
        check_sizes(("hidden_size", encoder.hidden_size), &[heads], others)?;
        ensure!(self.blank_token_id < self.vocab_size, "blank_token_id lies beyond vocab_size");
        Ok(())
    }

    fn check_support(&self) -> Result<()> {
        let encoder = &self.encoder_config;
        let activations = [
            ("hidden_act", &self.hidden_act[..], "relu"),
            ("the encoder's hidden_act", &encoder.hidden_act, "silu"),
            ("subsampler_hidden_act", encoder.subsampler_hidden_act.as_deref().unwrap_or("relu"), "relu"),
        ];
        for (key, value, supported) in activations {
            ensure!(value == supported, "{key} {value:?} is not supported, only {supported}");
        }
        let heads = encoder.num_attention_heads;
        check_features(&[
            ("subsampling_conv_kernel_size", Some(encoder.subsampling_conv_kernel_size), 3),
            ("subsampling_conv_stride", Some(encoder.subsampling_conv_stride), 2),
            ("num_key_value_heads", encoder.num_key_value_heads, heads),
        ])?;
        let factor = encoder.subsampling_factor;
        ensure!([4, 8, 16].contains(&factor), "subsampling_factor {factor} is not supported, only 4, 8 and 16");
        ensure!(encoder.conv_kernel_size % 2 == 1, "conv_kernel_size must be odd");
        let widths = [self.decoder_hidden_size, encoder.subsampling_conv_channels, encoder.hidden_size / heads];
        ensure!(
            widths.iter().all(|width| width.is_multiple_of(4)),
            "decoder_hidden_size, subsampling_conv_channels and the width of a head must be multiples of 4"
        );
        ensure!(
            (2..=Transducer::MAX_DURATIONS).contains(&self.durations.len())
                && self.durations.iter().copied().eq(0..self.durations.len()),
            "durations must be 0, 1, 2 and so on"
        );
        Ok(())
    }
}

#[derive(Deserialize)]
struct Preprocessor {
    feature_size: Option<usize>,
    sampling_rate: Option<usize>,
    hop_length: Option<usize>,
    win_length: Option<usize>,
    n_fft: Option<usize>,
    preemphasis: Option<f32>,
}

impl Preprocessor {
    fn check(&self, config: &Config) -> Result<()> {
        check_features(&[
            ("feature_size", self.feature_size, config.encoder_config.num_mel_bins),
            ("sampling_rate", self.sampling_rate, SAMPLE_RATE as usize),
            ("hop_length", self.hop_length, FRAME_SHIFT),
            ("win_length", self.win_length, FRAME_LENGTH),
            ("n_fft", self.n_fft, FFT_SIZE),
        ])?;
        check_features(&[("preemphasis", self.preemphasis, PRE_EMPHASIS)])
    }
}
