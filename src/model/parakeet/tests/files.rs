//! What can be wrong with a folder, and the converted file.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{emissions, seeded_folder};
use crate::model::{Model, Probe, Quantization};
use crate::testing::{Loaded, clip, data, json};

fn copy() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(seeded_folder()).unwrap().flatten() {
        fs::write(folder.path().join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    folder
}

fn refusal(path: &Path) -> String {
    format!("{:#}", Model::open(path, Quantization::Auto).err().expect("it is refused"))
}

#[test]
fn the_converted_file_gives_the_folder_s_tokens() {
    let (file, mut written) = (data("seeded/parakeet-q8.gguf"), Vec::new());
    Model::converter(&seeded_folder()).unwrap()(&mut written).unwrap();
    assert!(fs::read(&file).unwrap().starts_with(&written));
    let [converted, original] = [&file, &seeded_folder()].map(|path| {
        let loaded = Loaded::on_cpu(path, Quantization::Auto);
        emissions(loaded.respond(&[loaded.model.recognizer.probe(&clip("en"), Probe::Check)]).remove(0))
    });
    assert!(!original.is_empty() && converted == original, "{converted:?}, {original:?}");
}

#[test]
fn a_missing_or_truncated_file_is_named() {
    for name in ["config.json", "processor_config.json", "tokenizer.json", "model.safetensors"] {
        let folder = copy();
        let (path, content) = (folder.path().join(name), fs::read(folder.path().join(name)).unwrap());
        fs::write(&path, &content[..content.len() / 2]).unwrap();
        assert!(refusal(folder.path()).contains(name), "{}", refusal(folder.path()));
        fs::remove_file(path).unwrap();
        assert!(refusal(folder.path()).contains(name), "{}", refusal(folder.path()));
    }
}

#[test]
fn a_configuration_that_does_not_fit_is_named() {
    for (key, value, cause) in [
        ("/encoder_config/hidden_size", json!(128), "model.safetensors does not match config.json"),
        ("/encoder_config/num_hidden_layers", json!(1), "beyond the last layer"),
        ("/encoder_config/num_attention_heads", json!(0), "impossible value"),
        ("/encoder_config/num_mel_bins", json!(80), "feature_size is 24"),
        ("/encoder_config/subsampling_factor", json!(6), "subsampling_factor 6"),
        ("/encoder_config/hidden_act", json!("gelu"), "only silu"),
        ("/num_decoder_layers", json!(1), "beyond the last layer"),
        ("/durations", json!([0, 2, 4]), "durations must be"),
        ("/blank_token_id", json!(1000), "blank_token_id"),
        ("/model_type", json!("parakeet_ctc"), "only parakeet_tdt"),
    ] {
        let folder = copy();
        let mut config: Value = json(&folder.path().join("config.json"));
        *config.pointer_mut(key).unwrap() = value;
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        assert!(refusal(folder.path()).contains(cause), "{key}: {}", refusal(folder.path()));
    }
}
