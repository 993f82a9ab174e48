//! The meaning of each op: plain loops with f64 sums, which the other backends are checked against.

mod depthwise;
mod recurrent;

use std::collections::HashMap;
use std::ops::Range;

use crate::graph::{
    Activation, CacheId, CacheRows, Dense, Excitation, Filter, Graph, Mask, Node, Norm, Op, PositionEncoding,
    RelativePositions, Stencil, Value, Weights,
};

/// The keys and values in each row of each cache that has been written.
#[derive(Default)]
pub(crate) struct Caches(HashMap<(CacheId, usize), Vec<f32>>);

/// Every value of the graph, by index.
pub(crate) fn trace(graph: &Graph, inputs: &[Vec<f32>], caches: &mut Caches) -> Vec<Vec<f32>> {
    let mut values = vec![Vec::new(); graph.values().count()];
    for (value, rows) in graph.inputs.iter().zip(inputs) {
        values[value.index()].clone_from(rows);
    }
    run(graph, &graph.nodes, &mut values, caches);
    values
}

/// Runs the nodes of a loop again, on what the last round has left in `values`.
pub(crate) fn trace_again(graph: &Graph, steps: Range<usize>, values: &mut [Vec<f32>], caches: &mut Caches) {
    for node in graph.nodes[steps.clone()].iter().rev() {
        if let Some(taken) = node.overwrites() {
            values.swap(taken.index(), node.output.index());
        }
    }
    run(graph, &graph.nodes[steps], values, caches);
}

fn run(graph: &Graph, nodes: &[Node], values: &mut [Vec<f32>], caches: &mut Caches) {
    for node in nodes {
        values[node.output.index()] = evaluate(graph, node, |value| &values[value.index()], caches);
    }
}

