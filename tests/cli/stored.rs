//! Files that earlier releases wrote, in a folder for each release's commit.

use std::fs;
use std::path::PathBuf;

use crate::harness::{A, B, Launch, Sandbox, data};

fn stored(name: &str) -> PathBuf {
    data("stored").join(name)
}

#[test]
fn json_gives_the_subtitles_of_its_own_release() {
    for release in ["47ce91d", "f5ea459"] {
        let sandbox = Sandbox::new();
        sandbox.copy(stored(release).join("mixed.json"), "mixed.json");
        let run = sandbox.bare("convert mixed.json --srt").finish().exits(0);
        assert_eq!((run.stdout, &*run.stderr), (sandbox.read(stored(release).join("mixed.srt")), ""), "{release}");
    }
}

/// The table has each model's files with their sizes, by which the cache knows them.
#[test]
fn a_model_cache_needs_no_download() {
    let (sandbox, table) = (Sandbox::new(), fs::read_to_string(stored("47ce91d/model-cache.tsv")).unwrap());
    let rows = Vec::from_iter(table.lines().map(|row| Vec::from_iter(row.split('\t'))));
    for row in &rows {
        let name = format!("models/{}", row[1]);
        sandbox.write(&name, "");
        fs::File::create(sandbox.path(name)).unwrap().set_len(row[2].parse().unwrap()).unwrap();
    }
    let listing = sandbox.bare("models").finish().exits(0).stdout;
    for row in &rows {
        let is_cached = |line: &str| line.split(' ').next() == Some(row[0]) && line.contains(" cached ");
        assert!(listing.lines().any(is_cached), "{} in {listing}", row[0]);
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_gpu_cache_does_no_harm() {
    let sandbox = Sandbox::new();
    for file in fs::read_dir(stored("47ce91d/gpu-cache")).unwrap().map(Result::unwrap) {
        sandbox.copy(file.path(), PathBuf::from("cache").join(file.file_name()));
    }
    assert!(!sandbox.run("a.wav --backend vulkan --kernels portable").prints(&[A]).stderr.contains("warning"));
}

#[test]
fn a_converted_model_runs_and_is_not_made_again() {
    let (sandbox, folder) = (Sandbox::new(), PathBuf::from("models/hf--sensevox--seeded"));
    let (gguf, hash) = ("hf--sensevox--seeded-q8.gguf", "hf--sensevox--seeded-q8.sha256");
    for file in fs::read_dir(data("seeded/whisper")).unwrap().map(Result::unwrap) {
        sandbox.copy(file.path(), folder.join(file.file_name()));
    }
    for (source, name) in [(gguf, gguf), (hash, hash), ("record.json", ".sensevox.json")] {
        sandbox.copy(stored("f5ea459").join(source), folder.join(name));
    }
    let ids = |model: &str| sandbox.run(&format!("b.wav --ids -m {model}")).exits(0).stdout;
    let expected = ids("models/hf--sensevox--seeded");
    assert!(!expected.trim().is_empty() && ids("hf:sensevox/seeded") == expected);
    assert!(fs::read(sandbox.path(folder.join(gguf))).unwrap() == fs::read(stored("f5ea459").join(gguf)).unwrap());
}

#[test]
fn a_killed_run_is_resumed() {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "in/1.wav");
    sandbox.copy("b.wav", "in/2.wav");
    sandbox.copy(stored("f5ea459/all.partial.jsonl"), "all.partial.jsonl");
    sandbox.run("in -o all.jsonl --skip-existing").exits(0).says("1 transcribed", "1 skipped");
    sandbox.bare("convert all.jsonl").finish().prints(&[A, B]);
}

#[test]
fn partial_outputs_are_read_and_kept() {
    let sandbox = Sandbox::new();
    for extension in ["json", "srt"] {
        let name = format!("notes.partial.{extension}");
        sandbox.copy(stored("f5ea459").join(&name), &name);
        sandbox.run(&format!("b.wav -o notes.{extension}")).exits(0);
        assert_eq!(sandbox.read(&name), sandbox.read(stored("f5ea459").join(&name)));
    }
    let run = sandbox.bare("convert notes.partial.json --srt").finish().exits(0);
    assert_eq!(run.stdout, sandbox.read("notes.partial.srt"));
}
