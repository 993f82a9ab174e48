//! Reads Parakeet's tensors under the names that transformers gives them.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::config::{CONFIG, Config, Description, EncoderConfig};
use super::encoder::{Encoder, Layer};
use super::languages::scripts;
use super::mel::LogMel;
use super::network::{Class, Parakeet, USUAL_DURATION};
use crate::Quantization;
use crate::decode::{Piece, Vocabulary};
use crate::graph::{Activation, DenseId, Filters, Stencil, Taps, Transducer};
use crate::model::feed_forward::FeedForward;
use crate::model::folder::ModelFolder;
use crate::model::loader::{Loader, tap_after_tap, transposed};
use crate::model::{Recognizer, converted};
use crate::weights::{Gguf, NotFinite, Tensor, Tensors};

/// PyTorch's default, for layer norms and batch norms alike.
const EPSILON: f32 = 1e-5;
const EMBEDDING: &str = "decoder.embedding.weight";
const PROJECTION: &str = "encoder.subsampling.linear";

pub(super) fn from_folder(folder: &ModelFolder, quantization: Quantization) -> Result<(Arc<dyn Recognizer>, usize)> {
    let (description, tensors) = (Description::of_folder(folder)?, folder.tensors()?.squeezed());
    Ok((Arc::new(load(&description, &tensors, quantization)?), tensors.len()))
}

pub(super) fn from_gguf(file: &Gguf, quantization: Quantization) -> Result<(Arc<dyn Recognizer>, usize)> {
    Ok((Arc::new(load(&Description::of_gguf(file)?, &file.tensors, quantization)?), file.tensors.len()))
}

pub(super) fn to_gguf(folder: &ModelFolder, output: &mut dyn Write) -> Result<()> {
    let (description, tensors) = (Description::of_folder(folder)?, folder.tensors()?.squeezed());
    load(&description, &tensors, Quantization::Q8)?;
    let is_matmul = |name: &str| !name.contains(".bias_") && !name.starts_with(PROJECTION) && name != EMBEDDING;
    converted::write(output, super::ARCHITECTURE, &description.gguf_keys(), tensors.sorted(), is_matmul)
}

pub(super) fn load(description: &Description, tensors: &Tensors, quantization: Quantization) -> Result<Parakeet> {
    let config = Config::parse(&description.config)?;
    ensure!(description.tokens.len() == config.vocab_size, "the tokens do not number the vocab_size of {CONFIG}");
    let vocabulary = Vocabulary::new(description.tokens.clone(), config.vocab_size, config.blank_token_id);
    assemble(&mut Loader::new(tensors, quantization != Quantization::None), &config, vocabulary)
        .map_err(|cause| cause.context(format!("model.safetensors does not match {CONFIG}")))
}

