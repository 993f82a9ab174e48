//! The command line's formats and cue limits over HTTP, and `POST /v1/convert`.

use serde_json::{Value, json};

use super::socket::Socket;
use super::{Answer, FORM_TYPE, Pairs, Server, file, form, serve_command};
use crate::harness::{Launch, Sandbox, asset, segments};
use crate::wav;

const FORMATS: [&str; 12] =
    ["csv", "txt", "md", "html", "srt", "vtt", "ass", "lrc", "tsv", "json", "jsonl", "segments"];
const OWN_JSON: (&str, &str) = ("response_format", "sensevox_json");

fn convert(server: &Server, json: impl ToString, fields: Pairs) -> Answer {
    server.call("POST", "/v1/convert", &[("Content-Type", FORM_TYPE)], &form(json.to_string().as_bytes(), fields))
}

fn events(answer: Answer) -> Vec<Value> {
    let body = answer.ok();
    body.lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|data| serde_json::from_str(data).unwrap())
        .collect()
}

/// The form calls its file `../b.wav`, and so the command line gets the same audio as `b.wav`.
fn with_mixed_audio(server: Server) -> (Server, Vec<u8>) {
    server.sandbox.copy("mixed.flac", "b.wav");
    (server, file("clips/mixed.flac"))
}

#[test]
fn every_format_is_the_command_lines() {
    let (server, audio) = with_mixed_audio(Server::start(""));
    for format in FORMATS {
        let served = server.post(&audio, &[if format == "json" { OWN_JSON } else { ("response_format", format) }]);
        assert_eq!(served.ok(), server.sandbox.run(&format!("b.wav --format {format}")).exits(0).stdout, "{format}");
    }
    server.post(&audio, &[("response_format", "rttm")]).refuses(400, "--speaker-model");
    assert_eq!(server.post(&audio, &[OWN_JSON, ("diarize", "true")]).refuses(400, "speaker model")["param"], "diarize");
}

#[test]
fn cue_limits_hold_for_one_request() {
    let (server, audio) = (Server::start(""), file("cases/a.wav"));
    let (srt, usual) = (("response_format", "srt"), server.sandbox.run("a.wav --srt").exits(0).stdout);
    for (field, value, flag) in [
        ("max_line_width", "12", "--max-line-width 12"),
        ("max_lines", "1", "--max-lines 1"),
        ("max_cue_seconds", "1.5", "--max-cue-seconds 1.5"),
        ("max_cps", "3", "--max-cps 3"),
        ("highlight_words", "true", "--highlight-words"),
    ] {
        let printed = server.sandbox.run(&format!("a.wav --srt {flag}")).exits(0).stdout;
        assert_ne!(printed, usual, "{flag}");
        assert_eq!(server.post(&audio, &[srt, (field, value)]).ok(), printed, "{field}");
        assert_eq!(server.post(&audio, &[("include[]", "srt"), (field, value)]).json()["srt"], printed, "{field}");
        assert_eq!(server.post(&audio, &[srt, (field, "")]).ok(), usual, "{field}");
        for wrong in ["-1", "NaN", "inf", "many"] {
            assert_eq!(server.post(&audio, &[srt, (field, wrong)]).refuses(400, wrong)["param"], field);
        }
    }
}

#[test]
fn a_stream_can_bring_progress_whole_segments_and_the_output() {
    let (server, audio) = with_mixed_audio(Server::start(""));
    let expected = server.sandbox.run("b.wav --format json").json();
    let fields = [("stream", "true"), ("include[]", "progress"), ("include[]", "segments"), ("response_format", "md")];
    let all = events(server.post(&audio, &fields));
    let of = |kind: &'static str| all.iter().filter(move |event| event["type"] == kind);
    assert_eq!(
        Vec::from_iter(of("transcript.text.delta").map(|delta| delta["segments"][0].clone())),
        segments(&expected)
    );
    let done = Vec::from_iter(of("transcript.progress").map(|event| event["done_ms"].as_u64().unwrap()));
    assert!(!done.is_empty() && done.is_sorted(), "{done:?}");
    let worked = Vec::from_iter(of("transcript.progress").map(|event| event["worked_ms"].as_u64().unwrap()));
    assert!(worked.is_sorted() && worked.iter().zip(&done).all(|(worked, done)| worked >= done), "{worked:?}");
    let total = (expected["duration"].as_f64().unwrap() * 1000.0).round() as u64;
    assert!(of("transcript.progress").all(|event| event["total_ms"] == total));
    assert_eq!(all.last().unwrap()["output"], server.sandbox.run("b.wav --format md").exits(0).stdout);
    server.post(b"no audio at all", &fields).refuses(400, "not audio");
}

