//! One fault at a time in a wav2vec2 folder.

use serde_json::json;

use super::*;
use crate::model::tests::Folder;

const WEIGHTS: &str = "model.safetensors";

#[test]
fn a_sound_folder_loads_by_its_name_or_its_weights_file() {
    let folder = Folder::new(false).write();
    for path in [folder.path(), &folder.path().join(WEIGHTS)] {
        run(path, true).unwrap();
        assert_eq!(Model::family_of(path), "wav2vec2");
    }
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let weights = std::fs::read(Folder::new(false).write().path().join(WEIGHTS)).unwrap();
    let vast_header = [&u64::MAX.to_le_bytes(), &weights[8..]].concat();
    let cases: [(&str, &[u8], &str); 10] = [
        (WEIGHTS, b"", "model.safetensors: the file is empty"),
        (WEIGHTS, b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (WEIGHTS, b"<html>", "HTML page"),
        (WEIGHTS, &weights[..100], "truncated or damaged"),
        (WEIGHTS, &weights[..weights.len() - 1], "truncated or damaged"),
        (WEIGHTS, &vast_header, "truncated or damaged"),
        ("config.json", b"<!DOCTYPE html>", "cannot read config.json"),
        ("vocab.json", b"{}", "vocab.json holds no tokens"),
        ("vocab.json", br#"{"A": -1}"#, "cannot read vocab.json"),
        ("preprocessor_config.json", br#"{"sampling_rate": 8000}"#, "sampling_rate 8000"),
    ];
    for (name, content, cause) in cases {
        let folder = Folder::new(false).write();
        std::fs::write(folder.path().join(name), content).unwrap();
        assert_refused(folder.path(), cause);
        std::fs::remove_file(folder.path().join(name)).unwrap();
        assert_refused(folder.path(), &format!("needs {name}"));
    }
}

#[test]
fn a_config_that_does_not_fit_is_named() {
    for (key, value, cause) in [
        ("model_type", json!("hubert"), "model_type \"hubert\" is not supported"),
        ("adapter_attn_dim", json!(16), "language adapters"),
        ("hidden_size", json!(128), "has shape [64, 32], expected [128, 32]"),
        ("hidden_size", json!(1u64 << 40), "hidden_size has the impossible value"),
        ("num_attention_heads", json!(3), "does not divide"),
        ("num_hidden_layers", json!(u64::MAX), "layers.1.attention.q_proj.weight is missing"),
        ("conv_stride", json!([5, 0, 2]), "conv_stride has the impossible value 0"),
        ("conv_stride", json!([5, 2]), "conv_stride needs a size for each"),
        ("pad_token_id", json!(5), "pad_token_id lies beyond"),
    ] {
        let mut folder = Folder::new(false);
        folder.config[key] = value;
        assert_refused(folder.write().path(), cause);
    }
}

#[test]
fn every_tensor_is_needed_and_must_be_finite() {
    for name in Folder::new(true).tensors.keys() {
        let mut folder = Folder::new(true);
        *folder.tensors.get_mut(name).unwrap().1.last_mut().unwrap() = f32::NAN;
        // The three projections are loaded as one matrix.
        let joint = ["q", "k", "v"]
            .iter()
            .fold(name.clone(), |name, part| name.replace(&format!(".{part}_proj.weight"), ".{q,k,v}_proj.weight"));
        assert_not_finite(folder.write().path(), &joint);
        folder.tensors.remove(name);
        assert_refused(folder.write().path(), "is missing");
    }
}
