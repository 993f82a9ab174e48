//! Assembles a graph. Models check shapes against their files as they load, so a mismatch here is a bug and panics.

use std::ops::Range;
use std::sync::Arc;

use super::{
    Activation, CacheId, CacheRows, DenseId, Excitation, Filter, Filters, Graph, Loop, LstmColumns, MAX_CANDIDATES,
    Mask, Node, Norm, Onto, Op, PositionEncoding, Prologue, RelativePositions, Shape, Stencil, TableId, Taps,
    Transducer, Value, Weights,
};
use crate::weights::{Element, Q8_BLOCK_VALUES};

pub(crate) struct Builder {
    graph: Graph,
    layer: Arc<str>,
    overwritten: Vec<bool>,
}

fn shape(lengths: impl IntoIterator<Item = usize>, columns: usize) -> Shape {
    let mut end = 0;
    let segments = lengths.into_iter().map(|length| {
        assert!(length > 0, "a segment has no rows");
        end += length;
        end - length..end
    });
    Shape { segments: segments.collect(), columns }
}

impl Builder {
    pub(crate) fn new(weights: &Arc<Weights>) -> Self {
        let (shapes, nodes, inputs, outputs, bounds) = Default::default();
        let graph = Graph { weights: weights.clone(), shapes, nodes, inputs, outputs, bounds, repeat: None };
        Self { graph, layer: "input".into(), overwritten: vec![] }
    }

    /// Names the layer that the following nodes belong to.
    pub(crate) fn enter(&mut self, layer: impl Into<Arc<str>>) {
        self.layer = layer.into();
    }

    pub(crate) fn input(&mut self, lengths: impl IntoIterator<Item = usize>, columns: usize) -> Value {
        let value = self.value(shape(lengths, columns));
        self.graph.inputs.push(value);
        value
    }

    /// Promises that a matmul, a filter or positions will read no larger value from an input, even once that is updated in place.
    /// A backend may then hold it in less range.
    pub(crate) fn bound(&mut self, input: Value, magnitude: f32) {
        self.graph.bounds.push((input, magnitude));
    }

    pub(crate) fn positions(&mut self, x: Value, encoding: PositionEncoding) -> Value {
        let (weights, columns) = (&self.graph.weights, self.graph.columns(x));
        assert!(match encoding {
            PositionEncoding::Sinusoidal { rates, .. } => 2 * weights.table(rates).len() == columns,
            PositionEncoding::Learned(table) => {
                let fits = |segment: &Range<usize>| segment.len() * columns <= weights.table(table).len();
                columns.is_multiple_of(2) && self.graph.segments(x).iter().all(fits)
            }
        });
        self.row_for_row(Op::Positions(encoding), x, columns)
    }

    pub(crate) fn sinusoids(&mut self, x: Value, rates: TableId) -> Value {
        let columns = 2 * self.graph.weights.table(rates).len();
        assert!(self.graph.columns(x) == 1 && columns.is_multiple_of(4));
        self.row_for_row(Op::Sinusoids { rates }, x, columns)
    }

    /// `onto` ends here, and lives on as the result.
    pub(crate) fn embedding(&mut self, ids: Value, dense: DenseId, onto: Value) -> Value {
        let matrix = self.graph.weights.dense(dense);
        assert!(matrix.inputs.is_multiple_of(4) && matrix.gain == 1.0 && ids != onto);
        self.row_for_row(Op::Embedding { dense, onto }, ids, matrix.inputs)
    }

    pub(crate) fn linear(&mut self, x: Value, dense: DenseId, activation: Activation) -> Value {
        let outputs = self.outputs(dense, self.graph.columns(x));
        self.row_for_row(Op::Linear { first_column: 0, norm: None, dense, activation, residual: None }, x, outputs)
    }

