//! The model that is chosen when none is named. Tiny models stand in the cache for the real ones, and the hub refuses.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{A, Launch, Run, Sandbox, asset, checkout, data, segments};
use crate::hub::Hub;

pub struct Machine {
    pub sandbox: Sandbox,
    pub hub: Hub,
}

impl Machine {
    pub fn with(models: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        for &model in models {
            let converted = format!("models/{model}/{model}-q8.gguf");
            match model {
                "sensevoice" => {
                    // The cache knows it by its size.
                    let path = sandbox.path("models/sensevoice-small-q8.gguf");
                    sandbox.copy(data("standin-tiny-q8.gguf"), &path);
                    let bytes = sensevox::hub::find(model).unwrap().bytes();
                    File::options().write(true).open(path).unwrap().set_len(bytes).unwrap();
                }
                "parakeet" => sandbox.copy(data("seeded/parakeet-q8.gguf"), converted),
                "whisper-tiny" => {
                    for file in fs::read_dir(asset("SENSEVOX_WHISPER_TINY", "")).unwrap().flatten() {
                        sandbox.copy(file.path(), PathBuf::from("models/whisper-tiny").join(file.file_name()));
                    }
                }
                _ => sandbox.copy(data("stored/f5ea459/hf--sensevox--seeded-q8.gguf"), converted),
            }
        }
        Self { sandbox, hub: Hub::refusing() }
    }

    /// With the detector, FSMN-VAD, and a clip of English, German and Hindi.
    pub fn listening_with(models: &[&str]) -> Self {
        let machine = Self::with(&[models, &["whisper-tiny"]].concat());
        machine.sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), "models/fsmn-vad.gguf");
        machine.sandbox.copy(checkout("examples/speech.flac"), "in/1.flac");
        machine.sandbox.copy(corpus("de/17337456.mp3"), "in/2.mp3");
        machine.sandbox.copy(corpus("hi/23824449.mp3"), "in/3.mp3");
        machine
    }

    fn run(&self, line: &str) -> Run {
        self.hub.serves(&mut self.sandbox.bare(&format!("--backend cpu {line}")))
    }

    fn family(&self, flags: &str) -> Value {
        self.run(&format!("a.wav --vad energy --json {flags}")).json()["model"].clone()
    }

    /// Lays each language's clips end to end in one file.
    fn join(&self, languages: &[&str], name: &str) {
        let clips = Vec::from_iter(languages.iter().flat_map(|language| clips_of(language)));
        let mut command = self.sandbox.program("ffmpeg");
        for clip in &clips {
            command.arg("-i").arg(clip);
        }
        let filter = format!("concat=n={}:v=0:a=1", clips.len());
        command.args(["-filter_complex", &filter, "-ar", "16000", name]).finish().exits(0);
    }

    fn ffmpeg(&self, line: &str) {
        self.sandbox.program("ffmpeg").args(line.split_whitespace()).finish().exits(0);
    }
}

fn corpus(name: &str) -> PathBuf {
    asset("SENSEVOX_SHARED", "corpus").join(name)
}

fn clips_of(language: &str) -> Vec<PathBuf> {
    let table = fs::read_to_string(corpus(language).join("refs.tsv")).unwrap();
    table.lines().map(|row| corpus(language).join(row.split('\t').next().unwrap())).collect()
}

fn families(run: &Run) -> Vec<String> {
    run.json_lines().iter().filter_map(|row| Some(row["model"].as_str()?.to_owned())).collect()
}

const ALL: [&str; 3] = ["sensevoice", "parakeet", "whisper-small"];

#[test]
fn the_first_model_that_can_do_all_that_is_asked_is_used_without_the_detector() {
    let machine = Machine::with(&ALL);
    for (flags, family) in [
        ("-l en", "sensevoice"),
        ("-l ja,ko", "sensevoice"),
        ("-l de", "parakeet"),
        ("-l en,German", "parakeet"),
        ("-l de,ja", "whisper"),
        ("-l de --translate", "whisper"),
        ("--prompt Hello", "whisper"),
    ] {
        assert_eq!(machine.family(flags), family, "{flags}");
    }
    machine.run("a.wav --vad energy -l de").says("note:", "using parakeet for German");
    machine.run("a.wav --vad energy --translate").says("note:", "using whisper-small to translate");
    machine.run("a.wav -l klingon").fails(2, "klingon");
    assert!(machine.hub.requests.is_empty());
}

