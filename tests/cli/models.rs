//! Finding and fetching models, against a hub on loopback that refuses everything.

use std::net::TcpListener;

use crossbeam::channel::unbounded;

use crate::harness::{A, Launch, Sandbox, asset, data};
use crate::hub::Hub;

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
