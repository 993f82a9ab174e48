//! Paragraphs, karaoke, reading speed, and JSON read back.

use super::{render, speech};
use crate::Segment;
use crate::output::{Format, Saved, Style};

fn plain(format: Format, segments: &[Segment]) -> String {
    render(format, &Style::default(), segments).replace('\u{2060}', "·")
}

#[test]
fn paragraphs_break_at_speakers_long_pauses_and_length() {
    let by = |speaker: &str, segment| Segment { speaker: Some(speaker.into()), ..segment };
    let segments = [speech(0.0, "One."), speech(2.0, "Two."), speech(3_605.0, "天气。"), speech(3_606.0, "很好。")];
    assert_eq!(plain(Format::Md, &segments), "**[00:00:00]** One. Two.\n\n**[01:00:05]** 天气。很好。\n");
    let segments = [by("A_b", speech(0.0, "<b>2*3</b>")), by("C", speech(1.0, "[x](y)"))];
    assert_eq!(
        plain(Format::Md, &segments),
        "**[00:00:00] A\\_b:** \\<b\\>2\\*3\\</b\\>\n\n**[00:00:01] C:** \\[x\\](y)\n"
    );
    for (ending, paragraphs) in [(".", 4), (",", 2)] {
        let line = format!("{}{ending}", "X".repeat(99));
        let segments = Vec::from_iter((0..20).map(|second| speech(second.into(), &line)));
        assert_eq!(plain(Format::Md, &segments).matches("**[").count(), paragraphs);
    }
    assert_eq!(plain(Format::Md, &[]), "");
}

#[test]
fn ass_and_lrc_keep_text_from_becoming_markup() {
    let segments =
        [Segment { speaker: Some("Li, A".into()), ..speech(0.0, r"{\an8} [01:02.00]") }, speech(6_000.0, "Hi.")];
    let events = "Dialogue: 0,0:00:00.00,0:00:01.00,Default,Li; A,0,0,0,,[Li, A] ❴\\·an8❵ [01:02.00]\n\
                  Dialogue: 0,1:40:00.00,1:40:00.75,Default,,0,0,0,,Hi.\n";
    assert!(plain(Format::Ass, &segments).ends_with(events), "{}", plain(Format::Ass, &segments));
    let lines = "[00:00.00][Li, A] {\\an8} [·01:02.00]\n[00:01.00]\n[100:00.00]Hi.\n[100:00.75]\n";
    assert_eq!(plain(Format::Lrc, &segments), lines);
}

#[test]
fn each_word_is_highlighted_at_its_time() {
    let style = Style { highlight_words: true, max_line_width: 7, ..Style::default() };
    let shown = |format| render(format, &style, &[speech(0.0, "a&b one 好")]);
    assert_eq!(
        shown(Format::Vtt),
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.250\n<00:00:00.250>a&amp;b\n<00:00:00.500>one<00:00:00.750>好<00:00:00.999>\n\n"
    );
    assert!(shown(Format::Ass).ends_with(",,{\\k25}{\\k25}a&b\\N{\\k25}one{\\k50}好\n"), "{}", shown(Format::Ass));
    let frames = "1\n00:00:00,000 --> 00:00:00,500\n<u>a&b</u>\none好\n\n\
                  2\n00:00:00,500 --> 00:00:00,750\na&b\n<u>one</u>好\n\n\
                  3\n00:00:00,750 --> 00:00:01,250\na&b\none<u>好</u>\n\n";
    assert_eq!(shown(Format::Srt), frames);
}

#[test]
fn a_fast_cue_takes_the_pause_after_it_and_then_a_little_before() {
    let style = Style { max_cps: Some(10.0), ..Style::default() };
    let times = |starts: &[f64]| {
        let tsv =
            render(Format::Tsv, &style, &Vec::from_iter(starts.iter().map(|&start| speech(start, "abcdefghijklmno"))));
        Vec::from_iter(tsv.lines().skip(1).map(|row| row.rsplit_once('\t').unwrap().0.replace('\t', "-"))).join(" ")
    };
    assert_eq!(times(&[0.0, 3.0]), "0-1500 3000-4500");
    assert_eq!(times(&[1.0, 1.75, 4.0]), "500-1750 1750-3250 3500-4910");
}

fn read(json: &str) -> Saved {
    Saved::read_all(json.as_bytes()).unwrap().remove(0)
}

#[test]
fn other_programs_json_is_read_and_missing_word_times_are_estimated() {
    let whisper = r#"{"text": " Hi there.", "language": "en", "segments": [{"id": 0, "seek": 0, "start": 1, "end": 3,
        "text": " Hi there.", "tokens": [1], "avg_logprob": 0, "words": [
        {"word": " Hi", "start": 1.0, "end": 1.2, "probability": 0.5}, {"word": " there.", "start": 2, "end": 3}]}]}"#;
    let Saved { transcript, notes, .. } = read(&format!("\u{feff}{}", whisper.replace('\n', "\r\n")));
    assert_eq!((transcript.segments[0].words[1].start, transcript.languages(), notes.len()), (2.0, vec!["en"], 0));

    let cpp =
        r#"{"model": {"type": "base"}, "transcription": [{"offsets": {"from": 1000, "to": 3000}, "text": " ab cd"}]}"#;
    let Saved { transcript, notes, .. } = read(cpp);
    assert_eq!((transcript.segments[0].words[1].start, transcript.summary.duration), (2.0, 3.0));
    assert!(notes[0].contains("estimated"));
}

#[test]
fn edits_that_change_turns_or_overlap_are_noticed_and_a_torn_line_costs_only_itself() {
    let json = r#"{"turns": [{"start": 0, "end": 5, "speaker": "A"}, {"start": 8, "end": 9, "speaker": "B"}], "segments": [
        {"start": 0, "end": 5, "text": "So", "speaker": "A"}, {"start": 1, "end": 2, "text": "yes", "speaker": "B"}]}"#;
    let Saved { transcript, notes, .. } = read(json);
    assert!(transcript.turns[1].start == 1.0 && notes[0].contains("at 1 s overlaps"), "{notes:?}");
    let all = Saved::read_all(format!("{json}\n{}", &json[..40]).as_bytes()).unwrap();
    assert!(all[0].error.is_none() && all[1].error.as_ref().unwrap().contains("cut short"));
}

#[test]
fn what_is_no_transcript_is_explained() {
    for (json, cause) in [
        (r#"{"text": "Hi."}"#, "no \"segments\""),
        (r#"{"segments": [{"start": 1, "end": 2, "text": "Hi",}]}"#, "line 1 column 51"),
        (r#"{"segments": [{"text": "Hi"}]}"#, "segment 0: it needs a start"),
        (r#"{"segments": [{"start": 3, "end": 2, "text": "Hi"}]}"#, "cannot run from 3 to 2"),
        (r#"{"schema": 2, "segments": []}"#, "a later sensevox"),
    ] {
        let error = Saved::read_all(json.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