    /// Reads only some of the columns of x.
    pub(crate) fn linear_from(
        &mut self,
        x: Value,
        first_column: usize,
        dense: DenseId,
        activation: Activation,
    ) -> Value {
        let (matrix, columns) = (self.graph.weights.dense(dense), self.graph.columns(x));
        let unit = if matrix.element == Element::Q8 { Q8_BLOCK_VALUES } else { 4 };
        assert!([first_column, matrix.inputs, columns].iter().all(|count| count.is_multiple_of(unit)));
        assert!(first_column + matrix.inputs <= columns);
        self.row_for_row(Op::Linear { first_column, norm: None, dense, activation, residual: None }, x, matrix.outputs)
    }

    /// A layer norm that only this matmul reads.
    pub(crate) fn norm_linear(&mut self, x: Value, norm: Norm, dense: DenseId, activation: Activation) -> Value {
        let outputs = self.outputs(dense, self.norm_width(norm, x));
        self.row_for_row(
            Op::Linear { first_column: 0, norm: Some(norm), dense, activation, residual: None },
            x,
            outputs,
        )
    }

    /// `residual` ends here.
    pub(crate) fn add_linear(&mut self, residual: Value, x: Value, dense: DenseId) -> Value {
        assert_ne!(residual, x);
        let outputs = self.outputs(dense, self.graph.columns(x));
        self.row_for_row(
            Op::Linear { first_column: 0, norm: None, dense, activation: Activation::None, residual: Some(residual) },
            x,
            outputs,
        )
    }

    pub(crate) fn conv(
        &mut self,
        x: Value,
        dense: DenseId,
        stride: usize,
        padding: usize,
        activation: Activation,
    ) -> Value {
        let kernel = self.graph.weights.dense(dense).inputs / self.graph.columns(x);
        let outputs = self.outputs(dense, kernel * self.graph.columns(x));
        let length = |segment: &Range<usize>| (segment.len() + 2 * padding + stride).saturating_sub(kernel) / stride;
        let shape = shape(self.graph.segments(x).iter().map(length), outputs);
        self.node(Op::Conv { dense, kernel, stride, padding, activation }, x, shape)
    }

    /// `x` ends here.
    pub(crate) fn group_conv(&mut self, x: Value, dense: DenseId, groups: usize, activation: Activation) -> Value {
        let channels = self.graph.columns(x) / groups;
        let kernel = self.graph.weights.dense(dense).inputs / channels;
        assert_eq!(self.outputs(dense, kernel * channels), channels * groups);
        self.row_for_row(Op::GroupConv { dense, kernel, groups, activation }, x, channels * groups)
    }

    /// `onto` ends here, and lives on as the result.
    pub(crate) fn conv2d(
        &mut self,
        x: Value,
        dense: DenseId,
        stencil: Stencil,
        activation: Activation,
        onto: Option<Onto>,
    ) -> Value {
        let Stencil { time, frequency, channels } = stencil;
        assert!([time, frequency].iter().all(|taps| taps.count % 2 == 1 && taps.count < 16));
        assert!(self.graph.columns(x).is_multiple_of(channels));
        let outputs = self.outputs(dense, time.count * frequency.count * channels);
        let bins = frequency.outputs(self.graph.columns(x) / channels);
        let columns = onto.map_or(bins * outputs, |onto| self.graph.columns(onto.value));
        let first = onto.map_or(0, |onto| onto.channel);
        assert!(columns.is_multiple_of(bins) && first + outputs <= columns / bins);
        assert!([channels, outputs, first, columns / bins].iter().all(|count| count.is_multiple_of(4)));
        assert!(onto.is_none_or(|onto| onto.value != x));
        let shape = shape(self.graph.segments(x).iter().map(|segment| time.outputs(segment.len())), columns);
        self.node(Op::Conv2d { dense, stencil, activation, onto }, x, shape)
    }

