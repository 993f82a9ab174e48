//! Finds the speakers among one channel's windows, in time and memory that grow only in step with their number.

use super::Expected;
use super::embedding::{Embedding, best};
use super::linkage::{Cluster, Pair, Window, agglomerate};
use super::stretch::{Stretch, upper_quartile};
use super::voice::recognise;
use crate::pool::Pool;

/// The most clusters that are compared with each other. More are first condensed, a block at a time.
const BLOCK: usize = 512;
const CONDENSED_BLOCK: usize = BLOCK / 4;
/// The bounds of the similarity at which two clusters are one speaker.
const THRESHOLDS: (f32, f32) = (0.28, 0.5);
/// Two speakers' windows lie at least this many times as far apart as neighbouring windows do.
const SEPARATION: f32 = 1.7;
/// A cough or a "yes" is too short to tell a voice by, and would sooner cluster with its like.
const MIN_FRAMES: usize = 40;
/// A cluster under this many seconds, or this share of all, may be a mood of a larger one: a laugh, or a quotation.
const MINOR: (f32, f32) = (6.0, 0.02);
/// Two larger clusters must also be nearly as like each other as like themselves, unless they are this similar.
const COHESION_SLACK: f32 = 0.15;
const SURELY_ONE: f32 = 0.45;
/// The seconds that make a speaker: this share of them all, within these bounds. One window alone is often a laugh.
const SPEAKER_SHARE: f32 = 1.0 / 600.0;
const SPEAKER_SECONDS: (f32, f32) = (1.8, 6.0);
/// Over hours, even rare moods add up. So a cluster this similar to a larger one needs these seconds, and this share.
const ALIKE: f32 = 0.2;
const ALIKE_NEEDS: (f32, f32) = (3.0, 0.02);
/// The seconds that will do when there is another reason to look for a speaker.
const SOUGHT_SECONDS: f32 = 1.0;

/// Each speaker's centre, the most talkative first. There is at least one, if any stretch has a window.
pub(super) fn find_speakers(stretches: &[&Stretch], expected: &Expected, pool: &Pool) -> Vec<Embedding> {
    let (min, max) = (*expected.count.start(), *expected.count.end());
    let windows_of = |is_wanted: fn(&Stretch) -> bool| {
        let wanted = stretches.iter().filter(|stretch| is_wanted(stretch));
        Vec::from_iter(
            wanted.flat_map(|stretch| stretch.embeddings.iter().map(|embedding| Window { embedding, stretch })),
        )
    };
    let windows = windows_of(|stretch| stretch.frames >= MIN_FRAMES && !stretch.is_overlap);
    let windows = if windows.len() < min { windows_of(|_| true) } else { windows };
    let threshold = threshold(stretches);
    let leaves = condense(&windows, threshold, pool);
    let total: f32 = leaves.iter().map(|leaf| leaf.seconds).sum();

    let link = |minor: f32| {
        agglomerate(leaves.clone(), 1, |Pair { seconds, similarity, cohesion, .. }| {
            let needed = match seconds.iter().any(|&seconds| seconds < minor) {
                true => THRESHOLDS.0,
                false => threshold.max(SURELY_ONE.min(cohesion - COHESION_SLACK)),
            };
            (similarity >= needed).then_some(similarity)
        })
    };
    let (mut speakers, strays) = sort_out(link(MINOR.0.max(MINOR.1 * total)), total, expected);

    // One who is missing most likely said little, and otherwise sounds like another.
    let missing = min.saturating_sub(speakers.len());
    speakers.extend(strays.into_iter().filter(|stray| stray.seconds >= SOUGHT_SECONDS).take(missing));
    if speakers.len() < min {
        speakers = link(0.0).into_iter().take(min).collect();
    }
    // Ward's linkage keeps apart those who speak most, where average linkage would keep the strays.
    let force = |clusters, count| agglomerate(clusters, count, |pair| Some(-pair.added_scatter()));
    let speakers = if speakers.len() < min { force(leaves, min) } else { force(speakers, max) };
    refine(speakers, &windows)
}

/// Divides clusters, largest first, into speakers and strays. `total` is the seconds of them all.
fn sort_out(clusters: Vec<Cluster>, total: f32, expected: &Expected) -> (Vec<Cluster>, Vec<Cluster>) {
    let enough = (SPEAKER_SHARE * total).clamp(SPEAKER_SECONDS.0, SPEAKER_SECONDS.1);
    let names = recognise(&Vec::from_iter(clusters.iter().map(Cluster::centre)), &expected.voices);
    let (mut speakers, mut strays) = (Vec::<(Cluster, bool)>::new(), Vec::new());
    for (cluster, name) in clusters.into_iter().zip(names) {
        let others = speakers.iter().map(|(speaker, is_named)| (cluster.similarity(speaker), *is_named));
        let needed = match others.max_by(|one, other| one.0.total_cmp(&other.0)) {
            None => 0.0,
            _ if name.is_some() => 0.0,
            // A stray would get that name, and a wrong name is worse than none.
            Some((nearest, true)) if nearest < ALIKE => SOUGHT_SECONDS,
            Some((nearest, _)) if nearest < ALIKE => enough,
            Some(_) => ALIKE_NEEDS.0.max(ALIKE_NEEDS.1 * total),
        };
        if cluster.seconds >= needed { speakers.push((cluster, name.is_some())) } else { strays.push(cluster) }
    }
    (speakers.into_iter().map(|(speaker, _)| speaker).collect(), strays)
}

/// A telephone line makes all voices more alike, and noise makes even one less so. Windows that follow each other
/// without overlap show by how much; the most alike of them surely hold one speaker.
fn threshold(stretches: &[&Stretch]) -> f32 {
    let neighbours =
        stretches.iter().filter(|stretch| !stretch.is_overlap).flat_map(|stretch| stretch.embeddings.windows(3));
    let usual = upper_quartile(neighbours.map(|three| three[0].similarity(&three[2])).collect());
    usual.map_or(THRESHOLDS.0, |usual| (1.0 - SEPARATION * (1.0 - usual)).clamp(THRESHOLDS.0, THRESHOLDS.1))
}

/// At most a block of clusters. Where a block has too many that are unlike, the smallest are left out.
fn condense(windows: &[Window], threshold: f32, pool: &Pool) -> Vec<Cluster> {
    let leaves = |windows: &[Window]| Vec::from_iter(windows.iter().copied().map(Cluster::of));
    let shrink = |block: Vec<Cluster>| {
        let mut block =
            agglomerate(block, CONDENSED_BLOCK, |pair| Some(pair.similarity).filter(|&own| own >= threshold));
        block.truncate(CONDENSED_BLOCK);
        block
    };
    if windows.len() <= BLOCK {
        return leaves(windows);
    }
    let mut clusters = pool.map(windows.chunks(BLOCK), |block| shrink(leaves(block))).concat();
    while clusters.len() > BLOCK {
        clusters = pool.map(clusters.chunks(BLOCK), |block| shrink(block.to_vec())).concat();
    }
    clusters
}

/// One step of k-means, which takes in the windows that no speaker's cluster had.
fn refine(mut clusters: Vec<Cluster>, windows: &[Window]) -> Vec<Embedding> {
    let centres = Vec::from_iter(clusters.iter().map(Cluster::centre));
    for &window in windows {
        clusters[best(centres.iter().map(|centre| centre.similarity(window.embedding)))].absorb(&Cluster::of(window));
    }
    clusters.iter().map(Cluster::centre).collect()
}
