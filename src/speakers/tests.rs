//! Made-up embeddings, spread as CAM++'s are, through the whole of the labelling.

use std::ops::RangeInclusive;

use super::split::by_speaker;
use super::*;
use crate::Word;
use crate::segment::Activity;
use crate::testing::{POOL, noise};

const SIZE: usize = 192;

/// One speaker's windows have a similarity of 0.55, and two speakers' of 0, unless `shared` draws them all together.
#[derive(Default)]
struct Recording {
    stretches: Vec<Stretch>,
    shared: f32,
    channel: Option<usize>,
    seed: u64,
}

impl Recording {
    fn embedding(&mut self, speaker: u64) -> Embedding {
        self.seed += 1;
        let parts = noise(speaker << 40).zip(noise(!0 << 20)).zip(noise(self.seed << 8 | 1));
        Embedding::new(&Vec::from_iter(
            parts.take(SIZE).map(|((own, line), rest)| own + self.shared * line + 0.9 * rest),
        ))
    }

    /// Adds a stretch, a second after the last, with a window for each of these speakers.
    fn say(&mut self, speakers: &[u64]) -> &mut Self {
        self.say_after(1.0, speakers)
    }

    fn say_after(&mut self, pause: f64, speakers: &[u64]) -> &mut Self {
        let start = self.stretches.last().map_or(0, |last| ((last.time.end + pause) * 16_000.0) as u64);
        let stretch = Stretch::new(self.channel, start..start + 160 * (50 + 100 * speakers.len() as u64) - 80);
        let embeddings = speakers.iter().map(|&speaker| self.embedding(speaker + 1)).collect();
        self.stretches.push(Stretch { embeddings, ..stretch });
        self
    }

    fn of_turns(turns: impl IntoIterator<Item = (u64, usize)>) -> Self {
        let mut recording = Self::default();
        turns.into_iter().for_each(|(speaker, windows)| _ = recording.say(&vec![speaker; windows]));
        recording
    }

    fn diarize(&self, count: RangeInclusive<usize>, voices: &[Voice]) -> Diarized {
        diarize(&self.stretches, Vec::new(), &Expected { count, voices: voices.to_vec() }, &POOL)
    }

    /// The turns' labels, with only the number of those that have one.
    fn labels(&self, count: RangeInclusive<usize>, voices: &[Voice]) -> String {
        let turns = self.diarize(count, voices).turns;
        Vec::from_iter(turns.iter().map(|turn| turn.speaker.trim_start_matches("Speaker "))).join(" ")
    }
}

const ANY: RangeInclusive<usize> = 1..=usize::MAX;

fn voice(name: &str, speaker: u64) -> Voice {
    learn_voice(name, &Recording { seed: 1 << 20, ..Recording::default() }.say(&[speaker; 6]).stretches, &POOL).unwrap()
}

#[test]
fn speakers_are_counted_and_numbered_as_they_first_speak() {
    assert_eq!(Recording::of_turns([(7, 5), (2, 30), (7, 2), (4, 6), (2, 1)]).labels(ANY, &[]), "1 2 1 3 2");
    assert_eq!(Recording::of_turns([(3, 30), (3, 9), (3, 1)]).labels(ANY, &[]), "1 1 1");
    assert_eq!(Recording::of_turns([(3, 1)]).labels(ANY, &[]), "1");
    assert_eq!(Recording::default().labels(2..=2, &[]), "");
}

#[test]
fn voices_that_a_telephone_line_makes_alike_are_still_told_apart() {
    let mut call = Recording { shared: 1.0, ..Recording::default() };
    (0..6).for_each(|turn| _ = call.say(&[turn % 2; 8]));
    assert!(call.embedding(1).similarity(&call.embedding(2)) > 0.28);
    assert_eq!(call.labels(ANY, &[]), "1 2 1 2 1 2");
}

#[test]
fn a_change_within_a_stretch_goes_to_the_nearest_pause() {
    let mut recording = Recording::default();
    recording.say(&[[0; 6], [1; 6]].concat());
    let change = |recording: &Recording| recording.diarize(ANY, &[]).turns[1].start;
    assert!((change(&recording) - 6.24).abs() < 0.15, "{}", change(&recording));
    recording.stretches[0].loudness[128] = 0.0;
    assert!((change(&recording) - 6.4).abs() < 1e-6, "{}", change(&recording));
}