    pub(crate) fn depthwise(
        &mut self,
        x: Value,
        prologue: Prologue,
        filters: Filters,
        activation: Activation,
    ) -> Value {
        let (Stencil { time, frequency, channels }, columns) = (filters.stencil, self.graph.columns(x));
        let (first, bin_width) = match prologue {
            Prologue::None => (Taps::ONE, channels),
            Prologue::Glu => {
                assert!(columns == 2 * channels && time.stride == 1 && frequency == Taps::ONE);
                (Taps::ONE, columns)
            }
            Prologue::Stem(stem) => {
                assert!(stem.stencil == filters.stencil && [time, frequency] == [Taps::HALVING; 2]);
                (Taps::HALVING, 1)
            }
        };
        assert!([time, frequency].iter().all(|taps| taps.count % 2 == 1 && taps.dilation == 1));
        assert!(channels.is_multiple_of(4) && columns.is_multiple_of(bin_width));
        let lengths = self.graph.segments(x).iter().map(|segment| time.outputs(first.outputs(segment.len())));
        let shape = shape(lengths, frequency.outputs(first.outputs(columns / bin_width)) * channels);
        self.node(Op::Depthwise { prologue, filters, activation }, x, shape)
    }

    pub(crate) fn affine(&mut self, x: Value, table: TableId, activation: Activation, columns: usize) -> Value {
        let (read, width) = (self.graph.weights.table(table).len() / 2, self.graph.columns(x));
        assert!(read <= width.min(columns) && [read, width, columns].iter().all(|count| count.is_multiple_of(4)));
        self.row_for_row(Op::Affine { table, activation }, x, columns)
    }

    /// `onto` ends here, and lives on as the result.
    pub(crate) fn gate(&mut self, x: Value, excitation: Excitation, onto: Onto) -> Value {
        let (Excitation { table, hidden, outputs }, inputs) = (excitation, self.graph.columns(x));
        assert_eq!(self.graph.weights.table(table).len(), (inputs + 1) * hidden + (hidden + 1) * outputs);
        assert!(inputs.max(hidden).max(outputs) <= Excitation::MAX_WIDTH);
        assert!(onto.value != x && onto.channel + outputs <= self.graph.columns(onto.value));
        self.row_for_row(Op::Gate { excitation, onto }, x, self.graph.columns(onto.value))
    }

    pub(crate) fn statistics(&mut self, x: Value) -> Value {
        self.node(Op::Statistics, x, shape(self.graph.segments(x).iter().map(|_| 1), 2 * self.graph.columns(x)))
    }

    pub(crate) fn max_pool(&mut self, x: Value, size: usize, of_magnitudes: bool) -> Value {
        assert!(self.graph.columns(x).is_multiple_of(4));
        let shape = shape(self.graph.segments(x).iter().map(|segment| segment.len() / size), self.graph.columns(x));
        self.node(Op::MaxPool { size, of_magnitudes }, x, shape)
    }

    pub(crate) fn layer_norm(&mut self, x: Value, norm: Norm, activation: Activation) -> Value {
        self.row_for_row(Op::LayerNorm { norm, activation }, x, self.norm_width(norm, x))
    }

    /// `x` ends here.
    pub(crate) fn channel_norm(&mut self, x: Value, norm: Norm, activation: Activation) -> Value {
        self.row_for_row(Op::ChannelNorm { norm, activation }, x, self.norm_width(norm, x))
    }

    pub(crate) fn attention(&mut self, qkv: Value, heads: usize) -> Value {
        assert_eq!(self.graph.columns(qkv) % (3 * heads), 0);
        self.row_for_row(Op::Attention { heads, positions: None }, qkv, self.graph.columns(qkv) / 3)
    }

