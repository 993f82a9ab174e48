//! Whisper's two graphs: the encoder, which leaves its result in the audio caches, and steps of the decoder.

use std::sync::Arc;

use super::mel::{FEATURE_BOUND, LogMel};
use super::tokenizer::Tokenizer;
use crate::graph::{
    Activation, Builder, CacheId, CacheRows, DenseId, Graph, Mask, Norm, PositionEncoding, TableId, Value, Weights,
};
use crate::model::feed_forward::FeedForward;

/// Frames of the spectrogram in one row of the encoder.
pub(super) const ROW_FRAMES: usize = 2;

/// The bits by which a step's head keeps tokens out.
pub(super) struct TokenClass;

impl TokenClass {
    pub(super) const SUPPRESSED: u32 = 1;
    pub(super) const NOT_FIRST: u32 = 2;
    pub(super) const END: u32 = 4;
    pub(super) const ALL_BUT_NO_SPEECH: u32 = 8;
    /// This bit and the higher ones are for [`scripts`](super::scripts).
    pub(super) const FIRST_SCRIPT: u32 = 16;
}

pub(super) struct Whisper {
    pub weights: Arc<Weights>,
    pub tokenizer: Tokenizer,
    pub mel: LogMel,
    pub width: usize,
    pub encoder_heads: usize,
    /// Columns of the encoder's widest value.
    pub widest: usize,
    pub convs: [DenseId; 2],
    pub audio_positions: TableId,
    pub encoder: Vec<EncoderLayer>,
    pub encoder_norm: Norm,
    pub text_positions: Vec<f32>,
    pub decoder: Vec<DecoderLayer>,
    pub decoder_norm: Norm,
    /// Also the output matrix.
    pub embedding: DenseId,
    pub language_head: Option<DenseId>,
    pub classes: TableId,
    /// The language and the task that a fine-tune was fixed to.
    pub own_language: Option<usize>,
    pub always_translates: bool,
    pub learnt_to_translate: bool,
}

pub(super) struct AttentionBlock {
    pub norm: Norm,
    pub projection: DenseId,
    pub output: DenseId,
}

pub(super) struct EncoderLayer {
    pub name: Arc<str>,
    pub attention: AttentionBlock,
    pub feed_forward: FeedForward,
}

pub(super) struct DecoderLayer {
    pub name: Arc<str>,
    pub attention: AttentionBlock,
    pub text_cache: CacheId,
    pub cross_attention: AttentionBlock,
    /// From the encoder's output to this layer's keys and values.
    pub audio_projection: DenseId,
    pub audio_cache: CacheId,
    /// A mask of the heads whose attention follows the audio.
    pub alignment_heads: u32,
    pub feed_forward: FeedForward,
}

impl Whisper {
    /// The most tokens in a sequence, those that open it included.
    pub(super) fn positions(&self) -> usize {
        self.text_positions.len() / self.width
    }

    /// Takes the windows' features, and the cache row for each row of the encoder. It has no outputs.
    pub(super) fn encoder_graph(&self, frames: &[usize]) -> Graph {
        let mut builder = Builder::new(&self.weights);
        let features = builder.input(frames.iter().copied(), self.mel.bins());
        builder.bound(features, FEATURE_BOUND);
        let cache_rows = builder.input(frames.iter().map(|frames| frames / ROW_FRAMES), 1);
        builder.enter("model.encoder.conv");
        let mut x = builder.conv(features, self.convs[0], 1, 1, Activation::Gelu);
        x = builder.conv(x, self.convs[1], ROW_FRAMES, 1, Activation::Gelu);
        x = builder.positions(x, PositionEncoding::Learned(self.audio_positions));
        for EncoderLayer { name, attention, feed_forward } in &self.encoder {
            builder.enter(name.clone());
            x = attention.build(&mut builder, x, |builder, qkv| builder.attention(qkv, self.encoder_heads));
            x = feed_forward.build(&mut builder, x);
        }
        builder.enter("model.encoder.layer_norm");
        x = builder.layer_norm(x, self.encoder_norm, Activation::None);
        for layer in &self.decoder {
            builder.enter(layer.name.clone());
            let keys_and_values = builder.linear(x, layer.audio_projection, Activation::None);
            builder.cache_write(keys_and_values, layer.audio_cache, cache_rows);
        }
        builder.finish(&[])
    }

    /// Takes the inputs of that many [`Step`](super::step::Step)s, and gives the outputs of each in turn.
    pub(super) fn steps_graph(&self, steps: usize, rows: usize, candidates: usize) -> Graph {
        let mut builder = Builder::new(&self.weights);
        let (mut tokens, mut outputs) = (builder.input([rows], 1), Vec::new());
        for _ in 0..steps {
            let own = self.step(&mut builder, tokens, rows, candidates);
            tokens = own[0];
            outputs.extend(own);
        }
        builder.finish(&outputs)
    }

    /// Gives the best tokens, the languages' logits if the model has any, and then the scores of each layer's alignment
    /// heads.
    fn step(&self, builder: &mut Builder, tokens: Value, rows: usize, candidates: usize) -> Vec<Value> {
        let [positions, written, past, heard, forbidden] =
            [self.width, 1, 1 + self.positions(), 2, 1].map(|columns| builder.input([rows], columns));
        builder.enter("model.decoder.embed_tokens");
        let mut x = builder.embedding(tokens, self.embedding, positions);
        let (past, heard, mut scores) = (CacheRows::List(past), CacheRows::Range(heard), Vec::new());
        for layer in &self.decoder {
            builder.enter(layer.name.clone());
            x = layer.attention.build(builder, x, |builder, qkv| {
                let queries = builder.cache_write(qkv, layer.text_cache, written);
                builder.cached_attention(queries, layer.text_cache, past)
            });
            x = layer.cross_attention.build(builder, x, |builder, queries| {
                if layer.alignment_heads != 0 {
                    scores.push(builder.cached_scores(queries, layer.audio_cache, heard, layer.alignment_heads));
                }
                builder.cached_attention(queries, layer.audio_cache, heard)
            });
            x = layer.feed_forward.build(builder, x);
        }
        builder.enter("proj_out");
        x = builder.layer_norm(x, self.decoder_norm, Activation::None);
        let best = builder.head(x, self.embedding, candidates, Some(Mask { classes: self.classes, forbidden }));
        let languages = self.language_head.map(|head| builder.linear(x, head, Activation::None));
        [best].into_iter().chain(languages).chain(scores).collect()
    }
}

impl AttentionBlock {
    fn build(&self, builder: &mut Builder, x: Value, attend: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let projected = builder.norm_linear(x, self.norm, self.projection, Activation::None);
        let context = attend(builder, projected);
        builder.add_linear(x, context, self.output)
    }
}
