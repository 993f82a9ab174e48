//! Which of a model's files the cache keeps.

use std::fs;
use std::path::PathBuf;

use super::server::Reply;
use super::{Fixture, entry};
use crate::Quantization;
use crate::hub::FetchError;
use crate::model::Model;
use crate::testing::data;

const CONVERTED: &str = "toy-q8.gguf";
const WEIGHTS: &str = "model.safetensors";

fn serving(family: &str) -> Fixture {
    let files = fs::read_dir(data("seeded").join(family)).unwrap().flatten();
    let files =
        Vec::from_iter(files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())));
    let entry = entry(&Vec::from_iter(files.iter().map(|(name, bytes)| (&name[..], &bytes[..]))));
    let fixture = Fixture::new(move |request| {
        let (_, bytes) = files.iter().find(|(name, _)| request.path.ends_with(&format!("/{name}"))).unwrap();
        Reply::file(bytes, request.range)
    });
    Fixture { entry, ..fixture }
}

impl Fixture {
    fn try_fetch_for(&self, quantization: Quantization) -> Result<PathBuf, FetchError> {
        self.cache.fetch_for(&self.entry, quantization, &mut |_, _| {}, |_| self.fetch())
    }

    fn fetch_for(&self, quantization: Quantization) -> PathBuf {
        self.try_fetch_for(quantization).unwrap()
    }
}

#[test]
fn a_new_download_leaves_only_its_8_bit_file_until_the_weights_are_wanted() {
    for family in ["parakeet", "whisper"] {
        let fixture = serving(family);
        let folder = fixture.fetch_for(Quantization::Auto);
        assert!(folder.join(CONVERTED).exists() && !folder.join(WEIGHTS).exists());
        assert!(fixture.cache.can_run(&fixture.entry) && !fixture.cache.contains(&fixture.entry));
        assert_eq!(Model::open(&folder, Quantization::Auto).unwrap().family, family);
        let refusal = format!("{:#}", Model::open(&folder, Quantization::None).err().unwrap());
        assert!(refusal.contains("only its 8-bit file"), "{refusal}");

        let requests = fixture.server.requests().len();
        fixture.fetch_for(Quantization::Q8);
        assert_eq!(fixture.server.requests().len(), requests);

        fixture.fetch_for(Quantization::None);
        fixture.fetch_for(Quantization::Auto);
        assert!(folder.join(WEIGHTS).exists() && fixture.server.requests().len() == requests + 1);
        assert!(fixture.cache.remove(&fixture.entry).unwrap() && !folder.exists());
    }
}

#[test]
fn a_truncated_8_bit_file_is_made_again_from_a_new_download() {
    let fixture = serving("parakeet");
    let path = fixture.fetch_for(Quantization::Auto).join(CONVERTED);
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    assert!(!fixture.cache.can_run(&fixture.entry));
    fixture.fetch_for(Quantization::Auto);
    assert!(fs::read(&path).unwrap() == whole);
}

#[test]
fn a_family_without_such_a_file_keeps_its_weights() {
    assert!(serving("wav2vec2-base").fetch_for(Quantization::Auto).join(WEIGHTS).exists());
}

#[test]
fn a_failed_download_of_the_weights_leaves_the_8_bit_file() {
    let mut fixture = serving("parakeet");
    fixture.fetch_for(Quantization::Auto);
    let refusing = Fixture::new(|_| Reply::new(403, b""));
    fixture.client.huggingface.clone_from(&refusing.server.url);
    assert!(fixture.try_fetch_for(Quantization::None).is_err() && fixture.cache.can_run(&fixture.entry));
}

#[test]
fn first_runs_at_once_download_once() {
    let fixture = serving("parakeet");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| Model::open(&fixture.fetch_for(Quantization::Auto), Quantization::Auto).map(drop).unwrap());
        }
    });
    assert_eq!(fixture.server.requests().len(), fixture.entry.0.files.len());
}
