//! `POST /v1/audio/transcriptions`, and the small routes.

use std::io::Write;

use serde_json::{Value, json};

use super::{FORM_TYPE, Server, TRANSCRIPTIONS, file, form};
use crate::harness::{A, B, segments};
use crate::wav;

const VERBOSE: (&str, &str) = ("response_format", "verbose_json");

#[test]
fn each_format_agrees_with_the_command_line() {
    let (server, audio) = (Server::start(""), file("clips/mixed.flac"));
    let printed = |line| server.sandbox.run(line).exits(0).stdout;
    let served = |format| server.post(&audio, &[("response_format", format), ("model", "whisper-1")]).ok();
    let text = printed("-a mixed.flac");
    assert_eq!(server.post(&audio, &[]).json(), json!({"text": text.trim_end()}));
    assert_eq!(served("text"), text);
    assert_eq!(served("srt"), printed("mixed.flac --format srt"));
    assert_eq!(served("vtt"), printed("mixed.flac --format vtt"));

    let (verbose, expected) =
        (server.post(&audio, &[VERBOSE]).json(), server.sandbox.run("mixed.flac --format json").json());
    assert_eq!((&verbose["language"], &verbose["duration"]), (&json!("en"), &expected["duration"]));
    assert_eq!(segments(&verbose).len(), 7);
    for (ours, theirs) in segments(&verbose).iter().zip(segments(&expected)) {
        for key in ["id", "start", "end", "text", "language", "emotion", "events"] {
            assert_eq!(ours[key], theirs[key], "{key}");
        }
        for (millis, seconds) in [("start_ms", "start"), ("end_ms", "end")] {
            assert_eq!(ours[millis], (theirs[seconds].as_f64().unwrap() * 1000.0).round() as u64);
        }
    }
}

#[test]
fn granularities_choose_words_and_segments() {
    let (server, audio) = (Server::start(""), file("cases/a.wav"));
    let [word, segment] = ["word", "segment"].map(|value| ("timestamp_granularities[]", value));
    let has = |result: &Value| (result.get("words").is_some(), result.get("segments").is_some());
    assert_eq!(has(&server.post(&audio, &[VERBOSE]).json()), (false, true));
    assert_eq!(has(&server.post(&audio, &[VERBOSE, word]).json()), (true, false));
    let both = server.post(&audio, &[VERBOSE, word, segment]).json();
    assert_eq!(has(&both), (true, true));
    let words = both["words"].as_array().unwrap();
    assert_eq!(words.iter().map(|word| word["word"].as_str().unwrap()).collect::<Vec<_>>().join(" "), A);
    assert!((words[2]["start"].as_f64().unwrap() - 1.87).abs() < 0.15, "{}", words[2]);
}

#[test]
fn the_deltas_of_a_stream_add_up_to_its_text() {
    let server = Server::start("");
    let answer = server.post(&file("clips/mixed.flac"), &[("stream", "true"), ("include[]", "srt")]);
    assert_eq!(answer.headers["content-type"], "text/event-stream");
    let data = answer.body.lines().filter_map(|line| line.strip_prefix("data: "));
    let events: Vec<Value> = data.map(|data| serde_json::from_str(data).unwrap()).collect();
    let (done, deltas) = events.split_last().unwrap();
    assert!(deltas.len() == 7 && deltas.iter().all(|event| event["type"] == "transcript.text.delta"));
    assert_eq!(done["type"], "transcript.text.done");
    assert_eq!(done["text"], deltas.iter().map(|event| event["delta"].as_str().unwrap()).collect::<String>());
    assert_eq!(done["srt"], server.sandbox.run("mixed.flac --srt").exits(0).stdout);
}

#[test]
fn languages_and_hotwords_hold_for_one_request() {
    let (server, audio) = (Server::start("-l ko"), file("cases/a.wav"));
    let language = |fields| server.post(&audio, fields).json()["language"].take();
    assert_eq!(language(&[VERBOSE, ("language", "en-US")]), "en");
    assert_eq!(language(&[VERBOSE, ("language", "")]), "ko");
    assert_eq!(language(&[VERBOSE, ("language", "auto")]), "en");
    assert_eq!(language(&[VERBOSE, ("languages[]", "zh"), ("languages[]", "en")]), "en");
    assert_eq!(language(&[VERBOSE]), "ko");

    let hotwords = [("language", "en"), ("hotwords", "kitchen window, Привет\nΕλλάδα")];
    assert_eq!(server.post(&audio, &hotwords).json()["text"], A);
    server.process.await_log("cannot spell the hotword \"Привет\"");
    server.process.await_log("cannot spell the hotword \"Ελλάδα\"");
}