    pub(crate) fn relative_attention(&mut self, qkv: Value, heads: usize, positions: RelativePositions) -> Value {
        let (width, distances) = (self.graph.columns(positions.keys), self.graph.rows(positions.keys));
        assert!(self.graph.columns(qkv) == 3 * width && width.is_multiple_of(4 * heads));
        assert!(self.graph.weights.table(positions.bias).len() == width && distances % 2 == 1);
        assert!(self.graph.segments(qkv).iter().all(|segment| 2 * segment.len() - 1 <= distances));
        self.row_for_row(Op::Attention { heads, positions: Some(positions) }, qkv, width)
    }

    /// `x` ends here, and lives on as the result.
    pub(crate) fn cache_write(&mut self, x: Value, cache: CacheId, rows: Value) -> Value {
        assert!(2 * self.graph.weights.cache(cache).width() <= self.graph.columns(x));
        assert!(self.graph.columns(x).is_multiple_of(4));
        assert_eq!(self.graph.len(rows), self.graph.rows(x));
        assert_eq!(self.norm_and_matmul_of(x), Some(self.graph.weights.cache(cache).source));
        self.row_for_row(Op::CacheWrite { cache, rows }, x, self.graph.columns(x))
    }

    /// If those alone make `x`, in one op or two.
    fn norm_and_matmul_of(&self, x: Value) -> Option<(Norm, DenseId)> {
        let maker = |value| self.graph.nodes.iter().rfind(|node| node.output == value);
        let matmul = maker(x)?;
        let Op::Linear { norm, dense, residual: None, .. } = matmul.op else { return None };
        let earlier = || if let Op::LayerNorm { norm, .. } = maker(matmul.input)?.op { Some(norm) } else { None };
        Some((norm.or_else(earlier)?, dense))
    }

    pub(crate) fn cached_attention(&mut self, x: Value, cache: CacheId, keys: CacheRows) -> Value {
        self.check_queries(x, cache, keys);
        self.row_for_row(Op::CachedAttention { cache, keys }, x, self.graph.weights.cache(cache).width())
    }

    pub(crate) fn cached_scores(&mut self, x: Value, cache: CacheId, keys: CacheRows, heads: u32) -> Value {
        self.check_queries(x, cache, keys);
        let shape = self.graph.weights.cache(cache);
        assert!(heads.ilog2() < shape.heads as u32);
        self.row_for_row(Op::CachedScores { cache, keys, heads }, x, heads.count_ones() as usize * shape.slot_rows)
    }

    /// `residual` ends here.
    pub(crate) fn fsmn(&mut self, x: Value, filter: Filter, residual: Option<Value>) -> Value {
        let width = self.graph.weights.table(filter.table).len() / filter.taps;
        assert!(width <= self.graph.columns(x) && filter.lookback < filter.taps && residual != Some(x));
        self.row_for_row(Op::Fsmn { filter, residual }, x, width)
    }

    pub(crate) fn head(&mut self, x: Value, dense: DenseId, candidates: usize, mask: Option<Mask>) -> Value {
        let tokens = self.outputs(dense, self.graph.columns(x));
        assert!((1..=MAX_CANDIDATES).contains(&candidates));
        if let Some(Mask { classes, forbidden }) = mask {
            assert!(
                self.graph.weights.table(classes).len() == tokens && self.graph.len(forbidden) == self.graph.rows(x)
            );
        }
        self.row_for_row(Op::Head { dense, candidates, mask }, x, 2 * candidates)
    }

    /// `state` ends here, and lives on as the result.
    pub(crate) fn lstm_cell(&mut self, gates: Value, state: Value, columns: LstmColumns) -> Value {
        let (hidden, width) = (self.graph.columns(gates) / 4, self.graph.columns(state));
        assert!([hidden, width, columns.outputs, columns.cells].iter().all(|count| count.is_multiple_of(4)));
        assert!(columns.outputs.max(columns.cells) + hidden <= width && columns.switch < width);
        self.row_for_row(Op::LstmCell { state, columns }, gates, width)
    }

