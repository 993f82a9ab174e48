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
