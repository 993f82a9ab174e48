//! Attention over a segment's own rows, and over key-value caches.

use std::f32::consts::LOG2_E;

use super::{Call, Lowering, pieces};
use crate::backend::vulkan::ALIGNMENT;
use crate::backend::vulkan::kernels::attention_tiles::AttentionTile;
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::{Access, Kernel, PORTABLE_QUERIES, SPANS};
use crate::backend::vulkan::kernels::shaders::{attention, kv_cache};
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{CacheId, CacheRows, Node, RelativePositions, Value};

/// Each part scores all the keys again, so more gain nothing.
const MAX_VALUE_PARTS: usize = 4;

impl Lowering<'_> {
    pub(super) fn attention(&mut self, node: &Node, heads: usize, positions: Option<RelativePositions>) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let head_size = target.columns / heads;
        let (kernels, span) = (self.target.kernels, SPANS[usize::from(head_size > SPANS[0])]);
        // Each head must be aligned by itself.
        let (source, target) = (source.in_groups(3 * heads), target.in_groups(heads));
        let is_general = kernels.access(Kernel::Attention { span }, source.access(&target)) == Access::Any;
        let (kernel, parts, tile_queries) = match &kernels.coopmat {
            Some(tiles) if source.is_f16() && target.is_f16() && head_size <= span => {
                let tile = self.attention_tile(node, &tiles.attention, heads, span);
                (
                    Kernel::CoopAttention { tile },
                    span / tiles.attention[tile].value_span,
                    tiles.attention[tile].queries(),
                )
            }
            _ if is_general => (Kernel::Attention { span: SPANS[0] }, head_size.div_ceil(SPANS[0]), PORTABLE_QUERIES),
            _ => (Kernel::Attention { span }, head_size.div_ceil(span), PORTABLE_QUERIES),
        };
        let [query_gain, key_gain, value_gain] = self.precision(node.input).gains();
        let score_gain = LOG2_E / (head_size as f32).sqrt() / (query_gain * key_gain);
        let target_gain = self.precision(node.output).gains()[0] / value_gain;
        let max = self.max_rows(&[source, target]).next_multiple_of(tile_queries);
        let fragment_keys = match (kernel, &kernels.coopmat) {
            (Kernel::CoopAttention { .. }, Some(tiles)) => tiles.fragment.n,
            _ => 0,
        };
        let groups: Vec<_> = match positions {
            None => self.segment_groups(node).into_iter().map(|group| (group, None)).collect(),
            Some(_) => {
                self.position_groups(node, heads).into_iter().map(|(group, scores)| (group, Some(scores))).collect()
            }
        };
        for (group, scores) in groups {
            if let Some((positions, scores)) = positions.zip(scores) {
                self.position_scores(node, (heads, positions), (&group, scores), fragment_keys);
            }
            // Only a segment that is too much work by itself is divided here.
            for queries in pieces(group.longest, max) {
                let dispatch = self.push(Call {
                    kernel,
                    weight: None,
                    source: source.slice(&group.rows),
                    target: target.slice(&group.rows),
                    side: Some(group.table.clone()),
                    arguments: &attention::Arguments {
                        heads,
                        head_size,
                        first_query: queries.start,
                        score_gain,
                        target_gain,
                        has_positions: positions.is_some(),
                    }
                    .words(),
                    grid: [queries.len().div_ceil(tile_queries), heads * parts, group.count],
                    rows: group.rows.len() * queries.len() / group.longest,
                });
                if let Some(scores) = scores {
                    dispatch.windows[3] = scores.window();
                }
            }
        }
    }

    /// The one with the most work that still gives most cores some.
    fn attention_tile(&self, node: &Node, tiles: &[AttentionTile], heads: usize, span: usize) -> usize {
        let sizes: Vec<_> = (0..tiles.len()).filter(|&index| tiles[index].span == span).collect();
        let fills = |&index: &usize| {
            let segments = self.graph.segments(node.input).iter();
            let blocks = segments.map(|segment| segment.len().div_ceil(tiles[index].queries())).sum::<usize>();
            heads * blocks * tiles[index].split_keys >= self.target.info.cores
        };
        let size = self.target.forced_tile.or_else(|| sizes.iter().position(fills));
        sizes[size.unwrap_or(usize::MAX).min(sizes.len() - 1)]
    }

    pub(super) fn cache_write(&mut self, node: &Node, cache: CacheId, places: Value) {
        let shape = self.graph.weights().cache(cache);
        let (x, places) = (self.matrix(node.input).last_columns(2 * shape.width()), self.matrix(places));
        for rows in pieces(x.rows, self.max_rows(&[x])) {
            let (x, places) = (x.slice(&rows), places.slice(&rows));
            self.push(Call {
                kernel: Kernel::CacheWrite,
                weight: Some(Weight::Cache(cache)),
                source: x,
                target: x,
                side: Some(places.window()),
                arguments: &self.cache_arguments(cache, places).words(),
                grid: [rows.len().div_ceil(8), 2 * shape.heads, 1],
                rows: rows.len(),
            });
        }
    }

    /// With `scored_heads`, gives those heads' scores instead.
    pub(super) fn cached_attention(&mut self, node: &Node, cache: CacheId, keys: CacheRows, scored_heads: u32) {
        let (source, target, entries) = (self.matrix(node.input), self.matrix(node.output), self.matrix(keys.value()));
        for rows in pieces(source.rows, self.max_rows(&[source, target, entries])) {
            let arguments = kv_cache::Arguments {
                entries_are_lists: matches!(keys, CacheRows::List(_)),
                scored_heads: scored_heads as usize,
                target_gain: self.precision(node.output).gains()[0],
                ..self.cache_arguments(cache, entries.slice(&rows))
            };
            let heads = if scored_heads == 0 { arguments.heads } else { scored_heads.count_ones() as usize };
            let has_cores = |parts: usize| {
                self.target.forced_tile.map_or(rows.len() * heads * parts <= self.target.info.cores, |size| size > 0)
            };
            let divides =
                |&parts: &usize| scored_heads == 0 && arguments.octets.is_multiple_of(parts) && has_cores(parts);
            let parts = (2..=MAX_VALUE_PARTS).rfind(divides).unwrap_or(1);
            self.push(Call {
                kernel: Kernel::KvAttention,
                weight: Some(Weight::Cache(cache)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: Some(entries.slice(&rows).window()),
                arguments: &arguments.words(),
                grid: [rows.len(), heads, parts],
                rows: rows.len(),
            });
        }
    }

    fn cache_arguments(&self, cache: CacheId, entries: Matrix) -> kv_cache::Arguments {
        let shape = self.graph.weights().cache(cache);
        kv_cache::Arguments {
            rows: entries.rows,
            heads: shape.heads,
            octets: shape.head_size / 8,
            cache_rows: shape.rows(self.target.weights.slots),
            first_entry: entries.start % ALIGNMENT / size_of::<f32>(),
            entry_stride: entries.stride,
            entries_are_lists: false,
            scored_heads: 0,
            score_columns: shape.slot_rows,
            target_gain: 1.0,
        }
    }
}
