//! Embeddings of voices, and their arithmetic.

/// Of length one, so that a dot product is a cosine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Embedding(Box<[f32]>);

impl Embedding {
    pub(crate) fn new(values: &[f32]) -> Self {
        let inverse = dot(values, values).sqrt().max(f32::MIN_POSITIVE).recip();
        Self(values.iter().map(|value| value * inverse).collect())
    }

    pub(super) fn values(&self) -> &[f32] {
        &self.0
    }

    pub(super) fn similarity(&self, other: &Self) -> f32 {
        dot(&self.0, &other.0)
    }
}

/// With several running sums, so that it vectorises.
pub(super) fn dot(left: &[f32], right: &[f32]) -> f32 {
    const WAYS: usize = 16;
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<WAYS>(), right.as_chunks::<WAYS>());
    let mut sums = [0.0; WAYS];
    for (left, right) in left.iter().zip(right) {
        for way in 0..WAYS {
            sums[way] += left[way] * right[way];
        }
    }
    sums.into_iter().chain(left_rest.iter().zip(right_rest).map(|(left, right)| left * right)).sum()
}

/// The index of the largest score, and the first of equals.
pub(super) fn best(scores: impl IntoIterator<Item = f32>) -> usize {
    scores.into_iter().enumerate().min_by(|(_, one), (_, other)| other.total_cmp(one)).map_or(0, |(index, _)| index)
}
