//! Inputs of the kinds that break other transcribers, with each way of finding speech and without ffmpeg.

use serde_json::Value;

use crate::harness::{A, B, Launch, Run, Sandbox, asset, cue_times, data, segments, words};
use crate::wav::{self, SECOND, clip, mono, silence};

struct Case {
    sandbox: Sandbox,
    vad: &'static str,
}

macro_rules! with_each_vad {
    ($($case:ident),*) => {$(
        mod $case {
            #[test]
            fn energy() {
                super::$case(super::Case::new("energy"));
            }

            #[test]
            fn none() {
                super::$case(super::Case::new("none"));
            }

            #[test]
            #[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
            fn fsmn() {
                super::$case(super::Case::new("fsmn-vad.gguf"));
            }
        }
    )*};
}

with_each_vad!(no_speech, faint_or_tight, gap, codecs, pipes, names, channels, tracks, timelines, cut_short, batch);

impl Case {
    fn new(vad: &'static str) -> Self {
        let sandbox = Sandbox::new();
        if vad.ends_with(".gguf") {
            sandbox.copy(asset("SENSEVOX_SHARED", vad), vad);
        }
        Self { sandbox, vad }
    }

    fn command(&self, line: &str) -> std::process::Command {
        self.sandbox.command(&format!("--vad {} {line}", self.vad))
    }

    fn run(&self, file: &[u8], options: &str) -> Run {
        self.sandbox.write("input.WAV", file);
        self.command(&format!("input.WAV {options}")).finish()
    }

    fn json(&self, file: &[u8]) -> Value {
        self.run(file, "--format json").json()
    }
}

fn stored(name: &str) -> Vec<u8> {
    std::fs::read(data("cases").join(name)).unwrap()
}

#[track_caller]
fn assert_word_at(result: &Value, word: &str, seconds: f64) {
    let found = words(result).into_iter().find(|found| found["word"] == word).unwrap_or_else(|| panic!("{result}"));
    assert!((found["start"].as_f64().unwrap() - seconds).abs() <= 0.12, "{found} is not at {seconds}");
}

fn no_speech(case: Case) {
    let scraps = [0, 160, 399, 400, 1_000].map(|length| clip("a")[9_000..][..length].to_vec());
    for samples in [silence(10), wav::noise(10)].into_iter().chain(scraps) {
        case.run(&mono(&samples), "").prints(&[]);
        case.run(&mono(&samples), "--srt").prints(&[]);
    }
}

fn faint_or_tight(case: Case) {
    let a = clip("a");
    case.run(&mono(&a.iter().map(|sample| sample / 32).collect::<Vec<_>>()), "").prints(&[A]);
    case.run(&mono(&a[SECOND / 2..a.len() - SECOND * 6 / 10]), "").prints(&[A]);
}

fn gap(case: Case) {
    let file = mono(&[clip("a"), silence(60), clip("b")].concat());
    let result = case.json(&file);
    assert_eq!(result["text"], format!("{A} {B}"));
    assert_word_at(&result, "Good", 65.4);
    let cues = cue_times(&case.run(&file, "--format tsv").exits(0).stdout);
    assert!(cues.len() == 2 && cues[0].1 < 6_000 && cues[1].0 > 64_000, "{cues:?}");
}

/// Each goes by the name of a WAV file.
fn codecs(case: Case) {
    let wide: Vec<u8> = clip("a").iter().flat_map(|&sample| [0, sample as u8, (sample >> 8) as u8].repeat(6)).collect();
    let names = ["a.mp3", "a.m4a", "a.ogg", "phone.wav", "cover.mp3", "note.ogg", "note.webm", "browser.webm"];
    for (name, file) in
        names.map(|name| (name, stored(name))).into_iter().chain([("96k", wav::pcm(96_000, 1, 24, &wide))])
    {
        let result = case.json(&file);
        assert_eq!(result["text"], A, "{name}");
        assert_word_at(&result, "Hello", 0.5);
    }
}