#[test]
fn a_given_number_is_kept_and_spent_on_those_who_speak_most() {
    let recording = Recording::of_turns([(0, 30), (1, 30), (2, 4), (0, 9)]);
    assert_eq!(recording.labels(2..=5, &[]), "1 2 3 1");
    assert_eq!(recording.labels(1..=1, &[]), "1 1 1 1");
    assert!(["1 2 1 1", "1 2 2 1"].contains(&&recording.labels(2..=2, &[])[..]));
    let brief = Recording::of_turns([(0, 2), (1, 1)]);
    assert_eq!([brief.labels(ANY, &[]), brief.labels(2..=2, &[])], ["1 1", "1 2"]);
    let Diarized { turns, warnings, .. } = Recording::of_turns([(0, 1), (1, 1)]).diarize(5..=5, &[]);
    assert_eq!((turns.len(), warnings.len()), (2, 1));
    assert_eq!(warnings[0].message, "5 speakers were asked for, but only 2 could be told apart");
}

#[test]
fn known_voices_get_their_names_and_strangers_the_numbers_that_are_left() {
    let recording = Recording::of_turns([(0, 8), (1, 8), (2, 8), (1, 3)]);
    assert_eq!(recording.labels(ANY, &[voice("Ada", 1), voice("Absent", 9)]), "1 Ada 2 Ada");
    assert_eq!(recording.labels(ANY, &[voice("Speaker 1", 2)]), "2 3 1 3");
    assert_eq!(recording.labels(ANY, &[voice("Ada", 9), voice("Ada", 0)]), "Ada 1 2 1");
    assert_eq!(recording.labels(ANY, &[voice("Ada", 0), voice("Ada", 2), voice("Speaker_1", 9)]), "Ada 2 Ada 2");
    let error = learn_voice("Ada", &[], &POOL).unwrap_err();
    assert!(error.to_string().contains("no speech"), "{error}");
}

#[test]
fn one_who_says_little_is_found_by_being_unlike_known_or_missing() {
    assert_eq!(Recording::of_turns([(0, 40), (1, 3), (0, 40)]).labels(ANY, &[]), "1 2 1");
    let recording = Recording::of_turns([(0, 40), (1, 1), (0, 40)]);
    assert_eq!(recording.labels(ANY, &[]), "1 1 1");
    assert_eq!(recording.labels(2..=2, &[]), "1 2 1");
    assert_eq!(recording.labels(ANY, &[voice("Ada", 0), voice("Bob", 1)]), "Ada Bob Ada");
    assert_eq!(recording.labels(ANY, &[voice("Ada", 0), voice("Bob", 9)]), "Ada 1 Ada");
}

#[test]
fn a_reply_inside_a_turn_is_a_turn_of_the_one_whom_it_sounds_like() {
    let mut recording = Recording::of_turns([(1, 8), (2, 8), (0, 8)]);
    recording.say_after(0.0, &[1]).stretches[3].is_overlap = true;
    recording.say_after(0.0, &[0; 4]);
    assert_eq!(recording.labels(ANY, &[]), "1 2 3 1");
    let turns = recording.diarize(ANY, &[]).turns;
    assert!(turns[2].start < turns[3].start && turns[3].end < turns[2].end, "{turns:?}");
}

#[test]
fn the_text_opens_with_the_first_speaker_and_words_without_a_voice_go_to_the_nearest() {
    let said = |start: f64| Segment { start, end: start + 0.5, text: "Yes.".into(), ..Segment::default() };
    let labelled = |stretches: &[Stretch]| {
        let found = diarize(stretches, vec![said(12.0), said(30.0)], &Expected { count: ANY, voices: vec![] }, &POOL);
        assert!(found.segments.iter().all(|segment| segment.speaker.as_deref() == Some("Speaker 1")));
        Vec::from_iter(found.turns.iter().map(|turn| format!("{} at {:.0}", turn.speaker, turn.end)))
    };
    let recording = Recording::of_turns([(0, 8), (1, 8)]);
    assert_eq!(labelled(&recording.stretches), ["Speaker 2 at 8", "Speaker 1 at 18"]);
    assert_eq!(labelled(&[]), ["Speaker 1 at 12", "Speaker 1 at 30"]);
}

/// Nobody, one person, another, both, and the first again, until 23 s. Every other window numbers them the other way.
#[test]
fn the_tracker_cuts_at_changes_and_overlap_and_gives_each_stretch_its_samples() {
    let activity = |frame: usize, swaps: bool| {
        let one = |speaker: usize| std::array::from_fn(|own| f32::from(own == speaker ^ usize::from(swaps)));
        match frame {
            ..100 | 400..420 | 1500..1600 => Activity { nobody: 1.0, ..Activity::default() },
            700..1200 => Activity { alone: one(1), ..Activity::default() },
            1200..1300 => Activity { overlap: 1.0, ..Activity::default() },
            _ => Activity { alone: one(0), ..Activity::default() },
        }
    };
    let (mut tracker, mut found, mut swaps) = (Tracker::new(None, 16_000), Vec::new(), false);
    for second in 0..23 {
        tracker.extend(&[second as f32; 16_000]);
        while let Some(frames) = tracker.next_window(second == 22) {
            swaps = !swaps;
            found.extend(tracker.add(frames.start, frames.map(|frame| activity(frame, swaps)).collect()));
        }
    }
    found.extend(tracker.finish());
    let summary = found.iter().map(|(stretch, samples)| {
        assert_eq!(samples.len() as f64, stretch.seconds() * 16_000.0);
        (stretch.time.start, stretch.time.end, stretch.is_overlap, samples[0])
    });
    let expected = [
        (2.0, 8.0, false, 1.0),
        (8.0, 13.0, false, 7.0),
        (13.0, 14.0, true, 12.0),
        (14.0, 16.0, false, 13.0),
        (17.0, 24.0, false, 16.0),
    ];
    assert_eq!(Vec::from_iter(summary), expected);
    let contrast = |one: usize, other: usize| found[one].0.sightings.contrast(&found[other].0.sightings).strength();
    assert!(contrast(0, 1) > 0.9 && contrast(0, 3) == 0.0);
}

