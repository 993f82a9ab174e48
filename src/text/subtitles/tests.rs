//! Files as editors save them, read and written again.

use crate::output::{Format, Saved, Style, Writer};
use crate::testing::fuzz::{Effort, fuzz};
use crate::{Replacements, Segment};

const SRT: &str = "1\n00:00:01,000 --> 00:00:02,500 X1:10 X2:20 Y1:30 Y2:40\n{\\an8}<i>Good morning,</i>\nAda.\n\n\
    2\n00:00:03,000 --> 00:00:04,000\n[Speaker 1] <font color=\"red\">R&D</font> is 1 < 2\n\n";
const VTT: &str = "WEBVTT - A title\nKind: captions\n\nSTYLE\n::cue(.loud) { color: red }\n\nNOTE 00:09.000 is right\n\n\
    first\n00:01.000 --> 00:02.500 line:0 align:start\n<i>Good <00:01.500><c.loud>morning,</c></i>\nAda.\n\n\
    00:00:03.000 --> 00:00:04.000\n<v Speaker 1>R&amp;D is 1 &lt; 2</v>\n";
const ASS: &str = "[Script Info]\n; A comment\nScriptType: v4.00+\n\n[V4+ Styles]\nFormat: Name, Fontname\nStyle: Top,Arial\n\n\
    [Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n\
    Dialogue: 0,0:00:03.00,0:00:04.00,Top,Speaker 1,0,0,0,,[Speaker 1] R&D is\\h1 < 2\n\
    Comment: 0,0:00:01.20,0:00:02.00,Top,,0,0,0,,Check this\n\
    Dialogue: 1,0:00:01.20,0:00:02.00,Top,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}\n\
    Dialogue: 0,0:00:01.00,0:00:02.50,Top,Bob,0,0,0,,{\\pos(1,2)\\i1}Good {a note}morning,{\\i0}\\NAda.\n";
const LRC: &str = "[ar:Somebody]\n[offset:+500]\n[00:01.50]Good <00:02.00>morning, Ada.\n[00:03.00]\n\
    [00:03.500][Speaker 1] R&D is 1 < 2\n[00:04.50]\n";

fn read(text: impl AsRef<[u8]>) -> Result<Saved, String> {
    Saved::read_all(text.as_ref()).map(|mut all| all.remove(0)).map_err(|cause| cause.to_string())
}

/// In its own format, unless another is given.
fn write(saved: &Saved, format: Option<Format>) -> String {
    let style = Style { original: saved.original.clone(), ..Style::default() };
    let format = format.or(saved.original.as_ref().map(|file| file.format())).unwrap_or(Format::Txt);
    String::from_utf8(Writer::new(Vec::new(), format, &style, "").transcript(&saved.transcript).unwrap()).unwrap()
}

fn changed(text: &str, change: impl FnMut(&mut Segment)) -> String {
    let mut saved = read(text).unwrap();
    saved.transcript.segments.iter_mut().for_each(change);
    write(&saved, None)
}

#[test]
fn every_format_gives_the_same_cues_however_it_was_saved() {
    for clean in [SRT, VTT, ASS, LRC] {
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [clean.into(), windows.into_bytes(), utf16, clean.replace('\n', "\r").into_bytes()] {
            let saved = read(bytes).unwrap();
            let cues =
                saved.transcript.segments.iter().map(|own| (own.start, own.end, &own.text[..], own.speaker.as_deref()));
            let expected = [(1.0, 2.5, "Good morning, Ada.", None), (3.0, 4.0, "R&D is 1 < 2", Some("Speaker 1"))];
            assert_eq!(Vec::from_iter(cues), expected);
            assert_eq!(write(&saved, None), clean);
        }
    }
}

#[test]
fn new_times_change_nothing_else() {
    let later =
        |text| changed(text, |segment| (segment.start, segment.end) = (segment.start + 60.0, segment.end + 60.0));
    assert_eq!(later(SRT), SRT.replace("00:00:", "00:01:"));
    assert_eq!(later(ASS), ASS.replace("0:00:", "0:01:"));
    assert_eq!(later(LRC), LRC.replace("[00:", "[01:").replace("<00:", "<01:"));
    let expected = VTT.replace("00:01.", "01:01.").replace("00:02.", "01:02.").replace("00:00:", "00:01:");
    assert_eq!(later(VTT), expected);
}