#[test]
fn a_live_session_takes_cue_limits_and_gives_whole_segments() {
    let server = Server::start("");
    let mut socket = Socket::open(&server);
    socket.send(json!({"type": "session.update", "session": {"max_lines": 0}}));
    assert_eq!(socket.event()["error"]["param"], "max_lines");
    socket.update(json!({"include": ["srt", "segments"], "max_line_width": 14, "max_lines": 1}));
    socket.append(&[wav::clip("a"), wav::silence(2)].concat());
    let completed = socket.until("completed").pop().unwrap();
    assert!(completed["srt"].as_str().unwrap().contains("\nHello world,\n\n2\n"), "{completed}");
    assert_eq!(segments(&completed)[0]["words"][2]["word"], "please");
}

#[test]
fn a_corrected_transcript_is_converted_as_on_the_command_line() {
    let (server, audio) = with_mixed_audio(Server::start(""));
    let mut saved = server.post(&audio, &[OWN_JSON]).json();
    saved["segments"][0]["text"] = "Hello, <b>dear</b> world & please open the window.".into();
    saved["segments"][1]["text"] = "".into();
    convert(&server, &saved, &[("response_format", "rttm")]).refuses(400, "speakers");
    saved["segments"][0]["speaker"] = "Ada \"<李>\"".into();
    server.sandbox.write("saved.json", saved.to_string());
    for format in FORMATS.into_iter().chain(["rttm"]) {
        let printed = server.sandbox.bare(&format!("convert saved.json --max-lines 1 --format {format}")).finish();
        let served = convert(&server, &saved, &[("response_format", format), ("max_lines", "1")]);
        assert_eq!(served.ok(), printed.exits(0).stdout, "{format}");
    }
    // Large enough to wait on disk.
    assert!(convert(&server, saved.to_string() + &" ".repeat(3 << 20), &[]).ok().contains("dear"));
}

#[test]
fn a_conversion_refuses_what_is_no_transcript_or_too_large() {
    let server = Server::start("");
    let segment =
        |text: &str| json!({"start": 0, "end": 1, "text": text, "words": [{"word": "a", "start": 0, "end": 1}]});
    let whole = |segments: Vec<Value>| json!({"schema": 1, "segments": segments});
    let one = whole(vec![segment("a")]);
    for wrong in [String::new(), "{}".into(), "RIFF".into(), format!("{one}\n{one}")] {
        convert(&server, wrong, &[]).refuses(400, "not one transcript");
    }
    convert(&server, one.to_string().replacen("\"end\":1", "\"end\":-1", 1), &[]).refuses(400, "segment 0");
    convert(&server, &one, &[("response_format", "verbose_json")]).refuses(400, "only a transcription");
    convert(&server, " ".repeat(17 << 20), &[]).refuses(413, "16 MiB");
    convert(&server, whole(vec![segment("a"); 50_001]), &[]).refuses(413, "50000 segments");
    convert(&server, whole(vec![segment(&"a ".repeat(5000))]), &[]).refuses(413, "8 KiB");
    convert(&server, json!({"schema": 1, "segments": [], "input": "a".repeat(2000)}), &[]).refuses(413, "1024 bytes");
    assert_eq!(convert(&server, &one, &[("response_format", "text")]).ok(), "a\n");
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn a_request_chooses_whether_speakers_are_labelled() {
    let (sandbox, model) = (Sandbox::new(), asset("SENSEVOX_SPEAKER_MODELS", "campplus_cn_en_common.pt"));
    let process = serve_command(&sandbox, "--speakers 2 --speaker-model").arg(&model).start();
    let (server, audio) = with_mixed_audio(Server::listening(process, sandbox));
    let printed = |line| server.sandbox.command(line).args(["--speakers=2", "--speaker-model"]).arg(&model).finish();
    assert_eq!(
        server.post(&audio, &[("response_format", "rttm")]).ok(),
        printed("b.wav --format rttm").exits(0).stdout
    );
    assert_eq!(server.post(&audio, &[OWN_JSON]).json(), printed("b.wav --format json").json());
    assert!(!server.post(&audio, &[OWN_JSON, ("diarize", "false")]).ok().contains("speaker"));
    assert_eq!(server.get("/v1/models/any", &[]).json()["speakers"], true);
}

#[test]
fn the_model_lists_only_its_own_languages() {
    let languages = |folder: Option<&str>, line: &str| {
        let sandbox = Sandbox::new();
        let mut command = serve_command(&sandbox, line);
        command.args(folder.iter().flat_map(|folder| ["-m".into(), crate::harness::data(folder)]));
        let server = Server::listening(command.start(), sandbox);
        let model = server.get("/v1/models/any", &[]).json();
        assert_eq!(model["speakers"], false);
        Vec::from_iter(model["languages"].as_array().unwrap().iter().map(|language| language["name"].clone()))
    };
    assert_eq!(languages(None, ""), ["chinese", "english", "cantonese", "japanese", "korean"]);
    assert_eq!(languages(Some("seeded/wav2vec2-base"), ""), ["english"]);
    assert_eq!(languages(Some("seeded/wav2vec2-base"), "-l de"), ["german"]);
    assert!(languages(Some("seeded/whisper"), "").contains(&"german".into()));
}
