//! The layouts that folders come in, what can be wrong with them, and the converted file.

use std::fs;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::graphs::assert_folder;
use super::{ids, open, seeded_folder};
use crate::Options;
use crate::model::Recognizer;
use crate::model::tests::Operands;
use crate::model::whisper::settings::Settings;
use crate::model::{Model, Probe, Quantization};
use crate::testing::{Loaded, clip, json, load_on_cpu};
use crate::weights::Element;

fn copy() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(seeded_folder()).unwrap().flatten() {
        fs::write(folder.path().join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    folder
}

fn with_key(file: &str, key: &str, value: Value) -> TempDir {
    let folder = copy();
    let mut content: Value = json(&folder.path().join(file));
    content[key] = value;
    fs::write(folder.path().join(file), content.to_string()).unwrap();
    folder
}

fn refusal(path: &Path) -> String {
    format!("{:#}", Model::open(path, Quantization::Auto).err().expect("it is refused"))
}

#[test]
fn shards_of_bf16_with_the_slow_tokenizer_are_the_same_model() {
    let folder = copy();
    let path = |name: &str| folder.path().join(name);
    let whole = fs::read(path("model.safetensors")).unwrap();
    let converted = SafeTensors::deserialize(&whole).unwrap().tensors().into_iter().map(|(name, tensor)| {
        let (mut values, mut bytes) = (vec![0.0; tensor.data().len() / 2], Vec::new());
        Element::F16.decode(tensor.data(), &mut values);
        Element::Bf16.encode(&values, &mut bytes);
        (name, tensor.shape().to_vec(), bytes)
    });
    let mut shard_of = Map::new();
    for (index, shard) in Vec::from_iter(converted).chunks(40).enumerate() {
        let views = shard
            .iter()
            .map(|(name, shape, bytes)| (name, TensorView::new(Dtype::BF16, shape.clone(), bytes).unwrap()));
        let file = format!("model-{index}.safetensors");
        fs::write(path(&file), safetensors::serialize(views, None).unwrap()).unwrap();
        shard_of.extend(shard.iter().map(|(name, ..)| (name.clone(), json!(file))));
    }
    let tokenizer: Value = json(&path("tokenizer.json"));
    let added = tokenizer["added_tokens"].as_array().unwrap().iter();
    let added: Map<_, _> =
        added.map(|token| (token["content"].as_str().unwrap().into(), token["id"].clone())).collect();
    for (name, content) in [
        ("model.safetensors.index.json", &json!({"weight_map": shard_of})),
        ("vocab.json", &tokenizer["model"]["vocab"]),
        ("added_tokens.json", &added.into()),
    ] {
        fs::write(path(name), content.to_string()).unwrap();
    }
    ["model.safetensors", "tokenizer.json"].into_iter().try_for_each(|name| fs::remove_file(path(name))).unwrap();
    assert_folder(folder.path(), |model| Box::new(load_on_cpu(&model.weights)), Operands::F32);

    fs::remove_file(path("model-1.safetensors")).unwrap();
    assert!(refusal(folder.path()).contains("model-1.safetensors"));
}

#[test]
fn the_converted_file_gives_the_folder_s_tokens() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    Model::converter(&seeded_folder()).unwrap()(&mut file).unwrap();
    let [converted, original] = [file.path(), &seeded_folder()].map(|path| {
        let loaded = Loaded::on_cpu(path, Quantization::Auto);
        ids(loaded.respond(&[loaded.model.recognizer.probe(&clip("en"), Probe::Benchmark { tokens: 30 })]).remove(0))
    });
    assert_eq!(converted, original);
    assert!(Model::is_intact(file.path()));
    file.as_file().set_len(file.as_file().metadata().unwrap().len() - 1).unwrap();
    assert!(!Model::is_intact(file.path()) && refusal(file.path()).contains("truncated"));
}

#[test]
fn a_missing_or_truncated_file_is_named() {
    for name in
        ["config.json", "generation_config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"]
    {
        let folder = copy();
        let (path, content) = (folder.path().join(name), fs::read(folder.path().join(name)).unwrap());
        fs::write(&path, &content[..content.len() / 2]).unwrap();
        assert!(refusal(folder.path()).contains(name), "{}", refusal(folder.path()));
        fs::remove_file(path).unwrap();
        assert!(refusal(folder.path()).contains(&format!("needs {name}")), "{}", refusal(folder.path()));
    }
}

