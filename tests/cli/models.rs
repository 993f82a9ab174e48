//! Finding and fetching models, against a hub on loopback that refuses everything.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use crossbeam::channel::{Receiver, unbounded};

use crate::harness::{A, Launch, Run, Sandbox, asset, data};

struct Hub {
    url: String,
    requests: Receiver<String>,
}

impl Hub {
    fn refusing() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (log, requests)) = (format!("http://{}", listener.local_addr().unwrap()), unbounded());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                log.send(head.collect::<Vec<_>>().join("\n")).ok();
                stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").ok();
            }
        });
        Self { url, requests }
    }

    fn serves(&self, command: &mut Command) -> Run {
        for proxy in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        command.env("HF_ENDPOINT", &self.url).finish()
    }
}

fn with_own_model() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(data("standin-tiny-q8.gguf"), "own/tiny.gguf");
    sandbox
}

#[test]
fn a_refused_model_is_an_error_with_its_url_and_its_place() {
    let (sandbox, hub) = (Sandbox::new(), Hub::refusing());
    for line in ["a.wav --backend cpu -m sensevoice -l en", "models pull sensevoice"] {
        let run = hub.serves(&mut sandbox.bare(line)).fails(1, "403").says("  download", &hub.url);
        run.says("  and save it as", "sensevoice-small-q8.gguf");
    }
    assert!(hub.requests.try_iter().all(|request| request.contains("SenseVoiceSmall")));
}

/// Files of the right sizes pass for the model until it is loaded.
fn pretend_cached(sandbox: &Sandbox, model: &str) {
    let catalogue: Vec<serde_json::Value> = serde_json::from_str(include_str!("../../models/catalogue.json")).unwrap();
    for file in catalogue.iter().find(|entry| entry["name"] == model).unwrap()["files"].as_array().unwrap() {
        let name = format!("models/{model}/{}", file["name"].as_str().unwrap());
        sandbox.write(&name, "");
        std::fs::File::create(sandbox.path(name)).unwrap().set_len(file["bytes"].as_u64().unwrap()).unwrap();
    }
}

#[test]
fn whisper_takes_over_in_one_line_when_the_default_is_refused() {
    let (sandbox, hub) = (Sandbox::new(), Hub::refusing());
    for language in ["auto", "en", "ja,ko"] {
        let run =
            hub.serves(&mut sandbox.bare(&format!("a.wav -l {language}"))).says("warning: using whisper-small", "403");
        assert_eq!(run.stderr.lines().take_while(|line| !line.starts_with("error:")).count(), 1, "{run:?}");
        run.fails(1, "cannot fetch the model whisper-small").says("  and save it as", "sensevoice-small-q8.gguf");
    }
    hub.serves(&mut sandbox.bare("a.wav -l klingon")).fails(2, "does not know the language");
}

#[test]
fn whisper_is_chosen_for_what_the_default_cannot_do() {
    let (sandbox, hub) = (Sandbox::new(), Hub::refusing());
    for (flags, reason) in [("-l en,German", "the language de"), ("--translate", "cannot translate")] {
        hub.serves(&mut sandbox.bare(&format!("a.wav {flags}"))).says("warning: using whisper-small", reason).exits(1);
    }
    assert!(hub.requests.try_iter().all(|request| request.contains("whisper-small")));
}

#[test]
fn a_cached_wav2vec2_is_no_substitute() {
    let (sandbox, hub) = (Sandbox::new(), Hub::refusing());
    pretend_cached(&sandbox, "wav2vec2-en");
    hub.serves(&mut sandbox.bare("a.wav -l en --vad none")).says("warning: using", "whisper-small");
}

#[test]
fn a_size_is_whisper_s_unless_a_file_has_that_name() {
    let (sandbox, hub) = (Sandbox::new(), Hub::refusing());
    for size in ["tiny", "base", "small", "turbo"] {
        for line in [format!("a.wav -m {size}"), format!("models pull {size}")] {
            hub.serves(&mut sandbox.bare(&line)).fails(1, &format!("cannot fetch the model whisper-{size}"));
        }
    }
    sandbox.copy(data("standin-tiny-q8.gguf"), "base");
    hub.serves(&mut sandbox.bare("a.wav --backend cpu -m base")).prints(&[A]);
}