pub(super) fn evaluate<'a>(
    graph: &Graph,
    node: &Node,
    value: impl Fn(Value) -> &'a [f32],
    caches: &mut Caches,
) -> Vec<f32> {
    let weights = graph.weights();
    let width = graph.columns(node.input);
    let rows: Vec<&[f32]> = value(node.input).chunks(width).collect();
    let by_segment = |op: &dyn Fn(&[&[f32]]) -> Vec<f32>| -> Vec<f32> {
        graph.segments(node.input).iter().flat_map(|segment| op(&rows[segment.clone()])).collect()
    };
    let add = |mut result: Vec<f32>, residual: Option<Value>| {
        for (sum, term) in result.iter_mut().zip(residual.map_or(&[][..], &value)) {
            *sum += term;
        }
        result
    };
    type OfQueryAndRows<'a> = &'a dyn Fn(&[f32], &[&[f32]]) -> Vec<f32>;
    let by_query = |cache: CacheId, keys: CacheRows, op: OfQueryAndRows| -> Vec<f32> {
        let entries = value(keys.value()).chunks(graph.columns(keys.value()));
        let cached = |entry| keys.resolve(entry).map(|row| &caches.0[&(cache, row)][..]).collect::<Vec<_>>();
        rows.iter()
            .zip(entries)
            .flat_map(|(row, entry)| op(&row[..weights.cache(cache).width()], &cached(entry)))
            .collect()
    };
    match node.op {
        Op::Positions(PositionEncoding::Sinusoidal { scale, rates }) => {
            by_segment(&|rows| sinusoids(rows, scale, weights.table(rates)))
        }
        Op::Positions(PositionEncoding::Learned(table)) => {
            by_segment(&|rows| rows.concat().iter().zip(weights.table(table)).map(|(x, term)| x + term).collect())
        }
        Op::Sinusoids { rates } => {
            let angles = rows.iter().flat_map(|row| weights.table(rates).iter().map(|rate| row[0] * rate));
            angles.flat_map(|angle| [angle.sin(), angle.cos()]).collect()
        }
        Op::Embedding { dense, onto } => {
            let (dense, mut result) = (weights.dense(dense), vec![0.0; graph.len(onto)]);
            for (ids, embedded) in rows.iter().zip(result.chunks_mut(dense.inputs)) {
                if (ids[0] as usize) < dense.outputs {
                    dense.row_values(ids[0] as usize, embedded);
                }
            }
            add(result, Some(onto))
        }
        Op::Linear { norm, dense, activation, residual, .. } => {
            let normalised = norm.map(|norm| layer_norm(&rows, weights.table(norm.table), norm, Activation::None));
            let rows = normalised.as_deref().unwrap_or(value(node.input)).chunks(width);
            let rows = Vec::from_iter(rows.map(|row| &row[graph.columns_read(node)]));
            add(linear(&rows, weights.dense(dense), activation), residual)
        }
        Op::Conv { dense, kernel, stride, padding, activation } => by_segment(&|rows| {
            let zeros = vec![0.0; width];
            let padded = [&vec![&zeros[..]; padding], rows, &vec![&zeros[..]; padding]].concat();
            let windows: Vec<Vec<f32>> = padded.windows(kernel).step_by(stride).map(<[_]>::concat).collect();
            linear(&windows, weights.dense(dense), activation)
        }),
        Op::GroupConv { dense, kernel, groups, activation } => add(
            by_segment(&|rows| group_conv(rows, weights.dense(dense), kernel, groups, activation)),
            Some(node.input),
        ),
        Op::Conv2d { dense, stencil, activation, onto } => {
            let dense = weights.dense(dense);
            let sums = by_segment(&|rows| linear(&patches(rows, stencil), dense, Activation::None));
            let mut result = onto.map_or(vec![0.0; sums.len()], |onto| value(onto.value).to_vec());
            let bin_width = result.len() / (sums.len() / dense.outputs);
            for (bin, sums) in result.chunks_mut(bin_width).zip(sums.chunks(dense.outputs)) {
                for (total, sum) in bin[onto.map_or(0, |onto| onto.channel)..].iter_mut().zip(sums) {
                    *total = activate(*total + sum, activation);
                }
            }
            result
        }
        Op::Depthwise { prologue, filters, activation } => {
            by_segment(&|rows| depthwise::depthwise(rows, weights, prologue, filters, activation))
        }
        Op::Affine { table, activation } => {
            let (gains, biases) = weights.table(table).split_at(weights.table(table).len() / 2);
            let cell = |row: &[f32], column: usize| match gains.get(column) {
                Some(gain) => activate(row[column] * gain + biases[column], activation),
                None => 0.0,
            };
            rows.iter().flat_map(|row| (0..graph.columns(node.output)).map(|column| cell(row, column))).collect()
        }
        Op::Gate { excitation, onto } => {
            let mut result = value(onto.value).to_vec();
            let mut gated = result.chunks_mut(graph.columns(onto.value));
            for segment in graph.segments(node.input) {
                let gates = gates(&statistics(&rows[segment.clone()])[..width], weights, excitation);
                for row in gated.by_ref().take(segment.len()) {
                    row[onto.channel..].iter_mut().zip(&gates).for_each(|(x, gate)| *x *= gate);
                }
            }
            result
        }
        Op::Statistics => by_segment(&statistics),
        Op::MaxPool { size, of_magnitudes } => by_segment(&|rows| {
            let read = |x: f32| if of_magnitudes { x.abs() } else { x };
            let largest =
                |rows: &[&[f32]], column: usize| rows.iter().map(|row| read(row[column])).fold(f32::MIN, f32::max);
            rows.chunks_exact(size)
                .flat_map(|rows| (0..width).map(move |column: usize| largest(rows, column)))
                .collect()
        }),
        Op::BidirectionalLstm { recurrent } => {
            by_segment(&|rows| recurrent::bidirectional_lstm(rows, weights.table(recurrent)))
        }
        Op::LayerNorm { norm, activation } => layer_norm(&rows, weights.table(norm.table), norm, activation),
        Op::ChannelNorm { norm, activation } => {
            by_segment(&|rows| channel_norm(rows, weights.table(norm.table), norm, activation))
        }
        Op::Attention { heads, positions } => by_segment(&|rows| {
            let keys_and_values: Vec<_> = rows.iter().map(|row| &row[width / 3..]).collect();
            let of_row = |(index, row): (usize, &&[f32])| {
                let query = &row[..width / 3];
                let Some(RelativePositions { keys, bias }) = positions else {
                    return attend(query, &keys_and_values, heads, None);
                };
                let biased = Vec::from_iter(query.iter().zip(weights.table(bias)).map(|(x, bias)| x + bias));
                let keys = Vec::from_iter(value(keys).chunks(width / 3).skip(graph.rows(keys) / 2 - index));
                attend(query, &keys_and_values, heads, Some((&biased, &keys[..rows.len()])))
            };
            rows.iter().enumerate().flat_map(of_row).collect()
        }),
        Op::CacheWrite { cache, rows: places } => {
            for (row, &place) in rows.iter().zip(value(places)) {
                caches.0.insert((cache, place as usize), row[width - 2 * weights.cache(cache).width()..].to_vec());
            }
            rows.concat()
        }
        Op::CachedAttention { cache, keys } => {
            by_query(cache, keys, &|query, cached| attend(query, cached, weights.cache(cache).heads, None))
        }
        Op::CachedScores { cache, keys, heads } => by_query(cache, keys, &|query, cached| {
            let shape = weights.cache(cache);
            let padded = |head: usize| {
                let scores = scores(query, cached, head * shape.head_size..(head + 1) * shape.head_size);
                scores.into_iter().map(|score| score as f32).chain(std::iter::repeat(0.0)).take(shape.slot_rows)
            };
            (0..shape.heads).filter(|head| heads >> head & 1 == 1).flat_map(padded).collect()
        }),
        Op::Fsmn { filter, residual } => {
            add(by_segment(&|rows| fsmn(rows, weights.table(filter.table), filter)), residual)
        }
        Op::Head { dense, candidates, mask } => {
            let dense = weights.dense(dense);
            let allowed =
                |row: usize, token| mask.is_none_or(|mask| allows(weights, mask, value(mask.forbidden)[row], token));
            let logits = linear(&rows, dense, Activation::None);
            let rows = logits.chunks(dense.outputs).enumerate();
            rows.flat_map(|(row, logits)| top_k(logits, candidates, |token| allowed(row, token))).collect()
        }
        Op::LstmCell { state, columns } => {
            let mut result = value(state).to_vec();
            for (gates, state) in rows.iter().zip(result.chunks_mut(graph.columns(state))) {
                recurrent::lstm_cell(gates, state, columns);
            }
            result
        }
        Op::Advance { transducer, state, encoded, slot } => {
            let (mut result, classes) = (value(state).to_vec(), weights.table(transducer.classes));
            for (logits, state) in rows.iter().zip(result.chunks_mut(graph.columns(state))) {
                transducer.advance(weights, value(encoded), (state, slot), |forbidden| {
                    recurrent::choose(logits, transducer, |column| classes[column] as u32 & forbidden == 0)
                });
            }
            result
        }
    }
}

