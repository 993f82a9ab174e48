//! A broadcaster's rules for cues, and the report of those that still break one.

use proptest::prelude::*;

use super::*;
use crate::output::{CueReport, SpeakerLabels};

/// The start, end and text of each.
fn cues(style: &Style, segments: &[Segment]) -> (Vec<(u64, u64, String)>, CueReport) {
    let mut writer = Writer::new(Vec::new(), Format::Tsv, style, "");
    segments.iter().for_each(|segment| writer.segment(segment).unwrap());
    let (tsv, report) = writer.finish_with_report(&Summary { duration: 1e4, ..Summary::default() }).unwrap();
    let row = |row: &str| {
        let cells = Vec::from_iter(row.split('\t'));
        (cells[0].parse().unwrap(), cells[1].parse().unwrap(), cells[2].to_owned())
    };
    (str::from_utf8(&tsv).unwrap().lines().skip(1).map(row).collect(), report)
}

fn said(speaker: &str, start: f64, text: &str) -> Segment {
    Segment { speaker: Some(speaker.into()), ..speech(start, text) }
}

#[test]
fn a_short_cue_joins_a_neighbour_of_the_same_speaker_or_is_reported() {
    let style = Style { min_cue_seconds: Some(1.5), min_gap: Some(0.08), ..Style::default() };
    let talk = |middle| {
        [said("A", 0.0, "Shall we begin the meeting?"), said(middle, 1.75, "Yes."), said("C", 2.5, "Then I will.")]
    };
    let (joined, report) = cues(&style, &talk("A"));
    assert_eq!(joined[0], (0, 2420, "Shall we begin the meeting? Yes.".into()));
    assert_eq!((joined.len(), report.cues, report.breaches.len()), (2, 2, 0));

    let (apart, report) = cues(&style, &talk("B"));
    assert_eq!(apart[1], (1580, 2420, "Yes.".into()));
    let breaches = Vec::from_iter(report.breaches.iter().map(|breach| (breach.limit, breach.value, breach.start)));
    assert_eq!(breaches, [("min_cue_seconds", 0.84, 1.58)]);
}

#[test]
fn labels_are_on_every_cue_at_each_change_or_nowhere() {
    let talk = [said("A", 0.0, "One. _ _ _ Two."), said("A", 5.0, "Three."), said("B", 7.0, "Four.")];
    for (speaker_labels, srt, txt) in
        [(SpeakerLabels::All, "AAAB", "AAB"), (SpeakerLabels::Change, "AB", "AB"), (SpeakerLabels::None, "", "")]
    {
        let labels = |format| {
            let text = render(format, &Style { speaker_labels, ..Style::default() }, &talk);
            String::from_iter(
                text.lines().filter_map(|line| line.strip_prefix('[').or(line.strip_prefix("<v "))?.get(..1)),
            )
        };
        assert_eq!([Format::Srt, Format::Vtt, Format::Txt].map(labels), [srt, srt, txt]);
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_speech_keeps_its_words_its_gaps_and_its_frames_and_every_other_breach_is_reported(
        talk in prop::collection::vec((0.0..1.5, "[AB]", "[a-z]{1,12}( [a-z]{1,12}){0,14}"), 1..12),
        rate in prop::sample::select(vec![24_000.0 / 1001.0, 25.0, 60.0, 1000.0]),
        (gap, shortest, cps) in (0..200_u64, 0..2000_u64, 10.0..40.0),
    ) {
        let segments = talk.iter().scan(0.0, |end, (pause, speaker, text)| {
            Some(said(speaker, *end + pause, text)).inspect(|segment| *end = segment.end)
        });
        let [min_gap, min_cue_seconds] = [gap, shortest].map(|time| Some(time as f64 / 1000.0));
        let style = Style { min_gap, min_cue_seconds, max_cps: Some(cps), frame_rate: Some(rate), ..Style::default() };
        let (cues, report) = cues(&style, &Vec::from_iter(segments));
        let words = Vec::from_iter(cues.iter().map(|cue| &cue.2[..])).join(" ");
        prop_assert_eq!(words, Vec::from_iter(talk.iter().map(|own| &own.2[..])).join(" "));
        prop_assert!(cues.is_sorted_by(|one, next| one.1 + gap <= next.0), "{cues:?}");
        let mut expected = Vec::new();
        for (start, end, text) in &cues {
            let is_on_frame = |&time: &u64| ((time as f64 * rate / 1000.0).round() * 1000.0 / rate - time as f64).abs() < 0.501;
            prop_assert!(start < end && end - start <= 7000 && is_on_frame(start) && is_on_frame(end), "{cues:?}");
            expected.extend((1000.0 * text.len() as f64 / (end - start) as f64 > cps).then_some("max_cps"));
            expected.extend((end - start < shortest).then_some("min_cue_seconds"));
        }
        prop_assert_eq!(Vec::from_iter(report.breaches.iter().map(|breach| breach.limit)), expected);
    }
}
