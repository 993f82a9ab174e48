//! Translations, prompts and live audio with Whisper.

use serde_json::json;

use super::socket::Socket;
use super::{Answer, FORM_TYPE, Pairs, Server, file, form, serve_command};
use crate::harness::{Launch, Sandbox, asset, checkout, segments};
use crate::wav;

fn with_tiny() -> Server {
    let sandbox = Sandbox::new();
    Server::listening(serve_command(&sandbox, "-m").arg(asset("SENSEVOX_WHISPER_TINY", "")).start(), sandbox)
}

fn translate(server: &Server, fields: Pairs) -> Answer {
    server.call("POST", "/v1/audio/translations", &[("Content-Type", FORM_TYPE)], &form(&file("clips/es.flac"), fields))
}

#[test]
fn another_model_refuses_to_translate_and_passes_over_a_prompt() {
    let server = Server::start("");
    translate(&server, &[]).refuses(400, "-m whisper-small");
    assert!(server.post(&file("cases/a.wav"), &[("prompt", "Hello")]).json().get("warnings").is_none());
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY"]
fn requests_at_once_each_get_their_own_task_and_prompt() {
    let (server, speech) = (&with_tiny(), &std::fs::read(checkout("examples/speech.flac")).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let result = translate(server, &[("response_format", "verbose_json")]).json();
            assert!(
                result["task"] == "translate" && result["text"].as_str().unwrap().contains("talk about"),
                "{result}"
            );
            assert!(segments(&result)[0]["no_speech_prob"].as_f64().unwrap() > 0.0);
        });
        for (prompt, opening) in
            [("", "The morning train"), ("and so it was that on the next day", "the morning train")]
        {
            scope.spawn(move || {
                let text = server.post(speech, &[("prompt", prompt), ("response_format", "text")]).ok();
                assert!(text.starts_with(opening), "{text}");
            });
        }
    });
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY"]
fn live_audio_is_transcribed() {
    let server = with_tiny();
    let mut socket = Socket::open(&server);
    socket.update(json!({"turn_detection": null, "input_audio_transcription": {"language": "en", "prompt": "Hello."}}));
    socket.append(&wav::clip("a"));
    let text = socket.commit();
    assert!(text.contains("open the kitchen window"), "{text}");
}
