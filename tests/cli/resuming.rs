//! Which rows of `-o all.jsonl` a resumed run keeps.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::data_sets::column;
use crate::harness::{A, B, Launch, Run, Sandbox};

fn with_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "in/1.wav");
    sandbox.copy("b.wav", "in/2.wav");
    sandbox
}

fn resume(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&format!("{line} -o all.jsonl --skip-existing")).exits(0)
}

fn texts(sandbox: &Sandbox) -> Value {
    column(&sandbox.read("all.jsonl"), "text")
}

#[test]
fn a_row_is_done_again_when_its_recording_or_the_options_change() {
    let sandbox = with_folder();
    sandbox.run("in -o all.jsonl").exits(0);
    sandbox.copy("b.wav", "in/1.wav");
    resume(&sandbox, "in").says("1 transcribed", "1 skipped");
    assert_eq!(texts(&sandbox), json!([B, B]));
    for rule in ["morning => day", "morning => evening"] {
        sandbox.write("fixes.txt", rule);
        resume(&sandbox, "in --replace fixes.txt").says("2 transcribed", "");
    }
    resume(&sandbox, "in --replace fixes.txt --threads 1").says("0 transcribed", "2 skipped");
    resume(&sandbox, "in --no-itn").says("2 transcribed", "");
    assert_eq!(texts(&sandbox), json!(vec!["good morning thank you very much"; 2]));

    std::fs::remove_file(sandbox.path("in/1.wav")).unwrap();
    resume(&sandbox, "in/1.wav in/2.wav").says("1 transcribed", "1 skipped");
}

#[test]
fn a_row_without_a_stamp_holds_unless_its_recording_is_newer() {
    let sandbox = with_folder();
    let row = |input| format!("{}\n", json!({"schema": 1, "input": input, "text": "Corrected.", "segments": []}));
    sandbox.write("all.jsonl", ["in/1.wav", "in/2.wav"].map(row).concat());
    let later = SystemTime::now() + Duration::from_secs(60);
    std::fs::File::options().write(true).open(sandbox.path("in/2.wav")).unwrap().set_modified(later).unwrap();
    resume(&sandbox, "in").says("1 transcribed", "1 skipped");
    assert_eq!(texts(&sandbox), json!(["Corrected.", B]));
}

#[test]
fn another_way_to_write_a_folder_doubles_no_row() {
    let sandbox = with_folder();
    resume(&sandbox, "in");
    for folder in ["./in", "in/", "in/../in", sandbox.path("in").to_str().unwrap()] {
        resume(&sandbox, folder).says("0 transcribed", "2 skipped");
    }
    assert_eq!(texts(&sandbox), json!([A, B]));
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf_8_have_a_row_each() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::new();
    let [first, second] = [b"in/caf\xE8.wav", b"in/caf\xE9.wav"].map(|name| std::ffi::OsStr::from_bytes(name));
    sandbox.copy("b.wav", second);
    sandbox
        .write("all.jsonl", json!({"schema": 1, "input": "in/caf\u{FFFD}.wav", "text": "Whose?"}).to_string() + "\n");
    resume(&sandbox, "in");
    sandbox.copy("a.wav", first);
    resume(&sandbox, "in").says("1 transcribed", "1 skipped");
    assert_eq!(texts(&sandbox), json!([A, B]));
    assert_eq!(column(&sandbox.read("all.jsonl"), "input"), json!([r"in/caf\xE8.wav", r"in/caf\xE9.wav"]));
}

#[test]
fn a_new_run_saves_its_rows_after_those_of_an_old_one() {
    let sandbox = with_folder();
    for (options, list) in [("--no-itn", "in/1.wav\nin/2.wav\n"), ("", "in/1.wav\n")] {
        let mut killed = sandbox.command(&format!("--files-from - -o all.jsonl {options}")).start();
        killed.send(format!("{list}none.wav\n"));
        killed.await_log("error:");
    }
    assert_eq!(sandbox.read("all.partial.jsonl").lines().count(), 3);
    resume(&sandbox, "in").says("1 transcribed", "1 skipped");
    assert_eq!((texts(&sandbox), sandbox.path("all.partial.jsonl").exists()), (json!([A, B]), false));
}

#[test]
fn a_new_run_keeps_old_rows_that_it_cannot_make_again() {
    for input in ["-", "in/gone.wav"] {
        let (sandbox, row) = (with_folder(), json!({"schema": 1, "input": input, "text": "Unique.", "segments": []}));
        sandbox.write("all.partial.jsonl", format!("{row}\n"));
        sandbox.run("in -o all.jsonl").exits(0);
        assert_eq!((texts(&sandbox), sandbox.read("all.partial.jsonl")), (json!([A, B]), format!("{row}\n")));
    }
}

#[test]
fn an_outdated_row_stays_so_when_it_is_carried_along() {
    let sandbox = with_folder();
    sandbox.write("all.jsonl", json!({"schema": 1, "input": "in/1.wav", "text": "Old."}).to_string() + "\n");
    let earlier = SystemTime::now() - Duration::from_secs(60);
    std::fs::File::options().write(true).open(sandbox.path("all.jsonl")).unwrap().set_modified(earlier).unwrap();
    resume(&sandbox, "in/2.wav b.wav");
    resume(&sandbox, "in b.wav");
    assert_eq!(texts(&sandbox), json!([A, B, B]));
}

#[test]
fn another_way_to_write_a_manifest_s_path_doubles_no_row() {
    let sandbox = with_folder();
    for path in ["in/1.wav", "./in//1.wav"] {
        sandbox.write("rows.json", json!({"audio_filepath": path}).to_string());
        resume(&sandbox, "--manifest rows.json");
    }
    assert_eq!(column(&sandbox.read("all.jsonl"), "pred_text"), json!([A]));
}

#[test]
#[cfg(unix)]
fn a_named_pipe_is_read_again_and_its_earlier_row_stays() {
    let sandbox = Sandbox::new();
    std::process::Command::new("mkfifo").arg(sandbox.path("pipe.wav")).finish().exits(0);
    sandbox.write("list.txt", "pipe.wav\n");
    for name in ["a.wav", "b.wav"] {
        let (pipe, audio) = (sandbox.path("pipe.wav"), std::fs::read(sandbox.path(name)).unwrap());
        std::thread::spawn(move || std::fs::write(pipe, audio));
        resume(&sandbox, "--files-from list.txt");
    }
    assert_eq!(texts(&sandbox), json!([B, A]));
}
