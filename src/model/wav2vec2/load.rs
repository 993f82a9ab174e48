//! Reads wav2vec2's tensors under the names that transformers gives them.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::config::{Config, read_normalisation};
use super::network::{Conv, ConvNorm, Layer, Wav2Vec2};
use crate::Quantization;
use crate::graph::DenseId;
use crate::model::folder::ModelFolder;
use crate::model::loader::{Loader, tap_after_tap};

/// PyTorch's default: `layer_norm_eps` does not reach the convolutions.
const CONV_EPSILON: f32 = 1e-5;

/// Also counts the tensors.
pub(super) fn load(folder: &ModelFolder, quantization: Quantization) -> Result<(Wav2Vec2, usize)> {
    folder.require("wav2vec2", &["config.json", folder.features_file(), "vocab.json"])?;
    let (config, tensors) = (&Config::read(folder)?, folder.tensors()?);
    ensure!(
        tensors.find("lm_head.weight").is_some(),
        "tensor lm_head.weight is missing: only a model fine-tuned for CTC (Wav2Vec2ForCTC) can transcribe"
    );
    let (loader, normalises) =
        (&mut Loader::new(&tensors, quantization == Quantization::Q8), read_normalisation(folder)?);
    let (width, epsilon) = (config.hidden_size, config.layer_norm_eps);
    let convs: Vec<Conv> = (0..config.conv_dim.len()).map(|at| load_conv(loader, config, at)).collect::<Result<_>>()?;
    let channels = convs[convs.len() - 1].channels;
    let network = Wav2Vec2 {
        normalises,
        convs,
        projection_norm: loader.norm("wav2vec2.feature_projection.layer_norm", channels, epsilon)?,
        projection: loader.linear("wav2vec2.feature_projection.projection", width, channels)?,
        positions: load_positions(loader, config)?,
        position_groups: config.num_conv_pos_embedding_groups,
        encoder_norm: loader.norm("wav2vec2.encoder.layer_norm", width, epsilon)?,
        norms_first: config.do_stable_layer_norm,
        layers: (0..config.num_hidden_layers).map(|index| load_layer(loader, config, index)).collect::<Result<_>>()?,
        heads: config.num_attention_heads,
        widest: config.intermediate_size.max(3 * width),
        head: loader.linear("lm_head", config.vocab_size, width)?,
        vocabulary: config.read_vocabulary(folder)?,
        weights: Arc::new(std::mem::take(&mut loader.weights)),
    };
    Ok((network, tensors.len()))
}

fn load_conv(loader: &mut Loader, config: &Config, index: usize) -> Result<Conv> {
    let name = format!("wav2vec2.feature_extractor.conv_layers.{index}");
    let (conv, norm) = (format!("{name}.conv"), format!("{name}.layer_norm"));
    let (channels, kernel) = (config.conv_dim[index], config.conv_kernel[index]);
    let inputs = index.checked_sub(1).map_or(1, |before| config.conv_dim[before]);
    let matrix = loader.conv_matrix(&conv, channels, inputs, kernel)?;
    let bias = if config.conv_bias { loader.bias(&conv, channels)? } else { vec![0.0; channels] };
    let dense = loader.matmul(&conv, vec![matrix], bias, inputs);
    let norm = match index {
        _ if config.normalises_every_conv() => ConvNorm::Rows(loader.norm(&norm, channels, CONV_EPSILON)?),
        0 => ConvNorm::Channels(loader.norm(&norm, channels, CONV_EPSILON)?),
        _ => ConvNorm::None,
    };
    Ok(Conv { name: name.into(), dense, channels, kernel, stride: config.conv_stride[index], norm })
}

/// The file holds a direction and, for each tap, the length that it is scaled to.
fn load_positions(loader: &mut Loader, config: &Config) -> Result<DenseId> {
    const NAME: &str = "wav2vec2.encoder.pos_conv_embed.conv";
    let (width, kernel) = (config.hidden_size, config.num_conv_pos_embeddings);
    let inputs = width / config.num_conv_pos_embedding_groups;
    let read = |old: &str, new: &str, shape: &[usize]| {
        let new = format!("{NAME}.parametrizations.weight.{new}");
        let name = if loader.tensors.find(&new).is_some() { new } else { format!("{NAME}.{old}") };
        loader.tensors.values(&name, shape)
    };
    let lengths = read("weight_g", "original0", &[1, 1, kernel])?;
    let direction = read("weight_v", "original1", &[width, inputs, kernel])?;
    let mut squares = vec![0.0; kernel];
    for taps in direction.chunks(kernel) {
        squares.iter_mut().zip(taps).for_each(|(sum, &value)| *sum += f64::from(value).powi(2));
    }
    let gains: Vec<f32> = lengths.iter().zip(squares).map(|(length, square)| length / square.sqrt() as f32).collect();
    let bias = loader.bias(NAME, width)?;
    Ok(loader.weights.add_dense(NAME, vec![tap_after_tap(&direction, inputs, &gains)], bias))
}

fn load_layer(loader: &mut Loader, config: &Config, index: usize) -> Result<Layer> {
    let (width, hidden, epsilon) = (config.hidden_size, config.intermediate_size, config.layer_norm_eps);
    let name = format!("wav2vec2.encoder.layers.{index}");
    let part = |part: &str| format!("{name}.{part}");
    let (mut matrices, mut bias) = (Vec::new(), Vec::new());
    for projection in ["attention.q_proj", "attention.k_proj", "attention.v_proj"] {
        matrices.push(loader.matrix(&part(projection), width, width)?);
        bias.extend(loader.bias(&part(projection), width)?);
    }
    Ok(Layer {
        qkv: loader.matmul(&part("attention.{q,k,v}_proj"), matrices, bias, width),
        attention_out: loader.linear(&part("attention.out_proj"), width, width)?,
        attention_norm: loader.norm(&part("layer_norm"), width, epsilon)?,
        ffn_up: loader.linear(&part("feed_forward.intermediate_dense"), hidden, width)?,
        ffn_down: loader.linear(&part("feed_forward.output_dense"), width, hidden)?,
        feed_forward_norm: loader.norm(&part("final_layer_norm"), width, epsilon)?,
        name: name.into(),
    })
}
