//! SenseVoiceSmall: attention layers with an FSMN branch, over four query rows and the stacked frames.

use std::iter::repeat_n;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::language::LANGUAGES;
use super::loader::Loader;
use super::{Batch, Input, Language, Model, ModelOptions, Network, Query, RowTimes, Scripts, Size, Vocabulary};
use crate::features::{Cmvn, MEL_BINS, Stacking};
use crate::graph::{Activation, Builder, DenseId, Filter, Mask, Norm, TableId, Value, Weights};
use crate::weights::{Gguf, Tensor, Tensors};

pub(super) const FAMILY: &str = "sensevoice";
pub(super) const ARCHITECTURE: &str = "sensevoice-small";
pub(super) const ROW_TIMES: RowTimes =
    RowTimes { tag_rows: QUERY_ROWS, first: -0.03, step: 0.06, marks_open_words: true };

const STACKING: Stacking = Stacking { frames: 7, step: 6 };
const COLUMNS: usize = STACKING.columns();
/// Language, two fixed rows, and ITN.
const QUERY_ROWS: usize = 4;
const WITHOUT_ITN_ROW: usize = 15;
const EPSILON: f32 = 1e-5;
const HEAD: &str = "ctc.ctc_lo";

pub(super) struct SenseVoice {
    cmvn: Cmvn,
    embedding: Vec<f32>,
    default_rows: [usize; QUERY_ROWS],
    sizes: Sizes,
    rates: TableId,
    stacks: [Stack; 2],
    head: DenseId,
    scripts: TableId,
    languages: Vec<Language>,
    /// The head's rows for the languages' tags, since an allowed language need not be among the best candidates.
    language_head: Option<DenseId>,
}

struct Sizes {
    width: usize,
    hidden: usize,
    heads: usize,
    taps: usize,
}

/// Layers and the norm that follows them.
struct Stack {
    layers: Vec<Layer>,
    norm_name: Arc<str>,
    norm: Norm,
}

struct Layer {
    name: Arc<str>,
    /// The first layer changes the width, and so cannot add to its input.
    adds_to_input: bool,
    attention_norm: Norm,
    qkv: DenseId,
    memory: Filter,
    attention_out: DenseId,
    feed_forward_norm: Norm,
    widen: DenseId,
    narrow: DenseId,
}

pub(super) fn open(path: &Path, options: ModelOptions) -> Result<Model> {
    let file = Gguf::open(path, ARCHITECTURE, describe_other_architecture)?;
    let mut loader = Loader::new(&file.tensors, options.quantize);
    let vocabulary = read_vocabulary(&file)?;
    let network = Network::SenseVoice(SenseVoice::load(&file, &mut loader, &vocabulary)?);
    Ok(Model { network, weights: Arc::new(loader.weights), vocabulary, tensor_count: file.tensors.len() })
}

