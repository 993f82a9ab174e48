//! The options of the main command, those of llama-funasr-sensevoice among them.

use serde_json::{Value, json};

use crate::harness::{A, B, Launch, Sandbox, cue_times, data, segments, words};
use crate::wav;

/// Checks that every stored case gives the ids of FunASR's own code.
pub fn assert_reference_ids(sandbox: &Sandbox, model: &std::path::Path, expected: &str, options: &str) {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(data(expected)).unwrap()).unwrap();
    for (queries, flags) in [([0, 1, 2, 14], ""), ([0, 1, 2, 15], "--no-itn"), ([4, 1, 2, 14], "-l en")] {
        let mut command = sandbox.command(&format!("--vad none --ids {flags} {options}"));
        let mut lines = Vec::new();
        for case in cases.iter().filter(|case| case["queries"] == json!(queries)) {
            command.arg("-a").arg(data(&format!("clips/{}.flac", case["clip"].as_str().unwrap())));
            let mut ids: Vec<_> = case["best_id"].as_array().unwrap().iter().map(Value::to_string).collect();
            ids.dedup();
            ids.retain(|id| id != "0");
            lines.push(ids.join(" "));
        }
        command.arg("-m").arg(model).finish().prints(&lines.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn ids_are_those_of_the_reference() {
    for model in
        ["standin-tiny-q8.gguf", "standin-tiny-f16.gguf", "standin-tiny-hot-q8.gguf", "standin-tiny-hot-f16.gguf"]
    {
        assert_reference_ids(&Sandbox::new(), &data(model), "expected/tiny.json", "");
    }
}

#[test]
fn json_has_whispers_keys_and_ours() {
    let result = Sandbox::new().run("b.wav --format json").json();
    for (key, value) in
        [("input", "b.wav"), ("model", "sensevoice"), ("backend", "cpu"), ("language", "en"), ("text", B)]
    {
        assert_eq!(result[key], value);
    }
    assert_eq!((&result["schema"], &result["duration"]), (&json!(1), &json!(4.279)));
    let [segment] = segments(&result) else { panic!("{result}") };
    assert_eq!(json!([segment["language"], segment["emotion"], segment["events"]]), json!(["en", "happy", ["speech"]]));
    assert_eq!(words(&result).iter().map(|word| word["word"].as_str().unwrap()).collect::<Vec<_>>().join(" "), B);
}

#[test]
fn an_output_file_takes_its_format_from_its_extension() {
    let sandbox = Sandbox::new();
    for (options, name, start) in [("", "new/a.VTT", "WEBVTT"), ("", "a.log", A), ("--srt", "a.txt", "1\n00:00:00,")] {
        sandbox.run(&format!("a.wav {options} -o {name}")).prints(&[]);
        assert!(sandbox.read(name).starts_with(start), "{name}");
    }
    sandbox.run("b.wav -o a.log --skip-existing").exits(0);
    assert!(sandbox.read("a.log").starts_with(A));
}

#[test]
fn the_limits_of_cues_and_segments_hold() {
    let sandbox = Sandbox::new();
    let rows =
        sandbox.run("a.wav --format tsv --max-line-width 16 --max-lines 1 --max-cue-seconds 1.5").exits(0).stdout;
    let texts: Vec<_> = rows.lines().skip(1).map(|row| row.rsplit('\t').next().unwrap()).collect();
    assert!(texts.join(" ") == A && texts.iter().all(|text| text.len() <= 16), "{texts:?}");
    assert!(cue_times(&rows).iter().all(|(start, end)| end - start <= 1_500));

    let lengths = |options: &str| -> Vec<f64> {
        let length = |segment: &Value| segment["end"].as_f64().unwrap() - segment["start"].as_f64().unwrap();
        segments(&sandbox.run(&format!("mixed.flac --format json {options}")).json()).iter().map(length).collect()
    };
    assert!(lengths("--vad-maxseg 2000").iter().all(|&length| length < 2.001));
    assert!(matches!(lengths("--vad-silence 5000 --vad-maxseg 0")[..], [length] if length > 30.0));
}

#[test]
fn languages_and_the_spoken_form_can_be_chosen() {
    let sandbox = Sandbox::new();
    let languages = |options: &str| -> Value {
        let result = sandbox.run(&format!("mixed.flac --format json {options}")).json();
        segments(&result).iter().map(|segment| segment["language"].clone()).collect()
    };
    assert_eq!(languages("-l auto"), json!(["en", "en", "zh", "zh", "ko", "ja", "en"]));
    assert!(languages("-l en,zh").as_array().unwrap().iter().all(|code| code == "en" || code == "zh"));
    sandbox.run("b.wav --no-itn").prints(&["good morning thank you very much"]);
}

#[test]
fn hotwords_come_from_flags_and_files() {
    let sandbox = Sandbox::new();
    sandbox.write("words.txt", "\u{feff}kitchen window\r\n\r\nПривет\r\n");
    let run = sandbox.run("a.wav --hotwords words.txt --hotword Ελλάδα").prints(&[A]);
    run.says("warning:", "Привет").says("warning:", "Ελλάδα");
    sandbox.run("a.wav --hotwords gone.txt").fails(1, "gone.txt");
}

#[test]
fn upstreams_audio_flag_gives_one_line_and_may_keep_tags() {
    let sandbox = Sandbox::new();
    let lines = sandbox.run("mixed.flac").exits(0).stdout;
    let [first, second, zh, more_zh, ko, ja, last] = lines.lines().collect::<Vec<_>>()[..] else { panic!("{lines}") };
    sandbox.run("-a mixed.flac").prints(&[&format!("{first} {second} {zh}{more_zh} {ko} {ja} {last}")]);
    sandbox.run("-a a.wav --keep-tags").prints(&[&format!("<|en|><|NEUTRAL|><|Speech|><|withitn|>{A}")]);
}

#[test]
fn upstreams_features_are_read() {
    let sandbox = Sandbox::new();
    // The stored features have had their CMVN.
    let rows = std::fs::read(data("expected/en.features.f32")).unwrap();
    let file = [&82_i32.to_le_bytes()[..], &560_i32.to_le_bytes(), &rows].concat();
    sandbox.write("en.bin", &file);
    sandbox.run("-f en.bin --no-cmvn").prints(&[A]);
    sandbox.write("cut.bin", &file[..4_000]);
    sandbox.run("-f cut.bin").fails(1, "cut.bin: the header says 82 rows");
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_mistake() {
    let sandbox = Sandbox::new();
    let mistakes = [
        ("", "nothing to transcribe"),
        ("a.wav --frobnicate", "--frobnicate"),
        ("a.wav -l xx", "xx"),
        ("a.wav --format doc", "doc"),
        ("a.wav --format srt,vtt", "--output-dir"),
        ("a.wav -o .", "--output-dir"),
        ("a.wav --shard 2/2", "I/N"),
        ("a.wav --threads 0", "--threads"),
        ("a.wav --vad-maxseg 10", "1000 to 120000"),
        ("a.wav --device 0", "--backend cpu"),
        ("a.wav --raw 16", "4000"),
        ("a.wav --raw-format f32le", "--raw RATE"),
        ("- --files-from -", "only once"),
        ("-q devices", "sensevox devices"),
    ];
    for (line, cause) in mistakes {
        assert_eq!(sandbox.run(line).fails(2, cause).stdout, "");
    }
    sandbox.run("a.wav --raw 8000 --raw-format gsm").fails(2, "gsm").says("  [possible values", "mulaw");
}

#[test]
fn headerless_audio_is_read_in_its_encoding() {
    let (sandbox, clip) = (Sandbox::new(), wav::clip("a"));
    let floats = clip.iter().flat_map(|&sample| (f32::from(sample) / 32_768.0).to_le_bytes()).collect();
    for (options, bytes) in [
        ("--raw 16000 --raw-format f32le", floats),
        ("--raw 8000 --raw-format mulaw", wav::g711(&clip, sensevox::RawFormat::Mulaw)),
        ("--raw-format alaw", wav::g711(&clip, sensevox::RawFormat::Alaw)),
    ] {
        sandbox.command(&format!("- {options}")).feed(&bytes).prints(&[A]);
    }
}

#[test]
fn a_hotword_list_may_be_utf_16_and_gets_a_warning_for_bare_weights() {
    let sandbox = Sandbox::new();
    let list = "\u{feff}kitchen 20\r\nwindow 5\r\n";
    sandbox.write("funasr.txt", list.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.run("a.wav --hotwords funasr.txt").prints(&[A]).says("warning: funasr.txt", "kitchen :20");
    sandbox.write("sherpa.txt", "kitchen :2.5\nopen the window\nWindows 11\n");
    assert!(!sandbox.run("a.wav --hotwords sherpa.txt").prints(&[A]).stderr.contains("weight"));
}

#[test]
fn every_json_result_warns_of_the_options_and_the_log_does_once() {
    let run = Sandbox::new().run("a.wav b.wav --hotword ☃ --format jsonl").exits(0);
    let warns = |result: &serde_json::Value| result["warnings"][0].as_str().unwrap().contains('☃');
    assert_eq!(run.json_lines().iter().map(warns).collect::<Vec<_>>(), [true, true]);
    assert_eq!(run.stderr.matches('☃').count(), 1);
}
