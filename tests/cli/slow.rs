//! Long audio, full-size models, and other programs.

use crate::harness::{A, B, EXECUTABLE, Launch, Sandbox, asset, checkout, defaults};
use crate::options::assert_reference_ids;

/// A process reads 18 minutes, and another 3 hours. Each is a worker, so that it is still there to be measured.
#[cfg(target_os = "linux")]
fn assert_flat_memory(sandbox: &Sandbox, vad: &str) {
    use crate::wav::{SECOND, clip, mono, silence};
    let mut sentence = [clip("a"), silence(2)].concat();
    sentence.truncate(6 * SECOND);
    let peaks = [18, 180].map(|minutes| {
        let mut worker = sandbox.command(&format!("--files-from - --threads 2 --vad {vad}")).start();
        sandbox.write("long.wav", mono(&sentence.repeat(minutes * 10)));
        worker.send("long.wav\nb.wav\n");
        let lines = std::iter::repeat_with(|| worker.line()).take_while(|line| line != B);
        assert_eq!(lines.map(|line| line.matches("kitchen").count()).sum::<usize>(), minutes * 10);
        let status = std::fs::read_to_string(format!("/proc/{}/status", worker.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak.unwrap().trim().parse::<f64>().unwrap()
    });
    assert!(peaks[1] <= 1.15 * peaks[0], "--vad {vad}: {peaks:?} kB");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs SENSEVOX_SHARED and a minute"]
fn memory_does_not_grow_with_the_audio() {
    let sandbox = Sandbox::new();
    sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), "models/fsmn-vad.gguf");
    ["energy", "none", "fsmn"].into_iter().for_each(|vad| assert_flat_memory(&sandbox, vad));
}

#[test]
#[ignore = "needs SENSEVOX_STANDINS"]
fn the_full_models_give_the_reference_ids() {
    for kind in ["q8", "f16", "f32"] {
        let model = asset("SENSEVOX_STANDINS", &format!("standin-full-{kind}.gguf"));
        assert_reference_ids(&Sandbox::new(), &model, "expected/full.json", "");
    }
}

/// Prints the word and character error rates of the recordings in a report.
const JIWER: &str = "
import json, sys, jiwer
rows = json.load(sys.stdin)['recordings']
truth, heard = ([row[key].lower() for row in rows] for key in ('reference', 'text'))
print(json.dumps({'wer': jiwer.wer(truth, heard), 'cer': jiwer.cer(truth, heard)}))
";

#[test]
#[ignore = "needs SENSEVOX_SHARED, SENSEVOX_WAV2VEC2 and a python3 with jiwer"]
fn eval_agrees_with_jiwer_on_librispeech() {
    let sandbox = Sandbox::new();
    let mut eval = sandbox.bare("eval --json --backend cpu --vad none --references");
    eval.arg(asset("SENSEVOX_SHARED", "librispeech/refs.tsv")).arg("-m").arg(asset("SENSEVOX_WAV2VEC2", ""));
    let report = eval.finish().json();
    assert_eq!(report["recordings"].as_array().unwrap().len(), 53);
    assert!(report["word_errors"].as_u64().unwrap() <= 47, "{}", report["word_errors"]);
    let rates = sandbox.program("python3").args(["-c", JIWER]).feed(report.to_string().as_bytes()).json();
    for key in ["wer", "cer"] {
        assert!((report[key].as_f64().unwrap() - rates[key].as_f64().unwrap()).abs() < 1e-12, "{rates}");
    }
}

#[test]
#[ignore = "needs a python3 with the wheel and examples/ray/requirements.txt"]
fn ray_gives_each_file_once_though_workers_are_killed() {
    let sandbox = Sandbox::new();
    let clips = ["a.wav", "b.wav"];
    (0..240).for_each(|index| sandbox.copy(clips[index % 2], format!("corpus/{index:03}.wav")));
    sandbox.write("corpus/240.wav", "");
    let list: String = sandbox.files("corpus").iter().map(|name| format!("corpus/{name}\n")).collect();
    sandbox.write("list.txt", format!("{list}poison.wav\n"));

    let mut cluster = sandbox.program("python3");
    cluster.arg("-B").arg(checkout("tests/ray_cluster.py")).env("PYTHONPATH", checkout("examples/ray"));
    cluster.args(["list.txt", "out", "--batch-size", "8", "--cpus", "1", "--sensevox", EXECUTABLE, "--"]);
    cluster.args(defaults()).finish().exits(0).says("killed", "an actor").says("killed", "a sensevox process");

    let lines: String = sandbox.files("out").iter().map(|name| sandbox.read(format!("out/{name}"))).collect();
    let mut rows: Vec<serde_json::Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    rows.sort_by_key(|row| row["input"].to_string());
    assert_eq!(rows.pop().unwrap()["error"], "sensevox crashed on this file");
    assert_eq!(rows.len(), 241);
    for (index, (row, name)) in rows.iter().zip(list.lines()).enumerate() {
        assert!(row["input"].as_str().unwrap().ends_with(name), "{row}");
        let (key, value) = if index < 240 { ("text", [A, B][index % 2]) } else { ("error", "the input is empty") };
        assert_eq!(row[key], value);
    }
}