#[test]
fn a_model_given_by_path_or_a_missing_input_never_touches_the_network() {
    let (sandbox, hub) = (with_own_model(), Hub::refusing());
    hub.serves(&mut sandbox.bare("a.wav --backend cpu -m own/tiny.gguf")).prints(&[A]).says("warning:", "energy");
    hub.serves(&mut sandbox.bare("a.wav --backend cpu -m own/tiny.gguf --vad fsmn")).fails(1, "models pull fsmn-vad");
    hub.serves(&mut sandbox.bare("gone.wav")).fails(1, "gone.wav: no such file");
    assert!(hub.requests.is_empty());
}

#[test]
#[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
fn the_vad_is_found_beside_the_model_or_in_the_cache() {
    for place in ["own/fsmn-vad.gguf", "models/fsmn-vad.gguf"] {
        let sandbox = with_own_model();
        sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), place);
        let run = sandbox.bare("a.wav --backend cpu -m own/tiny.gguf").finish().prints(&[A]);
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    }
}

#[test]
fn the_cache_is_listed_and_emptied() {
    let sandbox = Sandbox::new();
    let cached = || sandbox.bare("models").finish().exits(0).stdout.matches(" cached ").count();
    assert_eq!(cached(), 0);
    sandbox.write("models/fsmn-vad.gguf", vec![0; 1_720_512]);
    assert_eq!(cached(), 1);
    sandbox.bare("models remove fsmn-vad").finish().exits(0);
    assert_eq!(cached(), 0);
    sandbox.bare("models pull whisper").finish().fails(2, "wav2vec2-en");
}

#[test]
fn a_file_that_is_no_model_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run("a.wav -m gone.gguf").fails(1, "gone.gguf: no such model");
    sandbox.run("a.wav -m b.wav").fails(1, "b.wav");
    sandbox.run("a.wav --vad b.wav").fails(1, "b.wav");
}

/// The tiny f16 model with NaNs in the middle of its weights.
pub fn damaged_model() -> Vec<u8> {
    let mut model = std::fs::read(data("standin-tiny-f16.gguf")).unwrap();
    let middle = model.len() / 2;
    model[middle..][..64].fill(0xFF);
    model
}

#[test]
fn a_nan_among_the_weights_gives_no_text() {
    let sandbox = Sandbox::new();
    sandbox.write("nan.gguf", damaged_model());
    assert_eq!(sandbox.run("a.wav -m nan.gguf").fails(1, "NaN").stdout, "");
}

#[test]
fn a_damaged_model_is_named_and_pull_fetches_it_again() {
    let (sandbox, hub) = (with_own_model(), Hub::refusing());
    sandbox.write("models/fsmn-vad.gguf", vec![0; 1_720_512]);
    sandbox.bare("a.wav --backend cpu -m own/tiny.gguf").finish().fails(1, "`sensevox models pull fsmn-vad` repairs");
    hub.serves(&mut sandbox.bare("models pull fsmn-vad")).says("warning:", "not the published file").fails(1, "403");
}

#[test]
fn a_repository_is_looked_up_on_the_hub() {
    let (sandbox, hub) = (Sandbox::new(), Hub::refusing());
    hub.serves(sandbox.bare("a.wav -m hf:owner/name").env("HF_TOKEN", "secret")).fails(1, "private or gated");
    let request = hub.requests.recv().unwrap();
    assert!(request.contains("/api/models/owner/name") && request.contains("Bearer secret"), "{request}");
}

#[test]
fn an_english_model_warns_of_another_language() {
    let sandbox = Sandbox::new();
    for (language, warns) in [("de", true), ("English", false), ("en-GB", false), ("auto", false)] {
        let run = sandbox.command(&format!("a.wav -l {language} -m")).arg(data("seeded/wav2vec2-base")).finish();
        assert_eq!(run.exits(0).stderr.contains("warning: this model knows only English"), warns, "{language}");
    }
}

#[test]
fn a_failed_request_gives_its_cause_once_and_ends_with_the_files_place() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hub = Hub { url: format!("http://{}", listener.local_addr().unwrap()), requests: unbounded().1 };
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let run = hub.serves(&mut Sandbox::new().bare("a.wav")).fails(1, "the request failed");
    assert!(run.stderr.ends_with("sensevoice-small-q8.gguf\n"), "{run:?}");
}
