//! Reads Whisper's tensors under the names that transformers gives them.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::config::{CONFIG, Config, Description, GENERATION, Generation};
use super::mel::LogMel;
use super::network::{AttentionBlock, DecoderLayer, EncoderLayer, TokenClass, Whisper};
use super::scripts;
use super::tokenizer::Tokenizer;
use crate::Quantization;
use crate::graph::{Activation, CacheShape, DenseId, Norm};
use crate::model::feed_forward::FeedForward;
use crate::model::folder::{ModelFolder, parse};
use crate::model::loader::Loader;
use crate::model::{Recognizer, converted};
use crate::settings::MAX_BEAM_SIZE;
use crate::weights::{Element, Gguf, Tensor, Tensors};

const EPSILON: f32 = 1e-5;
const EMBEDDING: &str = "model.decoder.embed_tokens";
/// Every alignment head's scores come back from the device at each step.
const MAX_GUESSED_HEADS: usize = 40;

pub(super) fn from_folder(folder: &ModelFolder, quantization: Quantization) -> Result<(Arc<dyn Recognizer>, usize)> {
    let (description, tensors) = (Description::of_folder(folder)?, folder.tensors()?);
    Ok((Arc::new(load(&description, &tensors, quantization)?), tensors.len()))
}

pub(super) fn from_gguf(file: &Gguf, quantization: Quantization) -> Result<(Arc<dyn Recognizer>, usize)> {
    Ok((Arc::new(load(&Description::of_gguf(file)?, &file.tensors, quantization)?), file.tensors.len()))
}

pub(super) fn to_gguf(folder: &ModelFolder, output: &mut dyn Write) -> Result<()> {
    let (description, tensors) = (Description::of_folder(folder)?, folder.tensors()?);
    load(&description, &tensors, Quantization::Q8)?;
    // The output matrix, which some folders store too, is the embedding again.
    let stored = tensors.sorted().into_iter().filter(|(name, _)| name.starts_with("model."));
    converted::write(output, super::ARCHITECTURE, &description.gguf_keys(), stored, |name| !name.contains("positions"))
}

pub(super) fn load(description: &Description, tensors: &Tensors, quantization: Quantization) -> Result<Whisper> {
    let config = Config::parse(&description.config)?;
    let generation: Generation = parse(GENERATION, &description.generation)?;
    ensure!(description.tokens.len() == config.vocab_size, "the tokens do not number the vocab_size of {CONFIG}");
    let tokenizer = Tokenizer::new(&description.tokens, &generation)?;
    let loader = Loader::new(tensors, quantization != Quantization::None);
    assemble(loader, &config, generation, tokenizer)
        .map_err(|cause| cause.context(format!("model.safetensors does not match {CONFIG}")))
}

