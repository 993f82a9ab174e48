//! The models. Each reads its weights and builds graphs, and knows no backend.

mod batch;
mod fsmn_vad;
mod language;
mod loader;
mod sensevoice;
#[cfg(test)]
pub(crate) mod tests;
mod vocabulary;
mod wav2vec2;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

pub(crate) use batch::{Batch, Candidate, Input, Query, Scores, Size};
pub(crate) use fsmn_vad::VadNetwork;
pub(crate) use language::{Language, Scripts};
use sensevoice::SenseVoice;
pub(crate) use vocabulary::{Piece, Vocabulary, WORD_MARK};
use wav2vec2::Wav2Vec2;

use crate::features::SignalKind;
use crate::graph::Weights;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ModelOptions {
    /// Converts the matrices of float files to Q8 as they load.
    pub quantize: bool,
}

/// A recogniser of either family.
pub(crate) struct Model {
    network: Network,
    weights: Arc<Weights>,
    vocabulary: Vocabulary,
    tensor_count: usize,
}

enum Network {
    SenseVoice(SenseVoice),
    Wav2Vec2(Wav2Vec2),
}

/// Where a segment's output rows lie in time.
#[derive(Clone, Copy)]
pub(crate) struct RowTimes {
    /// Rows that hold tags, before those that hold speech.
    pub tag_rows: usize,
    /// Seconds from the segment's start to that of a piece first seen in the first speech row.
    pub first: f64,
    /// Seconds from one row to the next.
    pub step: f64,
    /// Whether a bare word mark comes with the start of the next word, rather than with the end of the last.
    pub marks_open_words: bool,
}

impl Model {
    /// Opens a GGUF file, a wav2vec2 folder, or the safetensors file in one.
    pub(crate) fn open(path: &Path, options: ModelOptions) -> Result<Self> {
        let model = match wav2vec2::weights_file(path) {
            Some(file) => wav2vec2::open(&file, options),
            None => sensevoice::open(path, options),
        };
        model.with_context(|| format!("cannot load the model {}", path.display()))
    }

    /// The family that [`Self::open`] will take a path for.
    pub(crate) fn family_of(path: &Path) -> &'static str {
        if wav2vec2::weights_file(path).is_some() { wav2vec2::FAMILY } else { sensevoice::FAMILY }
    }

    /// The file that holds the weights of the model at a path.
    pub(crate) fn weights_file(path: &Path) -> PathBuf {
        wav2vec2::weights_file(path).unwrap_or_else(|| path.to_owned())
    }

    pub(crate) fn family(&self) -> &'static str {
        match self.network {
            Network::SenseVoice(_) => sensevoice::FAMILY,
            Network::Wav2Vec2(_) => wav2vec2::FAMILY,
        }
    }

    pub(crate) fn tensor_count(&self) -> usize {
        self.tensor_count
    }

    pub(crate) fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    pub(crate) fn signal_kind(&self) -> SignalKind {
        match self.network {
            Network::SenseVoice(_) => SignalKind::Frames,
            Network::Wav2Vec2(_) => SignalKind::Samples,
        }
    }

    pub(crate) fn row_times(&self) -> RowTimes {
        match &self.network {
            Network::SenseVoice(_) => sensevoice::ROW_TIMES,
            Network::Wav2Vec2(network) => network.row_times(),
        }
    }

    /// The languages that a query may name, in the order of [`Scores::language_logits`]. `None` if it takes none.
    pub(crate) fn languages(&self) -> Option<&[Language]> {
        match &self.network {
            Network::SenseVoice(network) => Some(network.languages()),
            Network::Wav2Vec2(_) => None,
        }
    }

    /// `signal` is not empty. `cmvn` concerns SenseVoice alone.
    pub(crate) fn input(&self, signal: &[f32], cmvn: bool) -> Input {
        self.input_in(self.room_for_input(signal.len()), signal, cmvn)
    }

    /// With [`Self::input_in`], lets one thread allocate an input and another fill it.
    pub(crate) fn room_for_input(&self, signal_len: usize) -> Vec<f32> {
        Vec::with_capacity(match &self.network {
            Network::SenseVoice(network) => network.input_len(signal_len),
            Network::Wav2Vec2(network) => network.input_len(signal_len),
        })
    }

    pub(crate) fn input_in(&self, room: Vec<f32>, signal: &[f32], cmvn: bool) -> Input {
        match &self.network {
            Network::SenseVoice(network) => network.input(room, signal, cmvn),
            Network::Wav2Vec2(network) => network.input(room, signal),
        }
    }

    /// From rows that are stacked but not yet normalised.
    pub(crate) fn input_from_stacked(&self, rows: Vec<f32>, cmvn: bool) -> Result<Input> {
        match &self.network {
            Network::SenseVoice(network) => network.input_from_stacked(rows, cmvn),
            Network::Wav2Vec2(_) => bail!("wav2vec2 reads samples, not features: give it an audio file"),
        }
    }

    /// What a signal of this many values adds to a batch.
    pub(crate) fn size(&self, signal_len: usize) -> Size {
        match &self.network {
            Network::SenseVoice(network) => network.size(signal_len),
            Network::Wav2Vec2(network) => network.size(signal_len),
        }
    }

    pub(crate) fn default_query(&self) -> Query {
        Query { language: None, itn: true, forbidden: Scripts::NONE, candidates: 1 }
    }

    /// One graph for all the items, of which there is at least one.
    pub(crate) fn batch<'a>(&'a self, items: &[(&'a Input, Query)]) -> Batch<'a> {
        let candidates = items.iter().map(|(_, query)| query.candidates).max().expect("a batch is not empty");
        match &self.network {
            Network::SenseVoice(network) => network.batch(&self.weights, items, candidates),
            Network::Wav2Vec2(network) => network.batch(&self.weights, items, candidates),
        }
    }
}
