//! Manifests, and runs into one file of JSON lines that are killed and resumed.

use serde_json::{Value, json};

use crate::harness::{A, B, Launch, Sandbox};
use crate::wav::{self, clip, silence};

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn column(text: &str, key: &str) -> Value {
    rows(text).iter().map(|row| row[key].clone()).collect()
}

#[test]
fn each_row_comes_back_as_it_was_written_with_its_text() {
    let sandbox = Sandbox::new();
    sandbox.write("set/both.wav", wav::mono(&[&[clip("a"), silence(6)].concat()[..96_000], &clip("b")].concat()));
    let own = [
        r#""text":"\u00e9","audio_filepath":"both.wav","id":12345678901234567890123,"offset":6.0,"duration":9.50"#,
        r#""audio_filepath":"both.wav","duration":6,"nested":{"z": 1, "a": [2]}"#,
        r#""audio_filepath":"b.wav","offset":null"#,
    ];
    let expected =
        Vec::from_iter(own.iter().zip([B, A, B]).map(|(own, text)| format!("{{{own},\"pred_text\":\"{text}\"}}")));
    let lines = own.map(|own| format!("{{{own}}}"));
    for manifest in [lines.join("\n"), format!("\u{feff}{}\r\n\r\n", lines.join("\r\n\r\n")), expected.join("\n")] {
        sandbox.write("set/train.json", manifest);
        sandbox.run("--manifest set/train.json").prints(&Vec::from_iter(expected.iter().map(String::as_str)));
    }
    sandbox.run("--manifest set/train.json -o out.json").exits(0);
    assert_eq!(sandbox.read("out.json"), expected.join("\n") + "\n");
    sandbox.run("--manifest set/train.json --format txt").prints(&[B, A, B]);
    sandbox.run("--manifest set/train.json --srt --output-dir out").exits(0);
    assert_eq!(sandbox.files("out"), ["b.srt", "both-6.srt", "both.srt"]);
    sandbox.run("--manifest set/train.json -o set/train.json").fails(1, "is not overwritten");
}

#[test]
fn a_row_that_cannot_be_used_gets_an_error_and_a_command_is_never_run() {
    let sandbox = Sandbox::new();
    sandbox.copy("b.wav", "with space.wav");
    sandbox.write("wav.scp", "one a.wav\r\ntwo touch ran; cat a.wav |\r\nthree\t with space.wav\r\nfour\r\n");
    let run = sandbox.run("--manifest wav.scp").fails(1, "wav.scp: line 2: it holds a command");
    assert_eq!(column(&run.stdout, "id"), json!(["one", "two", "three", "four"]));
    assert_eq!(column(&run.stdout, "pred_text"), json!([A, null, B, null]));
    assert!(!sandbox.path("ran").exists());

    for (row, cause) in [
        (r#"{"audio_filepath": "a.wav""#, "not one whole JSON object"),
        (r#"{"path": "a.wav"}"#, "it needs \"audio_filepath\""),
        (r#"{"audio_filepath": "a.wav", "offset": -1}"#, "\"offset\" is not a number of seconds"),
        (r#"{"audio_filepath": "a.wav", "offset": 99}"#, "the audio ends at"),
        (r#"{"audio_filepath": "none.wav", "pred_text": "stale"}"#, "no such file"),
    ] {
        let run = sandbox.command("--manifest -").feed(format!("{row}\n{{\"audio_filepath\": \"b.wav\"}}").as_bytes());
        let run = run.fails(1, cause);
        assert_eq!(column(&run.stdout, "pred_text"), json!([null, B]));
        assert!(rows(&run.stdout)[0]["error"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn a_killed_run_is_resumed_with_no_row_lost_doubled_or_torn() {
    let manifest = ["a", "a", "b", "a", "b"].map(|name| format!("{{\"audio_filepath\":\"{name}.wav\"}}\n"));
    let list = ["a", "a", "b", "a", "b"].map(|name| format!("{name}.wav\n"));
    for (flag, lines) in [("--manifest", manifest), ("--files-from", list)] {
        let (sandbox, line) = (Sandbox::new(), format!("{flag} - -o all.jsonl"));
        let whole =
            sandbox.command(&format!("{flag} - --format jsonl")).feed(lines.concat().as_bytes()).exits(0).stdout;
        let mut killed = sandbox.command(&line).start();
        killed.send(lines[..3].concat() + "none.wav\n");
        killed.await_log("error:");
        sandbox.command(&format!("{line} --skip-existing")).finish().fails(1, "another run is writing");
        drop(killed);

        let partial = sandbox.read("all.partial.jsonl");
        assert!(whole.starts_with(&partial) && partial.lines().count() == 3 && !sandbox.path("all.jsonl").exists());
        sandbox.write("all.partial.jsonl", &whole[..partial.len() + 20]);
        let resume = || sandbox.command(&format!("{line} --skip-existing")).feed(lines.concat().as_bytes()).exits(0);
        resume().says("2 transcribed", "3 skipped");
        assert_eq!((sandbox.read("all.jsonl"), sandbox.path("all.partial.jsonl").exists()), (whole.clone(), false));
        resume().says("0 transcribed", "5 skipped");
        assert_eq!(sandbox.read("all.jsonl"), whole);
    }
}

#[test]
fn resuming_redoes_failed_and_unfinished_rows_and_keeps_those_of_other_inputs() {
    let sandbox = Sandbox::new();
    sandbox.run("mixed.flac c.wav b.wav -o all.jsonl").fails(1, "c.wav");
    let cut_short =
        json!({"schema": 1, "input": "a.wav", "text": "Hello", "warnings": ["the run was interrupted, and so on"]});
    sandbox.write("all.partial.jsonl", format!("{cut_short}\n"));
    sandbox.copy("b.wav", "c.wav");
    let run = sandbox.run("a.wav b.wav c.wav -o all.jsonl --skip-existing").exits(0);
    run.says("2 transcribed", "1 skipped").says("warning:", "belong to no input");
    assert_eq!(column(&sandbox.read("all.jsonl"), "input"), json!(["a.wav", "b.wav", "c.wav", "mixed.flac"]));
    assert_eq!(rows(&sandbox.read("all.jsonl"))[0]["text"], A);

    sandbox.write("other.jsonl", "{\"mine\": 1}\n");
    sandbox.run("a.wav b.wav -o other.jsonl --skip-existing").fails(1, "line 1 is not a result of sensevox");
    assert_eq!(sandbox.read("other.jsonl"), "{\"mine\": 1}\n");
}
