//! Each format's exact bytes, and when they are written.

use std::fs;
use std::io::{self, BufWriter};

use super::*;

const TWO_LINES: &str = "The meeting starts after lunch, so bring your own coffee.";

fn plain(format: Format, segments: &[Segment]) -> String {
    render(format, &Style::default(), segments)
}

fn on_channel(channel: usize, segment: Segment) -> Segment {
    Segment { channel: Some(channel), ..segment }
}

fn wordless(start: f64, end: f64, text: &str) -> Segment {
    Segment { start, end, text: text.to_owned(), ..Segment::default() }
}

#[test]
fn text_and_subtitles_come_from_the_same_segments() {
    let segments = [speech(0.0, TWO_LINES), wordless(4.0, 5.0, " "), speech(90_000.0, "你好。")];
    assert_eq!(plain(Format::Txt, &segments), format!("{TWO_LINES}\n你好。\n"));
    assert_eq!(
        plain(Format::Srt, &segments),
        "1\n00:00:00,000 --> 00:00:03,000\nThe meeting starts after lunch,\nso bring your own coffee.\n\n\
         2\n25:00:00,000 --> 25:00:01,000\n你好。\n\n"
    );
    assert_eq!(
        plain(Format::Vtt, &segments),
        "WEBVTT\n\n00:00:00.000 --> 00:00:03.000\nThe meeting starts after lunch,\nso bring your own coffee.\n\n\
         25:00:00.000 --> 25:00:01.000\n你好。\n\n"
    );
    let tsv = format!("start\tend\ttext\n0\t3000\t{TWO_LINES}\n90000000\t90001000\t你好。\n");
    assert_eq!(plain(Format::Tsv, &segments), tsv);
}

#[test]
fn silence_gives_a_valid_empty_file() {
    let outputs = [Format::Txt, Format::Srt, Format::Vtt, Format::Tsv].map(|format| plain(format, &[]));
    assert_eq!(outputs, ["", "", "WEBVTT\n\n", "start\tend\ttext\n"]);
    assert!(plain(Format::Jsonl, &[]).ends_with("\"text\":\"\",\"segments\":[]}\n"));
}

#[test]
fn json_has_its_keys_in_order_and_times_in_milliseconds() {
    let tagged = Segment {
        channel: Some(1),
        language: Some("zh".to_owned()),
        detected_language: Some("ja".to_owned()),
        emotion: Some("neutral".to_owned()),
        events: vec!["speech".to_owned()],
        confidence: 0.99,
        ..segment(0.1 + 0.2, 1.5, vec![word("好", 0.50049, 0.8996)])
    };
    let segments = [tagged, wordless(90_061.001, 90_062.0, "吗\n")];
    let expected = concat!(
        r#"{"schema":1,"input":"a.flac","duration":4.91,"model":"sensevoice","backend":"cpu","language":"zh","text":"好吗\n","#,
        r#""segments":[{"id":0,"start":0.3,"end":1.5,"channel":1,"text":"好","language":"zh","#,
        r#""detected_language":"ja","emotion":"neutral","events":["speech"],"confidence":0.99,"#,
        r#""words":[{"word":"好","start":0.5,"end":0.9,"probability":0.5}]},"#,
        r#"{"id":1,"start":90061.001,"end":90062.0,"text":"吗\n","language":null,"emotion":null,"events":[],"#,
        r#""confidence":0.0,"words":[]}]}"#,
        "\n"
    );
    assert_eq!(plain(Format::Jsonl, &segments), expected);
    assert_eq!(plain(Format::Json, &segments).replace([' ', '\n'], "") + "\n", expected);
}

#[test]
fn a_failure_replaces_json_results_and_leaves_other_formats_as_they_stand() {
    let fail = |format, segments: &[Segment]| {
        let mut writer = Writer::new(Vec::new(), format, &Style { one_line: true, ..Style::default() }, "a.flac");
        segments.iter().for_each(|segment| writer.segment(segment).unwrap());
        String::from_utf8(writer.fail("cut short").unwrap()).unwrap()
    };
    let heard = [speech(0.0, "Hello.")];
    assert_eq!(fail(Format::Jsonl, &heard), "{\"schema\":1,\"input\":\"a.flac\",\"error\":\"cut short\"}\n");
    assert_eq!(fail(Format::Txt, &heard), "Hello.\n");
    assert_eq!(fail(Format::Srt, &heard), plain(Format::Srt, &heard));
    assert_eq!([Format::Txt, Format::Vtt, Format::Tsv].map(|format| fail(format, &[])), ["", "", ""]);
}

