//! Limits, clients that leave or stall, and stopping.

use std::io::Write;

use serde_json::json;
use tungstenite::Message;

use super::socket::Socket;
use super::{Server, eventually, file, form, rest_of, serve_command};
use crate::harness::{A, Launch};
use crate::wav;

#[test]
fn too_large_or_too_long_is_413() {
    let server = Server::start("--max-upload-mb 1 --max-audio-seconds 6");
    // Far more than the sockets hold, from a client that reads only when it has sent it all.
    server.post(&vec![0; 30 << 20], &[]).refuses(413, "1 MiB");
    assert!(rest_of(server.begin_upload("Content-Length: 2000000")).starts_with("HTTP/1.1 413"));
    let (mut unannounced, body) = (server.begin_upload("Transfer-Encoding: chunked"), form(&vec![0; 2 << 20], &[]));
    unannounced.write_all(&[format!("{:x}\r\n", body.len()).as_bytes(), &body].concat()).unwrap();
    assert!(rest_of(unannounced).starts_with("HTTP/1.1 413"));

    server.post(&wav::mono(&wav::silence(7)), &[]).refuses(413, "longer than 6 s");
    server.post(&wav::streamed(&wav::silence(7)), &[]).refuses(413, "longer than 6 s");
    server.post(&file("cases/a.wav"), &[("hotwords", &"word,".repeat(60_000))]).refuses(413, "256 KiB");
    assert_eq!(server.post(&file("cases/a.wav"), &[]).json()["text"], A);
}

#[test]
fn a_speakers_reference_has_a_limit_of_its_own() {
    let server = Server::start("");
    let post = |bytes: usize| {
        let url = format!("data:audio/wav;base64,AAAA{}", " ".repeat(bytes - 26));
        server.post(&file("cases/a.wav"), &[("known_speaker_names[]", "Ada"), ("known_speaker_references[]", &url)])
    };
    assert_eq!(post(5 << 20).ok(), json!({"text": A}).to_string());
    assert_eq!(post((5 << 20) + 1).refuses(413, "5 MiB")["param"], "known_speaker_references");
}

#[test]
fn a_body_without_boundaries_is_refused_before_it_fills_the_memory() {
    let server = Server::start("");
    let mut upload = server.accepted_upload(200 << 20);
    upload.write_all(&vec![0; 4 << 20]).unwrap();
    assert!(rest_of(upload).starts_with("HTTP/1.1 400"));
}

#[test]
fn a_full_queue_is_429_until_a_place_is_free() {
    let (server, audio) = (Server::start("--max-queue 2"), file("cases/a.wav"));
    let (leaving, _staying) = (server.accepted_upload(100), server.accepted_upload(100));
    let refusal = server.post(&audio, &[]);
    assert_eq!(refusal.refuses(429, "queue of 2")["type"], "rate_limit_error");
    assert_eq!(refusal.headers["retry-after"], "1");
    drop(leaving);
    eventually(|| server.metric("queue_depth") == 1.0);
    assert_eq!(server.post(&audio, &[]).json()["text"], A);
}

#[test]
fn connections_beyond_the_limit_are_429() {
    let server = Server::start("--max-connections 2");
    let (socket, _silent) = (Socket::open(&server), server.connect());
    server.post(&file("cases/a.wav"), &[]).refuses(429, "2 connections");
    assert_eq!(Socket::open_with(&server, &[]).err(), Some(429));
    server.get("/health", &[]).ok();
    drop(socket);
    eventually(|| server.get("/v1/models", &[]).status == 200);
}

#[test]
fn clients_that_stall_are_dropped() {
    let server = Server::start("--idle-seconds 1");
    let (silent, upload, socket) = (server.connect(), server.accepted_upload(100), Socket::open(&server));
    assert_eq!(rest_of(silent), "");
    assert!(rest_of(upload).starts_with("HTTP/1.1 408"));
    assert_eq!(socket.farewell(), "idle timeout");

    // Each of these is echoed in an error, which this client never reads.
    let mut deaf = Socket::open(&server);
    let unknown = Message::text(json!({"type": "x".repeat(100_000)}).to_string());
    assert!((0..10_000).any(|_| deaf.0.send(unknown.clone()).is_err()));
    eventually(|| server.metric("realtime_sessions") == 0.0);
}

#[test]
fn a_client_that_leaves_cancels_its_work() {
    let half_an_hour = wav::mono(&wav::clip("a").repeat(360));
    for stream in ["false", "true"] {
        let (server, body) = (Server::start("--threads 1"), form(&half_an_hour, &[("stream", stream)]));
        let mut upload = server.accepted_upload(body.len());
        upload.write_all(&body).unwrap();
        match stream {
            "true" => assert_eq!(upload.peek(&mut [0]).unwrap(), 1),
            _ => _ = server.process.await_log("compute starting"),
        }
        drop(upload);
        eventually(|| server.metric("queue_depth") == 0.0);
        assert_eq!((server.metric("cancelled_total"), server.metric("audio_seconds_total")), (1.0, 0.0));
        assert_eq!(server.post(&file("cases/a.wav"), &[]).json()["text"], A);
    }
}