    pub(crate) fn bidirectional_lstm(&mut self, gates: Value, recurrent: TableId) -> Value {
        let hidden = self.graph.columns(gates) / 8;
        assert!(hidden.is_multiple_of(8) && hidden <= 128 && self.graph.columns(gates) == 8 * hidden);
        assert_eq!(self.graph.weights.table(recurrent).len(), 8 * hidden * hidden);
        // A GPU takes all of a segment's steps in one dispatch, which must stay short.
        assert!(self.graph.segments(gates).iter().all(|segment| segment.len() <= 1024));
        self.row_for_row(Op::BidirectionalLstm { recurrent }, gates, 2 * hidden)
    }

    /// `state` ends here, and lives on as the result.
    pub(crate) fn advance(
        &mut self,
        logits: Value,
        transducer: Transducer,
        state: Value,
        encoded: Value,
        slot: usize,
    ) -> Value {
        let Transducer { classes, tokens, durations, hidden, encoder_width, .. } = transducer;
        let columns = self.graph.columns(logits);
        assert!((1..=Transducer::MAX_DURATIONS).contains(&durations));
        assert!(tokens + durations <= columns && self.graph.weights.table(classes).len() == columns);
        assert!([columns, hidden, encoder_width].iter().all(|count| count.is_multiple_of(4)));
        assert!(self.graph.columns(encoded) == encoder_width && slot < Transducer::LOGGED_STEPS);
        self.row_for_row(Op::Advance { transducer, state, encoded, slot }, logits, transducer.state_columns())
    }

    /// Ends the graph with a [`Loop`]. `body` updates `state` in place.
    pub(crate) fn finish_with_loop(
        mut self,
        state: Value,
        column: usize,
        body: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Graph {
        self.graph.repeat = Some(Loop { first_step: self.graph.nodes.len(), column });
        let updated = body(&mut self, state);
        assert!(self.overwritten[state.0] && self.graph.shapes[state.0] == self.graph.shapes[updated.0]);
        self.finish(&[updated])
    }

    pub(crate) fn finish(mut self, outputs: &[Value]) -> Graph {
        assert!(outputs.iter().all(|output| !self.overwritten[output.0]));
        self.graph.outputs = outputs.to_vec();
        self.graph
    }

    fn outputs(&self, dense: DenseId, inputs: usize) -> usize {
        let dense = self.graph.weights.dense(dense);
        assert_eq!(dense.inputs, inputs, "{}", dense.name);
        dense.outputs
    }

    fn check_queries(&self, x: Value, cache: CacheId, keys: CacheRows) {
        assert!(
            self.graph.weights.cache(cache).width() <= self.graph.columns(x) && self.graph.columns(x).is_multiple_of(4)
        );
        assert!(self.graph.rows(keys.value()) == self.graph.rows(x) && self.graph.columns(keys.value()) >= 2);
    }

    fn norm_width(&self, norm: Norm, x: Value) -> usize {
        assert_eq!(self.graph.weights.table(norm.table).len(), 2 * self.graph.columns(x));
        self.graph.columns(x)
    }

    fn row_for_row(&mut self, op: Op, input: Value, columns: usize) -> Value {
        self.node(op, input, Shape { segments: self.graph.shapes[input.0].segments.clone(), columns })
    }

    fn node(&mut self, op: Op, input: Value, shape: Shape) -> Value {
        let node = Node { op, input, output: self.value(shape), layer: self.layer.clone() };
        assert!(node.inputs().all(|value| !self.overwritten[value.0]), "{} reads an overwritten value", op.name());
        if let Some(taken) = node.overwrites() {
            assert!(self.graph.shapes[taken.0] == self.graph.shapes[node.output.0]);
            self.overwritten[taken.0] = true;
        }
        let output = node.output;
        self.graph.nodes.push(node);
        output
    }

    fn value(&mut self, shape: Shape) -> Value {
        self.graph.shapes.push(shape);
        self.overwritten.push(false);
        Value(self.graph.shapes.len() - 1)
    }
}
