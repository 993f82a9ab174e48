//! Choosing and using Vulkan devices. A software driver will do.

use crate::harness::{A, Launch, Sandbox, asset, data, segments};
use crate::logs::{STAGES, stages};
use crate::models::damaged_model;
use crate::options::assert_reference_ids;

#[test]
fn without_a_driver_auto_uses_the_cpu_and_vulkan_fails() {
    let sandbox = Sandbox::new();
    let run =
        |line| sandbox.command(line).env("VK_DRIVER_FILES", "none.json").env("VK_ICD_FILENAMES", "none.json").finish();
    assert_eq!(run("a.wav --backend auto --format json").json()["backend"], "cpu");
    assert_eq!(run("a.wav --backend vulkan").fails(1, "--backend cpu").stdout, "");
    let mut devices = sandbox.bare("devices");
    devices
        .envs(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, "none.json")))
        .finish()
        .says("", "--backend cpu");
    run("a.wav --backend cuda").exits(1).says("note:", "NVIDIA");
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn auto_never_takes_a_software_device() {
    let sandbox = Sandbox::new();
    let listing = sandbox.bare("devices --json").finish().json();
    let devices = listing["vulkan"].as_array().unwrap();
    assert!(!devices.is_empty());
    let expected = if devices.iter().all(|device| device["kind"] == "software") { "cpu" } else { "vulkan" };
    assert_eq!(sandbox.run("a.wav --backend auto --format json").json()["backend"], expected);
    sandbox.run("a.wav --backend vulkan --device 99").fails(1, "no Vulkan device 99");
}

#[test]
#[ignore = "needs a Vulkan driver and SENSEVOX_SHARED"]
fn subtitles_come_with_every_stage_line() {
    let sandbox = Sandbox::new();
    sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), "fsmn-vad.gguf");
    let line = "--vad fsmn-vad.gguf -a mixed.flac --backend vulkan";
    let run = sandbox.run(&format!("{line} --srt")).exits(0).says("kernels:", "").says("driver:", "Vulkan");
    let run = run.says("initializing vulkan backend on Vulkan", "(").says("vulkan backend ready on", "Vulkan");
    let run = run.says("initialized vulkan", "resolving buffer type").says("[sensevoice] uploaded", "device-local");
    assert_eq!(stages(&run.stderr), Vec::from_iter(0..STAGES.len()), "{}", run.stderr);
    assert_eq!(run.stdout.matches(" --> ").count(), 7);

    let result = sandbox.run(&format!("{line} --format json")).json();
    let times = segments(&result).iter().map(|segment| ["start", "end"].map(|key| segment[key].as_f64().unwrap()));
    let expected =
        [[0.24, 3.27], [5.76, 8.24], [10.71, 13.52], [16.0, 18.01], [20.49, 22.85], [25.32, 27.35], [29.86, 31.55]];
    assert_eq!(times.collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices"]
fn every_tier_reads_the_hot_model_without_help() {
    let sandbox = Sandbox::new();
    for tier in ["portable", "dot", "coopmat"] {
        let mut command = sandbox.command(&format!("a.wav --backend vulkan --kernels {tier} -m"));
        let run = command.arg(data("standin-tiny-hot-q8.gguf")).finish().prints(&[A]).says("kernels:", tier);
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn two_devices_give_the_result_of_one() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("mixed.flac a.wav --backend vulkan --device 0,0").exits(0);
    assert_eq!(run.stderr.matches("vulkan backend ready on Vulkan0").count(), 2);
    assert_eq!(run.stdout, sandbox.run("mixed.flac a.wav").stdout);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_serial_run_names_each_submission() {
    Sandbox::new().run("a.wav --backend vulkan --serial").prints(&[A]).says("submitting steps", "in ctc.ctc_lo");
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_nan_among_the_weights_gives_no_text() {
    let sandbox = Sandbox::new();
    sandbox.write("nan.gguf", damaged_model());
    assert_eq!(sandbox.run("a.wav -m nan.gguf --backend vulkan").fails(1, "NaN").stdout, "");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices"]
    fn both_tiers_give_the_reference_ids() {
        let sandbox = Sandbox::new();
        for tier in ["portable", "coopmat"] {
            let options = format!("--backend vulkan --kernels {tier}");
            assert_reference_ids(&sandbox, &data("standin-tiny-q8.gguf"), "expected/tiny.json", &options);
        }
    }
}
