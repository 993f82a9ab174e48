//! The commands in the `sh` blocks of the docs, each run as it is written. `SENSEVOX_DOCS` names an older manual.

use std::path::Path;
use std::process::Command;

use crate::harness::{A, EXECUTABLE, Launch, Sandbox, asset, checkout, data};
use crate::wav;

/// Stand in for a microphone, for Slurm and for a site.
const PRELUDE: &str = r#"
set -eo pipefail
arecord() { cat a.wav; }
sbatch() { SLURM_ARRAY_TASK_ID=3 sh -c "${@: -1}"; }
yt-dlp() { command yt-dlp --ignore-config --enable-file-urls "${@/#https:*/file://$PWD/talk.mp3}"; }
"#;

/// Benchmarks and the Ray example, which `slow` runs, other tests, and what takes two GPUs or a camera.
const NOT_RUN_HERE: [&str; 6] =
    ["benches/", "cargo test", "examples/ray/", "sensevox bench", "--device 0,1", "rtsp://"];

fn commands(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    let lines = blocks.flat_map(str::lines).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.filter(|line| !NOT_RUN_HERE.iter().any(|mark| line.contains(mark))).map(str::to_owned).collect()
}

/// The files that the docs name. The full stand-in has the size of the default model, so the cache takes it for that.
fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), "fsmn-vad.gguf");
    sandbox.copy(data("standin-tiny-q8.gguf"), "sensevoice-small-q8.gguf");
    sandbox.copy("fsmn-vad.gguf", "models/fsmn-vad.gguf");
    let full = asset("SENSEVOX_STANDINS", "standin-full-q8.gguf");
    std::os::unix::fs::symlink(full, sandbox.path("models/sensevoice-small-q8.gguf")).unwrap();
    std::os::unix::fs::symlink(asset("SENSEVOX_WHISPER_TINY", ""), sandbox.path("models/whisper-tiny")).unwrap();
    sandbox.cache_speaker_models();
    sandbox.copy(data("cases/a.mp3"), "talk.mp3");
    sandbox.copy(data("cases/a.m4a"), "interview.m4a");
    sandbox.copy(data("cases/tracks.mp4"), "film.mkv");
    sandbox.write("call.alaw", wav::g711(&wav::clip("a"), sensevox::RawFormat::Alaw));
    let corpora = ["LibriSpeech/test-clean/1/2/1-2-0.flac", "data_aishell/wav/test/S1/W1.wav"];
    for name in
        ["talk.wav", "call.wav", "meeting.wav", "ada.wav", "calls/1.wav", "corpus/1.wav"].into_iter().chain(corpora)
    {
        sandbox.copy("a.wav", name);
    }
    sandbox.write("LibriSpeech/test-clean/1/2/1-2.trans.txt", format!("1-2-0 {A}\n"));
    sandbox.write("data_aishell/transcript/aishell_transcript_v0.8.txt", format!("W0 训练\nW1 {A}\n"));
    sandbox.copy(checkout("examples/broadcast.toml"), "examples/broadcast.toml");
    sandbox.write("fixes.txt", "hello => hi\n");
    sandbox.write("said.tsv", format!("1\t{A}\n"));
    sandbox.write("script.txt", A);
    sandbox.write("late.srt", format!("1\n00:00:09,000 --> 00:00:12,000\n{A}\n"));
    sandbox.write("train.json", r#"{"audio_filepath": "calls/1.wav", "offset": 0.2, "duration": 4}"#);
    sandbox.write("names.txt", "kitchen\n");
    sandbox.write(".local/share/bash-completion/completions/other", "");
    sandbox
}

fn shell(sandbox: &Sandbox, line: &str) -> Command {
    let folder = Path::new(EXECUTABLE).parent().unwrap().display();
    let mut command = sandbox.program("bash");
    command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap())).env("HOME", sandbox.path(""));
    command.env("no_proxy", "127.0.0.1").args(["-c", &format!("{PRELUDE}{line}")]);
    command
}

#[test]
#[ignore = "needs SENSEVOX_SHARED, SENSEVOX_STANDINS, SENSEVOX_SPEAKER_MODELS, SENSEVOX_WHISPER_TINY, a Vulkan driver, curl, ffmpeg, yt-dlp, GNU parallel and port 8040"]
fn the_commands_in_the_docs_work() {
    let (sandbox, mut count) = (home(), 0);
    let pages = std::fs::read_dir(std::env::var_os("SENSEVOX_DOCS").map_or(checkout("docs"), Into::into))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let mut servers = Vec::new();
        for line in commands(&page) {
            println!("{line}");
            count += 1;
            if line.starts_with("sensevox serve") {
                servers.push(shell(&sandbox, &format!("exec {line}")).start());
                servers[0].await_log("listening on");
            } else if line.starts_with("sensevox check") {
                // It would rightly find that the stand-in is not the published file.
                shell(&sandbox, &line).env("SENSEVOX_MODELS", "none").finish().exits(0);
            } else {
                let run = shell(&sandbox, &line).finish().exits(0);
                assert!(!line.contains("talk.") || run.stdout.contains("kitchen"), "{run:?}");
            }
        }
    }
    assert!(count > 15);
}
