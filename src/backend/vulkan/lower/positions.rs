//! The scores of relative positions, from which attention starts. `shaders/position_squares.glsl` has their layout.

use std::ops::Range;

use super::precision::gain;
use super::{Call, Lowering, SegmentGroup, Target, pieces};
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::{Kernel, POSITION_TILE};
use crate::backend::vulkan::kernels::shaders::position_scores;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Graph, Node, RelativePositions};

/// Segments take turns with the scratch beyond this.
const MAX_BYTES: usize = 128 << 20;
/// For the keys past a segment's end.
const ABSENT_SCORE: f32 = -1e6;

fn floats(segments: &[Range<usize>], heads: usize) -> usize {
    segments.iter().map(|segment| heads * segment.len().next_multiple_of(POSITION_TILE).pow(2)).sum()
}

pub(super) fn scratch_bytes(graph: &Graph, node: &Node, heads: usize, target: &Target) -> usize {
    let (segments, limit) = (graph.segments(node.input), MAX_BYTES.min(target.info.limits.binding_bytes));
    let largest = segments.chunks(1).map(|segment| 4 * floats(segment, heads)).fold(0, usize::max);
    (4 * floats(segments, heads)).min(limit).max(largest)
}

impl Lowering<'_> {
    /// The groups whose scores fit the scratch, each with those scores. Its table also says where they lie.
    pub(super) fn position_groups(&mut self, node: &Node, heads: usize) -> Vec<(SegmentGroup, Matrix)> {
        let (space, mut rest) = (scratch_bytes(self.graph, node, heads, self.target), self.graph.segments(node.input));
        let groups = self.segment_groups_within(node, |segments| 4 * floats(segments, heads) <= space);
        let with_scores = |group: SegmentGroup| {
            let own = rest.split_off(..group.count).expect("the groups divide the segments");
            let places = own.iter().map(|segment| [segment.start - group.rows.start, segment.len()]);
            let starts =
                own.chunks(1).scan(0, |end, segment| Some([std::mem::replace(end, *end + floats(segment, heads)), 0]));
            let table = self.table(&Vec::from_iter(places.chain(starts).map(|entry| entry.map(|word| word as u32))));
            (SegmentGroup { table, ..group }, Matrix::new(self.scratch(), 4, 1, floats(own, heads)))
        };
        groups.into_iter().map(with_scores).collect()
    }

    /// `fragment_keys` is the width of the fragments that are to load the scores, if any are.
    pub(super) fn position_scores(
        &mut self,
        node: &Node,
        (heads, positions): (usize, RelativePositions),
        (group, scores): (&SegmentGroup, Matrix),
        fragment_keys: usize,
    ) {
        let (source, keys) = (self.matrix(node.input), self.matrix(positions.keys));
        let [query_gain, key_gain, _] = self.precision(node.input).gains();
        let (kernel, biased_gain) = match keys.is_f16() {
            true => {
                // A table's bound as a norm's is at least its peak.
                let (bias_bound, _) = self.target.weights.magnitudes.norms[positions.bias.index()];
                (Kernel::CoopPositionScores, query_gain.min(gain(bias_bound)) / 2.0)
            }
            false => (Kernel::PositionScores, 1.0),
        };
        for queries in pieces(group.longest, self.max_rows(&[source]).next_multiple_of(POSITION_TILE)) {
            self.push(Call {
                kernel,
                weight: Some(Weight::Table(positions.bias)),
                source: source.slice(&group.rows),
                target: scores,
                side: Some(group.table.clone()),
                arguments: &position_scores::Arguments {
                    heads,
                    head_size: keys.columns / heads,
                    first_query: queries.start,
                    middle: keys.rows / 2,
                    fragment_keys,
                    source_gain: biased_gain / query_gain,
                    bias_gain: biased_gain,
                    target_gain: query_gain / biased_gain * key_gain / self.precision(positions.keys).gains()[0],
                    absent_score: ABSENT_SCORE * query_gain * key_gain,
                }
                .words(),
                grid: [
                    group.longest.div_ceil(POSITION_TILE),
                    heads * queries.len().div_ceil(POSITION_TILE),
                    group.count,
                ],
                rows: group.rows.len() * queries.len() / group.longest,
            })
            .windows[3] = keys.window();
        }
    }
}
