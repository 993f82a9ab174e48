//! Speaker labels, with CAM++'s published weights and real conversations.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

use crate::harness::{A, B, Launch, Run, Sandbox, asset, defaults, segments, words};
use crate::wav::{self, clip, silence};

const SEGMENTATION: &str = "models/pyannote-segmentation-3.0.onnx";

/// Has the speaker models in its cache.
fn with_model() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.cache_speaker_models();
    sandbox
}

/// Also has the conversations with their truth, and FSMN-VAD.
fn with_conversations() -> Sandbox {
    let (sandbox, folder) = (with_model(), asset("SENSEVOX_SHARED", "speakers"));
    for entry in walkdir::WalkDir::new(&folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        sandbox.copy(entry.path(), entry.path().strip_prefix(&folder).unwrap());
    }
    sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), "vad.gguf");
    sandbox
}

fn eval(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.bare("eval");
    command.args(defaults()).args(line.split(' '));
    command
}

/// The start, end and speaker of each turn.
fn turns(rttm: &str) -> Vec<(f64, f64, String)> {
    let turn = |fields: Vec<&str>| {
        let [start, length] = [3, 4].map(|index| fields[index].parse::<f64>().unwrap());
        (start, start + length, fields[7].to_owned())
    };
    rttm.lines().map(|line| turn(line.split(' ').collect())).collect()
}

fn in_order_of_speaking(rttm: &str) -> Vec<String> {
    let mut seen = BTreeSet::new();
    turns(rttm).into_iter().map(|turn| turn.2).filter(|speaker| seen.insert(speaker.clone())).collect()
}

/// The numbers follow the text, of which a stand-in finds little in real speech.
fn sorted_speakers(rttm: &str) -> Vec<String> {
    BTreeSet::from_iter(in_order_of_speaking(rttm)).into_iter().collect()
}

#[test]
fn mistakes_are_named_before_any_download() {
    let sandbox = Sandbox::new();
    for count in ["0", "3-2", "two", "2-"] {
        sandbox.run(&format!("a.wav --speakers {count}")).fails(2, "a range such as 2-5");
    }
    for voice in ["b.wav", "=b.wav", "Ada="] {
        sandbox.run(&format!("a.wav --voice {voice}")).fails(2, "give a name and a file");
    }
    sandbox.run("a.wav --voice Ada=gone.wav").fails(1, "gone.wav: no such file for --voice");
    sandbox.run("a.wav --voice Ada=b.wav -o b.wav").fails(1, "is not overwritten");
    sandbox.run("a.wav --diarize --speaker-model gone.pt").fails(1, "gone.pt: no such speaker model");
    sandbox.run("a.wav --format rttm --speaker-model b.wav").fails(1, "not an archive of PyTorch");
    sandbox.run("a.wav -m campplus").fails(1, "campplus is the speaker model, which --diarize loads");
    sandbox.run("a.wav -m pyannote").fails(1, "pyannote finds speech, so give it as --vad");
    sandbox.run("a.wav --vad pyannote").fails(1, "`sensevox models pull pyannote` gets one");
    sandbox.run("a.wav --speaker-model gone.pt").prints(&[A]);
}

