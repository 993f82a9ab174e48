//! Outputs and lists that are named or saved in ways that are easy to get wrong.

use crate::harness::{A, B, Sandbox};

#[test]
#[cfg(unix)]
fn a_descriptor_of_the_shell_is_written_to_and_never_replaced() {
    use crate::harness::{EXECUTABLE, Launch, defaults};
    let sandbox = Sandbox::new();
    let script = r#"{ echo 1; "$@" a.wav -o /dev/stdout; echo 2; } > all; "$@" b.wav -o /dev/fd/3 3>> all"#;
    sandbox.program("sh").args(["-c", script, "sh", EXECUTABLE]).args(defaults()).finish().exits(0);
    assert_eq!(sandbox.read("all"), format!("1\n{A}\n2\n{B}\n"));
}

#[test]
#[cfg(unix)]
fn a_private_output_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old");
    std::fs::set_permissions(sandbox.path("a.txt"), PermissionsExt::from_mode(0o600)).unwrap();
    sandbox.run("a.wav -o a.txt").exits(0);
    assert_eq!(sandbox.path("a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_output_that_would_mislead_gets_a_warning_or_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("a.wav b.wav -o both.txt --skip-existing").fails(2, "--output-dir");
    sandbox.run("a.wav -o new/").fails(2, "--output-dir");
    sandbox.run("a.wav b.wav -o both.json").exits(0).says("warning:", "2 json files end to end");
    sandbox.run("a.wav -o a.log").exits(0).says("warning:", "plain text");
}

#[test]
fn joined_lists_from_windows_name_their_files() {
    let sandbox = Sandbox::new();
    sandbox.copy("b.wav", "in/b.wav");
    sandbox.write("list.txt", "\u{feff}.\\a.wav\r\n\u{feff}\"in\\b.wav\"\r\n");
    sandbox.run("--files-from list.txt").prints(&[A, B]);
}

#[test]
fn a_recording_given_as_a_list_is_one_error() {
    let run = Sandbox::new().run("--files-from a.wav").fails(1, "NUL bytes");
    assert_eq!(run.stderr.matches("error:").count(), 1);
}

#[test]
fn a_folder_without_media_is_not_passed_over_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("in/._a.wav", b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    sandbox.run("in").prints(&[]).says("warning:", "no audio or video");
    sandbox.write("list.txt", "in\n");
    let answers = sandbox.run("--files-from list.txt --format jsonl").exits(1).json_lines();
    assert_eq!(answers[0]["error"], "the folder holds no audio or video");
}
