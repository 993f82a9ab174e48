//! What must never be overwritten, or taken for finished.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::harness::{A, Launch, Run, Sandbox};
use crate::wav::{self, clip, silence};

fn with_stdin(sandbox: &Sandbox, line: &str, file: &str) -> Run {
    sandbox.command(line).stdin(File::open(sandbox.path(file)).unwrap()).output().unwrap().into()
}

#[test]
fn an_input_is_known_by_its_identity() {
    let (sandbox, samples) = (Sandbox::new(), wav::raw(&clip("a")));
    sandbox.write("r.dat", &samples);
    sandbox.write("list.txt", "r.dat\n");
    fs::hard_link(sandbox.path("r.dat"), sandbox.path("r.txt")).unwrap();
    for (line, stdin) in [
        ("- -o r.dat", "r.dat"),
        ("r.dat -o r.txt", "a.wav"),
        ("--files-from list.txt -o r.dat", "a.wav"),
        ("--files-from list.txt --output-dir .", "a.wav"),
        ("--files-from - -o r.dat", "list.txt"),
        ("--files-from - -o list.txt", "list.txt"),
    ] {
        with_stdin(&sandbox, &format!("--raw 16000 {line}"), stdin).fails(1, "is not overwritten");
        let is_intact = |name| fs::read(sandbox.path(name)).unwrap() == samples;
        assert!(is_intact("r.dat") && is_intact("r.txt") && sandbox.read("list.txt") == "r.dat\n", "{line}");
    }
    assert_eq!(sandbox.read("r.partial.dat"), format!("{A}\n"));
}

#[test]
fn a_read_only_output_is_not_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "corrected");
    let mut permissions = sandbox.path("a.txt").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path("a.txt"), permissions).unwrap();
    for line in ["a.wav -o a.txt", "a.wav --output-dir ."] {
        sandbox.run(line).fails(1, "read-only");
        sandbox.run(&format!("{line} --skip-existing")).exits(0);
    }
    assert_eq!(sandbox.read("a.txt"), "corrected");
}

#[test]
fn an_input_that_grows_while_it_is_read_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("copy.wav", wav::streamed(&[clip("a"), silence(1)].concat().repeat(100)));
    let copy = File::options().append(true).open(sandbox.path("copy.wav")).unwrap();
    let mut run = sandbox.command("copy.wav --output-dir out").start();
    while run.child.try_wait().unwrap().is_none() {
        std::io::Write::write_all(&mut &copy, &[0; 2]).unwrap();
        std::thread::sleep(Duration::from_millis(1));
    }
    run.close().fails(1, "copy.wav: the file changed while it was read");
    assert_eq!(sandbox.files("out"), [""; 0]);
}

#[test]
fn skipping_an_input_that_is_newer_than_its_output_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "corrected");
    let input = File::options().write(true).open(sandbox.path("a.wav")).unwrap();
    let minute = Duration::from_secs(60);
    for (modified, is_newer) in [(SystemTime::now() - minute, false), (SystemTime::now() + minute, true)] {
        input.set_modified(modified).unwrap();
        for line in ["a.wav -o a.txt --skip-existing", "a.wav --output-dir . --skip-existing"] {
            assert_eq!(sandbox.run(line).exits(0).stderr.contains("warning: a.wav is newer than"), is_newer);
        }
    }
    assert_eq!(sandbox.read("a.txt"), "corrected");
}

#[test]
fn json_holds_an_inputs_own_warnings() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.wav", &wav::mono(&[clip("a"), silence(4)].concat())[..200_000]);
    let run = sandbox.run("cut.wav a.wav --format jsonl").exits(0);
    let results = run.json_lines();
    run.says("warning: cut.wav: ", results[0]["warnings"][0].as_str().unwrap());
    assert_eq!(results[1].get("warnings"), None);
}

#[test]
#[cfg(unix)]
fn a_limit_on_file_size_is_an_error() {
    let sandbox = Sandbox::new();
    let command = sandbox.command("mixed.flac --format json --output-dir out");
    crate::harness::with_file_size_limit(&command, 1).finish().fails(1, "cannot write");
    assert_eq!(sandbox.files("out"), [""; 0]);
}

#[test]
fn adding_a_format_keeps_the_outputs_that_exist() {
    let sandbox = Sandbox::new();
    sandbox.write("out/a.txt", "corrected");
    let corrected = std::fs::File::options().write(true).open(sandbox.path("out/a.txt")).unwrap();
    corrected.set_modified(std::time::UNIX_EPOCH).unwrap();
    sandbox.run("a.wav --output-dir out --format txt,srt --skip-existing").exits(0).says("warning:", "is newer than");
    assert_eq!(sandbox.read("out/a.txt"), "corrected");
    assert!(sandbox.read("out/a.srt").contains(" --> "));
}