#[test]
fn one_line_joins_by_script_unless_verbatim() {
    let segments = ["Hello.", "你好。", "", "谢谢"].map(|text| wordless(0.0, 1.0, text));
    let mut style = Style { one_line: true, ..Style::default() };
    assert_eq!(render(Format::Txt, &style, &segments), "Hello. 你好。谢谢\n");
    assert_eq!(render(Format::Txt, &style, &segments[2..3]), "");
    style.verbatim = true;
    assert_eq!(render(Format::Txt, &style, &segments), "Hello. 你好。 谢谢\n");
    assert!(render(Format::Jsonl, &style, &segments).contains(r#""text":"Hello. 你好。 谢谢""#));
}

#[test]
fn verbatim_text_is_one_cue_whatever_the_limits() {
    let tagged = Segment { text: format!("<|en|><|NEUTRAL|>{TWO_LINES}"), end: 20.0, ..speech(0.0, TWO_LINES) };
    assert_eq!(
        render(Format::Srt, &Style { verbatim: true, ..Style::default() }, &[tagged]),
        format!("1\n00:00:00,000 --> 00:00:20,000\n<|en|><|NEUTRAL|>{TWO_LINES}\n\n")
    );
}

#[test]
fn text_cannot_forge_cues_rows_or_markup() {
    let segments = [segment(0.0, 1.0, vec![word("a\n\n2\r\n-->\t<b>", 0.0, 1.0)])];
    assert_eq!(plain(Format::Txt, &segments), "a 2 --> <b>\n");
    assert_eq!(plain(Format::Tsv, &segments), "start\tend\ttext\n0\t1000\ta 2 --> <b>\n");
    assert!(plain(Format::Vtt, &segments).ends_with("000\na 2 --&gt; &lt;b&gt;\n\n"));
    assert!(plain(Format::Srt, &segments).ends_with("000\na 2 -\u{2060}-> <\u{2060}b>\n\n"));
}

#[test]
fn channels_are_named_and_their_cues_interleave_in_order() {
    let segments = [on_channel(0, speech(0.0, "Hello? _ _ _ _ Anyone?")), on_channel(1, speech(0.25, "Yes."))];
    assert_eq!(
        plain(Format::Tsv, &segments),
        "start\tend\ttext\tchannel\n0\t500\tHello?\t0\n250\t1000\tYes.\t1\n2500\t3000\tAnyone?\t0\n"
    );
    assert!(plain(Format::Srt, &segments).contains("\n\n2\n00:00:00,250 --> 00:00:01,000\n[ch 1] Yes.\n\n"));
    assert!(plain(Format::Vtt, &segments).ends_with("\n<v Channel 0>Anyone?\n\n"));
    assert_eq!(plain(Format::Txt, &segments), "[ch 0] Hello? Anyone?\n[ch 1] Yes.\n");
    let one_line = Style { one_line: true, ..Style::default() };
    assert_eq!(render(Format::Txt, &one_line, &segments), "[ch 0] Hello? Anyone? [ch 1] Yes.\n");
}

#[test]
fn overlapping_segments_of_one_channel_give_cues_that_do_not_overlap() {
    let segments = [wordless(0.0, 2.0, "a"), wordless(1.5, 3.0, "b")];
    assert_eq!(plain(Format::Tsv, &segments), "start\tend\ttext\n0\t2000\ta\n2000\t3000\tb\n");
}

#[test]
fn each_segment_is_flushed_and_nothing_comes_before_the_first() {
    for format in [Format::Txt, Format::Srt, Format::Vtt, Format::Tsv] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::new(BufWriter::new(file.as_file()), format, &Style::default(), "a.flac");
        assert_eq!(fs::read_to_string(&file).unwrap(), "");
        writer.segment(&speech(0.0, TWO_LINES)).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), plain(format, &[speech(0.0, TWO_LINES)]));
    }
}

#[test]
fn a_closed_pipe_keeps_its_error_kind() {
    struct Closed;
    impl io::Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let outcome = Writer::new(Closed, Format::Json, &Style::default(), "a.flac").finish(&Summary::default());
    assert_eq!(outcome.err().map(|error| error.kind()), Some(io::ErrorKind::BrokenPipe));
}
