//! Many inputs in one run: their order, the names of their outputs, resuming, and shards.

use crate::harness::{A, B, Launch, Sandbox};
use crate::wav::{self, clip};

/// `corpus/00.wav` and so on, of which every third says A.
fn corpus(sandbox: &Sandbox, count: usize) -> Vec<&'static str> {
    let add = |index: usize| {
        let (source, text) = if index.is_multiple_of(3) { ("a.wav", A) } else { ("b.wav", B) };
        sandbox.copy(source, format!("corpus/{index:02}.wav"));
        text
    };
    (0..count).map(add).collect()
}

#[test]
fn results_keep_the_order_of_the_inputs_with_one_load_of_the_model() {
    let sandbox = Sandbox::new();
    sandbox.write("long.wav", wav::mono(&[clip("b"), wav::silence(1)].concat().repeat(40)));
    let expected = [vec![B; 40], corpus(&sandbox, 60), vec![A]].concat();
    for threads in [1, 8] {
        let run = sandbox.run(&format!("long.wav corpus a.wav -v --threads {threads}")).prints(&expected);
        assert_eq!(run.says("62 transcribed", "real time").stderr.matches("model ready").count(), 1);
    }
}

#[test]
fn a_bad_file_is_reported_and_the_rest_go_on() {
    let sandbox = Sandbox::new();
    sandbox.write("fast.wav", wav::pcm(2_000_000_000, 1, 16, &[0; 64]));
    let run = sandbox.run("a.wav missing.wav fast.wav b.wav --format jsonl");
    let run = run.fails(1, "missing.wav: no such file").fails(1, "768");
    let results = run.json_lines();
    assert_eq!((&results[0]["text"], &results[3]["text"]), (&A.into(), &B.into()));
    assert_eq!(results[1], serde_json::json!({"schema": 1, "input": "missing.wav", "error": "no such file"}));
}

#[test]
fn outputs_are_named_by_how_their_inputs_were_found() {
    let sandbox = Sandbox::new();
    for name in ["walked/deep/take.1.wav", "walked/no extension", "named/direct.wav", "listed/one.wav", "two.wav"] {
        sandbox.copy("a.wav", name);
    }
    let list = b"./listed/one.wav\nlisted/../two.wav\n";
    sandbox.command("walked named/direct.wav --files-from - --output-dir out --format srt,txt").feed(list).prints(&[]);
    let stems = ["deep/take.1", "direct", "listed/one", "listed/two", "no extension"];
    assert_eq!(sandbox.files("out"), stems.map(|stem| [format!("{stem}.srt"), format!("{stem}.txt")]).concat());
}

#[test]
fn the_second_claim_to_an_output_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.copy("b.wav", "other/a.wav");
    sandbox.run("a.wav other/a.wav --output-dir out").fails(1, "other/a.wav: its output");
    assert_eq!(sandbox.read("out/a.txt"), format!("{A}\n"));
}

#[test]
fn nothing_overwrites_an_input() {
    let sandbox = Sandbox::new();
    sandbox.copy("b.wav", "in/disguised.txt");
    sandbox.write("list.txt", "a.wav\n");
    for line in ["b.wav -o b.wav", "a.wav -o b.wav", "in --output-dir in", "--files-from list.txt -o ./list.txt"] {
        sandbox.run(line).fails(1, "is not overwritten");
    }
    sandbox.run("b.wav in --files-from list.txt").prints(&[B, B, A]);
}

#[test]
fn a_killed_run_leaves_only_whole_outputs_and_is_resumed() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.command("- --output-dir out -v").start();
    run.send(wav::streamed(&[clip("a"), wav::silence(2)].concat()));
    run.await_log("output written");
    drop(run);
    assert_eq!(sandbox.files("out"), ["stdin.partial.txt"]);

    corpus(&sandbox, 3);
    sandbox.write("out/00.txt", "kept");
    sandbox.write("out/00.srt", "kept");
    sandbox.write("out/01.txt", "only one of its formats");
    sandbox.run("corpus --output-dir out --format txt,srt --skip-existing").exits(0).says("2 transcribed", "1 skipped");
    assert_eq!([sandbox.read("out/00.txt"), sandbox.read("out/01.txt")], ["kept", "only one of its formats"]);
    assert!(sandbox.read("out/01.srt").contains(B));
}

#[test]
fn a_failed_input_leaves_an_older_output_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.wav", "");
    sandbox.write("empty.txt", "older");
    sandbox.run("empty.wav -o empty.txt").fails(1, "empty.wav: the input is empty");
    sandbox.run("empty.wav --output-dir .").exits(1);
    assert_eq!(sandbox.read("empty.txt"), "older");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_leaves_no_part_of_an_output() {
    let sandbox = Sandbox::new();
    sandbox.run("a.wav -o /dev/full").fails(1, "No space left");
    let mut limited = sandbox.program("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 1; exec "$@""#, "sh", crate::harness::EXECUTABLE]);
    limited.args(crate::harness::defaults()).args(["mixed.flac", "--format", "json", "--output-dir", "out"]);
    limited.finish().fails(1, "cannot write");
    assert_eq!(sandbox.files("out"), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn names_may_be_any_bytes_and_cannot_forge_a_log() {
    use std::os::unix::ffi::OsStrExt;
    let (sandbox, name) = (Sandbox::new(), std::ffi::OsStr::from_bytes);
    sandbox.copy("a.wav", name(b"in/caf\xE9.wav"));
    sandbox.command("--files-from - --output-dir out").feed(b"in/caf\xE9.wav\n").exits(0);
    assert_eq!(sandbox.read(name(b"out/in/caf\xE9.txt")), format!("{A}\n"));

    sandbox.write("in/\x1b[31m\nerror: forged.wav", "");
    let run = sandbox.run("in --format jsonl").exits(1);
    assert!(!run.stderr.contains('\x1b') && !run.stderr.contains("\nerror: forged"), "{}", run.stderr);
    assert_eq!(run.json_lines().len(), 2);
}

#[test]
#[cfg(unix)]
fn a_walk_survives_loops_broken_links_and_pipes() {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "in/a.wav");
    std::os::unix::fs::symlink(".", sandbox.path("in/loop")).unwrap();
    std::os::unix::fs::symlink("../b.wav", sandbox.path("in/link.wav")).unwrap();
    sandbox.program("mkfifo").arg("in/pipe.wav").finish().exits(0);
    sandbox.run("in").prints(&[A, B]);
    std::os::unix::fs::symlink("nowhere", sandbox.path("in/broken.wav")).unwrap();
    assert_eq!(sandbox.run("in").fails(1, "broken.wav").stdout, format!("{A}\n{B}\n"));
}

#[test]
fn shards_divide_a_list_whatever_its_order() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..corpus(&sandbox, 24).len()).map(|index| format!("corpus/{index:02}.wav")).collect();
    let shard = |index: usize, list: &[String]| {
        let mut command = sandbox.command(&format!("--files-from - --format jsonl --shard {index}/3"));
        let results = command.feed(list.join("\n").as_bytes()).exits(0).json_lines();
        let mut inputs: Vec<_> = results.iter().map(|result| result["input"].as_str().unwrap().to_owned()).collect();
        inputs.sort();
        inputs
    };
    let parts = [0, 1, 2].map(|index| shard(index, &names));
    let mut all = parts.concat();
    all.sort();
    assert!(all == names && parts.iter().all(|part| !part.is_empty()), "{parts:?}");
    assert_eq!(shard(1, &names.iter().rev().cloned().collect::<Vec<_>>()), parts[1]);
}