pub(super) fn allows(weights: &Weights, mask: Mask, forbidden: f32, token: usize) -> bool {
    weights.table(mask.classes)[token] as u32 & forbidden as u32 == 0
}

fn activate(x: f32, activation: Activation) -> f32 {
    match activation {
        Activation::Relu if x < 0.0 => 0.0,
        Activation::None | Activation::Relu => x,
        Activation::Gelu => 0.5 * x * (1.0 + libm::erff(x / std::f32::consts::SQRT_2)),
        Activation::LeakyRelu => x.max(0.0) + 0.01 * x.min(0.0),
        Activation::Silu => x * sigmoid(x),
    }
}

fn sigmoid(x: f32) -> f32 {
    (1.0 + (-x).exp()).recip()
}

/// Eight running sums, because one would wait on each addition and make `check` several times slower.
fn dot(left: &[f32], right: &[f32]) -> f64 {
    let product = |left: f32, right: f32| f64::from(left) * f64::from(right);
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            sums[lane] += product(left[lane], right[lane]);
        }
    }
    sums.into_iter().chain(left_rest.iter().zip(right_rest).map(|(&left, &right)| product(left, right))).sum()
}

fn sinusoids(rows: &[&[f32]], scale: f32, rates: &[f32]) -> Vec<f32> {
    let mut result = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let angles = || rates.iter().map(|rate| (index + 1) as f32 * rate);
        let waves = angles().map(f32::sin).chain(angles().map(f32::cos));
        result.extend(row.iter().zip(waves).map(|(x, wave)| x * scale + wave));
    }
    result
}

