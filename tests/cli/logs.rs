//! What goes to standard error.

use crate::harness::{A, Sandbox, data};

pub const STAGES: [&str; 15] = [
    "loading model metadata",
    "model ready: ",
    "loading audio",
    "audio ready: ",
    "running VAD",
    "VAD ready: ",
    "building graph: ",
    "graph built",
    "allocating graph",
    "graph allocated",
    "compute starting",
    "compute complete: status=0",
    "decoding",
    "output written",
    "done ",
];

/// Each of the log's stage lines, as its index in [`STAGES`].
pub fn stages(log: &str) -> Vec<usize> {
    let lines = log.lines().filter_map(|line| line.strip_prefix("[sensevoice] "));
    lines.filter_map(|line| STAGES.iter().position(|stage| line.starts_with(stage))).collect()
}

#[test]
fn each_stage_is_logged_once_and_in_order() {
    let run = Sandbox::new().run("mixed.flac").exits(0).says("[sensevoice]", "VAD ready: 7 segments");
    assert_eq!(stages(&run.stderr), Vec::from_iter(0..STAGES.len()), "{}", run.stderr);
    assert!(!run.stderr.contains(['\x1b', '\r']));
}

#[test]
fn a_serial_run_finishes_each_segment_before_the_next() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("mixed.flac --serial").exits(0);
    let expected = [Vec::from_iter(0..6), Vec::from_iter(6..14).repeat(7), vec![13, 14]].concat();
    assert_eq!(stages(&run.stderr), expected, "{}", run.stderr);
    assert_eq!(run.stdout, sandbox.run("mixed.flac").stdout);
}

#[test]
fn verbose_logs_each_segment_and_quiet_only_errors() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("mixed.flac -v").exits(0).stderr.matches("] segment ").count(), 7);
    assert_eq!(sandbox.run("a.wav -q").prints(&[A]).stderr, "");
    assert_eq!(sandbox.run("a.wav gone.wav -q").exits(1).stderr, "error: gone.wav: no such file\n");
}

#[test]
fn a_decoder_s_panic_is_a_warning_and_shows_only_when_verbose() {
    let sandbox = Sandbox::new();
    let mut bytes = std::fs::read(data("media/fragments.m4a")).unwrap();
    // With this flag, symphonia looks in an empty list of durations.
    let run = bytes.windows(8).position(|run| run == b"trun\0\0\0\x01").unwrap();
    bytes[run + 7] = 4;
    sandbox.write("damaged.m4a", bytes);
    let run = sandbox.run("damaged.m4a").exits(0).says("warning:", "damaged audio was skipped");
    assert!(!run.stderr.contains("panicked"), "{run:?}");
    sandbox.run("damaged.m4a -v").exits(0).says("thread", "panicked");
}
