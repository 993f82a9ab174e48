//! Help, completions, the manual, `devices`, `bench` and `eval`.

use std::process::Command;

use crate::harness::{Launch, Sandbox, checkout, data};

pub fn on_tiny(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.bare(line);
    command.args(["--backend", "cpu", "-m"]).arg(data("standin-tiny-q8.gguf"));
    command
}

#[test]
fn help_is_grouped_short_and_plain() {
    let help = Sandbox::new().bare("--help").finish().exits(0).stdout;
    assert!(["\nOutput:", "\nRecognition:", "\nExamples:"].iter().all(|heading| help.contains(heading)), "{help}");
    assert!(help.lines().count() <= 120 && !help.contains('\x1b'));
}

#[test]
fn every_option_is_in_the_docs_the_manual_and_the_completions() {
    let sandbox = Sandbox::new();
    let print = |line: &str| sandbox.bare(line).finish().exits(0).stdout;
    let usage = std::fs::read_to_string(checkout("docs/usage.md")).unwrap()
        + &std::fs::read_to_string(checkout("docs/options.md")).unwrap();
    let pages = [usage, print("man").replace("\\-", "-"), print("completions bash"), print("completions zsh")];
    let help = print("--help");
    let options = help.split(|c: char| !c.is_ascii_lowercase() && c != '-').filter(|word| word.starts_with("--"));
    let options: Vec<_> = options.collect();
    assert!(options.contains(&"--vad-maxseg"));
    for option in options {
        assert_eq!(pages.iter().position(|page| !page.contains(option)), None, "{option}");
    }
}

#[test]
fn each_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.bare("man pages").finish().exits(0);
    assert!(sandbox.read("pages/sensevox.1").contains("sensevox\\-bench(1)"));
    assert!(sandbox.read("pages/sensevox-bench.1").contains("\\-\\-batch"));
}

#[test]
fn devices_always_lists_the_cpu() {
    let listing = Sandbox::new().bare("devices --json").env("VK_DRIVER_FILES", "none.json").finish().json();
    assert!(listing["vulkan"].is_array() && listing["cpu"]["threads"].as_u64() >= Some(1));
    assert!(listing["cpu"]["kernels"].as_array().unwrap().contains(&"portable".into()));
}

#[test]
fn bench_reports_its_rate_and_each_op() {
    let sandbox = Sandbox::new();
    let report = on_tiny(&sandbox, "bench --seconds 2 --batch 3 --runs 2 --json").finish().json();
    let figure = |key: &str| report[key].as_f64().unwrap();
    assert!((figure("realtime") * figure("median_ms") - 6_000.0).abs() < 1.0, "{report}");
    let ops = report["ops"].as_array().unwrap();
    assert!(["linear", "attention", "fsmn", "head"].iter().all(|&name| ops.iter().any(|row| row["op"] == name)));
    assert!(on_tiny(&sandbox, "bench --runs 1").finish().exits(0).stdout.contains("TFLOP/s"));
    on_tiny(&sandbox, "bench --seconds 1000").finish().fails(2, "120");
}
