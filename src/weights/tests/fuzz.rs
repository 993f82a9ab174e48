//! Randomly damaged models either run or fail cleanly.

use proptest::prelude::*;
use serde_json::json;

use super::pytorch::fuzz_pytorch;
use super::*;
use crate::audio::features::SignalKind;
use crate::model::tests::Folder;
use crate::segment::{Limits, Segmenter};
use crate::testing::fuzz::{Effort, fuzz};
use crate::testing::{data, seeded};

fn fuzz_gguf(path: &Path, effort: Effort, run: impl Fn(&Path) -> Result<()>) {
    run(path).unwrap();
    let tensors = open_gguf(path).tensors;
    let header = tensors.0.values().map(|tensor| tensor.range.start).min().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz(&[std::fs::read(path).unwrap()], header, effort, |bytes| {
        std::fs::write(&file, bytes).unwrap();
        run(file.path()).ok();
    });
}

fn fuzz_recogniser(effort: Effort) {
    fuzz_gguf(&data("standin-tiny-q8.gguf"), effort, |path| run(path, false));
}

fn fuzz_safetensors(effort: Effort) {
    let folder = Folder::new(false).write();
    let path = folder.path().join("model.safetensors");
    let original = std::fs::read(&path).unwrap();
    let header = 8 + u64::from_le_bytes(*original.first_chunk().unwrap()) as usize;
    fuzz(&[original], header, effort, |bytes| {
        std::fs::write(&path, bytes).unwrap();
        run(&path, false).ok();
    });
}

#[test]
fn damaged_headers_never_panic_or_allocate_absurdly() {
    fuzz_recogniser(Effort::Cases(500));
    fuzz_safetensors(Effort::Cases(500));
    fuzz_pytorch(Effort::Cases(500));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_number_in_a_config_runs_or_is_explained(
        key in prop::sample::select(&[
            "/vocab_size", "/hidden_size", "/num_hidden_layers", "/num_attention_heads", "/pad_token_id", "/conv_dim/1",
            "/conv_kernel/0", "/conv_stride/0", "/conv_stride/2", "/num_conv_pos_embedding_groups",
        ][..]),
        value in prop_oneof![0..70u64, (0..64).prop_map(|power| 1u64 << power)],
        stable: bool,
    ) {
        let mut folder = Folder::new(stable);
        *folder.config.pointer_mut(key).unwrap() = json!(value);
        if let Err(error) = run(folder.write().path(), stable) {
            let error = format!("{error:#}");
            prop_assert!(error.contains("config.json: ") || error.contains("tensor "), "{error}");
        }
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs time: SENSEVOX_FUZZ_SECONDS"]
    fn recogniser() {
        fuzz_recogniser(Effort::Environment);
    }

    #[test]
    #[ignore = "needs time: SENSEVOX_FUZZ_SECONDS"]
    fn safetensors() {
        fuzz_safetensors(Effort::Environment);
    }

    #[test]
    #[ignore = "needs time: SENSEVOX_FUZZ_SECONDS"]
    fn pytorch() {
        fuzz_pytorch(Effort::Environment);
    }

    #[test]
    #[ignore = "needs time: SENSEVOX_FUZZ_SECONDS"]
    fn vad() {
        fuzz_gguf(&data("seeded/fsmn-vad.gguf"), Effort::Environment, |path| {
            let vad = load_vad(path)?;
            let mut segmenter = Segmenter::new(&*vad, Limits::default(), SignalKind::Frames, POOL.clone());
            segmenter.push(0, &noise(1).take(2_000).collect::<Vec<_>>())?;
            segmenter.finish().map(drop)
        });
    }
}