fn assemble(mut loader: Loader, config: &Config, generation: Generation, tokenizer: Tokenizer) -> Result<Whisper> {
    let (loader, width) = (&mut loader, config.d_model);
    let beyond = [("encoder", config.encoder_layers), ("decoder", config.decoder_layers)];
    for name in beyond.map(|(stack, layers)| format!("model.{stack}.layers.{layers}.fc1.weight")) {
        ensure!(loader.tensors.find(&name).is_none(), "tensor {name} lies beyond the last layer");
    }
    let [first, second] = ["model.encoder.conv1", "model.encoder.conv2"];
    let conv = |name, channels| anyhow::Ok((loader.conv_matrix(name, width, channels, 3)?, loader.bias(name, width)?));
    let ((first_matrix, first_bias), (matrix, bias)) = (conv(first, config.num_mel_bins)?, conv(second, width)?);
    // Eight bits are too coarse for the spectrogram itself.
    let first = loader.weights.add_dense(first, vec![first_matrix], first_bias);
    let convs = [first, loader.matmul(second, vec![matrix], bias, width)];
    let positions = |stack: &str, rows: usize| {
        loader.tensors.values(&format!("model.{stack}.embed_positions.weight"), &[rows, width])
    };
    let audio_positions = positions("encoder", config.max_source_positions)?;
    let text_positions = positions("decoder", config.max_target_positions)?;
    let encoder =
        (0..config.encoder_layers).map(|index| encoder_layer(loader, config, index)).collect::<Result<_>>()?;
    let encoder_norm = loader.norm("model.encoder.layer_norm", width, EPSILON)?;
    let heads = alignment_heads(config, &generation).into_iter().enumerate();
    let decoder =
        heads.map(|(index, heads)| decoder_layer(loader, config, index, heads, encoder_norm)).collect::<Result<_>>()?;
    let embedding = loader.matrix(EMBEDDING, config.vocab_size, width)?;
    let embedding = loader.matmul(EMBEDDING, vec![embedding], vec![0.0; config.vocab_size], width);
    let classes = token_classes(config.vocab_size, &generation, &tokenizer);
    Ok(Whisper {
        mel: LogMel::new(config.num_mel_bins),
        width,
        encoder_heads: config.encoder_attention_heads,
        widest: config.encoder_ffn_dim.max(3 * width),
        convs,
        audio_positions: loader.weights.add_table("model.encoder.embed_positions", audio_positions),
        encoder,
        encoder_norm,
        text_positions,
        decoder,
        decoder_norm: loader.norm("model.decoder.layer_norm", width, EPSILON)?,
        embedding,
        language_head: language_head(loader, embedding, &tokenizer),
        classes: loader.weights.add_table("token classes", classes),
        own_language: generation.own_language(&tokenizer),
        always_translates: generation.always_translates(&tokenizer),
        // Turbo's and distil-whisper's short decoders were trained on transcripts alone.
        learnt_to_translate: config.decoder_layers >= config.encoder_layers,
        tokenizer,
        weights: Arc::new(std::mem::take(&mut loader.weights)),
    })
}

fn encoder_layer(loader: &mut Loader, config: &Config, index: usize) -> Result<EncoderLayer> {
    let name = format!("model.encoder.layers.{index}");
    Ok(EncoderLayer {
        attention: attention(loader, &format!("{name}.self_attn"), "qkv", config.d_model)?,
        feed_forward: feed_forward(loader, &name, config.encoder_ffn_dim, config.d_model)?,
        name: name.into(),
    })
}

fn decoder_layer(
    loader: &mut Loader,
    config: &Config,
    index: usize,
    alignment_heads: u32,
    encoder_norm: Norm,
) -> Result<DecoderLayer> {
    let (name, width) = (format!("model.decoder.layers.{index}"), config.d_model);
    let cross = format!("{name}.encoder_attn");
    let audio_projection = projections(loader, &cross, "kv", width)?;
    let is_coarse = loader.weights.dense(audio_projection).element == Element::Q8;
    let own = attention(loader, &format!("{name}.self_attn"), "qkv", width)?;
    let text_cache = config.cache(config.max_target_positions, MAX_BEAM_SIZE, (own.norm, own.projection));
    let audio_cache = config.cache(config.max_source_positions, 1, (encoder_norm, audio_projection));
    Ok(DecoderLayer {
        attention: own,
        text_cache: loader.weights.add_cache(text_cache),
        cross_attention: attention(loader, &cross, "q", width)?,
        audio_projection,
        audio_cache: loader.weights.add_cache(CacheShape { is_coarse, ..audio_cache }),
        alignment_heads,
        feed_forward: feed_forward(loader, &name, config.decoder_ffn_dim, width)?,
        name: name.into(),
    })
}

fn attention(loader: &mut Loader, name: &str, projected: &str, width: usize) -> Result<AttentionBlock> {
    Ok(AttentionBlock {
        norm: loader.norm(&format!("{name}_layer_norm"), width, EPSILON)?,
        projection: projections(loader, name, projected, width)?,
        output: loader.linear(&format!("{name}.out_proj"), width, width)?,
    })
}

