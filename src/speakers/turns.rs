//! Decides who speaks at each step of a stretch, so that speakers change seldom, and in pauses where they can.

use std::ops::Range;

use super::Span;
use super::embedding::{Embedding, best};
use super::stretch::{STEP_FRAMES, Stretch};
use crate::audio::features::FRAME_SHIFT;
use crate::decode::seconds;

/// What a change of speaker must gain in a pause, and in full speech. A gain is similarity times seconds.
const CHANGE_COSTS: (f32, f32) = (0.03, 0.13);

/// They cover the stretch.
pub(super) fn within(stretch: &Stretch, centres: &[Embedding]) -> Vec<Span> {
    let step_seconds = seconds((STEP_FRAMES * FRAME_SHIFT) as u64);
    let middles: Vec<f32> = stretch.windows().map(|window| (window.start + window.end) as f32 / 2.0).collect();
    let similarities = |window: &Embedding| Vec::from_iter(centres.iter().map(|centre| centre.similarity(window)));
    let similarities: Vec<_> = stretch.embeddings.iter().map(similarities).collect();
    let steps = stretch.activity.iter().enumerate().map(|(step, activity)| {
        let frame = (step as f32 + 0.5) * STEP_FRAMES as f32;
        let after = middles.partition_point(|&middle| middle < frame).min(middles.len() - 1);
        let before = after.saturating_sub(1);
        let share = ((frame - middles[before]) / (middles[after] - middles[before]).max(1.0)).clamp(0.0, 1.0);
        let pairs = similarities[before].iter().zip(&similarities[after]);
        let gains = pairs.map(|(before, after)| (before + share * (after - before)) * step_seconds as f32);
        (CHANGE_COSTS.0 + activity * (CHANGE_COSTS.1 - CHANGE_COSTS.0), gains.collect())
    });
    let time = |step: usize| match step == stretch.activity.len() {
        true => stretch.time.end,
        false => stretch.time.start + step as f64 * step_seconds,
    };
    best_runs(steps)
        .into_iter()
        .map(|(speaker, run)| Span { start: time(run.start), end: time(run.end), speaker })
        .collect()
}

/// The Viterbi search. Each step has the cost of a change before it, and a gain for each choice. Gives each run of
/// one choice, with its steps.
pub(super) fn best_runs(steps: impl Iterator<Item = (f32, Vec<f32>)>) -> Vec<(usize, Range<usize>)> {
    // The history has the leader before each step, and where its last run starts.
    let (mut totals, mut starts, mut history) = (Vec::new(), Vec::new(), Vec::new());
    for (step, (cost, gains)) in steps.enumerate() {
        totals.resize(gains.len(), 0.0f32);
        starts.resize(gains.len(), 0);
        let leader = best(totals.iter().copied());
        history.push((leader, starts[leader]));
        let changed = totals[leader] - cost;
        for ((total, start), gain) in totals.iter_mut().zip(&mut starts).zip(gains) {
            if changed > *total {
                (*total, *start) = (changed, step);
            }
            *total += gain;
        }
    }
    let (mut end, mut runs) = (history.len(), Vec::new());
    let winner = best(totals);
    history.push((winner, starts.get(winner).copied().unwrap_or(0)));
    while end > 0 {
        let (choice, start) = history[end];
        runs.push((choice, start..end));
        end = start;
    }
    runs.reverse();
    runs
}
