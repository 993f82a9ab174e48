//! From a transcript to what is handed over: parts, corrections, other formats and scores.

use crate::harness::{A, B, Launch, Run, Sandbox, asset, cue_times, segments};
use crate::wav::{self, clip, silence};

const FORMATS: &str = "csv,txt,md,html,srt,vtt,ass,lrc,tsv,json,jsonl,segments";

fn convert(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.bare(&format!("convert {line}")).finish()
}

fn assert_converts_to_the_same_bytes(sandbox: &Sandbox, input: &str, options: &str, style: &str) {
    sandbox.run(&format!("{input} {options} {style} --output-dir direct")).exits(0);
    let stem = input.split('.').next().unwrap();
    convert(sandbox, &format!("direct/{stem}.json {style} --output-dir converted")).exits(0);
    assert_eq!(sandbox.files("converted"), sandbox.files("direct"));
    for name in sandbox.files("direct") {
        assert_eq!(sandbox.read(format!("converted/{name}")), sandbox.read(format!("direct/{name}")), "{options}");
    }
}

#[test]
fn unedited_json_converts_to_the_bytes_of_a_direct_run() {
    let sandbox = Sandbox::new();
    sandbox.write("call.wav", wav::stereo(&[clip("a"), clip("b")].concat(), &[clip("b"), clip("a")].concat()));
    for (input, options, style) in [
        ("mixed.flac", "", ""),
        ("mixed.flac", "--keep-tags", ""),
        ("mixed.flac", "--no-itn", "--max-line-width 12 --max-lines 1 --highlight-words"),
        ("call.wav", "--split-channels", "--max-cps 5 --max-cue-seconds 2 --highlight-words"),
    ] {
        assert_converts_to_the_same_bytes(&sandbox, input, options, &format!("{style} --format {FORMATS}"));
    }
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS, SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn so_does_real_speech_with_speakers() {
    let sandbox = Sandbox::new();
    sandbox.copy(asset("SENSEVOX_SHARED", "speakers/libri-3.opus"), "talk.opus");
    sandbox.cache_speaker_models();
    let model = format!("-m {}", asset("SENSEVOX_WHISPER_TINY", "").display());
    assert_converts_to_the_same_bytes(&sandbox, "talk.opus", &model, &format!("--format {FORMATS},rttm"));
}

#[test]
fn edited_text_wins_and_keeps_its_times() {
    let sandbox = Sandbox::new();
    let json = sandbox.run("a.wav --format json").exits(0).stdout;
    let style = "--format tsv --max-line-width 16 --max-lines 1";
    let direct = sandbox.run(&format!("a.wav {style}")).exits(0).stdout;
    sandbox.write("a.json", format!("\u{feff}{}", json.replace("the kitchen", "the bedroom").replace('\n', "\r\n")));
    assert_eq!(convert(&sandbox, &format!("a.json {style}")).exits(0).stdout, direct.replace("kitchen", "bedroom"));

    sandbox.write("top.json", json.replacen("the kitchen", "the bedroom", 1));
    convert(&sandbox, "top.json").prints(&[A]).says("warning:", "only theirs counts");
    convert(&sandbox, "a.json -o a.json").fails(1, "is not overwritten");
    convert(&sandbox, "a.json --format rttm").fails(1, "transcribe it with --diarize");
    assert_eq!(convert(&sandbox, "a.wav top.json").fails(1, "a.wav: ").stdout, format!("{A}\n"));
}

#[test]
fn json_lines_become_a_file_for_each_recording() {
    let sandbox = Sandbox::new();
    sandbox.copy("b.wav", "sub/a.wav");
    sandbox.run("a.wav sub/a.wav gone.wav -o all.jsonl").exits(1);
    convert(&sandbox, "all.jsonl --srt").fails(2, "use --output-dir");
    convert(&sandbox, "all.jsonl --srt --output-dir out").fails(1, "gone.wav: it was never transcribed");
    assert_eq!(sandbox.files("out"), ["a.srt", "sub/a.srt"]);
    assert!(sandbox.read("out/sub/a.srt").contains(B));
}

#[test]
fn lines_of_segments_are_joined_into_their_transcripts() {
    let sandbox = Sandbox::new();
    let lines = sandbox.run("mixed.flac --format segments").exits(0).stdout;
    assert!(lines.lines().count() > 1);
    sandbox.write("live.jsonl", &lines);
    for format in ["srt", "md", "segments"] {
        let direct = sandbox.run(&format!("mixed.flac --format {format}")).exits(0).stdout;
        assert_eq!(convert(&sandbox, &format!("live.jsonl --format {format}")).exits(0).stdout, direct);
    }
    sandbox.write("twice.jsonl", lines.repeat(2));
    convert(&sandbox, "twice.jsonl --srt").fails(2, "2 transcripts");

    sandbox.run("a.wav b.wav --format segments -o both.jsonl").exits(0);
    convert(&sandbox, "both.jsonl --output-dir out").exits(0);
    assert_eq!([sandbox.read("out/a.txt"), sandbox.read("out/b.txt")], [format!("{A}\n"), format!("{B}\n")]);
}

#[test]
fn replacements_keep_the_word_times() {
    let sandbox = Sandbox::new();
    sandbox.write("fixes.txt", "\u{feff}KITCHEN => pantry\r\n\r\n");
    let [plain, fixed] =
        ["", "--replace fixes.txt"].map(|own| sandbox.run(&format!("a.wav --format json {own}")).json());
    let [before, after] = [&plain, &fixed].map(|result| &segments(result)[0]["words"][5]);
    assert_eq!((&after["word"], &after["start"], &after["end"]), (&"pantry".into(), &before["start"], &before["end"]));
    sandbox.write("a.json", plain.to_string());
    assert_eq!(convert(&sandbox, "a.json --replace fixes.txt --format json").json(), fixed);
    sandbox.write("fixes.txt", "kitchen -> pantry");
    sandbox.run("a.wav --replace fixes.txt").fails(1, "fixes.txt: line 1 is not `wrong => right`");
}

#[test]
fn part_of_a_recording_keeps_its_times() {
    let sandbox = Sandbox::new();
    sandbox.write("long.wav", wav::mono(&[clip("a"), silence(60), clip("b"), silence(3), clip("a")].concat()));
    let tsv = |part: &str| sandbox.run(&format!("long.wav --format tsv {part}")).exits(0).stdout;
    let (whole, part) = (cue_times(&tsv("")), tsv("--start 1:03 --end 00:01:10.500"));
    assert!(part.ends_with(&format!("\t{B}\n")) && cue_times(&part).len() == 1, "{part}");
    assert!(cue_times(&part)[0].0.abs_diff(whole[1].0) < 50);
    sandbox.run("long.wav --end 30").prints(&[A]);
    sandbox.run("long.wav --start 2:00").fails(1, "before --start");
    sandbox.run("long.wav --start 5 --end 5").fails(2, "--end must come after --start");
    for time in ["1:75", "1.5:00", "inf", "1:2:3:4", "1,000"] {
        sandbox.run(&format!("long.wav --start {time}")).fails(2, "give seconds, MM:SS");
    }
}

#[test]
fn each_segment_of_a_live_source_is_a_line_as_it_is_found() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.command("- --raw 16000 --format segments").start();
    for (id, (name, text)) in [("a", A), ("b", B)].into_iter().enumerate() {
        run.send(wav::raw(&[clip(name), silence(3)].concat()));
        let line: serde_json::Value = serde_json::from_str(&run.line()).unwrap();
        assert_eq!((&line["id"], &line["text"], &line["input"]), (&id.into(), &text.into(), &"-".into()));
    }
    run.close().prints(&[]);
}

#[test]
fn short_help_fits_a_screen() {
    let help = Sandbox::new().bare("-h").finish().exits(0).stdout;
    assert!(
        help.lines().count() <= 24 && ["--diarize", "convert", "--help"].iter().all(|word| help.contains(word)),
        "{help}"
    );
}
