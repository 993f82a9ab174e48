//! Reads SenseVoiceSmall from the GGUF files that FunASR publishes.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::network::{COLUMNS, HEAD, Layer, QUERY_ROWS, SenseVoice, Sizes, Stack, WITHOUT_ITN_ROW};
use super::scripts::{LANGUAGES, Language, Scripts};
use crate::Quantization;
use crate::audio::features::Cmvn;
use crate::decode::Vocabulary;
use crate::graph::Activation;
use crate::model::feed_forward::FeedForward;
use crate::model::loader::Loader;
use crate::weights::{Gguf, Tensor, Tensors};

const EPSILON: f32 = 1e-5;

impl SenseVoice {
    pub(super) fn load(file: &Gguf, quantization: Quantization) -> Result<Self> {
        let (loader, vocabulary) =
            (&mut Loader::new(&file.tensors, quantization == Quantization::Q8), read_vocabulary(file)?);
        let sizes = Sizes::read(file)?;
        let embedding_rows = file.tensors.rows("embed.weight")?.max(WITHOUT_ITN_ROW + 1);
        let embedding = file.tensors.values("embed.weight", &[embedding_rows, COLUMNS])?;
        let default_rows = <[usize; QUERY_ROWS]>::try_from(file.numbers("sv.query_tokens")?).ok();
        let Some(default_rows) = default_rows.filter(|rows| rows.iter().all(|&row| row < embedding_rows)) else {
            anyhow::bail!("key sv.query_tokens does not name {QUERY_ROWS} rows of embed.weight");
        };

        let first = std::iter::once(("encoder.encoders0.0".to_owned(), false));
        let rest = (0..file.size("sv.num_blocks")? - 1).map(|index| (format!("encoder.encoders.{index}"), true));
        let last = (0..file.number("sv.tp_blocks")?).map(|index| (format!("encoder.tp_encoders.{index}"), true));
        let stacks = [
            Stack::load(loader, &sizes, first.chain(rest), "encoder.after_norm")?,
            Stack::load(loader, &sizes, last, "encoder.tp_norm")?,
        ];

        let tokens = vocabulary.ids().len();
        let head = loader.linear(HEAD, tokens, sizes.width)?;
        let scripts = vocabulary.ids().map(|id| Scripts::of(vocabulary.text(id)).mask_value()).collect();
        let tagged = LANGUAGES.iter().filter_map(|&language| Some((language, vocabulary.find_tag(language.code)?)));
        let (languages, tags): (Vec<Language>, Vec<usize>) = tagged.unzip();
        let matrix = loader.matrix(HEAD, tokens, sizes.width)?;
        let language_head = (!tags.is_empty()).then(|| {
            // A GPU's fast kernels need whole vectors of outputs.
            let tags = tags.iter().cycle().take(tags.len().next_multiple_of(4));
            let bias = tags.clone().map(|&tag| loader.weights.dense(head).bias[tag]).collect();
            loader.matmul(HEAD, tags.map(|&tag| matrix.row(tag)).collect(), bias, sizes.width)
        });
        Ok(Self {
            cmvn: read_cmvn(&file.tensors),
            embedding,
            default_rows,
            sizes,
            rates: loader.weights.add_table("position rates", position_rates()),
            stacks,
            head,
            scripts: loader.weights.add_table("token scripts", scripts),
            languages: if vocabulary.has_text() { languages } else { LANGUAGES.to_vec() },
            language_head,
            vocabulary,
            weights: Arc::new(std::mem::take(&mut loader.weights)),
        })
    }
}

fn read_vocabulary(file: &Gguf) -> Result<Vocabulary> {
    let (size, blank) = (file.size("sv.vocab_size")?, file.number("sv.blank_id")?);
    ensure!(blank < size, "key sv.blank_id is {blank}, beyond the {size} tokens");
    let pieces = if file.has("sv.vocab") { file.texts("sv.vocab")? } else { Vec::new() };
    let count = pieces.len();
    ensure!(count == 0 || count == size, "key sv.vocab holds {count} pieces, but sv.vocab_size is {size}");
    Ok(Vocabulary::new(pieces, size, blank))
}

/// The published files hold a broken pair, for which the built-in figures stand in.
fn read_cmvn(tensors: &Tensors) -> Cmvn {
    let values = |name| tensors.find(name).map(Tensor::values).unwrap_or_default();
    Cmvn::checked(values("cmvn.shift"), values("cmvn.scale"), COLUMNS).unwrap_or_else(Cmvn::built_in)
}

fn position_rates() -> Vec<f32> {
    let step = -10_000f32.ln() / (COLUMNS / 2 - 1) as f32;
    (0..COLUMNS / 2).map(|index| (index as f32 * step).exp()).collect()
}

impl Sizes {
    fn read(file: &Gguf) -> Result<Self> {
        let columns = file.size("sv.input_size")?;
        ensure!(columns == COLUMNS, "key sv.input_size is {columns}, but the features are {COLUMNS} wide");
        let (width, heads) = (file.size("sv.output_size")?, file.size("sv.attention_heads")?);
        ensure!(width.is_multiple_of(heads), "key sv.attention_heads is {heads}, which does not divide {width}");
        let hidden = file.tensors.rows("encoder.encoders0.0.feed_forward.w_1.weight")?;
        Ok(Self { width, hidden, heads, taps: file.size("sv.kernel_size")? })
    }
}

impl Stack {
    fn load(
        loader: &mut Loader,
        sizes: &Sizes,
        layers: impl Iterator<Item = (String, bool)>,
        norm_name: &str,
    ) -> Result<Self> {
        let layers = layers.map(|(name, adds_to_input)| Layer::load(loader, sizes, &name, adds_to_input));
        let layers = layers.collect::<Result<_>>()?;
        Ok(Self { layers, norm_name: norm_name.into(), norm: loader.norm(norm_name, sizes.width, EPSILON)? })
    }
}

impl Layer {
    fn load(loader: &mut Loader, sizes: &Sizes, name: &str, adds_to_input: bool) -> Result<Self> {
        let &Sizes { width, hidden, taps, .. } = sizes;
        let inputs = if adds_to_input { width } else { COLUMNS };
        let part = |part: &str| format!("{name}.{part}");
        Ok(Self {
            name: name.into(),
            adds_to_input,
            attention_norm: loader.norm(&part("norm1"), inputs, EPSILON)?,
            qkv: loader.linear(&part("self_attn.linear_q_k_v"), 3 * width, inputs)?,
            memory: loader.filter(&part("self_attn.fsmn_block"), taps, width, (taps - 1) / 2)?,
            attention_out: loader.linear(&part("self_attn.linear_out"), width, width)?,
            feed_forward: FeedForward {
                norm: loader.norm(&part("norm2"), width, EPSILON)?,
                up: loader.linear(&part("feed_forward.w_1"), hidden, width)?,
                activation: Activation::Relu,
                down: loader.linear(&part("feed_forward.w_2"), width, hidden)?,
            },
        })
    }
}
