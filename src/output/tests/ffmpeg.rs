//! Another program's reading of our subtitles.

use std::fs;
use std::process::Command;

use super::*;

/// The events that ffmpeg finds, as ASS: start, end and text, in which `{…}` is styling and `\N` a line break.
fn read_by_ffmpeg(format: Format, segments: &[Segment]) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("cues").with_extension(format.extension());
    fs::write(&path, render(format, &Style::default(), segments)).unwrap();
    let run = Command::new("ffmpeg").args(["-v", "warning", "-i"]).arg(path).args(["-f", "ass", "-"]).output().unwrap();
    assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
    let ass = String::from_utf8(run.stdout).unwrap().replace('\u{2060}', "");
    ass.lines().filter_map(|line| Some(line.strip_prefix("Dialogue: 0,")?.replace(",Default,,0,0,0,,", " "))).collect()
}

#[test]
#[ignore = "needs ffmpeg"]
fn ffmpeg_reads_our_cues_and_takes_no_text_for_markup() {
    let segments = [
        speech(0.0, "The meeting starts after lunch, so bring your own coffee."),
        speech(4.0, "请打开窗户。"),
        speech(8.0, "<i>R&D</i> &amp; a < b > c"),
        speech(12.0, "00:00:01,000 --> 00:00:02,000"),
        speech(90_000.0, "2024"),
    ];
    let expected = [
        r"0:00:00.00,0:00:03.00 The meeting starts after lunch,\Nso bring your own coffee.",
        "0:00:04.00,0:00:05.75 请打开窗户。",
        "0:00:08.00,0:00:10.25 <i>R&D</i> &amp; a < b > c",
        "0:00:12.00,0:00:13.25 00:00:01,000 --> 00:00:02,000",
    ];
    for format in [Format::Srt, Format::Vtt] {
        let events = read_by_ffmpeg(format, &segments);
        assert_eq!(events.len(), 5, "{format}");
        assert_eq!(events[..4], expected, "{format}");
        // Some versions of ffmpeg cap the hours that they write in ASS.
        assert!(events[4].ends_with(" 2024"), "{format}");
    }
}
