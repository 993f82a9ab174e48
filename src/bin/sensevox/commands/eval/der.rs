//! The diarization error rate (DER): speech that is missed, falsely detected or given to the wrong speaker.
//!
//! Overlapping speech is scored, and the speakers are paired one to one so that the error is least.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pathfinding::prelude::{Matrix, kuhn_munkres};
use serde::Serialize;

/// The seconds on each side of a reference's edges that are not scored.
const COLLAR: f64 = 0.25;
/// The pairing is found in whole numbers.
const TICKS_PER_SECOND: f64 = 1e6;

pub type Turn = (Range<f64>, String);

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Errors {
    pub error_seconds: f64,
    pub speech_seconds: f64,
}

/// What starts and stops as time passes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Track {
    Collar,
    Reference(usize),
    Found(usize),
}

pub fn speakers(turns: &[Turn]) -> Vec<&str> {
    Vec::from_iter(BTreeSet::from_iter(turns.iter().map(|(_, speaker)| speaker.as_str())))
}

impl Errors {
    pub fn of(reference: &[Turn], found: &[Turn]) -> Self {
        let (mut spans, mut max_speakers) = (Vec::new(), 1);
        for (turns, track) in [(reference, Track::Reference as fn(_) -> _), (found, Track::Found)] {
            let names = speakers(turns);
            let index = |speaker: &str| names.partition_point(|&name| name < speaker);
            spans.extend(turns.iter().map(|(time, speaker)| (time.clone(), track(index(speaker)))));
            max_speakers = max_speakers.max(names.len());
        }
        let edges = reference.iter().flat_map(|(time, _)| [time.start, time.end]);
        spans.extend(edges.map(|edge| (edge - COLLAR..edge + COLLAR, Track::Collar)));
        let mut events =
            Vec::from_iter(spans.iter().flat_map(|(time, track)| [(time.start, *track, 1), (time.end, *track, -1)]));
        events.sort_by(|one, other| one.0.total_cmp(&other.0));

        let (mut errors, mut open) = (Self::default(), BTreeMap::new());
        let mut together = Matrix::new_square(max_speakers, 0.0);
        for (&(start, track, change), &(end, ..)) in events.iter().zip(events.iter().skip(1)) {
            *open.entry(track).or_insert(0) += change;
            open.retain(|_, count| *count != 0);
            if open.contains_key(&Track::Collar) {
                continue;
            }
            let truth =
                open.keys().filter_map(|track| if let Track::Reference(own) = track { Some(*own) } else { None });
            let guesses = open.keys().filter_map(|track| if let Track::Found(own) = track { Some(*own) } else { None });
            errors.speech_seconds += (end - start) * truth.clone().count() as f64;
            errors.error_seconds += (end - start) * truth.clone().count().max(guesses.clone().count()) as f64;
            for pair in truth.flat_map(|speaker| guesses.clone().map(move |guess| (speaker, guess))) {
                together[pair] += end - start;
            }
        }
        let (_, partners) = kuhn_munkres(&together.clone().map(|seconds| (seconds * TICKS_PER_SECOND) as i64));
        let agreed: f64 = partners.into_iter().enumerate().map(|pair| together[pair]).sum();
        Self { error_seconds: (errors.error_seconds - agreed).max(0.0), ..errors }
    }

    /// `None` where the reference has no speech.
    pub fn rate(self) -> Option<f64> {
        (self.speech_seconds > 0.0).then(|| self.error_seconds / self.speech_seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(reference: &[(f64, f64, &str)], found: &[(f64, f64, &str)]) -> [f64; 2] {
        let turns =
            |turns: &[(f64, f64, &str)]| Vec::from_iter(turns.iter().map(|turn| (turn.0..turn.1, turn.2.into())));
        let errors = Errors::of(&turns(reference), &turns(found));
        [errors.error_seconds, errors.speech_seconds]
    }

    #[test]
    fn missed_false_and_overlapping_speech_counts_outside_the_collars() {
        assert_eq!(errors(&[(1.0, 5.0, "a")], &[(0.8, 5.2, "x")]), [0.0, 3.5]);
        assert_eq!(errors(&[(1.0, 5.0, "a")], &[(2.0, 7.0, "x")]), [0.75 + 1.75, 3.5]);
        assert_eq!(errors(&[(0.0, 9.0, "a"), (3.0, 5.0, "b")], &[(0.0, 9.0, "x")]), [1.5, 9.0]);
        assert_eq!(errors(&[], &[(0.0, 2.0, "x")]), [2.0, 0.0]);
        assert_eq!(errors(&[], &[]), [0.0, 0.0]);
    }

    #[test]
    fn the_pairing_is_the_best_and_not_the_greediest() {
        let reference = [(-0.25, 9.25, "a"), (19.75, 24.25, "b")];
        assert_eq!(errors(&reference, &[(0.0, 5.0, "x"), (5.0, 9.0, "y"), (20.0, 24.0, "x")]), [5.0, 13.0]);
    }
}
