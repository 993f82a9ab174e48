//! A subtitler's and a minute-taker's work: subtitles as input, a broadcaster's rules, names, and documents.

use std::process::Command;

use crate::harness::{Launch, Sandbox, asset, checkout, cue_times};

const MINUTES: &str = r#"{"schema": 1, "input": "board.wav", "duration": 9, "segments": [
    {"start": 0, "end": 2, "text": "=1+1; @all, \"welcome\"", "speaker": "Speaker 1", "words": []},
    {"start": 2, "end": 4, "text": "007", "speaker": "Speaker 2", "words": []},
    {"start": 4, "end": 6, "text": "会议开始。", "speaker": "Speaker 3", "words": []}],
    "turns": [{"start": 0, "end": 2, "speaker": "Speaker 1"}, {"start": 2, "end": 4, "speaker": "Speaker 2"},
              {"start": 4, "end": 6, "speaker": "Speaker 3"}]}"#;

fn convert(sandbox: &Sandbox, line: &str) -> Command {
    sandbox.write("board.json", MINUTES);
    sandbox.bare(&format!("convert {line}"))
}

#[test]
fn text_in_another_encoding_needs_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("old.srt", b"1\r\n00:00:01,000 --> 00:00:02,000\r\nCaf\xe9 now\x85\r\n");
    sandbox.write("fixes.txt", b"caf\xe9 => th\xe9");
    convert(&sandbox, "old.srt").finish().fails(1, "line 3 is not UTF-8; name its encoding with --encoding");
    convert(&sandbox, "board.json --replace fixes.txt").finish().fails(1, "--encoding");
    convert(&sandbox, "old.srt --encoding windows-1252 --replace fixes.txt").finish().prints(&["Thé now…"]);
    convert(&sandbox, "old.srt --encoding utf-8").finish().fails(1, "it is not UTF-8, which --encoding names");
    convert(&sandbox, "old.srt --encoding klingon").finish().fails(2, "WHATWG");
}

#[test]
fn speakers_are_renamed_at_once_and_those_of_one_name_are_merged() {
    let sandbox = Sandbox::new();
    let renamed = |line: &str, names: &[&str]| {
        convert(&sandbox, line).args(names.iter().flat_map(|name| ["--rename", name])).finish()
    };
    renamed("board.json --format rttm", &["Speaker 1=Ada", "Speaker 2=Ada", "Speaker 3=Speaker 1"]).prints(&[
        "SPEAKER board 1 0.000 4.000 <NA> <NA> Ada <NA> <NA>",
        "SPEAKER board 1 4.000 2.000 <NA> <NA> Speaker_1 <NA> <NA>",
    ]);
    convert(&sandbox, "board.json -o board.srt").finish().exits(0);
    let srt = renamed("board.srt --srt", &["Speaker 2=Ada"]).exits(0).stdout;
    assert_eq!(srt, sandbox.read("board.srt").replace("Speaker 2", "Ada"));
    renamed("board.json", &["Speaker 4=Ada"]).fails(1, "there are Speaker 1, Speaker 2, Speaker 3");
    renamed("board.json", &["Speaker 1=Ada", "Speaker 1=Bo"]).fails(2, "two names");
}

#[test]
fn a_spreadsheet_gets_text_in_every_cell_and_a_document_is_one_recording_s() {
    let sandbox = Sandbox::new();
    convert(&sandbox, "board.json -o board.csv").finish().exits(0);
    let expected = "\u{feff}start,end,speaker,text\r\n0,2000,\"Speaker 1\",\"·=1+1;· @all, \"\"welcome\"\"\"\r\n\
        2000,4000,\"Speaker 2\",\"·007\"\r\n4000,6000,\"Speaker 3\",\"会议开始。\"\r\n";
    assert_eq!(sandbox.read("board.csv").replace('\u{2060}', "·"), expected);

    sandbox.run("a.wav -o a.docx").exits(0);
    assert!(std::fs::read(sandbox.path("a.docx")).unwrap().starts_with(b"PK"));
    sandbox.run("a.wav b.wav -o both.docx").fails(2, "use --output-dir");
}

#[test]
fn the_broadcast_rules_hold_and_what_breaks_one_is_counted_and_listed() {
    let sandbox = Sandbox::new();
    sandbox.copy(checkout("examples/broadcast.toml"), "broadcast.toml");
    let cues = cue_times(&sandbox.run("mixed.flac --config broadcast.toml --format tsv").exits(0).stdout);
    assert!(cues.len() > 3 && cues.is_sorted_by(|one, next| one.1 + 80 <= next.0), "{cues:?}");
    assert!(cues.iter().all(|(start, end)| start % 40 == 0 && end % 40 == 0 && end - start >= 1000), "{cues:?}");
    let film = |rate| sandbox.run(&format!("mixed.flac --srt --frame-rate {rate}")).exits(0).stdout;
    assert_eq!(film("23.976"), film("24000/1001"));
    sandbox.run("a.wav --frame-rate 0").fails(2, "frames a second");
    sandbox.run("a.wav --min-cue-seconds 9").fails(2, "must not be above --max-cue-seconds");

    let run = convert(&sandbox, "board.json --format srt,vtt --output-dir out --max-cps 5 -v").finish().exits(0);
    assert_eq!(run.stderr.matches("of 3 cues, some break a limit: 1 for --max-cps").count(), 1, "{}", run.stderr);
    run.says("the cue at 0.000 s has 10.5 for --max-cps", "welcome");
}

#[test]
fn a_url_points_to_yt_dlp() {
    let sandbox = Sandbox::new();
    sandbox.run("https://example.org/talk").fails(1, "yt-dlp");
    sandbox.run("a.wav http://example.org/talk.mp3").fails(1, "yt-dlp");
}

#[test]
#[ignore = "needs SENSEVOX_SHARED, SENSEVOX_WHISPER_BASE, ffmpeg and python3"]
fn late_condensed_and_translated_subtitles_land_on_real_speech() {
    let sandbox = Sandbox::new();
    sandbox.program("python3").arg(asset("SENSEVOX_SHARED", "cases/third.py")).arg(".").finish().exits(0);
    let align = |line: &str| {
        let mut command = sandbox.bare(&format!("align {line} --backend cpu --format tsv --vad"));
        command
            .arg(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"))
            .arg("-m")
            .arg(asset("SENSEVOX_WHISPER_BASE", ""))
            .finish()
    };
    let right = cue_times(&sandbox.bare("convert right.srt --format tsv").finish().exits(0).stdout);
    let late = ["late.srt", "late.vtt", "late.ass", "condensed.srt", "translated.srt", "sound-tag.srt"];
    for name in ["right.srt", "cp1252.srt --encoding windows-1252"].into_iter().chain(late) {
        let found = cue_times(&align(&format!("six.wav {name}")).exits(0).stdout);
        let is_close = |(found, right): (&(u64, u64), &(u64, u64))| {
            found.0.abs_diff(right.0).max(found.1.abs_diff(right.1)) <= 100
        };
        assert!(found.len() == right.len() && found.iter().zip(&right).all(is_close), "{name}: {found:?}");
    }
    align("french.wav translated.srt").fails(1, "do not fit this recording");
}
