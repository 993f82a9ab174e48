//! Live audio over `/v1/realtime`.

use serde_json::{Value, json};
use tungstenite::Message;

use super::Server;
use super::socket::{Socket, kind};
use crate::harness::{A, B};
use crate::wav::{self, SECOND};

fn manual(server: &Server) -> Socket {
    let mut socket = Socket::open(server);
    socket.update(json!({"turn_detection": {"type": "none"}}));
    socket
}

fn deltas(events: &[Value]) -> String {
    events.iter().filter(|event| kind(event) == "delta").map(|event| event["delta"].as_str().unwrap()).collect()
}

/// From 16 kHz, by straight lines.
fn at_rate(samples: &[i16], rate: usize) -> Vec<i16> {
    let between = |index: usize| {
        let (left, share) = (index * SECOND / rate, (index * SECOND % rate) as f32 / rate as f32);
        (f32::from(samples[left]) * (1.0 - share) + f32::from(samples[left + 1]) * share) as i16
    };
    (0..(samples.len() - 1) * rate / SECOND).map(between).collect()
}

#[test]
fn silence_ends_each_turn() {
    let server = Server::start("");
    let mut socket = Socket::open(&server);
    let mut previous = Value::Null;
    for (clip, text, start) in [("a", A, 0), ("b", B, 6909)] {
        socket.append(&[wav::clip(clip), wav::silence(2)].concat());
        let events = socket.until("completed");
        let mut kinds: Vec<_> = events.iter().map(kind).collect();
        kinds.dedup();
        assert_eq!(kinds, ["speech_started", "delta", "speech_stopped", "committed", "created", "delta", "completed"]);
        let last = events.last().unwrap();
        assert_eq!((&last["transcript"], &last["language"]), (&json!(text), &json!("en")));
        assert_eq!(deltas(&events), text);

        assert!((start..start + 500).contains(&events[0]["audio_start_ms"].as_u64().unwrap()), "{}", events[0]);
        assert!(events.iter().filter_map(|event| event.get("item_id")).all(|id| *id == last["item_id"]));
        assert_eq!(events.iter().find(|event| kind(event) == "committed").unwrap()["previous_item_id"], previous);
        assert_ne!(std::mem::replace(&mut previous, last["item_id"].clone()), previous);
    }
}

#[test]
fn every_commit_gets_exactly_one_completed() {
    let server = Server::start("");
    for mut socket in [Socket::open(&server), manual(&server)] {
        assert_eq!(socket.commit(), "");
        socket.append(&wav::clip("a"));
        assert_eq!(socket.commit(), A);
        assert_eq!(socket.commit(), "");
        socket.append(&wav::silence(1));
        assert_eq!(socket.commit(), "");
        socket.append(&[1000; 10]);
        assert_eq!(socket.commit(), "");
        socket.append(&wav::clip("a"));
        socket.send(json!({"type": "input_audio_buffer.clear"}));
        assert!(socket.until("cleared").iter().all(|event| kind(event) != "completed"));
        socket.0.send(Message::binary(wav::raw(&wav::clip("b")))).unwrap();
        assert_eq!(socket.commit(), B);
    }
}

#[test]
fn without_turn_detection_a_turn_spans_segments_up_to_the_limit() {
    let server = Server::start("--vad-maxseg 7000 --max-audio-seconds 20");
    let mut socket = manual(&server);
    let speech = [wav::clip("a"), wav::silence(1)].concat();
    socket.append(&speech.repeat(2));
    socket.send(json!({"type": "input_audio_buffer.commit"}));
    let events = socket.until("completed");
    assert!(events.iter().all(|event| !kind(event).starts_with("speech")));
    assert_eq!(events.last().unwrap()["transcript"], format!("{A} {A}"));
    assert_eq!(deltas(&events), format!("{A} {A}"));

    socket.append(&speech.repeat(5));
    assert_eq!([socket.transcript(), socket.commit()].join(" "), [A; 5].join(" "));
}

