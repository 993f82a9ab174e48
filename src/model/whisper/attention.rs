//! Where the decoder listened as it chose a token, in a byte a row: a window's worth would be megabytes as floats.

use std::sync::{Arc, LazyLock};

/// A byte counts these fractions of a nat below its head's best score.
const STEPS_PER_NAT: f32 = 16.0;
/// Adding this leaves a small number's nearest integer in the low bits, which vectorises where a cast does not.
const ROUNDER: f32 = (1 << 23) as f32;

static WEIGHTS: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|steps| (-(steps as f32) / STEPS_PER_NAT).exp()));

type Digest = Box<dyn FnOnce() -> Vec<u8> + Send>;

/// One token's cross-attention in the alignment heads. It holds on to its step's scores until it is digested.
#[derive(Clone)]
pub(super) struct Attention {
    steps: Arc<LazyLock<Vec<u8>, Digest>>,
    rows: usize,
}

impl Attention {
    /// From each layer's scores of a step that had `queries`. Of a head's `slot_rows`, the first `rows` are for audio.
    pub(super) fn new(layers: Arc<[Vec<f32>]>, [query, queries]: [usize; 2], [rows, slot_rows]: [usize; 2]) -> Self {
        let digest = move || {
            let own = layers.iter().filter_map(|layer| layer.chunks(layer.len() / queries).nth(query));
            let heads = own.flat_map(|scores| scores.chunks(slot_rows)).map(|scores| &scores[..rows]);
            let mut steps = Vec::with_capacity(heads.clone().count() * rows);
            for scores in heads {
                let best = largest(scores);
                let below = |score: &f32| (best - score) * STEPS_PER_NAT;
                steps.extend(scores.iter().map(below).map(|below| (smaller(below, 255.0) + ROUNDER).to_bits() as u8));
            }
            steps
        };
        Self { steps: Arc::new(LazyLock::new(Box::new(digest))), rows }
    }

    #[cfg(test)]
    pub(super) fn of_one_head(scores: &[f32]) -> Self {
        Self::new([scores.to_vec()].into(), [0, 1], [scores.len(); 2])
    }

    /// For a large batch this takes a good part of a step's time, so it is left until a device runs the next.
    pub(super) fn digest(&self) {
        LazyLock::force(&self.steps);
    }

    pub(super) fn heads(&self) -> usize {
        self.steps.len() / self.rows
    }

    /// A head's softmax over the rows.
    pub(super) fn weights(&self, head: usize) -> Vec<f32> {
        let (table, steps) = (&*WEIGHTS, &self.steps[head * self.rows..][..self.rows]);
        let scale = steps.iter().map(|&steps| table[usize::from(steps)]).sum::<f32>().recip();
        steps.iter().map(|&steps| table[usize::from(steps)] * scale).collect()
    }
}

fn smaller(left: f32, right: f32) -> f32 {
    if left < right { left } else { right }
}

fn largest(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let larger = |left: f32, right: f32| if left > right { left } else { right };
    let ways =
        chunks.iter().fold([f32::MIN; 16], |ways, chunk| std::array::from_fn(|way| larger(ways[way], chunk[way])));
    ways.iter().chain(rest).copied().fold(f32::MIN, larger)
}