#[test]
fn files_of_different_models_are_named() {
    for (file, key, value, cause) in [
        ("config.json", "d_model", json!(128), "model.safetensors does not match config.json"),
        ("config.json", "encoder_layers", json!(1), "beyond the last layer"),
        ("config.json", "decoder_layers", json!(3), "layers.2"),
        ("config.json", "decoder_attention_heads", json!(0), "impossible value"),
        ("config.json", "vocab_size", json!(1000), "tokenizer.json has the id"),
        ("preprocessor_config.json", "feature_size", json!(128), "preprocessor_config.json: feature_size is 128"),
        ("generation_config.json", "no_timestamps_token_id", json!(314), "different models"),
    ] {
        let message = refusal(with_key(file, key, value).path());
        assert!(message.contains(cause), "{key}: {message}");
    }
}

#[test]
fn other_runtimes_files_are_told_for_what_they_are() {
    let folder = copy();
    fs::write(folder.path().join("ggml-tiny.bin"), b"lmgg\x99\xca\0\0").unwrap();
    assert!(refusal(&folder.path().join("ggml-tiny.bin")).contains("whisper.cpp"));
    fs::rename(folder.path().join("model.safetensors"), folder.path().join("model.bin")).unwrap();
    assert!(refusal(folder.path()).contains("CTranslate2"));
}

#[test]
fn alignment_heads_are_guessed_when_none_fit() {
    for listed in [json!(null), json!([[7, 0]])] {
        let model = open(with_key("generation_config.json", "alignment_heads", listed).path(), Quantization::None);
        assert_eq!(Vec::from_iter(model.decoder.iter().map(|layer| layer.alignment_heads)), [0, 0b11]);
    }
}

#[test]
fn an_english_model_gets_no_language_token_and_a_fine_tune_its_own() {
    let model = open(with_key("generation_config.json", "is_multilingual", json!(false)).path(), Quantization::None);
    let settings = Settings::new(&model, &Options { languages: vec!["de".into()], ..Options::default() }).unwrap();
    assert!(settings.warnings[0].contains("only English"));
    assert_eq!(settings.opening(&model.tokenizer, None, false), [299, 313]);
    let refusal = model.capabilities().check(&Options { translate: true, ..Options::default() }).unwrap_err();
    assert_eq!(refusal.setting(), Some("translate"));

    let model = open(with_key("generation_config.json", "language", json!("german")).path(), Quantization::None);
    assert_eq!(Settings::new(&model, &Options::default()).unwrap().languages.0, [2]);
}

#[test]
fn forced_ids_fix_a_fine_tune_s_language_and_task() {
    let tokenizer = open(&seeded_folder(), Quantization::None).tokenizer;
    let (german, all) = (tokenizer.language_token(2), Vec::from_iter(0..tokenizer.languages.len()));
    for (forced, expected) in [
        (json!([[1, german], [2, tokenizer.transcribe], [3, tokenizer.no_timestamps]]), (vec![2], false)),
        (json!([[1, null], [2, tokenizer.translate]]), (all, true)),
    ] {
        let model = open(with_key("generation_config.json", "forced_decoder_ids", forced).path(), Quantization::None);
        let settings = Settings::new(&model, &Options::default()).unwrap();
        assert_eq!((settings.languages.0, settings.translate), expected);
        let english = Options { languages: vec!["en".into()], ..Options::default() };
        assert_eq!(Settings::new(&model, &english).unwrap().languages.0, [0]);
    }
}

#[test]
fn the_feature_settings_may_lie_within_the_processor_s() {
    let folder = copy();
    fs::remove_file(folder.path().join("preprocessor_config.json")).unwrap();
    let save = |bins: usize| {
        let processor = json!({"feature_extractor": {"feature_size": bins}, "processor_class": "WhisperProcessor"});
        fs::write(folder.path().join("processor_config.json"), processor.to_string()).unwrap();
    };
    save(80);
    assert_folder(folder.path(), |model| Box::new(load_on_cpu(&model.weights)), Operands::F32);
    save(128);
    assert!(refusal(folder.path()).contains(" processor_config.json: feature_size is 128"));
}

#[test]
fn cantonese_counts_as_chinese_where_the_model_lacks_it() {
    let options = Options { languages: vec!["yue".into()], ..Options::default() };
    let settings = Settings::new(&open(&seeded_folder(), Quantization::None), &options).unwrap();
    assert_eq!((settings.languages.0, settings.warnings.len()), (vec![1], 1));
}

#[test]
fn a_prompt_stays_text() {
    let (tokenizer, text) = (open(&seeded_folder(), Quantization::None).tokenizer, " Hello <|endoftext|> 你好\n🙂");
    let tokens = tokenizer.encode(text).unwrap();
    assert!(tokens.len() < text.len() && tokens.iter().all(|&id| id < tokenizer.end));
    assert_eq!(Vec::from_iter(tokens.iter().map(|&id| tokenizer.bytes(id))).concat(), text.as_bytes());
}
