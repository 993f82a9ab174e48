//! Agglomerative clustering of a few hundred clusters, each of which is only a sum and a count.

use super::embedding::{Embedding, best, dot};

#[derive(Clone)]
pub(super) struct Cluster {
    sum: Vec<f32>,
    pub size: usize,
}

/// What a rule knows of two clusters.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub sizes: [usize; 2],
    /// The mean cosine between a member of one and a member of the other: average linkage.
    pub similarity: f32,
    /// Between their means, squared.
    distance: f32,
}

impl Cluster {
    pub fn of(embedding: &Embedding) -> Self {
        Self { sum: embedding.values().to_vec(), size: 1 }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.sum.iter_mut().zip(&other.sum).for_each(|(sum, term)| *sum += term);
        self.size += other.size;
    }

    /// As in a [`Pair`].
    pub fn similarity(&self, other: &Self) -> f32 {
        dot(&self.sum, &other.sum) / (self.size as f32 * other.size as f32)
    }

    pub fn centre(&self) -> Embedding {
        Embedding::new(&self.sum)
    }
}

impl Pair {
    /// What merging them adds to the scatter: Ward's linkage.
    pub fn added_scatter(self) -> f32 {
        let [one, other] = self.sizes.map(|size| size as f32);
        one * other / (one + other) * self.distance
    }
}

/// Merges the pair with the highest `merit`, until `min` are left or no pair has any. Gives the largest first.
pub(super) fn agglomerate(clusters: Vec<Cluster>, min: usize, merit: impl Fn(Pair) -> Option<f32>) -> Vec<Cluster> {
    let count = clusters.len();
    let mut products = vec![vec![0.0; count]; count];
    for (one, other) in (0..count).flat_map(|one| (0..=one).map(move |other| (one, other))) {
        products[one][other] = dot(&clusters[one].sum, &clusters[other].sum);
        products[other][one] = products[one][other];
    }
    let mut state = State { clusters, products, merit };
    let mut partners: Vec<_> = (0..count).map(|one| state.partner(one)).collect();
    for _ in min.max(1)..count {
        let kept = best(partners.iter().map(|&(_, merit)| merit));
        let (gone, f32::MIN..) = partners[kept] else { break };
        state.merge(kept, gone);
        for (one, partner) in partners.iter_mut().enumerate() {
            if [one, partner.0].iter().any(|index| [kept, gone].contains(index)) {
                *partner = state.partner(one);
            } else if state.merit(one, kept) > partner.1 {
                *partner = (kept, state.merit(one, kept));
            }
        }
    }
    state.clusters.retain(|cluster| cluster.size > 0);
    state.clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.size));
    state.clusters
}

struct State<Merit> {
    /// One that has been absorbed has no size.
    clusters: Vec<Cluster>,
    /// Of each two sums.
    products: Vec<Vec<f32>>,
    merit: Merit,
}

impl<Merit: Fn(Pair) -> Option<f32>> State<Merit> {
    fn merit(&self, one: usize, other: usize) -> f32 {
        let size = |index: usize| self.clusters[index].size;
        if one == other || size(one) == 0 || size(other) == 0 {
            return f32::NEG_INFINITY;
        }
        let mean = |one: usize, other: usize| self.products[one][other] / (size(one) as f32 * size(other) as f32);
        let distance = mean(one, one) + mean(other, other) - 2.0 * mean(one, other);
        let pair = Pair { sizes: [size(one), size(other)], similarity: mean(one, other), distance };
        (self.merit)(pair).unwrap_or(f32::NEG_INFINITY)
    }

    /// The best, with its merit. A cluster that has none names itself.
    fn partner(&self, one: usize) -> (usize, f32) {
        let merits = (0..self.clusters.len()).map(|other| (other, self.merit(one, other)));
        merits.fold((one, f32::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
    }

    fn merge(&mut self, kept: usize, gone: usize) {
        let absorbed = std::mem::replace(&mut self.clusters[gone], Cluster { sum: Vec::new(), size: 0 });
        self.clusters[kept].absorb(&absorbed);
        self.products.iter_mut().for_each(|row| row[kept] += row[gone]);
        for other in 0..self.clusters.len() {
            self.products[kept][other] += self.products[gone][other];
        }
    }
}
