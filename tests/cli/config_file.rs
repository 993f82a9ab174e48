//! The user's own defaults.

use crate::harness::{A, B, Launch, Run, Sandbox, data};

const SPOKEN: &str = "hello world please open the kitchen window";
const HARDWARE: &str = "model = 'tiny.gguf'\nbackend = 'cpu'\nvad = 'energy'\n";

/// The model lies beside the file, and not in the working folder.
fn with_defaults(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(data("standin-tiny-q8.gguf"), "config/sensevox/tiny.gguf");
    sandbox.write("config/sensevox/config.toml", format!("{HARDWARE}{more}\n"));
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.bare(&format!("--config config/sensevox/config.toml {line}")).finish()
}

#[test]
#[cfg(target_os = "linux")]
fn the_user_s_file_is_found_and_named_and_can_be_left_out() {
    let sandbox = with_defaults("no-itn = true");
    sandbox.bare("a.wav -v").finish().prints(&[SPOKEN]).says("defaults from", "sensevox/config.toml");
    sandbox.run("a.wav --no-config").prints(&[A]);
    sandbox.write("other.toml", "");
    sandbox.run("a.wav --config other.toml").prints(&[A]);
    sandbox.run("a.wav --config none.toml").fails(2, "cannot read none.toml");
}

#[test]
fn keys_are_the_flags_of_every_command() {
    let sandbox =
        with_defaults("format = ['srt']\nmax_line_width = 12\nmax-cps = 1_0.5\nport = 0\nreplace = 'fixes.txt'");
    sandbox.write("config/sensevox/fixes.txt", "hello => hi\n");
    let flags = "--srt --max-line-width 12 --max-cps 10.5 --replace config/sensevox/fixes.txt --no-config";
    let expected = sandbox.run(&format!("a.wav {flags}")).exits(0).stdout;
    assert!(expected.contains("Hi world"), "{expected}");
    assert_eq!(run(&sandbox, "a.wav").exits(0).stdout, expected);
    sandbox.run("a.wav -o a.json --no-config").exits(0);
    assert_eq!(run(&sandbox, "convert a.json").exits(0).stdout, expected);
}

#[test]
fn a_flag_wins_over_its_key_and_over_those_that_it_contradicts() {
    let sandbox =
        with_defaults("format = 'srt'\noutput-dir = 'out'\nlanguage = 'zh'\nquiet = true\nskip-existing = true");
    assert_eq!(run(&sandbox, "a.wav").prints(&[]).stderr, "");
    run(&sandbox, "a.wav --vtt").exits(0);
    assert_eq!(sandbox.files("out"), ["a.srt", "a.vtt"]);
    run(&sandbox, "a.wav -o a.txt -l en -v").exits(0).says("defaults from", "config.toml");
    assert_eq!(sandbox.read("a.txt").trim(), A);

    sandbox.write("gpu.toml", "device = [3]\nkernels = 'dot'\n");
    sandbox.run("a.wav --config gpu.toml").prints(&[A]);
}

#[test]
fn a_default_folder_takes_no_text_that_was_meant_for_elsewhere() {
    let sandbox = with_defaults("output-dir = '.'\nskip-existing = true\nsplit-channels = true");
    run(&sandbox, "a.wav").prints(&[]);
    assert!(sandbox.read("a.txt").contains(A));
    run(&sandbox, "b.wav -o a.txt").prints(&[]);
    assert!(sandbox.read("a.txt").contains(B));
    assert!(run(&sandbox, "-a a.wav").exits(0).stdout.contains(A));
    let piped =
        sandbox.bare("--config config/sensevox/config.toml -").feed(&std::fs::read(sandbox.path("b.wav")).unwrap());
    assert!(piped.exits(0).stdout.contains(B));
    sandbox.write("said.md", B);
    run(&sandbox, "align b.wav said.md --skip-existing").exits(0);
    assert!(sandbox.read("b.txt").contains(B));
}

#[test]
#[cfg(feature = "serve")]
fn the_environment_wins_over_the_file() {
    let sandbox = with_defaults("api-key = 'fine'\nport = 0");
    let mut command = sandbox.bare("serve --config config/sensevox/config.toml");
    command.env("SENSEVOX_API_KEY", "not fine").finish().fails(2, "without spaces");
}

#[test]
fn a_mistake_names_its_line_and_the_nearest_key() {
    for (line, problem) in [
        ("langauge = 'en'", "there is no key \"langauge\"; the nearest is language"),
        ("line-width = 37", "there is no key \"line-width\"; the nearest is max-line-width"),
        ("itn = false", "there is no key \"itn\"; the nearest is no-itn"),
        ("beam-size = 9", "beam-size cannot be \"9\": give a whole number from 1 to 8"),
        ("chinese = 'both'", "chinese cannot be \"both\": give one of simplified, traditional"),
        ("format = ['srt', 'doc']", "format cannot be \"doc\": unknown format"),
        ("diarize = 'yes'", "diarize must be true or false"),
        ("threads = [1, 2]", "threads must be one number"),
        ("output = 'a.txt'", "output cannot be a default"),
        ("language = en", ""),
        ("model = 'twice'", "duplicate key"),
        ("api-key = 'secret", ""),
    ] {
        let refused = run(&with_defaults(line), "a.wav").fails(2, &format!("config.toml, line 4: {problem}"));
        assert!(refused.stdout.is_empty() && !refused.stderr.contains("secret"), "{refused:?}");
    }
}

#[test]
fn the_file_may_be_saved_as_on_windows() {
    let (sandbox, text) = (with_defaults(""), format!("\u{feff}{HARDWARE}no-itn = true").replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("config/sensevox/config.toml", bytes);
        run(&sandbox, "a.wav").prints(&[SPOKEN]);
    }
}