#[test]
fn a_stated_format_sets_the_rate() {
    let server = Server::start("");
    let mut socket = Socket::open(&server);
    let nested = |format| json!({"type": "transcription", "audio": {"input": {"format": format}}});
    let formats = [
        (json!({"turn_detection": {"type": "server_vad"}}), 16_000),
        (json!({"input_audio_format": "pcm16"}), 24_000),
        (nested(json!({"type": "audio/pcm", "rate": 48_000})), 48_000),
        (nested(json!({"type": "audio/pcm"})), 24_000),
    ];
    for (turn, (session, rate)) in formats.into_iter().enumerate() {
        socket.update(session);
        socket.append(&at_rate(&wav::clip("a"), rate));
        socket.send(json!({"type": "input_audio_buffer.commit"}));
        let completed = socket.until("completed").pop().unwrap();
        assert_eq!(completed["transcript"], A, "{rate}");
        assert!(completed["end_ms"].as_u64().unwrap().abs_diff(4909 * (turn as u64 + 1)) < 100, "{completed}");
    }
}

#[test]
fn an_update_loses_no_audio_and_reaches_no_other_session() {
    let server = Server::start("--partial-ms 0");
    let (mut socket, mut other) = (manual(&server), manual(&server));
    let sentence = wav::clip("a");
    socket.append(&sentence[..35_000]);
    socket.update(json!({"include": ["srt"], "input_audio_transcription": {"language": "en"}}));
    socket.append(&sentence[35_000..]);
    assert_eq!(socket.commit(), A);
    let korean = json!({"input_audio_format": {"rate": 16_000}, "input_audio_transcription": {"language": "ko"}});
    socket.send(json!({"type": "transcription_session.update", "session": korean}));
    assert_eq!(socket.until("updated").pop().unwrap()["type"], "transcription_session.updated");
    for (socket, language) in [(&mut socket, "ko"), (&mut other, "en")] {
        socket.append(&wav::clip("a"));
        socket.send(json!({"type": "input_audio_buffer.commit"}));
        let events = socket.until("completed");
        assert_eq!(events.last().unwrap()["language"], language);
        assert!(events.iter().filter(|event| kind(event) == "delta").count() <= 1);
    }
}

#[test]
fn a_mistake_is_answered_and_loses_no_audio() {
    let server = Server::start("--partial-ms 0");
    let mut socket = manual(&server);
    socket.append(&wav::clip("a"));
    let update = |session| json!({"type": "session.update", "session": session});
    for (mut event, param) in [
        (json!({}), "type"),
        (json!({"type": "dance"}), "type"),
        (json!({"type": "input_audio_buffer.append", "audio": "not base64!"}), "audio"),
        (json!({"type": "input_audio_buffer.append"}), "audio"),
        (update(json!(3)), "session"),
        (update(json!({"input_audio_format": "opus"})), "format"),
        (update(json!({"input_audio_format": {"type": "audio/pcm", "rate": 0}})), "rate"),
        (update(json!({"input_audio_format": {"type": "audio/pcm", "rate": -1}})), "rate"),
        (update(json!({"turn_detection": {"type": "guess"}})), "turn_detection"),
        (update(json!({"input_audio_format": "pcm16", "input_audio_transcription": {"language": "de"}})), "language"),
        (update(json!({"input_audio_transcription": {"keywords": [1]}})), "hotwords"),
    ] {
        event["event_id"] = "mine".into();
        socket.send(event);
        let error = socket.event()["error"].take();
        assert_eq!((&error["param"], &error["event_id"]), (&json!(param), &json!("mine")), "{error}");
    }
    socket.0.send(Message::text("{")).unwrap();
    assert_eq!(socket.event()["type"], "error");
    socket.send(json!({"type": "response.create"}));
    assert_eq!(socket.commit(), A);

    // The head of a frame of 17 MiB.
    let head = [&[0x82, 0xFF][..], &(17_u64 << 20).to_be_bytes(), &[0; 4]].concat();
    std::io::Write::write_all(socket.0.get_mut(), &head).unwrap();
    assert_eq!(socket.event()["type"], "error");
    assert!(socket.farewell().contains("too large"));
}