#[test]
fn mistakes_get_errors_of_openais_shape() {
    let (server, audio) = (Server::start(""), file("cases/a.wav"));
    for (param, value, cause) in [
        ("response_format", "<b>\"\n", r#"not "<b>\"""#),
        ("language", "de", "choose from auto"),
        ("stream", "maybe", "true or false"),
        ("timestamp_granularities", "letter", "word or segment"),
        ("file", "again", "one file"),
    ] {
        assert_eq!(server.post(&audio, &[(param, value)]).refuses(400, cause)["param"], param);
    }
    server.post(b"", &[]).refuses(400, "empty");
    server.post(b"no audio at all", &[("stream", "true")]).refuses(400, "not audio");
    let post = |media_type, body| server.call("POST", TRANSCRIPTIONS, &[("Content-Type", media_type)], body);
    post("application/json", b"{}").refuses(400, "multipart/form-data");
    post(FORM_TYPE, b"--a-boundary--\r\n").refuses(400, "no field `file`");
    post(FORM_TYPE, &form(&audio, &[])[..1000]).refuses(400, "damaged");
    server.get(TRANSCRIPTIONS, &[]).refuses(405, "GET");
    server.get("/v1/chat", &[]).refuses(404, "/v1/chat");
    server.get("/v1/realtime", &[]).refuses(400, "WebSocket");
    server.get("/v1/realtime?intent=chat", &[]).refuses(400, "intent");
}

#[test]
fn a_file_that_was_cut_short_gets_its_text_and_a_warning() {
    let audio = wav::mono(&[wav::clip("a"), wav::silence(4)].concat());
    let result = Server::start("").post(&audio[..200_000], &[VERBOSE]).json();
    assert_eq!(result["text"], A);
    assert_eq!(result["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn concurrent_requests_share_graphs_and_nothing_else() {
    let server = Server::start("-v --threads 1");
    let (a, b, silence) = (file("cases/a.wav"), file("cases/b.wav"), wav::mono(&wav::silence(2)));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                assert_eq!(server.post(&a, &[]).json()["text"], A);
                assert_eq!(server.post(&silence, &[]).json()["text"], "");
                server.post(&a[..20], &[("language", "ko")]).refuses(400, "");
                assert_eq!(server.post(&b, &[]).json()["text"], B);
            });
        }
    });
    server.get("/v1/models", &[]).ok();
    let log = std::iter::repeat_with(|| server.process.await_log("")).take_while(|line| !line.contains("/v1/models"));
    let graphs = log.filter(|line| line.contains("building graph")).count();
    assert!((1..24).contains(&graphs), "{graphs} graphs for 24 segments");
}

#[test]
fn a_large_upload_leaves_no_file_behind() {
    let mut server = Server::start("");
    let audio = wav::mono(&[wav::silence(1000), wav::clip("b")].concat());
    assert_eq!(server.post(&audio, &[]).json()["text"], B);
    // Far more than the sockets hold, so most of it has reached the disk when the server is killed.
    let body = form(&audio, &[]);
    let mut upload = server.accepted_upload(body.len());
    upload.write_all(&body[..body.len() - 1000]).unwrap();
    server.process.child.kill().unwrap();
    server.process.close();
    assert_eq!(server.sandbox.files("tmp"), [""; 0]);
}

#[test]
fn languages_are_listed_where_openai_lists_them() {
    let (server, audio) = (Server::start(""), file("clips/mixed.flac"));
    for fields in [[VERBOSE], [("model", "gpt-transcribe")]] {
        let languages = server.post(&audio, &fields).json()["languages"].take();
        assert_eq!((&languages[0], &languages[1]), (&json!({"code": "en"}), &json!({"code": "zh"})));
        assert_eq!(languages.as_array().unwrap().len(), 4);
    }
    assert_eq!(server.post(&wav::mono(&wav::silence(1)), &[VERBOSE]).json()["languages"], json!([]));
}

#[test]
fn models_health_and_metrics_tell_the_state() {
    let server = Server::start("");
    assert_eq!(server.get("/v1/models", &[]).json()["data"][0]["id"], "sensevoice");
    assert_eq!(server.get("/v1/models/openai/whisper-1", &[]).json()["id"], "sensevoice");
    assert_eq!(server.get("/health", &[]).json(), json!({"status": "ok", "backend": "cpu"}));
    server.post(&wav::mono(&wav::silence(3)), &[]).ok();
    server.get("/nowhere", &[]).refuses(404, "");
    assert_eq!(server.metric("audio_seconds_total"), 3.0);
    assert_eq!(server.metric(r#"requests_total{route="/v1/audio/transcriptions",status="200"}"#), 1.0);
    assert_eq!(server.metric(r#"requests_total{route="other",status="404"}"#), 1.0);
    assert_eq!(server.metric(r#"request_duration_seconds_count{route="/health"}"#), 1.0);
}

#[test]
fn headerless_audio_gets_advice_that_a_client_can_follow() {
    let audio = wav::g711(&wav::clip("a"), sensevox::RawFormat::Alaw);
    let server = Server::start("");
    server.post(&audio, &[]).refuses(400, "needs `raw` and `raw_format`");
    assert_eq!(server.post(&audio, &[("raw", "8000"), ("raw_format", "alaw")]).json()["text"], A);
}

#[test]
fn a_wrong_setting_is_named_and_the_operator_s_are_out_of_reach() {
    let (server, audio) = (Server::start(""), file("cases/a.wav"));
    for (name, value) in [("beam_size", "9"), ("start", "soon"), ("speakers", "0"), ("chinese", "both"), ("itn", "no")]
    {
        assert_eq!(server.post(&audio, &[(name, value)]).refuses(400, &format!("`{name}` must be"))["param"], name);
    }
    assert_eq!(server.post(&audio, &[("start", "2"), ("end", "1")]).refuses(400, "after `start`")["param"], "end");
    server.post(&audio, &[("start", "14401")]).refuses(413, "`start` is beyond");
    let part = server.post(&audio, &[("start", "1"), ("end", "3"), ("response_format", "verbose_json")]).json();
    assert_eq!(part["usage"]["seconds"].as_u64(), Some(2));
    let ignored = [("vad", "gone.gguf"), ("speaker_model", "gone.pt"), ("threads", "0"), ("beam_size", "")];
    assert_eq!(server.post(&audio, &ignored).json()["text"], A);
}
