//! Text from a pipe is on disk at once, and no later run deletes it.

use crate::harness::{A, B, Launch, Resident, Sandbox};
use crate::wav::{self, clip, silence};

/// Has finished A, and is still listening.
fn dictation(sandbox: &Sandbox, options: &str) -> Resident {
    let mut run = sandbox.command(&format!("- --raw 16000 -v {options}")).start();
    run.send(wav::raw(&[clip("a"), silence(2)].concat()));
    run.await_log(A);
    run
}

fn recovered(sandbox: &Sandbox, name: &str) -> String {
    sandbox.bare(&format!("convert {name}")).finish().exits(0).stdout
}

#[test]
fn a_kill_at_any_moment_leaves_every_segment_that_was_logged() {
    let (audio, mut seed) = (wav::raw(&[clip("a"), silence(1), clip("b"), silence(1)].concat().repeat(20)), 7_u64);
    let outputs = [
        "txt",
        "srt",
        "vtt",
        "tsv",
        "ass",
        "lrc",
        "md",
        "json",
        "jsonl",
        "html",
        "srt --max-cps 2",
        "vtt --split-channels",
    ];
    for output in outputs.repeat(2) {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let sandbox = Sandbox::new();
        let mut run = sandbox.command(&format!("- --raw 16000 -v -o out/n.{output}")).start();
        run.send(&audio[..audio.len() / 4 + (seed >> 33) as usize % (audio.len() * 3 / 4)]);
        run.await_log("segment 0.");
        std::thread::sleep(std::time::Duration::from_micros(seed >> 50));
        run.child.kill().unwrap();
        let logged = 1 + run.close().stderr.matches("] segment ").count();
        let [name] = &sandbox.files("out")[..] else { panic!("{output}: {:?}", sandbox.files("out")) };
        let is_backup = output.contains(' ') || output.starts_with("json") || output == "html";
        assert_eq!(*name, format!("n.partial.{}", if is_backup { "segments.jsonl" } else { output }));
        let text =
            if is_backup { recovered(&sandbox, &format!("out/{name}")) } else { sandbox.read(format!("out/{name}")) };
        assert!(
            text.matches("window.").count() + text.matches("much.").count() >= logged,
            "{output}: {logged} in {text}"
        );
    }
}

#[test]
fn a_clean_end_leaves_only_the_outputs() {
    let sandbox = Sandbox::new();
    let run = dictation(&sandbox, "--output-dir out --format txt,json");
    assert_eq!(sandbox.files("out"), ["stdin.partial.segments.jsonl", "stdin.partial.txt"]);
    run.close().exits(0);
    assert_eq!(sandbox.files("out"), ["stdin.json", "stdin.txt"]);

    let run = dictation(&sandbox, "b.wav -o all/text.txt");
    assert_eq!(recovered(&sandbox, "all/text.partial.segments.jsonl"), format!("{A}\n"));
    run.close().exits(0);
    assert_eq!((sandbox.files("all"), sandbox.read("all/text.txt")), (vec!["text.txt".into()], format!("{A}\n{B}\n")));
}