#[test]
fn openais_current_layout_means_24_khz_even_when_it_is_refused() {
    let server = Server::start("--partial-ms 0");
    let german = json!({"language": "de"});
    for (session, answer, rate) in [
        (json!({"type": "transcription"}), "updated", 24_000),
        (json!({"audio": {"input": {"transcription": {"language": "en"}}}}), "updated", 24_000),
        (json!({"audio": {"input": {"transcription": german}}}), "error", 24_000),
        (json!({"input_audio_format": {"rate": 48_000}, "turn_detection": 1}), "error", 48_000),
        (json!({"input_audio_transcription": german}), "error", 16_000),
    ] {
        let mut socket = Socket::open(&server);
        socket.send(json!({"type": "session.update", "session": session}));
        assert_eq!(kind(&socket.event()), answer);
        socket.append(&at_rate(&wav::clip("a"), rate));
        assert_eq!(socket.commit(), A, "{session}");
    }
}

#[test]
fn openais_beta_event_means_24_khz() {
    let server = Server::start("--partial-ms 0");
    let mut socket = Socket::open(&server);
    socket.send(json!({"type": "transcription_session.update", "session": {"turn_detection": null}}));
    assert_eq!(socket.event()["session"]["sample_rate"], 24_000);
    socket.append(&at_rate(&wav::clip("a"), 24_000));
    assert_eq!(socket.commit(), A);
}

#[test]
fn telephone_audio_is_decoded() {
    let server = Server::start("--partial-ms 0");
    let mut socket = Socket::open(&server);
    for (format, encoding, described) in [
        (json!("g711_ulaw"), sensevox::RawFormat::Mulaw, "audio/pcmu"),
        (json!({"type": "audio/pcma"}), sensevox::RawFormat::Alaw, "audio/pcma"),
    ] {
        socket.send(json!({"type": "session.update", "session": {"input_audio_format": format}}));
        assert_eq!(socket.event()["session"]["audio"]["input"]["format"]["type"], described);
        for twenty_ms in wav::g711(&wav::clip("a"), encoding).chunks(160) {
            socket.0.send(Message::binary(twenty_ms.to_vec())).unwrap();
        }
        assert_eq!(socket.commit(), A);
    }
}

#[test]
fn a_large_message_arrives_whole_in_one_frame_or_in_several() {
    use tungstenite::protocol::frame::Frame;
    use tungstenite::protocol::frame::coding::{Data, OpCode};
    let (server, audio) = (Server::start("--partial-ms 0"), wav::raw(&wav::clip("a")));
    let mut socket = manual(&server);
    socket.0.send(Message::binary(audio.clone())).unwrap();
    assert_eq!(socket.commit(), A);
    let (head, tail) = audio.split_at(140_001);
    for (part, opcode, is_last) in [(head, Data::Binary, false), (tail, Data::Continue, true)] {
        socket.0.send(Message::Pong("between".into())).unwrap();
        socket.0.send(Message::Frame(Frame::message(part.to_vec(), OpCode::Data(opcode), is_last))).unwrap();
    }
    assert_eq!(socket.commit(), A);
}

#[test]
fn the_answer_to_an_update_warns_of_its_options() {
    let server = Server::start("");
    let mut socket = Socket::open(&server);
    for (hotword, warns) in [("☃", true), ("kitchen", false), ("☃☃", true)] {
        let session = json!({"input_audio_transcription": {"hotwords": hotword}, "turn_detection": null});
        socket.send(json!({"type": "session.update", "session": session}));
        let answer = socket.event();
        assert_eq!(answer.get("warnings").map(|list| list.to_string().contains(hotword)), warns.then_some(true));
    }
}