#[test]
fn a_machine_that_cannot_download_goes_on_with_what_it_has() {
    let run = Machine::with(&["parakeet", "whisper-small"]).run("a.wav --vad energy -l en");
    run.exits(0).says("warning: using parakeet in place of sensevoice", "403");
    assert_eq!(Machine::with(&["sensevoice", "whisper-base"]).family("-l de"), "whisper");
    Machine::with(&["whisper-turbo"]).run("a.wav --vad energy --translate").fails(1, "models pull whisper-small");
}

#[test]
fn with_nothing_for_the_language_the_error_has_the_command_that_fetches_a_model() {
    let machine = Machine::with(&["sensevoice"]);
    machine.run("a.wav -l de").fails(1, "no model for German, and `sensevox models pull parakeet`");
    machine.run("a.wav -l hi").fails(1, "no model for Hindi, and `sensevox models pull whisper-small`");
    Machine::with(&[]).run("a.wav").fails(1, "403").says("  and save it as", "sensevoice-small-q8.gguf");
}

#[test]
fn without_the_detector_the_first_model_is_used_with_a_warning() {
    let run = Machine::with(&ALL).run("a.wav --vad energy").prints(&[A]);
    run.says("warning: the language is not checked", "whisper-tiny");
}

#[test]
fn a_model_without_a_window_takes_long_segments_once_it_is_certain() {
    let result = Machine::with(&ALL).run("mixed.flac --vad none --vad-maxseg 60000 -l en,zh,ja,ko --json").json();
    assert!(segments(&result).len() == 1 && result["duration"].as_f64().unwrap() > 30.0, "{result}");
}