#[test]
fn a_last_line_that_is_cut_within_a_character_costs_only_itself() {
    let sandbox = Sandbox::new();
    drop(dictation(&sandbox, "-o n.json"));
    let lines = sandbox.read("n.partial.segments.jsonl") + r#"{"schema":1,"input":"-","id":1,"text":"好"#;
    sandbox.write("n.partial.segments.jsonl", &lines.as_bytes()[..lines.len() - 1]);
    sandbox.bare("convert n.partial.segments.jsonl").finish().prints(&[A]).says("warning:", "cut short");
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn text_is_on_disk_before_its_speakers_are_known() {
    let sandbox = Sandbox::new();
    sandbox.cache_speaker_models();
    let run = dictation(&sandbox, "--diarize -o out/n.txt");
    assert_eq!(recovered(&sandbox, "out/n.partial.segments.jsonl"), format!("{A}\n"));
    run.close().exits(0);
    assert_eq!((sandbox.files("out"), sandbox.read("out/n.txt")), (vec!["n.txt".into()], format!("[Speaker 1] {A}\n")));
}

#[test]
fn an_output_that_cannot_be_written_any_more_leaves_the_partial_file() {
    let sandbox = Sandbox::new();
    let run = dictation(&sandbox, "-o n.txt");
    sandbox.write("n.txt/taken", "");
    run.close().fails(1, "it is a folder").says("warning:", "n.partial.txt");
    assert_eq!(sandbox.read("n.partial.txt"), format!("{A}\n"));
}

#[test]
fn what_is_written_into_either_file_during_the_run_is_kept() {
    let sandbox = Sandbox::new();
    let run = dictation(&sandbox, "-o n.txt");
    sandbox.write("n.txt", "mine");
    run.close().fails(1, "changed during the run");
    assert_eq!([sandbox.read("n.txt"), sandbox.read("n.partial.txt")], ["mine".into(), format!("{A}\n")]);

    let run = dictation(&sandbox, "-o m.txt");
    sandbox.write("m.txt", "");
    sandbox.write("m.partial.txt", "mine");
    run.close().exits(0).says("warning:", "edited during the run");
    assert_eq!([sandbox.read("m.partial.txt"), sandbox.read("m.txt")], ["mine".into(), format!("{A}\n")]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_source_that_fails_leaves_its_text_well_formed() {
    use std::io::Write;
    let (sandbox, (mut ours, mut theirs)) = (Sandbox::new(), std::os::unix::net::UnixStream::pair().unwrap());
    // Closing a socket with bytes unread resets the connection.
    theirs.write_all(b"unread").unwrap();
    let source = std::thread::spawn(move || ours.write_all(&wav::raw(&[clip("a"), silence(9)].concat())).unwrap());
    let run =
        sandbox.command("- --raw 16000 -o out/n.json").stdin(std::os::fd::OwnedFd::from(theirs)).output().unwrap();
    source.join().unwrap();
    crate::harness::Run::from(run).fails(1, "reset").says("warning:", "n.partial.json");
    let result: serde_json::Value = serde_json::from_str(&sandbox.read("out/n.partial.json")).unwrap();
    assert_eq!((&result["text"], &result["warning_details"][0]["code"]), (&A.into(), &"interrupted".into()));
    assert_eq!(sandbox.files("out"), ["n.partial.json"]);
}

#[test]
#[cfg(unix)]
fn on_a_full_disk_the_text_goes_on_to_standard_output() {
    let (sandbox, audio) = (Sandbox::new(), wav::raw(&[clip("a"), silence(1)].concat().repeat(30)));
    let run = crate::harness::with_file_size_limit(&sandbox.command("- --raw 16000 -o n.txt"), 1).feed(&audio);
    let run = run.fails(1, "goes on to standard output");
    assert!(!run.stdout.is_empty() && !sandbox.path("n.txt").exists());
    assert_eq!(sandbox.read("n.partial.txt") + &run.stdout, format!("{A}\n").repeat(30));
}

#[test]
#[cfg(unix)]
fn no_later_run_deletes_or_replaces_a_pipe_s_partial_file() {
    let sandbox = Sandbox::new();
    for (extension, later) in [("txt", "b.wav"), ("jsonl", "a.wav b.wav"), ("jsonl", "a.wav b.wav --skip-existing")] {
        let (output, partial) = (format!("-o n.{extension}"), format!("n.partial.{extension}"));
        dictation(&sandbox, &output).stop("TERM").exits(143);
        let kept = sandbox.read(&partial);
        sandbox.run(&format!("{later} {output}")).exits(0);
        assert!(kept.contains(A) && sandbox.read(&partial) == kept, "{later}");
    }
}

#[test]
fn nothing_never_replaces_something() {
    let sandbox = Sandbox::new();
    sandbox.write("in/notes.md", "");
    sandbox.write("empty.txt", "\r\n");
    for (input, output) in [
        ("in", "n.txt"),
        ("--files-from empty.txt", "n.jsonl"),
        ("--manifest empty.txt", "n.json"),
        ("- --raw 16000", "n.vtt"),
        ("- in --raw 16000", "both.txt"),
        ("in - --raw 16000", "both.jsonl"),
    ] {
        sandbox.write(output, "yesterday");
        let run = sandbox.command(&format!("{input} -o {output}")).feed(&wav::raw(&silence(2)));
        run.exits(0).says("warning:", &format!("{output} is left as it was"));
        assert_eq!(sandbox.read(output), "yesterday");
    }
    assert!(!sandbox.files("").iter().any(|name| name.contains("partial")));
}