pub(crate) fn linear(rows: &[impl AsRef<[f32]>], dense: &Dense, activation: Activation) -> Vec<f32> {
    let mut result = vec![0.0; rows.len() * dense.outputs];
    matmuls(rows, dense, 0..dense.outputs, activation, &mut result);
    result
}

/// Fills the given columns of `result`.
fn matmuls(
    rows: &[impl AsRef<[f32]>],
    dense: &Dense,
    columns: Range<usize>,
    activation: Activation,
    result: &mut [f32],
) {
    let mut weights = vec![0.0; dense.inputs];
    for column in columns {
        dense.row_values(column, &mut weights);
        for (index, row) in rows.iter().enumerate() {
            let sum = dot(row.as_ref(), &weights) as f32 * dense.gain + dense.bias[column];
            result[index * dense.outputs + column] = activate(sum, activation);
        }
    }
}

fn group_conv(rows: &[&[f32]], dense: &Dense, kernel: usize, groups: usize, activation: Activation) -> Vec<f32> {
    let channels = dense.outputs / groups;
    let zeros = vec![0.0; dense.outputs];
    let padded = [&vec![&zeros[..]; kernel / 2], rows, &vec![&zeros[..]; kernel - 1 - kernel / 2]].concat();
    let mut result = vec![0.0; rows.len() * dense.outputs];
    for group in 0..groups {
        let columns = group * channels..(group + 1) * channels;
        let gather = |window: &[&[f32]]| window.iter().flat_map(|row| &row[columns.clone()]).copied().collect();
        let windows: Vec<Vec<f32>> = padded.windows(kernel).map(gather).collect();
        matmuls(&windows, dense, columns, activation, &mut result);
    }
    result
}

/// What the stencil covers, for each bin of each output row.
fn patches(rows: &[&[f32]], Stencil { time, frequency, channels }: Stencil) -> Vec<Vec<f32>> {
    let (bins, zeros) = (rows[0].len() / channels, vec![0.0; channels]);
    let patch = |row: usize, bin: usize| {
        let taps =
            time.sources(row, rows.len()).flat_map(|row| frequency.sources(bin, bins).map(move |bin| row.zip(bin)));
        taps.flat_map(|tap| tap.map_or(&zeros[..], |(row, bin)| &rows[row][bin * channels..][..channels]))
            .copied()
            .collect()
    };
    (0..time.outputs(rows.len())).flat_map(|row| (0..frequency.outputs(bins)).map(move |bin| patch(row, bin))).collect()
}

/// A lone row has no deviation.
fn statistics(rows: &[&[f32]]) -> Vec<f32> {
    let (columns, count) = (0..rows[0].len(), rows.len() as f64);
    let values = |column: usize| rows.iter().map(move |row| f64::from(row[column]));
    let means: Vec<f64> = columns.clone().map(|column| values(column).sum::<f64>() / count).collect();
    let squares = columns.map(|column| values(column).map(|x| (x - means[column]).powi(2)).sum::<f64>());
    let deviations = squares.map(|squares| (squares / (count - 1.0).max(1.0)).sqrt());
    means.iter().copied().chain(deviations).map(|x| x as f32).collect()
}

fn gates(means: &[f32], weights: &Weights, Excitation { table, hidden, outputs }: Excitation) -> Vec<f32> {
    let layer = |x: &[f32], rows: &[f32], width: usize| -> Vec<f32> {
        let inputs = [x, &[1.0]].concat();
        let column = |output: usize| Vec::from_iter(rows[output..].iter().step_by(width).copied());
        (0..width).map(|output| dot(&inputs, &column(output)) as f32).collect()
    };
    let (first, second) = weights.table(table).split_at((means.len() + 1) * hidden);
    let squeezed: Vec<f32> = layer(means, first, hidden).into_iter().map(|x| activate(x, Activation::Relu)).collect();
    layer(&squeezed, second, outputs).into_iter().map(sigmoid).collect()
}

