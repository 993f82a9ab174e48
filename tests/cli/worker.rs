//! Runs that are fed while they go on: the resident worker, and live pipes.

use std::process::Stdio;

use serde_json::Value;

use crate::harness::{A, B, Launch, Sandbox};
use crate::wav::{self, clip, silence};

#[test]
fn each_path_is_answered_as_it_arrives() {
    let sandbox = Sandbox::new();
    let mut worker = sandbox.command("--files-from - --format jsonl").start();
    worker.await_log("model ready");
    for (path, key, value) in [("a.wav", "text", A), ("gone.wav", "error", "no such file"), ("b.wav", "text", B)] {
        worker.send(format!("{path}\n"));
        let answer: Value = serde_json::from_str(&worker.line()).unwrap();
        assert_eq!((&answer["input"], &answer[key]), (&path.into(), &value.into()));
    }
    assert_eq!(worker.close().exits(1).stdout, "");
}

#[test]
fn lists_saved_on_windows_work() {
    let sandbox = Sandbox::new();
    sandbox.copy("b.wav", "早 安.wav");
    let list = "\u{feff}a.wav \r\n\r\n\"早 安.wav\"\r\n";
    let utf16: Vec<u8> = list.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [list.as_bytes(), &utf16] {
        sandbox.write("list.txt", saved);
        sandbox.run("--files-from list.txt").prints(&[A, B]);
        let mut worker = sandbox.command("--files-from -").start();
        worker.send(saved);
        assert_eq!([worker.line(), worker.line()], [A, B]);
    }
}

#[test]
fn an_empty_list_is_no_work_and_a_missing_one_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.run("--files-from -").prints(&[]);
    sandbox.run("--files-from gone.txt").fails(1, "cannot read the list gone.txt");
}

#[test]
fn a_segment_from_a_live_pipe_is_written_as_soon_as_it_ends() {
    let sandbox = Sandbox::new();
    for (options, header) in [("--raw 16000", Vec::new()), ("", wav::streamed(&[])), ("--serial", wav::streamed(&[]))] {
        let mut run = sandbox.command(&format!("- {options}")).start();
        run.await_log("model ready");
        run.send(header);
        for (name, text) in [("a", A), ("b", B)] {
            run.send(wav::raw(&[clip(name), silence(1)].concat()));
            assert_eq!(run.line(), text);
        }
        run.close().prints(&[]);
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let sandbox = Sandbox::new();
    for mut command in
        [sandbox.command("-q mixed.flac a.wav b.wav"), sandbox.bare("completions bash"), sandbox.bare("man")]
    {
        let writer = std::io::pipe().unwrap().1;
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    }
}

#[test]
fn a_short_first_line_is_answered() {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "a");
    let mut worker = sandbox.command("--files-from -").start();
    worker.send("a\n");
    assert_eq!(worker.line(), A);
}

#[test]
fn a_path_that_is_sent_again_is_transcribed_again() {
    let sandbox = Sandbox::new();
    let mut worker = sandbox.command("--files-from - --output-dir out").start();
    for (source, line, text) in [("a.wav", "new.wav\n", A), ("b.wav", "./new.wav\n", B)] {
        sandbox.copy(source, "new.wav");
        worker.send(line);
        assert!(worker.await_log("wrote").ends_with("new.txt"));
        assert_eq!(sandbox.read("out/new.txt"), format!("{text}\n"));
    }
    worker.close().exits(0);
}
