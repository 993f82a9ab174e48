//! The server chooses a model for each request, as the command line does for each input.

use serde_json::{Value, json};

use super::socket::Socket;
use super::{Server, file};
use crate::choice::Machine;
use crate::harness::{A, Launch};
use crate::wav;

fn serve(Machine { sandbox, hub }: Machine) -> Server {
    let mut command = sandbox.bare("serve --port 0 --backend cpu --vad energy");
    Server::listening(hub.stands_for_the_real_one(command.env_remove("SENSEVOX_API_KEY")).start(), sandbox)
}

fn family(server: &Server, audio: &[u8], language: &str) -> Value {
    server.post(audio, &[("response_format", "sensevox_json"), ("language", language)]).json()["model"].clone()
}

#[test]
fn the_language_field_chooses() {
    let server = serve(Machine::with(&["sensevoice", "parakeet"]));
    for (language, expected) in [("de", "parakeet"), ("en", "sensevoice")] {
        assert_eq!(family(&server, &file("cases/a.wav"), language), expected);
    }
    assert_eq!(server.post(&file("cases/a.wav"), &[("language", "en"), ("prompt", "Hello")]).json()["text"], A);
    let refused = server.post(&file("cases/a.wav"), &[("language", "hi")]);
    assert!(refused.status >= 400 && refused.body.contains("models pull whisper-small"), "{refused:?}");

    let mut socket = Socket::open(&server);
    for (language, is_english) in [("de", false), ("en", true)] {
        socket.update(json!({"turn_detection": null, "input_audio_transcription": {"language": language}}));
        socket.append(&wav::clip("a"));
        assert_eq!(socket.commit() == A, is_english);
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn without_it_the_speech_does() {
    let server = serve(Machine::listening_with(&["sensevoice", "parakeet", "whisper-small"]));
    for (name, expected) in [("in/2.mp3", "parakeet"), ("in/1.flac", "sensevoice"), ("in/3.mp3", "whisper")] {
        assert_eq!(family(&server, &std::fs::read(server.sandbox.path(name)).unwrap(), "auto"), expected);
    }
}
