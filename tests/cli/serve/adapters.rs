//! The routes of whisper-asr-webservice and of whisper.cpp's server.

use serde_json::{Value, json};

use super::{Answer, FORM_TYPE, Pairs, Server, file, form_with};
use crate::harness::{A, segments};
use crate::wav;

const FORM: (&str, &str) = ("Content-Type", FORM_TYPE);

fn webservice(server: &Server, path: &str, audio: &[u8]) -> Answer {
    server.call("POST", path, &[FORM], &form_with("audio_file", audio, &[]))
}

fn inference(server: &Server, fields: Pairs) -> Answer {
    server.call("POST", "/inference", &[FORM], &form_with("file", &file("clips/mixed.flac"), fields))
}

fn parsed(answer: Answer) -> Value {
    serde_json::from_str(&answer.ok()).unwrap()
}

#[test]
fn bazarr_s_calls_give_a_language_and_subtitles_for_headerless_samples() {
    let server = Server::start("");
    let samples = Vec::from_iter(wav::clip("a").iter().flat_map(|sample| sample.to_le_bytes()));
    let detected =
        |audio: &[u8]| parsed(webservice(&server, "/detect-language?encode=false&video_file=%2Fa.mkv", audio));
    assert_eq!(
        detected(&samples.repeat(30)),
        json!({"detected_language": "english", "language_code": "en", "confidence": 1.0})
    );
    assert_eq!(detected(&[0; 32_000])["language_code"], "und");
    let srt = webservice(&server, "/asr?task=transcribe&language=en&output=srt&encode=False", &samples);
    assert_eq!(srt.ok(), server.sandbox.run("a.wav --srt").exits(0).stdout);

    let audio = file("cases/a.mp3");
    assert_eq!(webservice(&server, "/asr", &audio).ok(), format!("{A}\n"));
    let result = parsed(webservice(&server, "/asr?output=json&word_timestamps=true", &audio));
    assert_eq!(
        [&result["language"], &result["text"], &result["segments"][0]["words"][1]["word"]],
        ["en", A, " world,"]
    );
    webservice(&server, "/asr?output=pdf", &audio).refuses(400, "`output` must be");
    webservice(&server, "/asr?task=translate", &audio).refuses(400, "cannot translate");
    server.call("POST", "/asr", &[FORM], &form_with("file", &audio, &[])).refuses(400, "`audio_file`");
}

#[test]
fn whisper_cpp_s_fields_are_followed() {
    let server = Server::start("");
    let printed = |flags: &str| server.sandbox.run(&format!("mixed.flac {flags}")).exits(0).stdout;
    let usual =
        [("temperature", "0.0"), ("beam_size", "-1"), ("language", "auto"), ("translate", "no"), ("vad", "true")];
    let verbose = parsed(inference(&server, &[&usual[..], &[("response_format", "verbose_json")]].concat()));
    let text = String::from_iter(segments(&verbose).iter().filter_map(|segment| segment["text"].as_str()));
    assert_eq!(parsed(inference(&server, &usual)), json!({"text": text}));
    assert!(verbose["language"].as_str().unwrap().len() > 3 && verbose["language"] == verbose["detected_language"]);
    assert_eq!(inference(&server, &[("response_format", "text")]).ok(), printed(""));
    let part = [("response_format", "srt"), ("offset_t", "4000"), ("duration", "9000"), ("max_len", "16")];
    assert_eq!(inference(&server, &part).ok(), printed("--srt --start 4 --end 13 --max-line-width 16 --max-lines 1"));
    inference(&server, &[("duration", "long")]).refuses(400, "a whole number");
}

#[test]
fn they_are_under_the_key_and_the_limits() {
    let (server, audio) = (Server::start("--api-key secret --max-audio-seconds 2"), file("cases/a.wav"));
    for (path, field) in [("/asr", "audio_file"), ("/detect-language", "audio_file"), ("/inference", "file")] {
        let call = |key| server.call("POST", path, &[FORM, ("Authorization", key)], &form_with(field, &audio, &[]));
        // As `bazarr:wrong`, `secret:` and `bazarr:secret`.
        ["Basic YmF6YXJyOndyb25n", "Basic c2VjcmV0Og=="]
            .into_iter()
            .for_each(|key| _ = call(key).refuses(401, "API key"));
        ["Basic YmF6YXJyOnNlY3JldA==", "Bearer secret"]
            .into_iter()
            .for_each(|key| _ = call(key).refuses(413, "longer than 2 s"));
    }
}
