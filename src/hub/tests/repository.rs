//! Repositories that are named as `hf:OWNER/NAME`.

use serde_json::{Value, json};

use super::*;
use crate::hub::repository::describe;

/// A hub whose listing has only names, as a mirror's may.
fn hub_with(model_type: Value, names: &[&str]) -> Fixture {
    let siblings: Vec<_> = names.iter().map(|name| json!({"rfilename": name})).collect();
    let listing = json!({"sha": "abc", "siblings": siblings, "config": {"model_type": model_type}}).to_string();
    Fixture::new(move |request| match request.path.as_str() {
        "/api/models/owner/toy?blobs=true" => Reply::file(listing.as_bytes(), None),
        path if path.starts_with("/owner/toy/resolve/abc/") => honest(request),
        _ => Reply::new(404, b""),
    })
}

fn chosen(fixture: &Fixture, name: &str) -> String {
    match describe(&fixture.client, name) {
        Ok(entry) => entry.0.files.into_iter().map(|file| file.name).collect::<Vec<_>>().join(" "),
        Err(cause) => cause.to_string(),
    }
}

#[test]
fn only_a_models_own_files_are_fetched_and_it_is_then_known_offline() {
    let names =
        ["README.md", "config.json", "model.safetensors", "pytorch_model.bin", "onnx/config.json", "../up.json"];
    let mut fixture = hub_with("wav2vec2".into(), &names);
    assert_eq!(chosen(&fixture, "hf:owner/toy"), "config.json model.safetensors");
    fixture.entry = describe(&fixture.client, "hf:owner/toy").unwrap();
    assert!(fs::read(fixture.fetch().unwrap().join("model.safetensors")).unwrap() == weights());
    assert_eq!(fixture.cache.entries().last().map(Entry::name), Some("hf:owner/toy"));
    assert!(fixture.cache.remove(&fixture.entry).unwrap());
    assert_eq!(fixture.listing(), [""; 0]);
}

#[test]
fn a_file_whose_hash_the_hub_does_not_state_is_verified_and_repaired() {
    let mut fixture = hub_with("wav2vec2".into(), &["config.json", "model.safetensors"]);
    fixture.entry = describe(&fixture.client, "hf:owner/toy").unwrap();
    let folder = fixture.fetch().unwrap();
    let (Fixture { cache, client, entry, .. }, path) = (&fixture, folder.join("config.json"));
    let sound = fs::read(&path).unwrap();
    let spoil = || fs::write(&path, vec![b'?'; sound.len()]).unwrap();
    let replace = |paths: Vec<_>| {
        assert!(paths.contains(&path));
        cache.fetch_with(client, entry, &paths, Hub::HuggingFace, &mut |_, _| {}).unwrap();
        assert!(
            fs::read(&path).unwrap() == sound && cache.damaged(entry).is_empty() && cache.unhashed(entry).is_empty()
        );
    };
    spoil();
    replace(cache.damaged(entry));

    // A record without hashes still opens, and a repair completes it.
    crate::hub::record::write(&folder, entry).unwrap();
    spoil();
    assert!(cache.entries().last() == Some(entry) && cache.contains(entry));
    replace(cache.unhashed(entry));
}

#[test]
fn one_gguf_file_is_chosen_or_asked_for() {
    let fixture = hub_with(Value::Null, &["toy-f16.gguf", "toy-Q8_0.gguf"]);
    assert_eq!(chosen(&fixture, "hf:owner/toy"), "toy-Q8_0.gguf");
    assert_eq!(chosen(&fixture, "hf:owner/toy/toy-f16.gguf"), "toy-f16.gguf");
    assert!(chosen(&fixture, "hf:owner/toy/gone.gguf").ends_with("FILE: toy-f16.gguf, toy-Q8_0.gguf"));
}

#[test]
fn what_cannot_be_run_is_not_downloaded() {
    let llama = hub_with("llama".into(), &["config.json", "model.safetensors"]);
    assert!(chosen(&llama, "hf:owner/toy").contains("a \"llama\" model"));
    assert!(chosen(&hub_with("wav2vec2".into(), &["pytorch_model.bin"]), "hf:owner/toy").contains("neither"));
    for name in ["hf:toy", "hf:owner/", "hf:../toy", "hf:owner/toy/a/b"] {
        assert!(chosen(&llama, name).starts_with("name a repository as"), "{name}");
    }
    assert_eq!(llama.ranges().len(), 1);
}