fn pipes(case: Case) {
    let file = wav::streamed(&clip("a"));
    case.run(&file, "").prints(&[A]);
    for piped in [&file, &stored("a.m4a"), &stored("browser.webm")] {
        case.command("-").feed(piped).prints(&[A]);
    }
    case.command("- --raw 16000").feed(&file[wav::HEADER_BYTES..]).prints(&[A]);
    if cfg!(unix) {
        case.command("/dev/stdin").feed(&file).prints(&[A]);
        case.sandbox.program("mkfifo").arg("named").finish().exits(0);
        let named = case.sandbox.path("named");
        std::thread::spawn(move || std::fs::write(named, file));
        case.command("named").finish().prints(&[A]);
    }
}

fn names(case: Case) {
    case.sandbox.copy("a.wav", "目录 ö/にっぽん (1).wav");
    case.command("--output-dir out").arg("目录 ö/にっぽん (1).wav").finish().prints(&[]);
    assert_eq!(case.sandbox.read("out/にっぽん (1).txt"), format!("{A}\n"));
}

fn channels(case: Case) {
    let inverted: Vec<_> = clip("a").iter().map(|sample| sample.saturating_neg()).collect();
    case.run(&wav::stereo(&clip("a"), &inverted), "").prints(&[A]).says("warning: input.WAV", "phase");

    let call = wav::stereo(&clip("a"), &[silence(6), clip("b")].concat());
    assert_eq!(case.json(&call)["text"], format!("{A} {B}"));
    let apart = case.run(&call, "--split-channels --format json").json();
    let heard = segments(&apart).iter().map(|segment| (segment["channel"].as_u64(), segment["text"].as_str()));
    assert_eq!(heard.collect::<Vec<_>>(), [(Some(0), Some(A)), (Some(1), Some(B))]);
}

fn tracks(case: Case) {
    let file = stored("tracks.mp4");
    case.run(&file, "").prints(&[A]).says("note:", "--track");
    case.run(&file, "--track 1").prints(&[B]);
    case.run(&file, "--track 2").fails(1, "track");
}

fn timelines(case: Case) {
    assert_word_at(&case.json(&stored("late.mkv")), "Hello", 10.5);
    assert_word_at(&case.json(&stored("jump.mkv")), "Good", 10.4);
    assert_word_at(&case.json(&stored("next-day.mkv")), "Hello", 90_000.5);
    assert!(case.run(&stored("next-day.mkv"), "--srt").stdout.starts_with("1\n25:00:00,"));
}

fn cut_short(case: Case) {
    let run = case.run(&stored("a.wav")[..120_000], "").exits(0).says("warning:", "input.WAV");
    assert!(run.stdout.starts_with("Hello world, please open the kitchen"), "{}", run.stdout);
}

fn batch(case: Case) {
    let sandbox = &case.sandbox;
    for (source, name) in [("a.wav", "x/1.wav"), ("b.wav", "y/1.wav"), ("b.wav", "y/2.wav"), ("a.mp3", "y/2.mp3")] {
        sandbox.write(format!("batch/{name}"), stored(source));
    }
    for (name, content) in [("empty.wav", ""), ("fake.mp3", "text\n"), ("notes.txt", "text\n")] {
        sandbox.write(format!("batch/{name}"), content);
    }
    let run = case.command("batch --output-dir out").finish().fails(1, "empty.wav").fails(1, "fake.mp3");
    assert!(!run.says("4 transcribed", "2 failed, 1 passed over").stderr.contains("notes.txt"));
    assert_eq!(sandbox.files("out"), ["x/1.txt", "y/1.txt", "y/2.mp3.txt", "y/2.wav.txt"]);
    let texts: Vec<_> = sandbox.files("out").iter().map(|name| sandbox.read(format!("out/{name}"))).collect();
    assert_eq!(texts, [A, B, A, B].map(|text| format!("{text}\n")));
}

#[test]
#[ignore = "needs SENSEVOX_SHARED and ffmpeg"]
fn files_of_other_programs_last_as_long_as_ffprobe_says() {
    let sandbox = Sandbox::new();
    let files: Vec<_> =
        asset("SENSEVOX_SHARED", "formats").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let probe = ["-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"];
        let stated = sandbox.program("ffprobe").args(probe).arg(&file).finish().json().as_f64().unwrap();
        let result =
            sandbox.command("--format json").env("PATH", std::env::var_os("PATH").unwrap()).arg(&file).finish();
        let found = result.json()["duration"].as_f64().unwrap();
        assert!((found - stated).abs() < 0.05, "{}: {found} s, not {stated}", file.display());
    }
}
