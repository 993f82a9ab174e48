//! `sensevox check`.

use serde_json::Value;

use crate::harness::{Launch, Run, Sandbox, asset, data};
use crate::models::damaged_model;

fn check_tiny(sandbox: &Sandbox, options: &str) -> Run {
    sandbox.bare(&format!("check {options} -m")).arg(data("standin-tiny-q8.gguf")).finish()
}

/// Each finding as `status test`.
fn outcomes(report: &Value) -> Vec<String> {
    let describe = |finding: &Value| ["status", "test"].map(|key| finding[key].as_str().unwrap()).join(" ");
    report["findings"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn without_a_model_the_kernels_are_checked_and_nothing_is_downloaded() {
    let sandbox = Sandbox::new();
    assert_eq!(outcomes(&sandbox.bare("check --backend cpu --json").finish().json()), ["ok kernels"]);
    assert_eq!(sandbox.files("models"), [""; 0]);
}

#[test]
fn a_sound_model_passes_and_is_identified() {
    let sandbox = Sandbox::new();
    let report = check_tiny(&sandbox, "--backend cpu --json").json();
    assert_eq!(outcomes(&report), ["ok kernels", "ok weights", "ok graph", "info example", "info example, no CMVN"]);
    let hash = report["model"]["sha256"].as_str().unwrap();
    let text = check_tiny(&sandbox, "--backend cpu").exits(0).stdout;
    assert!(hash.len() == 64 && text.contains(hash) && text.ends_with("faults: 0\n"), "{text}");
}

#[test]
fn a_nan_among_the_weights_is_a_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("nan.gguf", damaged_model());
    let run = sandbox.bare("check --backend cpu -m nan.gguf").finish().exits(1);
    assert!((run.stdout + &run.stderr).contains("NaN"));
}

#[test]
fn a_catalogue_model_must_be_the_published_file_and_understand_the_example() {
    let sandbox = Sandbox::new();
    sandbox.copy(data("standin-tiny-q8.gguf"), "models/sensevoice-small-q8.gguf");
    let file = std::fs::File::options().write(true).open(sandbox.path("models/sensevoice-small-q8.gguf")).unwrap();
    file.set_len(sensevox::hub::find("sensevoice").unwrap().bytes()).unwrap();
    let run = sandbox.bare("check --backend cpu --json").finish().fails(1, "fault");
    let expected = ["fault file", "ok kernels", "ok weights", "ok graph", "fault example", "info example, no CMVN"];
    assert_eq!(outcomes(&serde_json::from_str(&run.stdout).unwrap()), expected);
}

#[test]
#[ignore = "needs SENSEVOX_WAV2VEC2"]
fn the_published_wav2vec2_understands_the_example() {
    let report = Sandbox::new().bare("check --backend cpu --json -m").arg(asset("SENSEVOX_WAV2VEC2", "")).finish();
    assert_eq!(outcomes(&report.json()), ["ok file", "ok kernels", "ok weights", "ok graph", "ok example"]);
}

#[test]
#[ignore = "needs SENSEVOX_WAV2VEC2 and a Vulkan driver with cooperative matrices"]
fn the_large_attention_scores_of_trained_weights_are_no_fault_on_vulkan() {
    let report = Sandbox::new().bare("check --backend vulkan --json -m").arg(asset("SENSEVOX_WAV2VEC2", "")).finish();
    assert_eq!(outcomes(&report.json()).iter().filter(|outcome| *outcome == "ok graph").count(), 3);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices"]
fn every_vulkan_tier_passes() {
    let report = check_tiny(&Sandbox::new(), "--backend vulkan --json").json();
    assert_eq!(outcomes(&report)[..9], ["ok kernels", "ok weights", "ok graph"].repeat(3));
    assert_eq!(report["findings"][3]["target"], "Vulkan0 portable");
    assert!(report["speeds"].as_array().unwrap().last().unwrap()["gflops"].as_u64().unwrap() > 0);
    assert!(report["devices"][0]["limits"]["binding_bytes"].is_u64());
}