fn standardise(values: &[f32], norm: Norm) -> Vec<f32> {
    let count = values.len() as f64;
    let mean = values.iter().map(|&x| f64::from(x)).sum::<f64>() / count;
    let variance = values.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / count;
    values.iter().map(|&x| ((f64::from(x) - mean) / (variance + f64::from(norm.epsilon)).sqrt()) as f32).collect()
}

fn layer_norm(rows: &[&[f32]], table: &[f32], norm: Norm, activation: Activation) -> Vec<f32> {
    let (gain, bias) = table.split_at(table.len() / 2);
    let normalised = rows.iter().flat_map(|row| standardise(row, norm).into_iter().enumerate());
    normalised.map(|(column, x)| activate(x * gain[column] + bias[column], activation)).collect()
}

fn channel_norm(rows: &[&[f32]], table: &[f32], norm: Norm, activation: Activation) -> Vec<f32> {
    let width = rows[0].len();
    let mut result = vec![0.0; rows.len() * width];
    for column in 0..width {
        let values: Vec<f32> = rows.iter().map(|row| row[column]).collect();
        for (index, x) in standardise(&values, norm).into_iter().enumerate() {
            result[index * width + column] = activate(x * table[column] + table[width + column], activation);
        }
    }
    result
}

fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

/// One head's scores for rows that start with their keys.
fn scores(query: &[f32], rows: &[&[f32]], head: Range<usize>) -> Vec<f64> {
    rows.iter().map(|row| dot(&query[head.clone()], &row[head.clone()]) / (head.len() as f64).sqrt()).collect()
}

/// Each of `rows` is [keys | values]. `second` is another query and other keys, whose scores are added.
fn attend(query: &[f32], rows: &[&[f32]], heads: usize, second: Option<(&[f32], &[&[f32]])>) -> Vec<f32> {
    let (width, size) = (query.len(), query.len() / heads);
    let mut sums = vec![0.0; width];
    for (start, sums) in (0..width).step_by(size).zip(sums.chunks_mut(size)) {
        let added = second.map(|(query, keys)| scores(query, keys, start..start + size));
        let mut scores = scores(query, rows, start..start + size);
        scores.iter_mut().zip(added.into_iter().flatten()).for_each(|(score, added)| *score += added);
        let total = log_sum_exp(scores.iter().copied());
        for (row, score) in rows.iter().zip(scores) {
            let weight = (score - total).exp();
            sums.iter_mut().zip(&row[width + start..]).for_each(|(sum, &value)| *sum += weight * f64::from(value));
        }
    }
    sums.into_iter().map(|sum| sum as f32).collect()
}

fn fsmn(rows: &[&[f32]], taps: &[f32], filter: Filter) -> Vec<f32> {
    let width = taps.len() / filter.taps;
    let first = rows[0].len() - width;
    let mut result = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        for column in 0..width {
            let mut sum = f64::from(row[first + column]);
            for tap in 0..filter.taps {
                if let Some(neighbour) = (index + tap).checked_sub(filter.lookback).and_then(|index| rows.get(index)) {
                    sum += f64::from(taps[tap * width + column]) * f64::from(neighbour[first + column]);
                }
            }
            result.push(sum as f32);
        }
    }
    result
}

/// A row's log-probabilities, or NaN throughout if a logit is not finite.
pub(crate) fn log_softmax(logits: &[f32]) -> Vec<f32> {
    let finite = logits.iter().all(|logit| logit.is_finite());
    let total = if finite { log_sum_exp(logits.iter().map(|&logit| f64::from(logit))) } else { f64::NAN };
    logits.iter().map(|&logit| (f64::from(logit) - total) as f32).collect()
}

fn top_k(logits: &[f32], candidates: usize, allowed: impl Fn(usize) -> bool) -> Vec<f32> {
    let log_probabilities = log_softmax(logits);
    let mut tokens: Vec<usize> = (0..logits.len()).filter(|&token| allowed(token)).collect();
    tokens.sort_by(|&left, &right| logits[right].total_cmp(&logits[left]));
    let pairs = tokens.into_iter().map(|token| [token as f32, log_probabilities[token]]);
    pairs.chain(std::iter::repeat([0.0, f32::NEG_INFINITY])).take(candidates).flatten().collect()
}