#[test]
fn a_live_client_that_leaves_cancels_its_work() {
    let server = Server::start("--threads 1");
    let mut socket = Socket::open(&server);
    socket.0.send(Message::binary(wav::raw(&wav::clip("a").repeat(100)))).unwrap();
    socket.until("speech_started");
    drop(socket);
    eventually(|| server.metric("realtime_sessions") == 0.0);
    assert!(server.metric("audio_seconds_total") < 400.0);
}

#[test]
#[cfg(unix)]
fn sigterm_finishes_what_was_accepted() {
    let (server, body) = (Server::start(""), form(&file("cases/a.wav"), &[]));
    let (_silent, mut upload, mut socket) =
        (server.connect(), server.accepted_upload(body.len()), Socket::open(&server));
    socket.append(&wav::clip("a"));
    // Its answer shows that the audio has arrived.
    socket.send(json!({"type": "session.update", "session": {}}));
    socket.until("updated");

    server.terminate();
    server.process.await_log("stopping");
    assert_eq!(socket.transcript(), A);
    assert_eq!(socket.farewell(), "the server is stopping");
    eventually(|| std::net::TcpStream::connect(&server.address).is_err());
    upload.write_all(&body).unwrap();
    assert!(rest_of(upload).contains(A));
    server.process.close().exits(0);
}

#[test]
#[cfg(unix)]
fn sigterm_loses_no_live_audio_that_was_sent_ahead() {
    let server = Server::start("");
    let mut socket = Socket::open(&server);
    let sentence = [wav::clip("a"), wav::silence(1)].concat();
    sentence.repeat(10).chunks(3200).for_each(|samples| socket.append(samples));
    server.terminate();
    (0..10).for_each(|_| assert_eq!(socket.transcript(), A));
    assert_eq!(socket.farewell(), "the server is stopping");
}

#[test]
#[cfg(unix)]
fn a_second_signal_does_not_wait() {
    let server = Server::start("--idle-seconds 100000");
    let _upload = server.accepted_upload(100);
    server.terminate();
    server.process.await_log("stopping");
    server.terminate();
    server.process.close().fails(1, "before the accepted work was done");
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_stops_the_server_gently_unless_it_is_ignored() {
    for disposition in ["default", "ignore"] {
        let (sandbox, body) = (crate::harness::Sandbox::new(), form(&file("cases/a.wav"), &[]));
        let (serve, mut command) = (serve_command(&sandbox, ""), sandbox.program("env"));
        command.arg(format!("--{disposition}-signal=HUP")).arg(serve.get_program()).args(serve.get_args());
        let server = Server::listening(command.env_remove("SENSEVOX_API_KEY").start(), sandbox);
        let mut upload = server.accepted_upload(body.len());
        server.process.signal("HUP");
        if disposition == "ignore" {
            assert_eq!(server.post(&file("cases/a.wav"), &[]).json()["text"], A);
            server.terminate();
        }
        server.process.await_log("stopping");
        server.process.signal("HUP");
        upload.write_all(&body).unwrap();
        assert!(rest_of(upload).contains(A));
        server.process.close().exits(0);
    }
}

#[test]
fn a_start_that_cannot_work_says_why() {
    let server = Server::start("");
    let start = |line: &str| serve_command(&server.sandbox, line).finish();
    start(&format!("--port {}", server.address.rsplit(':').next().unwrap())).fails(1, "cannot listen on 127.0.0.1");
    start(&format!("--wyoming {}", server.address.rsplit(':').next().unwrap())).fails(1, "--wyoming chooses");
    start("-m gone.gguf").fails(1, "gone.gguf");
    start("-l de").fails(2, "de");
    start("--max-queue 0").fails(2, "--max-queue");
    start("--api-key=").fails(2, "not empty");
    start("--allow-origin example.test").fails(2, "scheme");
    start("--allow-origin https://example.test/page").fails(2, "scheme");
}

#[test]
#[cfg(unix)]
fn a_limit_on_file_size_fails_only_the_upload() {
    let sandbox = crate::harness::Sandbox::new();
    let process = crate::harness::with_file_size_limit(&serve_command(&sandbox, ""), 100).start();
    let server = Server::listening(process, sandbox);
    server.post(&wav::mono(&wav::silence(100)), &[]).refuses(500, "cannot store the upload");
    assert_eq!(server.post(&file("cases/a.wav"), &[]).json()["text"], A);
}

#[test]
#[cfg(target_os = "linux")]
fn large_messages_take_turns_within_one_budget() {
    let server = Server::start("");
    let message = Message::text(json!({"type": "input_audio_buffer.clear", "pad": " ".repeat(15 << 20)}).to_string());
    let mut sockets: Vec<_> = (0..40).map(|_| Socket::open(&server)).collect();
    std::thread::scope(|scope| {
        for socket in &mut sockets {
            scope.spawn(|| {
                socket.0.send(message.clone()).unwrap();
                socket.until("cleared");
            });
        }
    });
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    assert!(peak.trim().parse::<u64>().unwrap() < 400_000, "{peak} kB");
}
