//! Ctrl-C and SIGTERM keep the text so far.

use serde_json::Value;

use crate::harness::{A, B, Launch, Resident, Sandbox};
use crate::wav::{self, clip, silence};

/// Has said A, and is in the middle of a segment that holds B.
fn dictation(sandbox: &Sandbox, options: &str) -> Resident {
    let mut run = sandbox.command(&format!("- --raw 16000 -v --vad-silence 30000 {options}")).start();
    // The last of these bytes fit into the pipe only when the speech has left it.
    run.send(wav::raw(&[clip("a"), silence(31), clip("b"), silence(20)].concat()));
    run.await_log("output written");
    run
}

#[test]
fn a_dictation_keeps_its_open_segment_and_is_never_replaced() {
    let sandbox = Sandbox::new();
    for (signal, status, name) in [("INT", 130, "notes.partial.txt"), ("TERM", 143, "notes.2.partial.txt")] {
        dictation(&sandbox, "-o out/notes.txt").stop(signal).exits(status).says("warning:", name);
        assert_eq!(sandbox.read(format!("out/{name}")), format!("{A}\n{B}\n"));
    }
    sandbox.command("- -o out/notes.txt").feed(&wav::mono(&clip("a"))).exits(0);
    assert_eq!(sandbox.files("out"), ["notes.2.partial.txt", "notes.partial.txt", "notes.txt"]);
}

#[test]
fn standard_output_ends_well_formed() {
    let run = dictation(&Sandbox::new(), "--format json").stop("INT").exits(130);
    let result: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(result["text"], format!("{A} {B}"));
    assert!(result["warnings"][0].as_str().unwrap().contains("interrupted"), "{result}");
}

#[test]
fn a_files_partial_output_stays_until_the_file_is_done() {
    let (sandbox, line) = (Sandbox::new(), "long.wav --output-dir out --format txt,json --skip-existing --threads 1");
    sandbox.write("long.wav", wav::mono(&[clip("a"), silence(1)].concat().repeat(600)));
    let run = sandbox.command(&format!("{line} -v")).start();
    run.await_log("output written");
    run.stop("TERM").exits(143).says("warning:", "long.partial.json");
    assert_eq!(sandbox.files("out"), ["long.partial.json", "long.partial.txt"]);
    assert!(sandbox.read("out/long.partial.txt").starts_with(A));
    let partial: Value = serde_json::from_str(&sandbox.read("out/long.partial.json")).unwrap();
    assert!((5.0..3_500.0).contains(&partial["duration"].as_f64().unwrap()));

    sandbox.copy("a.wav", "long.wav");
    sandbox.copy("b.wav", "long.partial.wav");
    sandbox.run(&format!("long.partial.wav {line}")).exits(0);
    assert_eq!(sandbox.files("out"), ["long.json", "long.partial.wav.json", "long.partial.wav.txt", "long.txt"]);
}

#[test]
fn a_worker_stops_waiting_for_its_list() {
    let sandbox = Sandbox::new();
    let mut worker = sandbox.command("--files-from - -o all.txt -v").start();
    worker.send("a.wav\ngone.wav\n");
    worker.await_log("gone.wav: no such file");
    worker.stop("TERM").exits(143);
    assert_eq!(sandbox.read("all.partial.txt"), format!("{A}\n"));
    assert!(!sandbox.path("all.txt").exists());
}

#[test]
fn a_second_signal_does_not_wait() {
    let sandbox = Sandbox::new();
    // A serial run reads on the thread that would notice the first signal.
    let run = sandbox.command("- --raw 16000 --serial -o a.txt").start();
    run.await_log("loading audio");
    run.signal("INT");
    assert!(matches!(run.stop("TERM").code, Some(130 | 143)));
}

#[test]
#[ignore = "needs ffmpeg"]
fn what_ffmpeg_still_analyses_is_transcribed() {
    let sandbox = Sandbox::new();
    for (encoding, options) in [("-f g722", "--raw-format g722"), ("-c:a aac -f mpegts", ""), ("-c:a aac -f flv", "")] {
        sandbox.program("ffmpeg").args(format!("-y -i a.wav {encoding} live").split(' ')).finish().exits(0);
        let mut command = sandbox.command(&format!("- {options}"));
        let mut run = command.env("PATH", std::env::var_os("PATH").unwrap()).start();
        run.send(std::fs::read(sandbox.path("live")).unwrap());
        run.await_log("loading audio");
        // Nothing tells that the bytes have been read.
        std::thread::sleep(std::time::Duration::from_secs(1));
        let run = run.stop("TERM").exits(143);
        assert_eq!(run.stdout, format!("{A}\n"), "{encoding}");
        assert_eq!(run.stderr.matches("warning:").count(), 1, "{}", run.stderr);
    }
}

#[test]
fn a_named_pipe_without_a_writer_does_not_hold_up_a_stop() {
    let sandbox = Sandbox::new();
    sandbox.program("mkfifo").arg("live").finish().exits(0);
    let run = sandbox.command("live").start();
    run.await_log("loading audio");
    run.stop("TERM").exits(143);
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_keeps_the_text_unless_it_is_ignored() {
    let sandbox = Sandbox::new();
    for (disposition, status, name) in [("default", 129, "notes.partial.txt"), ("ignore", 0, "notes.txt")] {
        let mut command = sandbox.program("env");
        command.arg(format!("--{disposition}-signal=HUP")).arg(crate::harness::EXECUTABLE);
        let mut run = command.args(crate::harness::defaults()).args(["-", "--raw=16000", "-vo", "notes.txt"]).start();
        run.send(wav::raw(&[clip("a"), silence(2)].concat()));
        run.await_log("output written");
        run.signal("HUP");
        if status == 0 { run.close() } else { run.stop("HUP") }.exits(status);
        assert_eq!(sandbox.read(name), format!("{A}\n"));
    }
}
