//! Decides who speaks when: one speaker at each step, who changes seldom and in pauses, and two where voices overlap.

use std::ops::Range;

use super::Span;
use super::embedding::{Embedding, best};
use super::stretch::{STEP_FRAMES, Stretch};
use crate::audio::features::FRAME_SHIFT;
use crate::decode::seconds;

/// What a change of speaker must gain in a pause, and in full speech. A gain is similarity times seconds.
const CHANGE_COSTS: (f32, f32) = (0.03, 0.13);
/// An overlap's embedding is of a mixture, so it also counts for this much similarity to speak alone right beside it.
const NEARNESS: f32 = 0.3;
/// In seconds. A turn goes on through a shorter pause.
const MAX_PAUSE: f64 = 0.7;

/// They cover the stretches, in order. An overlap has two with the same time.
pub(super) fn spans(stretches: &[&Stretch], centres: &[Embedding]) -> Vec<Span> {
    let (overlaps, lone): (Vec<&Stretch>, Vec<_>) = stretches.iter().partition(|stretch| stretch.is_overlap);
    let mut spans = alone(&lone, centres);
    let mut by_speaker = vec![Vec::new(); centres.len()];
    spans.iter().for_each(|span| by_speaker[span.speaker].push(*span));
    spans.extend(overlaps.into_iter().flat_map(|overlap| together(overlap, centres, &by_speaker)));
    spans.sort_by(|one, other| one.start.total_cmp(&other.start));
    spans
}

/// Joins each speaker's spans into turns, which may overlap. Both are in order of their start.
pub(super) fn joined(spans: &[Span]) -> Vec<Span> {
    let (mut turns, mut latest) = (Vec::<Span>::new(), std::collections::BTreeMap::<usize, usize>::new());
    for span in spans {
        match latest.get(&span.speaker).map(|&index| &mut turns[index]) {
            Some(turn) if span.start - turn.end <= MAX_PAUSE => turn.end = turn.end.max(span.end),
            _ => {
                latest.insert(span.speaker, turns.len());
                turns.push(*span);
            }
        }
    }
    turns
}

fn alone(stretches: &[&Stretch], centres: &[Embedding]) -> Vec<Span> {
    let ends = std::iter::once(0.0).chain(stretches.iter().map(|stretch| stretch.time.end));
    let steps = stretches.iter().zip(ends).flat_map(|(own, end)| steps(own, (own.time.start - end) as f32, centres));
    let mut runs = best_runs(steps).into_iter().peekable();
    let (mut spans, mut first) = (Vec::new(), 0);
    for stretch in stretches {
        let end = first + stretch.loudness.len();
        let time = |step: usize| match step < end {
            true => stretch.time.start + step.saturating_sub(first) as f64 * step_seconds(),
            false => stretch.time.end,
        };
        while let Some((speaker, run)) = runs.peek().filter(|(_, run)| run.start < end) {
            spans.push(Span { start: time(run.start), end: time(run.end), speaker: *speaker });
            if runs.next_if(|(_, run)| run.end <= end).is_none() {
                break;
            }
        }
        first = end;
    }
    spans
}

fn step_seconds() -> f64 {
    seconds((STEP_FRAMES * FRAME_SHIFT) as u64)
}

/// For [`best_runs`]. A stretch without windows goes with its nearer neighbour.
fn steps(stretch: &Stretch, pause_before: f32, centres: &[Embedding]) -> impl Iterator<Item = (f32, Vec<f32>)> {
    let middles: Vec<f32> = stretch.windows().map(|window| (window.start + window.end) as f32 / 2.0).collect();
    let similarities = |window: &Embedding| Vec::from_iter(centres.iter().map(|centre| centre.similarity(window)));
    let similarities: Vec<_> = stretch.embeddings.iter().map(similarities).collect();
    stretch.loudness.iter().enumerate().map(move |(step, &loudness)| {
        let cost = match step {
            0 => CHANGE_COSTS.0 / (1.0 + pause_before),
            _ => CHANGE_COSTS.0 + loudness * (CHANGE_COSTS.1 - CHANGE_COSTS.0),
        };
        let Some(last) = middles.len().checked_sub(1) else { return (cost, vec![0.0; centres.len()]) };
        let frame = (step as f32 + 0.5) * STEP_FRAMES as f32;
        let after = middles.partition_point(|&middle| middle < frame).min(last);
        let before = after.saturating_sub(1);
        let share = ((frame - middles[before]) / (middles[after] - middles[before]).max(1.0)).clamp(0.0, 1.0);
        let pairs = similarities[before].iter().zip(&similarities[after]);
        (cost, pairs.map(|(before, after)| (before + share * (after - before)) * step_seconds() as f32).collect())
    })
}

/// The two likeliest speakers of an overlap. `alone` has each speaker's other spans.
fn together(overlap: &Stretch, centres: &[Embedding], alone: &[Vec<Span>]) -> impl Iterator<Item = Span> + use<> {
    let Range { start, end } = overlap.time;
    let score = |(centre, own): (&Embedding, &Vec<Span>)| {
        let (before, after) = own.split_at(own.partition_point(|span| span.start < start));
        let distances = [before.last().map(|span| start - span.end), after.first().map(|span| span.start - end)];
        let distance = distances.into_iter().flatten().fold(f64::INFINITY, f64::min) as f32;
        let similarity = overlap.embeddings.iter().map(|window| centre.similarity(window)).sum::<f32>();
        similarity / overlap.embeddings.len().max(1) as f32 + NEARNESS / (1.0 + distance)
    };
    let mut ranked = Vec::from_iter(centres.iter().zip(alone).map(score).enumerate());
    ranked.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    ranked.into_iter().take(2).map(move |(speaker, _)| Span { start, end, speaker })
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