fn describe_other_architecture(found: &str) -> String {
    let cause = match found {
        super::fsmn_vad::ARCHITECTURE => "this is the fsmn-vad voice detector, which goes after --vad".into(),
        "SenseVoiceSmall" | "sensevoice" => format!(
            "this file has another port's layout (architecture {found}, as SenseVoice.cpp, CrispASR or transcribe.cpp \
             write it)"
        ),
        _ => format!("its architecture is {found:?}, not {ARCHITECTURE}"),
    };
    format!("{cause}: the model to get is sensevoice-small-q8.gguf from FunAudioLLM/SenseVoiceSmall-GGUF")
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

impl SenseVoice {
    fn load(file: &Gguf, loader: &mut Loader, vocabulary: &Vocabulary) -> Result<Self> {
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
            let bias = tags.iter().map(|&tag| loader.weights.dense(head).bias[tag]).collect();
            loader.product(HEAD, tags.iter().map(|&tag| matrix.row(tag)).collect(), bias, sizes.width)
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
        })
    }

    pub(super) fn languages(&self) -> &[Language] {
        &self.languages
    }

    pub(super) fn input_len(&self, signal_len: usize) -> usize {
        STACKING.rows(signal_len / MEL_BINS) * COLUMNS
    }

    pub(super) fn input(&self, mut rows: Vec<f32>, frames: &[f32], cmvn: bool) -> Input {
        STACKING.append(frames.as_chunks().0, &mut rows);
        self.normalised(rows, cmvn)
    }

    pub(super) fn input_from_stacked(&self, rows: Vec<f32>, cmvn: bool) -> Result<Input> {
        ensure!(!rows.is_empty() && rows.len().is_multiple_of(COLUMNS), "features are rows of {COLUMNS} values");
        ensure!(rows.iter().all(|value| value.is_finite()), "the features hold a NaN or an infinity");
        Ok(self.normalised(rows, cmvn))
    }

    fn normalised(&self, mut rows: Vec<f32>, cmvn: bool) -> Input {
        if cmvn {
            self.cmvn.apply(&mut rows);
        }
        Input(rows)
    }

    pub(super) fn size(&self, signal_len: usize) -> Size {
        let rows = QUERY_ROWS + STACKING.rows(signal_len / MEL_BINS);
        let widest = COLUMNS.max(3 * self.sizes.width).max(self.sizes.hidden);
        Size { rows, value_bytes: rows * widest * size_of::<f32>() }
    }

    pub(super) fn batch<'a>(
        &'a self,
        weights: &Arc<Weights>,
        items: &[(&'a Input, Query)],
        candidates: usize,
    ) -> Batch<'a> {
        let speech_rows = |input: &Input| input.0.len() / COLUMNS;
        let lengths = || items.iter().map(|(input, _)| QUERY_ROWS + speech_rows(input));
        let masked = items.iter().any(|(_, query)| query.forbidden != Scripts::NONE);

        let mut builder = Builder::new(weights);
        let mut x = builder.input(lengths(), COLUMNS);
        let mask = masked.then(|| Mask { classes: self.scripts, forbidden: builder.input(lengths(), 1) });
        x = builder.positions(x, (self.sizes.width as f32).sqrt(), self.rates);
        for stack in &self.stacks {
            x = stack.layers.iter().fold(x, |x, layer| layer.build(&mut builder, x, self.sizes.heads));
            builder.enter(stack.norm_name.clone());
            x = builder.layer_norm(x, stack.norm, Activation::None);
        }
        builder.enter(HEAD);
        let mut outputs = vec![builder.head(x, self.head, candidates, mask)];
        outputs.extend(self.language_head.map(|dense| builder.linear(x, dense, Activation::None)));

        let rows = items.iter().flat_map(|&(input, query)| self.query_rows(query).into_iter().chain([&input.0[..]]));
        let forbidden = items.iter().flat_map(|(input, query)| {
            repeat_n(0.0, QUERY_ROWS).chain(repeat_n(query.forbidden.mask_value(), speech_rows(input)))
        });
        Batch { graph: builder.finish(&outputs), rows: rows.collect(), forbidden: masked.then(|| forbidden.collect()) }
    }

    fn query_rows(&self, query: Query) -> [&[f32]; QUERY_ROWS] {
        let [language, second, third, itn] = self.default_rows;
        let language = query.language.map_or(language, |language| language.query_row);
        let itn = if query.itn { itn } else { WITHOUT_ITN_ROW };
        [language, second, third, itn].map(|row| &self.embedding[row * COLUMNS..][..COLUMNS])
    }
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
            feed_forward_norm: loader.norm(&part("norm2"), width, EPSILON)?,
            widen: loader.linear(&part("feed_forward.w_1"), hidden, width)?,
            narrow: loader.linear(&part("feed_forward.w_2"), width, hidden)?,
        })
    }

    fn build(&self, builder: &mut Builder, x: Value, heads: usize) -> Value {
        builder.enter(self.name.clone());
        let normed = builder.layer_norm(x, self.attention_norm, Activation::None);
        let qkv = builder.linear(normed, self.qkv, Activation::None);
        let context = builder.attention(qkv, heads);
        let x = builder.fsmn(qkv, self.memory, self.adds_to_input.then_some(x));
        let x = builder.add_linear(x, context, self.attention_out);
        let normed = builder.layer_norm(x, self.feed_forward_norm, Activation::None);
        let hidden = builder.linear(normed, self.widen, Activation::Relu);
        builder.add_linear(x, hidden, self.narrow)
    }
}
