//! Whisper through the command line: its flags, its converted file, and the commands beside transcription.

use std::fs;

use crate::harness::{Launch, Run, Sandbox, asset, checkout, cue_times, data, segments, words};

/// With `whisper-tiny` in the cache, and `speech.flac`.
fn with_tiny() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in
        ["config.json", "generation_config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"]
    {
        sandbox.copy(asset("SENSEVOX_WHISPER_TINY", name), format!("models/whisper-tiny/{name}"));
    }
    sandbox.copy(checkout("examples/speech.flac"), "speech.flac");
    sandbox
}

fn tiny(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&format!("-m whisper-tiny {line}")).exits(0)
}

#[test]
fn other_models_refuse_to_translate_and_say_what_they_ignore() {
    let sandbox = Sandbox::new();
    sandbox.run("a.wav --translate").fails(2, "cannot do --translate");
    sandbox
        .run("a.wav --prompt Hello --beam-size 2")
        .exits(0)
        .says("warning:", "--prompt")
        .says("warning:", "--beam-size");
    sandbox.run("a.wav --beam-size 9").exits(2);
}

#[test]
fn sensevoice_writes_the_script_that_is_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.copy(data("clips/zh.flac"), "zh.flac");
    let text = |script| sandbox.run(&format!("zh.flac --chinese {script} --format srt")).exits(0).stdout;
    assert!(text("traditional").contains("天氣") && text("simplified").contains("天气"));
}

#[test]
fn bench_decodes_the_tokens_that_it_is_told_to() {
    let heads = |tokens: usize| {
        let line = format!("bench --backend cpu --json --runs 1 --batch 2 --tokens {tokens} -m");
        let report = Sandbox::new().bare(&line).arg(data("seeded/whisper")).finish().json();
        report["ops"].as_array().unwrap().iter().find(|row| row["op"] == "head").unwrap()["count"].as_u64().unwrap()
    };
    assert_eq!(heads(25) - heads(5), 20);
}

#[test]
fn check_passes_a_sound_model() {
    let run = Sandbox::new().bare("check --backend cpu -m").arg(data("seeded/whisper")).finish().exits(0);
    assert!(run.stdout.contains("ok    graph on CPU"), "{}", run.stdout);
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY"]
fn every_format_has_the_words_at_their_times() {
    let sandbox = with_tiny();
    tiny(&sandbox, "speech.flac a.wav --format txt,srt,vtt,tsv,json --output-dir out --beam-size 3");
    assert!(
        ["txt", "srt", "vtt"]
            .iter()
            .all(|format| sandbox.read(format!("out/speech.{format}")).contains("The morning train"))
    );
    assert!(cue_times(&sandbox.read("out/speech.tsv")).iter().all(|&(start, end)| start < end && end < 6_500));
    let result: serde_json::Value = serde_json::from_str(&sandbox.read("out/speech.json")).unwrap();
    assert_eq!((&result["model"], &result["language"], words(&result).len()), (&"whisper".into(), &"en".into(), 19));
    for (key, range) in [("avg_logprob", -0.6..0.0), ("no_speech_prob", 1e-6..0.2), ("compression_ratio", 1.0..1.5)] {
        assert!(range.contains(&segments(&result)[0][key].as_f64().unwrap()), "{key}: {result}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY"]
fn a_language_that_was_not_spoken_gets_a_warning() {
    let result = tiny(&with_tiny(), "speech.flac -l fr --format json").says("warning:", "is probably en").json();
    assert!(result["warnings"].is_array());
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY"]
fn the_converted_file_is_made_once_repaired_and_complete_by_itself() {
    let (sandbox, converted) = (with_tiny(), "models/whisper-tiny/whisper-tiny-q8.gguf");
    tiny(&sandbox, "speech.flac --quantize none");
    assert!(!sandbox.path(converted).exists());
    let (text, made) =
        (tiny(&sandbox, "speech.flac").stdout, || sandbox.path(converted).metadata().unwrap().modified().unwrap());
    let (first, content) = (made(), fs::read(sandbox.path(converted)).unwrap());
    assert_eq!((tiny(&sandbox, "speech.flac").stdout, made()), (text.clone(), first));

    let pull = || sandbox.bare("models pull whisper-tiny").finish().exits(0);
    pull();
    assert_eq!(made(), first);
    let (head, tail) = content.split_at(content.len() - 1000);
    for copy in [converted, "whisper-tiny-q8.gguf"] {
        sandbox.write(copy, [head, b"\x01bad", &tail[4..]].concat());
    }
    for model in ["whisper-tiny", converted, "whisper-tiny-q8.gguf"] {
        let check = sandbox.bare(&format!("check --backend cpu -m {model}")).finish().exits(1);
        assert!(check.stdout.contains("whisper-tiny-q8.gguf is damaged"), "{}", check.stdout);
    }
    pull();
    assert!(!sandbox.path(converted).exists());

    sandbox.write(converted, &content[..content.len() / 2]);
    assert_eq!(tiny(&sandbox, "speech.flac").stdout, text);
    sandbox.copy(converted, "alone.gguf");
    sandbox.bare("models remove whisper-tiny").finish().exits(0);
    assert!(!sandbox.path("models/whisper-tiny").exists());
    assert_eq!(sandbox.run("speech.flac -m alone.gguf").exits(0).stdout, text);
}
