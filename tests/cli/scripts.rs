//! The shell scripts in `examples`.

use std::path::Path;

use crate::harness::{A, B, EXECUTABLE, Launch, Run, Sandbox, checkout, data, defaults};

fn run_script(sandbox: &Sandbox, script: &str, arguments: &[&str]) -> Run {
    let folder = Path::new(EXECUTABLE).parent().unwrap().display();
    let mut command = sandbox.program(checkout("examples").join(script));
    command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    command.args(arguments).args(defaults()).finish()
}

#[test]
fn the_batch_script_transcribes_a_folder_and_resumes() {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "my calls/a.wav");
    run_script(&sandbox, "batch.sh", &["my calls", "my texts"]).exits(0);
    sandbox.copy("b.wav", "my calls/late/b.wav");
    run_script(&sandbox, "batch.sh", &["my calls", "my texts"]).exits(0).says("1 transcribed", "1 skipped");
    assert_eq!(sandbox.files("my texts"), ["a.json", "a.txt", "late/b.json", "late/b.txt"]);
    assert_eq!(sandbox.read("my texts/a.txt") + &sandbox.read("my texts/late/b.txt"), format!("{A}\n{B}\n"));
}

#[test]
fn the_subtitle_script_writes_beside_the_video() {
    let sandbox = Sandbox::new();
    sandbox.copy(data("cases/late.mkv"), "films/my film.mkv");
    run_script(&sandbox, "subtitles.sh", &["films/my film.mkv", "en"]).exits(0);
    assert!(sandbox.read("films/my film.en.srt").starts_with("1\n00:00:10,"));
}
