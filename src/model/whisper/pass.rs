//! Whisper's request and response: one trip of some audio through the encoder and the decoder.

use std::ops::Range;
use std::sync::Arc;

use super::languages::{Prior, Verdict};
use super::network::{ROW_FRAMES, Whisper};
use super::search::{Limits, Text};
use super::settings::Settings;
use crate::model::network::{Request, Size};

pub(super) struct Pass {
    pub features: Vec<f32>,
    /// The frames that hold audio. The rest is padding.
    pub audio_frames: usize,
    /// Frames whose language is also told apart from the rest.
    pub phrases: Vec<Range<usize>>,
    pub prior: Prior,
    pub limits: Limits,
    /// Whether a poor text is searched for again.
    pub falls_back: bool,
    pub settings: Arc<Settings>,
}

impl Pass {
    pub(super) fn into_request(self, model: &Whisper) -> Arc<Request> {
        let rows = self.features.len() / model.mel.bins() / ROW_FRAMES;
        Request::new(Size { rows, value_bytes: rows * model.widest * size_of::<f32>() }, self)
    }

    pub(super) fn audio_rows(&self) -> usize {
        self.audio_frames.div_ceil(ROW_FRAMES)
    }
}

pub(super) enum Outcome {
    /// Nothing was decoded, because some phrases seem not to be in the `overall` language.
    Mixed {
        overall: usize,
        are_foreign: Vec<bool>,
    },
    /// No token was asked for.
    Detected {
        language: Verdict,
        no_speech_probability: f32,
    },
    Decoded(Hypothesis),
}

pub(super) struct Hypothesis {
    /// `None` for an English-only model.
    pub language: Option<Verdict>,
    pub no_speech_probability: f32,
    pub text: Text,
}