#[test]
fn a_reference_that_cannot_be_scored_is_named() {
    let (sandbox, line) = (Sandbox::new(), "SPEAKER a 1 0.5 2 <NA> <NA> x <NA> <NA>\n");
    eval(&sandbox, "--rttm .").finish().fails(1, "name each RTTM file as its recording is named");
    sandbox.write("a.rttm", line.replace("0.5", "0,5"));
    eval(&sandbox, "--rttm . a.wav").finish().fails(1, "a.rttm: line 1 needs a start");
    sandbox.write("a.rttm", [line, &line.replace(" a ", " b ")].concat());
    eval(&sandbox, "--rttm . a.wav").finish().fails(1, "line 2 is of another recording");
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn little_or_no_speech_gets_a_sensible_result() {
    let sandbox = with_model();
    sandbox.write("silence.wav", wav::mono(&silence(3)));
    sandbox.write("word.wav", wav::mono(&clip("a")[6_000..20_000]));
    sandbox.run("silence.wav --speakers 2 --format rttm").prints(&[]);
    sandbox
        .run("a.wav --diarize --serial")
        .prints(&[&format!("[Speaker 1] {A}")])
        .says("[sensevoice]", "speakers ready");
    let run =
        sandbox.run("word.wav --speakers 3 --format rttm").exits(0).says("warning:", "only 1 could be told apart");
    assert_eq!(in_order_of_speaking(&run.stdout), ["Speaker_1"]);
    sandbox.run("a.wav --voice Ada=silence.wav").fails(1, "cannot learn a voice from silence.wav: it holds no speech");
    sandbox.run("a.wav --voice Ada=word.wav").fails(1, "a voice needs a few seconds");
    sandbox.run("a.wav --voice Ada=a.wav").prints(&[&format!("[Ada] {A}")]);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn each_channel_has_its_own_speakers() {
    let sandbox = with_model();
    let [left, right] = [[clip("a"), silence(6)].concat(), [silence(5), clip("a"), silence(1)].concat()];
    sandbox.write("call.wav", wav::stereo(&left, &right));
    let lines = [format!("[ch 0] [Speaker 1] {A}"), format!("[ch 1] [Speaker 2] {A}")];
    sandbox.run("call.wav --split-channels --speakers 1").prints(&[&lines[0], &lines[1]]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn an_interrupted_run_keeps_its_text() {
    let sandbox = with_model();
    let mut run = sandbox.command("- --raw 16000 --speakers 1 -v -o notes.txt").start();
    run.send(wav::raw(&[clip("a"), silence(2), clip("b"), silence(20)].concat()));
    run.stop("INT").exits(130);
    assert_eq!(sandbox.read("notes.partial.txt"), format!("[Speaker 1] {A}\n[Speaker 1] {B}\n"));

    sandbox.write("long.wav", wav::mono(&[clip("a"), silence(1)].concat().repeat(600)));
    let run = sandbox.command("long.wav --output-dir out --format txt,rttm --threads 1 -v").start();
    run.await_log("decoding");
    run.stop("TERM").exits(143);
    assert!(sandbox.read("out/long.partial.txt").starts_with(&format!("[Speaker 1] {A}")));
    assert_eq!(in_order_of_speaking(&sandbox.read("out/long.partial.rttm")), ["Speaker_1"]);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS, SENSEVOX_SHARED and Python"]
fn the_error_rates_are_low_and_are_those_of_the_scorer() {
    let sandbox = with_conversations();
    for (corpus, max) in [("libri", 0.015), ("ami", 0.19)] {
        let is_own = |name: &String| name.starts_with(corpus) && name.ends_with(".opus");
        let inputs = sandbox.files("").into_iter().filter(is_own).collect::<Vec<_>>().join(" ");
        let report = eval(&sandbox, &format!("--rttm . --json --vad vad.gguf {inputs}")).finish().json();
        assert!(report["der"].as_f64().unwrap() <= max, "{report}");
        sandbox.run(&format!("{inputs} --vad vad.gguf --format rttm --output-dir out")).exits(0);
        for recording in report["recordings"].as_array().unwrap() {
            assert!(corpus == "ami" || recording["speakers"] == recording["reference_speakers"], "{recording}");
            let name = recording["input"].as_str().unwrap().replace(".opus", ".rttm");
            let labels = sorted_speakers(&sandbox.read(format!("out/{name}")));
            assert_eq!(labels, Vec::from_iter((1..=labels.len()).map(|number| format!("Speaker_{number}"))));
            let script = format!("import score; print(list(score.der('{name}', 'out/{name}')))");
            let theirs = sandbox.program("python3").args(["-Bc", &script]).finish().json();
            for (ours, theirs) in ["error_seconds", "speech_seconds"].into_iter().zip(theirs.as_array().unwrap()) {
                assert!((recording[ours].as_f64().unwrap() - theirs.as_f64().unwrap()).abs() < 1e-6, "{recording}");
            }
        }
    }
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn a_given_number_is_kept_and_known_voices_get_their_names_in_every_file() {
    let sandbox = with_conversations();
    let rttm = |line: &str| sandbox.run(&format!("--vad vad.gguf --format rttm {line}")).exits(0).stdout;
    for (count, expected) in [("1", 1), ("3", 3), ("1-4", 2)] {
        assert_eq!(in_order_of_speaking(&rttm(&format!("libri-short.opus --speakers {count}"))).len(), expected);
    }
    let voices = "--voice Ann=voices/4446.opus --voice Bea=voices/1284.opus";
    assert_eq!(in_order_of_speaking(&rttm(&format!("libri-2.opus {voices}"))), ["Ann", "Bea"]);
    assert_eq!(sorted_speakers(&rttm(&format!("libri-3.opus {voices}"))), ["Speaker_1", "Speaker_2", "Speaker_3"]);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn calls_have_two_speakers_and_meetings_have_overlap() {
    let (sandbox, calls) = (with_conversations(), asset("SENSEVOX_SHARED", "corpus/en-calls"));
    let report = eval(&sandbox, "--json --vad vad.gguf --rttm").args([&calls, &calls]).finish().json();
    assert!(report["der"].as_f64().unwrap() <= 0.045, "{report}");
    assert!(
        report["recordings"].as_array().unwrap().iter().filter(|call| call["speakers"] == 2).count() >= 9,
        "{report}"
    );

    let overlaps = |run: &Run| turns(&run.stdout).windows(2).any(|pair| pair[1].0 < pair[0].1 - 0.5);
    assert!(overlaps(&sandbox.run("ami-trn08.opus --vad vad.gguf --format rttm").exits(0)));
    std::fs::remove_file(sandbox.path(SEGMENTATION)).unwrap();
    let without = sandbox
        .run("libri-3.opus --vad vad.gguf --format rttm --hub modelscope")
        .exits(0)
        .says("warning:", "talk at once");
    assert_eq!(in_order_of_speaking(&without.stdout).len(), 3);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn pyannote_finds_speech_where_fsmn_vad_is_missing_even_in_a_pipe_that_stalls() {
    let sandbox = with_model();
    sandbox.run("a.wav --vad auto").prints(&[A]).says("note:", "finding speech with pyannote");
    let mut run = sandbox.command("- --raw 16000 --vad pyannote -v").start();
    run.send(wav::raw(&[clip("a"), silence(2)].concat()));
    run.await_log("decoding");
    run.close().prints(&[A]);
}

/// The share of the words that have their reader's label, when each label stands for one reader.
fn rightly_labelled(sandbox: &Sandbox, model: &str, names: &[&str]) -> f64 {
    let (mut right, mut all) = (0, 0);
    for name in names {
        let mut command = sandbox.command(&format!("{name}.opus --vad vad.gguf --diarize --format json -m"));
        let (result, truth) =
            (command.arg(asset(model, "")).finish().json(), turns(&sandbox.read(format!("{name}.rttm"))));
        let holds_one = |segment: &Value| {
            segment["words"].as_array().unwrap().iter().all(|word| word["speaker"] == segment["speaker"])
        };
        assert!(segments(&result).iter().all(holds_one));
        let mut counts = BTreeMap::<_, BTreeMap<_, usize>>::new();
        for word in words(&result) {
            let middle = word["start"].as_f64().unwrap().midpoint(word["end"].as_f64().unwrap());
            let distance = |turn: &&(f64, f64, String)| (turn.0 - middle).max(middle - turn.1);
            let reader = &truth.iter().min_by(|one, other| distance(one).total_cmp(&distance(other))).unwrap().2;
            *counts.entry(reader).or_default().entry(word["speaker"].as_str().unwrap()).or_default() += 1;
            all += 1;
        }
        let usual = counts.values().map(|labels| labels.iter().max_by_key(|(_, count)| **count).unwrap());
        right += BTreeMap::from_iter(usual).into_values().sum::<usize>();
    }
    right as f64 / f64::from(all)
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS, SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn words_go_to_their_readers() {
    assert!(rightly_labelled(&with_conversations(), "SENSEVOX_WHISPER_TINY", &["libri-short", "libri-3"]) >= 0.97);
}

#[test]
#[ignore = "needs a Vulkan driver, SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn a_gpu_finds_the_same_speakers() {
    let run =
        with_conversations().run("libri-short.opus --vad vad.gguf --format rttm --backend vulkan --kernels portable");
    let speakers = turns(&run.exits(0).stdout).into_iter().map(|turn| turn.2);
    assert_eq!(Vec::from_iter(speakers), ["Speaker_1", "Speaker_2", "Speaker_1", "Speaker_2"]);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs SENSEVOX_SPEAKER_MODELS, SENSEVOX_WHISPER_BASE and SENSEVOX_SHARED"]
    fn whisper_base_gives_the_words_to_their_readers() {
        let names = ["libri-1", "libri-2", "libri-3", "libri-4", "libri-6", "libri-short"];
        assert!(rightly_labelled(&with_conversations(), "SENSEVOX_WHISPER_BASE", &names) >= 0.97);
    }
}