fn assemble(loader: &mut Loader, config: &Config, vocabulary: Vocabulary) -> Result<Parakeet> {
    let (hidden, width, tokens) = (config.decoder_hidden_size, config.encoder_config.hidden_size, config.vocab_size);
    let encoder = encoder(loader, &config.encoder_config)?;
    ensure_absent(loader, &format!("decoder.lstm.weight_ih_l{}", config.num_decoder_layers))?;
    let mut side_by_side = |name: &str, outputs: usize, parts: [(String, String, usize); 2]| {
        let (mut matrices, mut biases) = (Vec::new(), vec![0.0; outputs]);
        for (matrix, bias, inputs) in &parts {
            matrices.push(loader.tensors.get(matrix, &[outputs, *inputs])?);
            biases.iter_mut().zip(loader.tensors.values(bias, &[outputs])?).for_each(|(sum, bias)| *sum += bias);
        }
        // Blocks must not straddle the two parts.
        let channels = 1 << (parts[0].2 | parts[1].2).trailing_zeros();
        anyhow::Ok(loader.matmul(name, vec![Tensor::side_by_side(&matrices)], biases, channels))
    };
    let lstm = (0..config.num_decoder_layers).map(|layer| {
        let part = |part| {
            (format!("decoder.lstm.weight_{part}_l{layer}"), format!("decoder.lstm.bias_{part}_l{layer}"), hidden)
        };
        side_by_side(&format!("decoder.lstm.l{layer}"), 4 * hidden, ["ih", "hh"].map(part))
    });
    let lstm = lstm.collect::<Result<_>>()?;
    let projectors = [("decoder.decoder_projector", hidden), ("encoder_projector", width)];
    let projectors = projectors.map(|(name, inputs)| (format!("{name}.weight"), format!("{name}.bias"), inputs));
    let joint = side_by_side("{decoder,encoder}_projector", hidden, projectors)?;

    let logits = tokens + config.durations.len();
    let (matrix, biases) = (loader.matrix("joint.head", logits, hidden)?, loader.bias("joint.head", logits)?);
    // The fast kernels write whole vectors.
    let mut head = |rows: std::ops::Range<usize>, unit: usize| {
        let (count, mut biases) = (rows.len().next_multiple_of(unit), biases[rows.clone()].to_vec());
        biases.resize(count, 0.0);
        let matrix = if count == rows.len() { matrix.rows(rows) } else { matrix.rows(rows).padded(count) };
        loader.matmul("joint.head", vec![matrix], biases, hidden)
    };
    let (head, token_head, duration_head) = (head(0..logits, 4), head(0..tokens, 1), head(tokens..logits, 4));
    let mut classes = Vec::from_iter(vocabulary.ids().map(|id| class(&vocabulary, id) as f32));
    let token_classes = loader.weights.add_table("token classes", classes.clone());
    let usual = USUAL_DURATION.min(config.durations.len() - 1);
    classes
        .extend((0..logits.next_multiple_of(4) - tokens).map(|own| (Class::OFF_PACE * u32::from(own != usual)) as f32));
    let embedding = loader.tensors.values(EMBEDDING, &[tokens, hidden])?;
    let peak = |values: &[f32]| values.iter().fold(1f32, |peak, value| peak.max(value.abs()));
    let last_norm = loader.weights.table(encoder.layers[encoder.layers.len() - 1].out_norm.table);
    let state_bound = peak(&embedding).max(((width as f32).sqrt() + 1.0) * peak(last_norm));
    let transducer = Transducer {
        embedding: loader.weights.add_table("decoder.embedding", embedding),
        classes: loader.weights.add_table("logit classes", classes),
        tokens,
        durations: config.durations.len(),
        blank: config.blank_token_id,
        max_symbols: config.max_symbols_per_step,
        layers: config.num_decoder_layers,
        hidden,
        encoder_width: width,
    };
    Ok(Parakeet {
        // No file states the languages. Version 3 has its own tokenizer, and the earlier ones know only English.
        is_multilingual: vocabulary.find_tag("predict_lang").is_some(),
        vocabulary,
        mel: LogMel::new(encoder.bins),
        encoder,
        transducer,
        state_bound,
        lstm,
        joint,
        head,
        token_head,
        token_classes,
        duration_head,
        weights: Arc::new(std::mem::take(&mut loader.weights)),
    })
}

fn ensure_absent(loader: &Loader, name: &str) -> Result<()> {
    ensure!(loader.tensors.find(name).is_none(), "tensor {name} lies beyond the last layer");
    Ok(())
}

fn class(vocabulary: &Vocabulary, id: u32) -> u32 {
    match vocabulary.piece(id) {
        Piece::Text(text) => scripts(text),
        _ if id == vocabulary.blank() => 0,
        Piece::Tag(_) | Piece::Unwritten => Class::CONTROL,
    }
}

fn encoder(loader: &mut Loader, config: &EncoderConfig) -> Result<Encoder> {
    let (width, channels) = (config.hidden_size, config.subsampling_conv_channels);
    ensure_absent(loader, &format!("encoder.layers.{}.norm_out.weight", config.num_hidden_layers))?;
    let name = |index: usize| format!("encoder.subsampling.layers.{index}");
    let halving = |loader: &mut Loader, index: usize| {
        let taps = loader.tensors.values(&format!("{}.weight", name(index)), &[channels, 1, 3, 3])?;
        let stencil = Stencil { time: Taps::HALVING, frequency: Taps::HALVING, channels };
        anyhow::Ok(filters(loader, &name(index), stencil, &taps, loader.bias(&name(index), channels)?))
    };
    let stem = halving(loader, 0)?;
    let stages = (1..config.subsampling_factor.ilog2() as usize)
        .map(|stage| Ok((halving(loader, 3 * stage - 1)?, loader.linear(&name(3 * stage), channels, channels)?)));
    let stages = stages.collect::<Result<_>>()?;

    // The file's inputs run channel after channel, and ours bin after bin.
    let bins = config.num_mel_bins.div_ceil(config.subsampling_factor);
    let values = loader.tensors.values(&format!("{PROJECTION}.weight"), &[width, channels * bins])?;
    let matrix = tap_after_tap(&values, channels, &vec![1.0; bins]);
    let projection = loader.matmul(PROJECTION, vec![matrix], loader.bias(PROJECTION, width)?, channels);
    loader.weights.scale(projection, if config.scale_input { (width as f32).sqrt() } else { 1.0 });
    let rates = (0..width).step_by(2).map(|column| 10_000f32.powf(column as f32 / width as f32).recip());
    Ok(Encoder {
        bins: config.num_mel_bins,
        stem,
        stages,
        projection,
        rates: loader.weights.add_table("encoder.encode_positions", rates.collect()),
        layers: (0..config.num_hidden_layers).map(|index| layer(loader, config, index)).collect::<Result<_>>()?,
        heads: config.num_attention_heads,
        widest: config.intermediate_size.max(3 * width),
    })
}

