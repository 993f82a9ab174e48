//! Places a graph's values in one block of memory, reusing the space of those that are no longer needed.

use std::ops::Range;

use super::{Graph, Node, Value};

/// Vulkan's largest permitted alignment of a binding, and a whole number of cache lines.
const ALIGNMENT: usize = 256;

/// Byte offsets. Values that are alive together never overlap, except an output and the input that it overwrites.
pub(crate) struct Arena {
    pub bytes: usize,
    values: Vec<usize>,
    scratch: Vec<usize>,
}

impl Arena {
    /// `scratch_bytes` is the space that a node needs only while it runs.
    pub(crate) fn plan(
        graph: &Graph,
        value_bytes: impl Fn(Value) -> usize,
        scratch_bytes: impl Fn(&Node) -> usize,
    ) -> Self {
        let mut last_use = vec![0; graph.shapes.len()];
        for (step, node) in graph.nodes.iter().enumerate() {
            node.inputs().for_each(|value| last_use[value.0] = step);
        }
        graph.outputs.iter().for_each(|value| last_use[value.0] = usize::MAX);
        if let Some(repeat) = graph.repeat {
            // Values are numbered as they are made, and what a loop starts from is needed in every round.
            let body = &graph.nodes[repeat.first_step..];
            let earlier = body.iter().flat_map(Node::inputs).filter(|value| value.0 < body[0].output.0);
            earlier.for_each(|value| last_use[value.0] = usize::MAX);
        }

        let mut space = Space::default();
        let mut values = vec![0; graph.shapes.len()];
        for &input in &graph.inputs {
            values[input.0] = space.take(value_bytes(input), last_use[input.0]);
        }
        let mut scratch = Vec::with_capacity(graph.nodes.len());
        for (step, node) in graph.nodes.iter().enumerate() {
            let until = last_use[node.output.0].max(step);
            values[node.output.0] = match node.overwrites() {
                Some(taken) => space.prolong(values[taken.0], until),
                None => space.take(value_bytes(node.output), until),
            };
            let bytes = scratch_bytes(node);
            scratch.push(if bytes > 0 { space.take(bytes, step) } else { 0 });
            space.held.retain(|(_, until)| *until > step);
        }
        Self { bytes: space.peak, values, scratch }
    }

    pub(crate) fn value(&self, value: Value) -> usize {
        self.values[value.0]
    }

    pub(crate) fn scratch(&self, step: usize) -> usize {
        self.scratch[step]
    }
}

#[derive(Default)]
struct Space {
    /// Ranges in address order, each with the last step that needs it.
    held: Vec<(Range<usize>, usize)>,
    peak: usize,
}

impl Space {
    fn take(&mut self, bytes: usize, until: usize) -> usize {
        let bytes = bytes.max(1).next_multiple_of(ALIGNMENT);
        let (mut start, mut place) = (0, 0);
        while let Some((range, _)) = self.held.get(place).filter(|(range, _)| range.start < start + bytes) {
            start = range.end;
            place += 1;
        }
        self.held.insert(place, (start..start + bytes, until));
        self.peak = self.peak.max(start + bytes);
        start
    }

    fn prolong(&mut self, start: usize, until: usize) -> usize {
        let held = self.held.iter_mut().find(|(range, _)| range.start == start);
        let last_step = &mut held.expect("an overwritten value is alive").1;
        *last_step = until.max(*last_step);
        start
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::graph::{Activation, Builder, Norm, Weights};

    #[test]
    fn a_long_chain_needs_space_for_two_values_and_the_scratch() {
        let mut weights = Weights::default();
        let norm = Norm { table: weights.add_table("norm", vec![1.0; 128]), epsilon: 1e-5 };
        let mut builder = Builder::new(&Arc::new(weights));
        let mut x = builder.input([4], 64);
        for _ in 0..20 {
            x = builder.layer_norm(x, norm, Activation::None);
            x = builder.channel_norm(x, norm, Activation::Gelu);
        }
        let graph = builder.finish(&[x]);
        let arena = Arena::plan(&graph, |value| 4 * graph.len(value), |_| 1);
        assert_eq!(arena.bytes, 2 * 1024 + ALIGNMENT);
        for node in &graph.nodes {
            assert_eq!(arena.value(node.input) == arena.value(node.output), node.overwrites().is_some());
        }
    }
}