/// Stacks the projections that `letters` names. Keys have no bias.
fn projections(loader: &mut Loader, attention: &str, letters: &str, width: usize) -> Result<DenseId> {
    let (mut matrices, mut bias) = (Vec::new(), Vec::new());
    for letter in letters.chars() {
        let name = format!("{attention}.{letter}_proj");
        matrices.push(loader.matrix(&name, width, width)?);
        bias.extend(if letter == 'k' { vec![0.0; width] } else { loader.bias(&name, width)? });
    }
    Ok(loader.matmul(&format!("{attention}.{letters}_proj"), matrices, bias, width))
}

fn feed_forward(loader: &mut Loader, layer: &str, hidden: usize, width: usize) -> Result<FeedForward> {
    Ok(FeedForward {
        norm: loader.norm(&format!("{layer}.final_layer_norm"), width, EPSILON)?,
        up: loader.linear(&format!("{layer}.fc1"), hidden, width)?,
        activation: Activation::Gelu,
        down: loader.linear(&format!("{layer}.fc2"), width, hidden)?,
    })
}

/// A mask of heads for each decoder layer. Fine-tunes may list none, and distilled models may list their teacher's.
/// The heads that follow the audio then are sought where they mostly lie, three quarters of the way up.
fn alignment_heads(config: &Config, generation: &Generation) -> Vec<u32> {
    let (layers, heads) = (config.decoder_layers, config.decoder_attention_heads);
    let mut masks = vec![0; layers];
    let listed = generation.alignment_heads.as_deref().unwrap_or_default();
    if !listed.is_empty() && listed.iter().all(|&(layer, head)| layer < layers && head < heads) {
        listed.iter().for_each(|&(layer, head)| masks[layer] |= 1 << head);
    } else {
        let count = (MAX_GUESSED_HEADS / heads).clamp(1, layers.div_ceil(2));
        let first = (3 * layers / 4).saturating_sub(count / 2).min(layers - count);
        masks[first..first + count].fill(u32::MAX >> (u32::BITS as usize - heads));
    }
    masks
}

/// The embedding's rows for the languages, so that all their logits come back and not only the best few.
fn language_head(loader: &mut Loader, embedding: DenseId, tokenizer: &Tokenizer) -> Option<DenseId> {
    let (embedding, count) = (loader.weights.dense(embedding), tokenizer.languages.len());
    let mut values = vec![0.0; count * embedding.inputs];
    for (language, row) in values.chunks_mut(embedding.inputs).enumerate() {
        embedding.row_values(tokenizer.language_token(language) as usize, row);
    }
    let matrix = Tensor::from_values(Element::F32, &[count, embedding.inputs], &values);
    (count > 0).then(|| loader.weights.add_dense(EMBEDDING, vec![matrix], vec![0.0; count]))
}

fn token_classes(tokens: usize, generation: &Generation, tokenizer: &Tokenizer) -> Vec<f32> {
    let mut classes = vec![TokenClass::ALL_BUT_NO_SPEECH; tokens];
    let (end, never_first) = (tokenizer.end as usize, &generation.begin_suppress_tokens);
    for (ids, class) in [(&generation.suppress_tokens, TokenClass::SUPPRESSED), (never_first, TokenClass::NOT_FIRST)] {
        let text_ids = ids.iter().flatten().filter_map(|&id| usize::try_from(id).ok()).filter(|&id| id < end);
        text_ids.for_each(|id| classes[id] |= class);
    }
    classes[end] |= TokenClass::END | TokenClass::NOT_FIRST;
    classes[end + 1..].iter_mut().for_each(|class| *class |= TokenClass::SUPPRESSED);
    classes[tokenizer.no_speech as usize] = TokenClass::SUPPRESSED;
    classes[..end].iter_mut().zip(0..).for_each(|(class, id)| *class |= scripts::of_token(tokenizer.bytes(id)));
    classes.into_iter().map(|class| class as f32).collect()
}
