//! A warning reaches the client by every route that has a place for it, and the log otherwise.

use std::io::Write;

use serde_json::json;

use super::socket::Socket;
use super::{Server, rest_of};
use crate::harness::{Launch, Sandbox, data};
use crate::wav::{self, clip, silence};

/// The model is told that this is English, and warns that it is not.
fn korean(sandbox: &Sandbox) -> Vec<i16> {
    let mut ffmpeg = sandbox.program("ffmpeg");
    let decoded = ffmpeg.current_dir(data("clips")).args("-v error -i ko.flac -f s16le -".split(' ')).output().unwrap();
    decoded.stdout.as_chunks().0.iter().map(|&bytes| i16::from_le_bytes(bytes)).collect()
}

#[test]
fn an_upload_that_is_cut_short_says_so_in_every_format() {
    let (server, cut) = (Server::start(""), &wav::mono(&[clip("a"), silence(4)].concat())[..192_044]);
    let answer = server.post(cut, &[]).json();
    assert_eq!(answer["warning_details"][0]["code"], "truncated_audio");
    for format in ["text", "srt", "vtt", "segments"] {
        let headers = server.post(cut, &[("response_format", format)]).headers;
        assert_eq!(headers["X-Sensevox-Warning"], answer["warnings"][0].as_str().unwrap());
        assert_eq!(headers["X-Sensevox-Warning-Code"], "truncated_audio; start=6; end=6");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn live_audio_has_its_warnings_in_the_turn_and_wyoming_in_the_log() {
    let sandbox = Sandbox::new();
    let speech = [korean(&sandbox), silence(2)].concat();
    let process = super::serve_command(&sandbox, "-l en,zh --wyoming 0").start();
    let address = process.await_log("tcp://").split_once("tcp://").unwrap().1.to_owned();
    let server = Server::listening(process, sandbox);
    let mut socket = Socket::open(&server);
    socket.update(json!({"audio": {"input": {"format": {"type": "audio/pcm", "rate": 16_000}}}}));
    socket.append(&speech);
    let completed = socket.until("completed").pop().unwrap();
    assert_eq!(completed["warning_details"][0]["code"], "language", "{completed}");

    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let format = json!({"rate": 16_000, "width": 2, "channels": 1});
    writeln!(stream, "{}", json!({"type": "audio-chunk", "data": format, "payload_length": 2 * speech.len()})).unwrap();
    stream.write_all(&[wav::raw(&speech), b"{\"type\": \"audio-stop\"}\n".to_vec()].concat()).unwrap();
    assert!(server.process.await_log("a Wyoming request: ").contains("is probably ko"));
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(rest_of(stream).contains("transcript-stop"));
}
