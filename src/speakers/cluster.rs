//! Finds the speakers among one channel's windows, in time and memory that grow only in step with their number.

use super::Expected;
use super::embedding::{Embedding, best};
use super::linkage::{Cluster, Pair, agglomerate};
use super::stretch::{Stretch, WINDOW_FRAMES, upper_quartile};
use super::voice::recognise;
use crate::pool::Pool;

/// The most clusters that are compared with each other. More are first condensed, a block at a time.
const BLOCK: usize = 512;
const CONDENSED_BLOCK: usize = BLOCK / 4;
/// The bounds of the similarity at which two clusters are one speaker.
const THRESHOLDS: (f32, f32) = (0.28, 0.5);
/// Two speakers' windows lie at least this many times as far apart as neighbouring windows do.
const SEPARATION: f32 = 1.7;
/// A cluster under this many windows, or this share of them, may be a mood of a larger one: a laugh, or a quotation.
const MINOR: (usize, f32) = (8, 0.02);
/// The windows that make a speaker: this share of them all, within these bounds.
const SPEAKER_SHARE: usize = 300;
const SPEAKER_WINDOWS: (usize, usize) = (4, 12);
/// Half as many will do, but at least this many, for a cluster that is less similar than this to every larger one.
const UNLIKE: (usize, f32) = (3, 0.15);
/// Over hours, even rare moods add up. So a cluster this similar to a larger one needs one in this many windows.
const ALIKE: (usize, f32) = (100, 0.2);

/// Each speaker's centre, the most talkative first. There is at least one, if there are any windows.
pub(super) fn find_speakers(stretches: &[&Stretch], expected: &Expected, pool: &Pool) -> Vec<Embedding> {
    let (min, max) = (*expected.count.start(), *expected.count.end());
    // A cough or a "yes" is too short to tell a voice by, and would sooner cluster with its like.
    let embeddings = |min_frames: usize| -> Vec<&Embedding> {
        stretches
            .iter()
            .filter(|stretch| stretch.frames >= min_frames)
            .flat_map(|stretch| &stretch.embeddings)
            .collect()
    };
    let windows = Some(embeddings(WINDOW_FRAMES / 2)).filter(|long| long.len() >= min);
    let windows = windows.unwrap_or_else(|| embeddings(0));
    let threshold = threshold(stretches);
    let leaves = condense(&windows, threshold, pool);

    let link = |minor: usize| {
        agglomerate(leaves.clone(), 1, |Pair { sizes, similarity, .. }| {
            let needed = if sizes.iter().any(|&size| size < minor) { THRESHOLDS.0 } else { threshold };
            (similarity >= needed).then_some(similarity)
        })
    };
    let clusters = link(MINOR.0.max((MINOR.1 * windows.len() as f32) as usize));
    let (mut speakers, strays) = sort_out(clusters, windows.len(), expected);

    // One who is missing most likely said little, and otherwise sounds like another.
    let missing = min.saturating_sub(speakers.len());
    speakers.extend(strays.into_iter().filter(|stray| stray.size > 1).take(missing));
    if speakers.len() < min {
        speakers = link(0).into_iter().take(min).collect();
    }
    // Ward's linkage keeps apart those who speak most, where average linkage would keep the strays.
    let force = |clusters, count| agglomerate(clusters, count, |pair| Some(-pair.added_scatter()));
    let speakers = if speakers.len() < min { force(leaves, min) } else { force(speakers, max) };
    refine(speakers.iter().map(Cluster::centre).collect(), &windows)
}

/// Divides clusters, largest first, into speakers and strays.
fn sort_out(clusters: Vec<Cluster>, windows: usize, expected: &Expected) -> (Vec<Cluster>, Vec<Cluster>) {
    let enough = (windows / SPEAKER_SHARE).clamp(SPEAKER_WINDOWS.0, SPEAKER_WINDOWS.1);
    let names = recognise(&Vec::from_iter(clusters.iter().map(Cluster::centre)), &expected.voices);
    let (mut speakers, mut strays) = (Vec::new(), Vec::new());
    for (cluster, name) in clusters.into_iter().zip(names) {
        let needed = match speakers.iter().map(|speaker| cluster.similarity(speaker)).fold(-1.0, f32::max) {
            nearest if nearest < UNLIKE.1 => UNLIKE.0.max(enough / 2),
            nearest if nearest < ALIKE.1 => enough,
            _ => enough.max(windows / ALIKE.0),
        };
        let is_speaker = speakers.is_empty() || name.is_some() || cluster.size >= needed;
        if is_speaker { speakers.push(cluster) } else { strays.push(cluster) }
    }
    (speakers, strays)
}

/// A telephone line makes all voices more alike, and noise makes even one less so. Windows that follow each other
/// without overlap show by how much; the most alike of them surely hold one speaker.
fn threshold(stretches: &[&Stretch]) -> f32 {
    let neighbours = stretches.iter().flat_map(|stretch| stretch.embeddings.windows(3));
    let usual = upper_quartile(neighbours.map(|three| three[0].similarity(&three[2])).collect());
    usual.map_or(THRESHOLDS.0, |usual| (1.0 - SEPARATION * (1.0 - usual)).clamp(THRESHOLDS.0, THRESHOLDS.1))
}

/// At most a block of clusters. Where a block has too many that are unlike, the smallest are left out.
fn condense(windows: &[&Embedding], threshold: f32, pool: &Pool) -> Vec<Cluster> {
    let leaves = |windows: &[&Embedding]| Vec::from_iter(windows.iter().copied().map(Cluster::of));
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
fn refine(centres: Vec<Embedding>, windows: &[&Embedding]) -> Vec<Embedding> {
    let mut clusters: Vec<_> = centres.iter().map(Cluster::of).collect();
    for window in windows {
        clusters[best(centres.iter().map(|centre| centre.similarity(window)))].absorb(&Cluster::of(window));
    }
    clusters.iter().map(Cluster::centre).collect()
}
