//! Agglomerative clustering of a few hundred clusters, each of which is only sums.

use super::embedding::{Embedding, best, dot};
use super::sightings::{Contrast, Sightings};
use super::stretch::Stretch;

/// The most similarity that two clusters lose where the segmentation model tells them apart.
const CONTRAST: f32 = 0.15;

/// One embedding. It stands for an equal share of its stretch.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub embedding: &'a Embedding,
    pub stretch: &'a Stretch,
}

#[derive(Clone, Default)]
pub(super) struct Cluster {
    sum: Vec<f32>,
    pub seconds: f32,
    /// Of its windows' seconds.
    squares: f32,
    sightings: Sightings,
}

/// What a rule knows of two clusters.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub seconds: [f32; 2],
    /// The mean cosine between a member of one and a member of the other (average linkage), less their contrast.
    pub similarity: f32,
    /// The mean cosine between two members of one, in the looser of them. A lone window has none.
    pub cohesion: f32,
    /// Between their means, squared.
    distance: f32,
}

impl Cluster {
    pub fn of(Window { embedding, stretch }: Window) -> Self {
        let (share, mut sightings) = (1.0 / stretch.embeddings.len() as f32, Sightings::default());
        sightings.absorb(&stretch.sightings, share);
        let seconds = share * stretch.seconds() as f32;
        Self {
            sum: embedding.values().iter().map(|value| value * seconds).collect(),
            seconds,
            squares: seconds * seconds,
            sightings,
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.sum.iter_mut().zip(&other.sum).for_each(|(sum, term)| *sum += term);
        self.seconds += other.seconds;
        self.squares += other.squares;
        self.sightings.absorb(&other.sightings, 1.0);
    }

    /// As in a [`Pair`].
    pub fn similarity(&self, other: &Self) -> f32 {
        dot(&self.sum, &other.sum) / (self.seconds * other.seconds)
            - CONTRAST * self.sightings.contrast(&other.sightings).strength()
    }

    pub fn centre(&self) -> Embedding {
        Embedding::new(&self.sum)
    }
}

impl Pair {
    /// What merging them adds to the scatter: Ward's linkage.
    pub fn added_scatter(self) -> f32 {
        let [one, other] = self.seconds;
        one * other / (one + other) * self.distance
    }
}

/// Merges the pair with the highest `merit`, until `min` are left or no pair has any. Gives the largest first.
pub(super) fn agglomerate(clusters: Vec<Cluster>, min: usize, merit: impl Fn(Pair) -> Option<f32>) -> Vec<Cluster> {
    let count = clusters.len();
    let mut products = vec![vec![(0.0, Contrast::default()); count]; count];
    for (one, other) in (0..count).flat_map(|one| (0..=one).map(move |other| (one, other))) {
        let (left, right) = (&clusters[one], &clusters[other]);
        products[one][other] = (dot(&left.sum, &right.sum), left.sightings.contrast(&right.sightings));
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
    state.clusters.retain(|cluster| cluster.seconds > 0.0);
    state.clusters.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    state.clusters
}

struct State<Merit> {
    /// One that has been absorbed has no seconds.
    clusters: Vec<Cluster>,
    /// Of each two clusters' sums, and sightings.
    products: Vec<Vec<(f32, Contrast)>>,
    merit: Merit,
}

impl<Merit: Fn(Pair) -> Option<f32>> State<Merit> {
    fn merit(&self, one: usize, other: usize) -> f32 {
        let size = |index: usize| self.clusters[index].seconds;
        if one == other || size(one) == 0.0 || size(other) == 0.0 {
            return f32::NEG_INFINITY;
        }
        let mean = |one: usize, other: usize| self.products[one][other].0 / (size(one) * size(other));
        let distance = mean(one, one) + mean(other, other) - 2.0 * mean(one, other);
        let similarity = mean(one, other) - CONTRAST * self.products[one][other].1.strength();
        let cohesion = |own: usize| {
            let squares = self.clusters[own].squares;
            (self.products[own][own].0 - squares) / (size(own) * size(own) - squares).max(0.1)
        };
        let cohesion = cohesion(one).min(cohesion(other));
        let pair = Pair { seconds: [size(one), size(other)], similarity, cohesion, distance };
        (self.merit)(pair).unwrap_or(f32::NEG_INFINITY)
    }

    /// The best, with its merit. A cluster that has none names itself.
    fn partner(&self, one: usize) -> (usize, f32) {
        let merits = (0..self.clusters.len()).map(|other| (other, self.merit(one, other)));
        merits.fold((one, f32::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
    }

    fn merge(&mut self, kept: usize, gone: usize) {
        let absorbed = std::mem::take(&mut self.clusters[gone]);
        self.clusters[kept].absorb(&absorbed);
        let sum = |(one, mut contrast): (f32, Contrast), (other, more)| {
            contrast.absorb(more);
            (one + other, contrast)
        };
        self.products.iter_mut().for_each(|row| row[kept] = sum(row[kept], row[gone]));
        for other in 0..self.clusters.len() {
            self.products[kept][other] = sum(self.products[kept][other], self.products[gone][other]);
        }
    }
}