fn layer(loader: &mut Loader, config: &EncoderConfig, index: usize) -> Result<Layer> {
    let (name, width, heads) = (format!("encoder.layers.{index}"), config.hidden_size, config.num_attention_heads);
    let part = |part: &str| format!("{name}.{part}");
    let mut feed_forward = |number: usize| {
        let (own, hidden) = (part(&format!("feed_forward{number}")), config.intermediate_size);
        let up = linear(loader, &format!("{own}.linear1"), [hidden, width], config.attention_bias)?;
        let down = linear(loader, &format!("{own}.linear2"), [width, hidden], config.attention_bias)?;
        loader.weights.scale(down, 0.5);
        anyhow::Ok(FeedForward {
            norm: loader.norm(&part(&format!("norm_feed_forward{number}")), width, EPSILON)?,
            up,
            activation: Activation::Silu,
            down,
        })
    };
    let feed_forwards = [feed_forward(1)?, feed_forward(2)?];

    let (mut matrices, mut biases) = (Vec::new(), Vec::new());
    for projection in ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"] {
        matrices.push(loader.matrix(&part(projection), width, width)?);
        biases.extend(bias(loader, &part(projection), width, config.attention_bias)?);
    }
    // The queries take their bias for content at once, and that for positions is then the difference.
    let [content, position] =
        ["u", "v"].map(|own| loader.tensors.values(&part(&format!("self_attn.bias_{own}")), &[heads, width / heads]));
    let (content, mut position) = (content?, position?);
    for ((bias, position), content) in biases.iter_mut().zip(&mut position).zip(content) {
        (*bias, *position) = (*bias + content, *position - content);
    }
    Ok(Layer {
        feed_forwards,
        attention_norm: loader.norm(&part("norm_self_att"), width, EPSILON)?,
        qkv: loader.matmul(&part("self_attn.{q,k,v}_proj"), matrices, biases, width),
        position_keys: linear(loader, &part("self_attn.relative_k_proj"), [width, width], false)?,
        position_bias: loader.weights.add_table(&part("self_attn.bias_v"), position),
        attention_out: linear(loader, &part("self_attn.o_proj"), [width, width], config.attention_bias)?,
        conv_norm: loader.norm(&part("norm_conv"), width, EPSILON)?,
        conv_in: linear(loader, &part("conv.pointwise_conv1"), [2 * width, width], config.convolution_bias)?,
        depthwise: normalised_filters(loader, config, &part("conv"))?,
        conv_out: linear(loader, &part("conv.pointwise_conv2"), [width, width], config.convolution_bias)?,
        out_norm: loader.norm(&part("norm_out"), width, EPSILON)?,
        name: name.into(),
    })
}

/// The depthwise convolution, with the batch norm after it folded in.
fn normalised_filters(loader: &mut Loader, config: &EncoderConfig, module: &str) -> Result<Filters> {
    let (name, channels, count) = (format!("{module}.depthwise_conv"), config.hidden_size, config.conv_kernel_size);
    let mut taps = loader.tensors.values(&format!("{name}.weight"), &[channels, 1, count])?;
    let mut biases = bias(loader, &name, channels, config.convolution_bias)?;
    let norm = |part: &str| loader.tensors.values(&format!("{module}.norm.{part}"), &[channels]);
    let (weights, shifts, means, variances) =
        (norm("weight")?, norm("bias")?, norm("running_mean")?, norm("running_var")?);
    for (channel, taps) in taps.chunks_mut(count).enumerate() {
        let gain = weights[channel] / (variances[channel] + EPSILON).sqrt();
        ensure!(gain.is_finite(), NotFinite(format!("{module}.norm.running_var")));
        taps.iter_mut().for_each(|tap| *tap *= gain);
        biases[channel] = (biases[channel] - means[channel]) * gain + shifts[channel];
    }
    let stencil = Stencil { time: Taps { count, ..Taps::ONE }, frequency: Taps::ONE, channels };
    Ok(filters(loader, &name, stencil, &taps, biases))
}

/// `taps` run channel after channel, as in the file.
fn filters(loader: &mut Loader, name: &str, stencil: Stencil, taps: &[f32], biases: Vec<f32>) -> Filters {
    loader.weights.add_filters(name, stencil, [transposed(taps, stencil.taps()), biases].concat())
}

fn linear(loader: &mut Loader, name: &str, [outputs, inputs]: [usize; 2], has_bias: bool) -> Result<DenseId> {
    let (matrix, bias) = (loader.matrix(name, outputs, inputs)?, bias(loader, name, outputs, has_bias)?);
    Ok(loader.matmul(name, vec![matrix], bias, inputs))
}

fn bias(loader: &Loader, name: &str, outputs: usize, has_bias: bool) -> Result<Vec<f32>> {
    if has_bias { loader.bias(name, outputs) } else { Ok(vec![0.0; outputs]) }
}