#[test]
fn new_words_and_names_keep_the_markup_around_them_and_stay_text() {
    let mut replacements = Replacements::default();
    replacements.add("morning", "<evening>").unwrap();
    let revised = |text| {
        changed(text, |segment| {
            replacements.apply(segment);
            segment.speaker = segment.speaker.as_ref().map(|_| "Li, <Bo>".into());
        })
    };
    assert_eq!(revised(VTT), VTT.replace("morning", "&lt;evening&gt;").replace("Speaker 1", "Li, &lt;Bo&gt;"));
    let expected =
        ASS.replace("morning", "<evening>").replace(",Speaker 1", ",Li; <Bo>").replace("Speaker 1", "Li, <Bo>");
    assert_eq!(revised(ASS), expected);

    let without = |gone: &str| changed(SRT, |segment| segment.text = segment.text.replace(gone, "").trim().into());
    assert_eq!(without(" Ada."), SRT.replace("\nAda.", ""));
    assert_eq!(without("R&D is 1 < 2"), SRT.split_inclusive("\n\n").next().unwrap());
}

#[test]
fn italics_and_line_breaks_cross_into_other_formats() {
    for text in [SRT, VTT, ASS] {
        let [srt, vtt, ass] = [Format::Srt, Format::Vtt, Format::Ass]
            .map(|format| write(&Saved { original: None, ..read(text).unwrap() }, Some(format)));
        assert!(srt.contains("<i>Good morning,</i>\nAda.\n") && srt.contains("[Speaker 1] "), "{srt}");
        assert!(
            vtt.contains("\n<i>Good morning,</i>\nAda.\n") && vtt.contains("<v Speaker 1>R&amp;D is 1 &lt; 2"),
            "{vtt}"
        );
        assert!(ass.contains("{\\i1}Good morning,{\\i0}\\NAda.\n"), "{ass}");
    }
}

#[test]
fn a_chorus_is_a_cue_each_time_and_overlapping_cues_stay_so() {
    let texts = |text| write(&read(text).unwrap(), Some(Format::Txt));
    assert_eq!(texts("[00:01.00][00:09.00]La la\n[00:05.00]Verse\n"), "La la\nVerse\nLa la\n");
    let overlapping = SRT.replace("00:00:03,000", "00:00:02,000");
    assert!(write(&read(overlapping).unwrap(), Some(Format::Vtt)).contains("00:00:02.000 --> 00:00:04.000"));
}

#[test]
fn a_broken_file_is_refused_by_its_line() {
    for (text, cause) in [
        (SRT.replace("03,000 -->", "03,000 ->"), "line 7 does not hold a cue's two times"),
        (SRT.replace("00:00:04", "00:00:01"), "line 7 ends before it starts"),
        (VTT.replace("\nAda.", "\n\nAda."), "line 13 is no part of a cue"),
        (ASS.replace("0:00:04.00,", ""), "line 11 is not a whole event"),
        ("Just some words.".into(), "nor subtitles"),
    ] {
        assert!(read(&text).unwrap_err().contains(cause), "{cause}: {:?}", read(&text));
    }
    assert!(read(b"WEBVTT\n\n00:01.000 --> 00:02.000\ncaf\xe9").unwrap_err().contains("line 4 is not UTF-8"));
}

#[test]
fn damage_causes_no_panic() {
    fuzz(&[SRT, VTT, ASS, LRC].map(Vec::from), usize::MAX, Effort::Cases(20_000), |bytes| {
        for mut saved in Saved::read_all(bytes).unwrap_or_default() {
            saved.transcript.segments.iter_mut().for_each(|segment| segment.text = segment.text.replace('o', "ö "));
            [None, Some(Format::Ass), Some(Format::Vtt)].into_iter().for_each(|format| _ = write(&saved, format));
        }
    });
}