#[test]
fn each_channel_has_its_own_speakers() {
    let mut recording = Recording::default();
    for (channel, speaker) in [(1, 0), (0, 0), (1, 5), (0, 0)] {
        recording.channel = Some(channel);
        recording.say(&[speaker; 6]);
    }
    assert_eq!(recording.labels(ANY, &[]), "1 2 3 2");
    assert_eq!(recording.labels(1..=1, &[voice("Ada", 9)]), "1 2 1 2");
}

/// The last speaker has only a quarter of a minute, across two blocks.
#[test]
fn ten_hours_of_eight_speakers_come_out_right() {
    let speaker = |turn: u64| if (1842..=1843).contains(&turn) { 7 } else { (turn + turn / 5) % 7 };
    let turns = Recording::of_turns((0..4800).map(|turn| (speaker(turn), 10))).diarize(ANY, &[]).turns;
    assert_eq!(turns.len(), 4800);
    let pairs: std::collections::BTreeSet<_> =
        (0..).zip(&turns).map(|(turn, own)| (speaker(turn), &own.speaker)).collect();
    let labels: std::collections::BTreeSet<_> = pairs.iter().map(|(_, label)| label).collect();
    assert_eq!([pairs.len(), labels.len()], [8, 8]);
}

/// Each word takes 0.3 s. The speaker changes at the given times.
fn parts(text: &str, words: &[&str], changes: &[f64]) -> Vec<String> {
    let word = |(index, text): (usize, &&str)| Word {
        text: text.to_string(),
        start: 0.3 * index as f64,
        end: 0.3 * (index + 1) as f64,
        probability: 1.0,
    };
    let (end, words) = (0.3 * words.len() as f64, Vec::from_iter(words.iter().enumerate().map(word)));
    let edges = [&[0.0], changes, &[end]].concat();
    let spans =
        edges.windows(2).enumerate().map(|(turn, edges)| Span { start: edges[0], end: edges[1], speaker: turn % 2 });
    let segment = Segment { end, text: text.into(), words: words.clone(), ..Segment::default() };
    let parts = by_speaker(segment, &Vec::from_iter(spans));
    assert_eq!(Vec::from_iter(parts.iter().flat_map(|(_, part)| part.words.clone())), words);
    assert!(parts.windows(2).all(|pair| pair[0].1.end == pair[1].1.start) && parts[parts.len() - 1].1.end == end);
    parts.into_iter().map(|(speaker, part)| format!("{}: {}", ["A", "B"][speaker], part.text)).collect()
}

#[test]
fn a_segment_is_split_at_a_word_and_at_a_sentence_if_one_ends_nearby() {
    let split = |text: &str, changes| parts(text, &Vec::from_iter(text.split(' ')), changes);
    assert_eq!(split("is it you it is me again", &[0.95]), ["A: is it you", "B: it is me again"]);
    assert_eq!(split("Is it you? It is me again.", &[1.25]), ["A: Is it you?", "B: It is me again."]);
    assert_eq!(split("Is it Dr. Who or is it not?", &[1.2]), ["A: Is it Dr. Who", "B: or is it not?"]);
    assert_eq!(split("So it is all mine.", &[0.3]), ["B: So it is all mine."]);
    assert_eq!(split("It is. Is it? Yes, it is.", &[0.6, 1.2]), ["A: It is.", "B: Is it?", "A: Yes, it is."]);
}

#[test]
fn a_split_keeps_the_text_as_it_was_written() {
    let words = ["好", "吗？", "“用", "GPU", "吧”"];
    assert_eq!(parts("<|zh|>好吗？“用GPU吧”", &words, &[0.6]), ["A: <|zh|>好吗？", "B: “用GPU吧”"]);
    assert_eq!(parts("24 7 19", &words, &[0.6]), ["B: 24 7 19"]);
    assert_eq!(parts("", &[], &[]).len(), 1);
}
