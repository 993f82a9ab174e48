//! Parakeet through the command line. The seeded model's text is nonsense, so the trained one shows that it is right.

use crate::harness::{Launch, Run, Sandbox, asset, checkout, cue_times, data, segments, words};

fn seeded(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.command(&format!("{line} -m")).arg(data("seeded/parakeet")).finish()
}

#[test]
fn every_format_has_its_words_in_order() {
    let sandbox = Sandbox::new();
    seeded(&sandbox, "mixed.flac --format json,tsv,srt,vtt,txt --output-dir out").exits(0);
    let result: serde_json::Value = serde_json::from_str(&sandbox.read("out/mixed.json")).unwrap();
    assert!(result["model"] == "parakeet" && segments(&result).iter().all(|own| own["language"].is_string()));
    let times = words(&result).into_iter().flat_map(|word| ["start", "end"].map(|key| word[key].as_f64().unwrap()));
    assert!(words(&result).len() > 5 && times.is_sorted());
    assert!(cue_times(&sandbox.read("out/mixed.tsv")).is_sorted() && !sandbox.read("out/mixed.txt").contains('<'));
}

#[test]
fn what_it_cannot_do_is_refused() {
    let sandbox = Sandbox::new();
    seeded(&sandbox, "a.wav -l ja").fails(2, "does not know the language");
    seeded(&sandbox, "a.wav --translate").fails(2, "cannot do --translate");
}

#[test]
fn a_language_holds_it_to_a_script() {
    let text = seeded(&Sandbox::new(), "mixed.flac -l de").exits(0).stdout;
    assert!(!text.trim().is_empty() && text.is_ascii(), "{text}");
}

#[test]
fn check_passes_and_bench_runs() {
    let command = |line: &str| Sandbox::new().bare(line).arg(data("seeded/parakeet")).finish();
    assert!(command("check --backend cpu -m").exits(0).stdout.contains("ok    graph on CPU"));
    let report = command("bench --backend cpu --json --runs 1 --batch 2 -m").json();
    assert!(report["ops"].as_array().unwrap().iter().any(|row| row["op"] == "lstm_cell"), "{report}");
}

#[test]
#[ignore = "needs SENSEVOX_PARAKEET and SENSEVOX_SPEAKER_MODELS"]
fn the_trained_model_serves_hotwords_speakers_alignment_and_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.copy(checkout("examples/speech.flac"), "speech.flac");
    sandbox.cache_speaker_models();
    let command = |line: &str| {
        let mut command = sandbox.bare(&format!("{line} --backend cpu --vad energy -m"));
        command.arg(asset("SENSEVOX_PARAKEET", ""));
        command
    };
    let result = command("speech.flac --json --diarize --hotword Station").finish().json();
    assert!(result["text"].as_str().unwrap().starts_with("The morning train left the"), "{result}");
    assert!(result["language"] == "en" && segments(&result)[0]["speaker"].is_string(), "{result}");

    sandbox.write("said.txt", "The morning train left the station on time, and the children watched the green hills.");
    let aligned = command("align speech.flac said.txt --json").finish().json();
    for (heard, placed) in words(&result).into_iter().zip(words(&aligned)) {
        assert!((heard["start"].as_f64().unwrap() - placed["start"].as_f64().unwrap()).abs() < 0.1, "{heard} {placed}");
    }
    let piped = command("-").feed(&std::fs::read(sandbox.path("speech.flac")).unwrap()).exits(0);
    assert!(piped.stdout.contains("pass by the window"), "{piped:?}");
}
