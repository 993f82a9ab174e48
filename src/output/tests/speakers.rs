//! Speakers in each format.

use super::{render, speech};
use crate::output::{Format, Style, Writer};
use crate::{Segment, Summary, Turn};

const ODD_NAME: &str = "<b>R&D\t\"李\" -->\n{x}";

fn said(speaker: &str, start: f64, text: &str) -> Segment {
    Segment { speaker: Some(speaker.into()), ..speech(start, text) }
}

#[test]
fn every_format_shows_the_speaker_and_a_name_stays_text() {
    let segments = [said("Speaker 1", 0.0, "Hi."), said(ODD_NAME, 1.0, "Yes.")];
    let shown = |format| render(format, &Style::default(), &segments).replace('\u{2060}', "·");
    assert_eq!(shown(Format::Txt), "[Speaker 1] Hi.\n[<b>R&D \"李\" --> {x}] Yes.\n");
    assert!(
        shown(Format::Srt)
            .ends_with("\n[Speaker 1] Hi.\n\n2\n00:00:01,000 --> 00:00:01,750\n[<·b>R&D \"李\" -·-> ❴x❵] Yes.\n\n")
    );
    assert!(shown(Format::Vtt).ends_with("\n<v &lt;b&gt;R&amp;D \"李\" --&gt; {x}>Yes.\n\n"));
    assert_eq!(
        shown(Format::Tsv),
        "start\tend\ttext\tspeaker\n0\t750\tHi.\tSpeaker 1\n1000\t1750\tYes.\t<b>R&D \"李\" --> {x}\n"
    );
    let json: serde_json::Value = serde_json::from_str(&shown(Format::Json)).unwrap();
    assert_eq!([&json["segments"][1]["speaker"], &json["segments"][1]["words"][0]["speaker"]], [ODD_NAME; 2]);
    assert_eq!(json["text"], "Hi. Yes.");
}

#[test]
fn a_channel_comes_before_its_speaker() {
    let segments = [Segment { channel: Some(1), ..said("Ada", 0.0, "Hi.") }];
    let shown = |format| render(format, &Style::default(), &segments);
    assert_eq!(shown(Format::Txt), "[ch 1] [Ada] Hi.\n");
    assert_eq!(shown(Format::Tsv), "start\tend\ttext\tchannel\tspeaker\n0\t750\tHi.\t1\tAda\n");
}

#[test]
fn one_line_names_each_change_and_a_label_counts_towards_the_width() {
    let segments = [said("A", 0.0, "One."), said("A", 1.0, "Two."), said("李明", 2.0, "a b c d e")];
    let one_line = Style { one_line: true, ..Style::default() };
    assert_eq!(render(Format::Txt, &one_line, &segments), "[A] One. Two. [李明] a b c d e\n");
    let narrow = Style { max_line_width: 10, ..Style::default() };
    let srt = render(Format::Srt, &narrow, &[said("李明", 0.0, "one two six")]);
    assert!(srt.ends_with("\n[李明] one\ntwo six\n\n"), "{srt}");
}

#[test]
fn rttm_has_ten_fields_whatever_the_names() {
    let mut writer = Writer::new(Vec::new(), Format::Rttm, &Style::default(), "calls/my call.2.wav");
    writer.segment(&said("Speaker 1", 0.0, "Hi.")).unwrap();
    writer.turn(&Turn { start: 0.2, end: 1.5004, channel: None, speaker: "Speaker 1".into() }).unwrap();
    writer.turn(&Turn { start: 2.0, end: 3.0, channel: Some(1), speaker: "A\u{3000}b\nc".into() }).unwrap();
    let expected = "SPEAKER my_call.2 1 0.200 1.300 <NA> <NA> Speaker_1 <NA> <NA>\n\
                    SPEAKER my_call.2 2 2.000 1.000 <NA> <NA> A_b_c <NA> <NA>\n";
    assert_eq!(writer.finish(&Summary::default()).unwrap(), expected.as_bytes());
}

#[test]
fn a_segment_that_is_given_to_a_neighbour_takes_its_turn_along() {
    let json = r#"{"segments": [{"start": 0, "end": 4, "text": "a", "speaker": "A"}, {"start": 4, "end": 6, "text": "b", "speaker": "A"},
        {"start": 7, "end": 9, "text": "c", "speaker": "B"}],
        "turns": [{"start": 0.2, "end": 4.2, "speaker": "A"}, {"start": 4.2, "end": 8.8, "speaker": "B"}]}"#;
    let turns = crate::output::Saved::read_all(json.as_bytes()).unwrap().remove(0).transcript.turns;
    let turns = Vec::from_iter(turns.iter().map(|turn| (turn.start, turn.end, &turn.speaker[..])));
    assert_eq!(turns, [(0.2, 4.0, "A"), (4.0, 6.0, "A"), (6.0, 8.8, "B")]);
}