#[test]
fn a_manifest_s_languages_choose_a_model_for_each_row() {
    let machine = Machine::with(&ALL);
    let rows = ["de", "en", "es"].map(|code| format!(r#"{{"audio_filepath": "a.wav", "lang": "{code}"}}"#));
    machine.sandbox.write("rows.json", rows.join("\n"));
    let run = machine.run("--manifest rows.json --vad energy -l en").exits(0);
    let is_english = |row: &Value| row["pred_text"] == A;
    assert_eq!(Vec::from_iter(run.json_lines().iter().map(is_english)), [false, true, false]);
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn a_folder_of_several_languages_is_one_run_that_loads_each_model_once() {
    let machine = Machine::listening_with(&ALL);
    machine.sandbox.copy("in/2.mp3", "in/4.mp3");
    let run = machine.run("in --format jsonl").exits(0);
    assert_eq!(families(&run), ["sensevoice", "parakeet", "whisper", "parakeet"]);
    assert_eq!(run.stderr.matches("[parakeet] model ready").count(), 1, "{}", run.stderr);
    run.says("note: in/2.mp3", "using parakeet for speech that seems to be German");
    assert!(machine.hub.requests.is_empty());
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn text_that_does_not_show_its_language_gets_the_one_that_was_heard() {
    let result = Machine::listening_with(&ALL).run("in/2.mp3 --json").exits(0).json();
    assert_eq!([&result["model"], &result["language"]], ["parakeet", "de"], "{result}");
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn only_the_input_that_no_model_knows_fails() {
    let machine = Machine::listening_with(&["sensevoice", "parakeet"]);
    let run = machine.run("in --format jsonl").fails(1, "no model for Hindi");
    assert_eq!(families(&run), ["sensevoice", "parakeet"]);
    run.says("error: in/3.mp3", "`sensevox models pull whisper-small`");
    Machine::listening_with(&["sensevoice"]).run("in/2.mp3").fails(1, "`sensevox models pull parakeet`");
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn english_and_silence_start_no_download() {
    let machine = Machine::listening_with(&["sensevoice"]);
    machine.sandbox.write("noise.wav", crate::wav::mono(&crate::wav::noise(10)));
    machine.run("in/1.flac noise.wav --vad none --format jsonl").exits(0);
    assert!(machine.hub.requests.is_empty());
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY, SENSEVOX_SHARED and ffmpeg"]
fn a_long_recording_changes_its_model_with_its_language() {
    let machine = Machine::listening_with(&ALL);
    machine.join(&["en"], "english.wav");
    machine.join(&["en", "de"], "both.wav");
    let border = machine.run("english.wav --json").json()["duration"].as_f64().unwrap();
    let result = machine.run("both.wav --json").says("note:", "s on, using parakeet").json();
    // Only SenseVoice gives an emotion.
    let last = segments(&result).iter().rfind(|segment| segment["emotion"].is_string()).unwrap();
    assert!((last["end"].as_f64().unwrap() - border).abs() < 20.0, "{last} and {border}");
    assert!(segments(&result).is_sorted_by_key(|segment| segment["start"].as_f64()));
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY, SENSEVOX_SHARED and ffmpeg"]
fn an_opening_noise_another_channel_and_a_scrap_of_speech_do_not_mislead() {
    let machine = Machine::listening_with(&ALL);
    machine.join(&["de"], "de.wav");
    machine.join(&["zh"], "zh.wav");
    machine.ffmpeg("-f lavfi -i anoisesrc=d=15:r=16000:a=0.2:seed=1,tremolo=f=2:d=1 -t 30 -i de.wav -filter_complex concat=v=0:a=1 late.wav");
    machine.run("late.wav --vad energy").exits(0).says("note:", "using parakeet for speech that seems to be German");

    machine.ffmpeg("-t 30 -i zh.wav -t 30 -i de.wav -filter_complex amerge two.wav");
    machine
        .run("two.wav --split-channels")
        .exits(0)
        .says("note:", "whisper-small for speech that seems to be Chinese and German");

    let bare = Machine::listening_with(&["sensevoice"]);
    bare.run("in/2.mp3 --end 1.9").exits(0).says("warning:", "too short to download");
    assert!(bare.hub.requests.is_empty());
}

#[test]
#[cfg(unix)]
#[ignore = "needs SENSEVOX_WHISPER_TINY, SENSEVOX_SHARED and ffmpeg"]
fn live_audio_changes_its_model_before_the_end() {
    let machine = Machine::listening_with(&ALL);
    for language in ["en", "de"] {
        machine.join(&[language], &format!("{language}.wav"));
        machine.ffmpeg(&format!("-t 36 -i {language}.wav -f s16le {language}.raw"));
    }
    let mut command = machine.sandbox.bare("- --raw 16000 --backend cpu -v -o out.json");
    let mut run = machine.hub.stands_for_the_real_one(&mut command).start();
    for (language, sign) in [("en", "[sensevoice] segment"), ("de", "s on, using parakeet")] {
        run.send(fs::read(machine.sandbox.path(format!("{language}.raw"))).unwrap());
        run.await_log(sign);
    }
    run.await_log("[parakeet] segment");
    run.stop("INT");
    let name = machine.sandbox.files("").into_iter().find(|name| name.starts_with("out.") && name.ends_with(".json"));
    assert_eq!(serde_json::from_str::<Value>(&machine.sandbox.read(name.unwrap())).unwrap()["model"], "parakeet");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_TINY, SENSEVOX_SHARED and ffmpeg"]
    fn nearly_every_clip_and_every_long_recording_gets_a_model_that_knows_its_language() {
        let machine = Machine::listening_with(&ALL);
        let (mut clips, mut wrong) = (0, 0);
        for language in "en zh yue ja ko de es fr it pl pt ru hi ar th".split(' ') {
            let knows = |family: &str| match family {
                "sensevoice" => ["en", "zh", "yue", "ja", "ko"].contains(&language),
                "parakeet" => ["en", "de", "es", "fr", "it", "pl", "pt", "ru"].contains(&language),
                _ => true,
            };
            let found = families(&machine.run(&format!("{} --format jsonl", corpus(language).display())));
            clips += found.len();
            wrong += found.iter().filter(|family| !knows(family)).count();
            machine.join(&[language], &format!("{language}.wav"));
            let joined = machine.run(&format!("{language}.wav --format jsonl")).exits(0);
            assert!(knows(&families(&joined)[0]) && !joined.stderr.contains(" s on, using"), "{}", joined.stderr);
        }
        println!("{wrong} of {clips} clips went to a model that lacks their language");
        assert!(clips == 435 && 20 * wrong <= clips);
    }
}
