//! Keeps the speakers' turns in step with segments whose speaker has been corrected.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Segment, Turn};

/// In seconds. What is left of a turn beside a segment, if it is shorter, was only the edge of that segment.
const MIN_REST: f64 = 0.5;
/// A short reply's segment reaches this far into the turn around it.
const MAX_SURROUNDING: f64 = 1.0;

/// A segment that lies mostly in another's turns, or whose speaker has none, becomes a turn and takes its time from
/// those. The segments are in order of their start.
pub(super) fn following(mut turns: Vec<Turn>, segments: &[Segment]) -> Vec<Turn> {
    turns.sort_by(|one, other| one.start.total_cmp(&other.start));
    let reaches = Vec::from_iter(turns.iter().scan(f64::MIN, |reach, turn| {
        *reach = turn.end.max(*reach);
        Some(*reach)
    }));
    let heard = BTreeSet::from_iter(turns.iter().map(|turn| turn.speaker.clone()));
    let (mut moved, mut cuts) = (Vec::new(), BTreeMap::<usize, Vec<&Segment>>::new());
    for (segment, speaker) in segments.iter().filter_map(|segment| Some((segment, segment.speaker.as_ref()?))) {
        let near = reaches.partition_point(|&reach| reach <= segment.start)
            ..turns.partition_point(|turn| turn.start < segment.end);
        let beside =
            Vec::from_iter(near.filter(|&at| turns[at].channel == segment.channel && turns[at].end > segment.start));
        let mut seconds = BTreeMap::<&String, f64>::new();
        for turn in beside.iter().map(|&at| &turns[at]) {
            *seconds.entry(&turn.speaker).or_default() += turn.end.min(segment.end) - turn.start.max(segment.start);
        }
        let own = seconds.get(speaker).copied().unwrap_or(0.0);
        let usual = seconds.into_iter().max_by(|one, other| one.1.total_cmp(&other.1));
        let former = usual.filter(|&(_, other)| other > 2.0 * own && (own == 0.0 || other > own + MAX_SURROUNDING));
        if former.is_some() || !heard.contains(speaker) {
            moved.push(Turn {
                start: segment.start,
                end: segment.end,
                channel: segment.channel,
                speaker: speaker.clone(),
            });
            let gives_way = |own: &String| own == speaker || former.is_some_and(|(former, _)| own == former);
            let taken = beside.into_iter().filter(|&at| gives_way(&turns[at].speaker));
            taken.for_each(|at| cuts.entry(at).or_default().push(segment));
        }
    }
    for (at, mut turn) in turns.into_iter().enumerate() {
        let Some(cuts) = cuts.get(&at) else {
            moved.push(turn);
            continue;
        };
        for cut in cuts {
            moved.extend((cut.start - turn.start > MIN_REST).then(|| Turn { end: cut.start, ..turn.clone() }));
            turn.start = turn.start.max(cut.end);
        }
        moved.extend((turn.end - turn.start > MIN_REST).then_some(turn));
    }
    moved.sort_by(|one, other| one.start.total_cmp(&other.start));
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_corrected_segment_moves_and_overlapping_turns_stay() {
        let turn = |start, end, speaker: &str| Turn { start, end, channel: None, speaker: speaker.into() };
        let turns = vec![turn(0.0, 10.0, "A"), turn(5.0, 5.4, "B")];
        let after = |start, end, speaker: &str| {
            following(turns.clone(), &[Segment { start, end, speaker: Some(speaker.into()), ..Segment::default() }])
        };
        assert_eq!(after(4.8, 5.8, "B"), turns);
        assert_eq!(after(11.0, 12.0, "B"), turns);
        assert_eq!(after(0.0, 10.0, "C"), [turn(0.0, 10.0, "C"), turn(5.0, 5.4, "B")]);
    }
}
