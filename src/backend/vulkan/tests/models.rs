//! Whole models on every tier, against what their original code computes.

use std::sync::Arc;

use super::{Sabotage, TIERS, Validated};
use crate::backend::Backend;
use crate::backend::vulkan::api::info::Limits;
use crate::backend::vulkan::{DeviceInfo, Gpu, Tier};
use crate::graph::Weights;
use crate::model::pyannote::tests::{assert_seeded_pyannote, assert_trained_pyannote};
use crate::model::tests::campplus::assert_trained_campplus;
use crate::model::tests::parakeet::graphs::assert_seeded_parakeet;
use crate::model::tests::sensevoice::assert_tiny_standins;
use crate::model::tests::wav2vec2::{assert_small_wav2vec2, assert_trained_wav2vec2};
use crate::model::tests::whisper::graphs::{assert_seeded_whisper, assert_trained_whisper};
use crate::model::tests::{Operands, assert_seeded_vad};
use crate::testing::{Load, POOL};

fn loader(gpu: Gpu) -> impl Fn(&Arc<Weights>) -> Arc<dyn Backend> {
    move |weights| gpu.load(weights, &POOL).unwrap().0
}

fn on_every_tier(test: impl Fn(Load, Operands)) {
    let validated = Validated::new();
    for tier in TIERS {
        println!("{tier:?}");
        test(&loader(validated.gpu(tier)), if tier == Tier::Coopmat { Operands::F16 } else { Operands::F32 });
    }
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn the_tiny_files_match_funasr() {
    on_every_tier(assert_tiny_standins);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn seeded_models_match_their_original_code() {
    on_every_tier(assert_seeded_vad);
    on_every_tier(assert_small_wav2vec2);
    on_every_tier(assert_seeded_whisper);
    on_every_tier(assert_seeded_parakeet);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer and SENSEVOX_SPEAKER_MODELS"]
fn pyannote_gives_the_scores_of_onnx_runtime() {
    on_every_tier(assert_trained_pyannote);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer, SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
fn trained_wav2vec2_gives_the_logits_of_transformers() {
    on_every_tier(assert_trained_wav2vec2);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer, SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn campplus_gives_the_embedding_of_funasr_even_in_small_bindings() {
    on_every_tier(assert_trained_campplus);
    let validated = Validated::new();
    let limits = Limits { binding_bytes: 640 << 10, ..Limits::GUARANTEED };
    let info = DeviceInfo { limits, ..validated.info().clone() };
    assert_trained_campplus(&loader(validated.gpu_with(&info, Tier::Portable, Sabotage::default())), Operands::F32);
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn whole_models_run_within_the_guaranteed_limits() {
    let validated = Validated::new();
    let info = DeviceInfo { limits: Limits::GUARANTEED, ..validated.info().clone() };
    let load = loader(validated.gpu_with(&info, Tier::Portable, Sabotage::default()));
    assert_tiny_standins(&load, Operands::F32);
    assert_small_wav2vec2(&load, Operands::F32);
    assert_seeded_whisper(&load, Operands::F32);
    assert_seeded_parakeet(&load, Operands::F32);
    assert_seeded_pyannote(&load, Operands::F32);
}

mod slow {
    use super::*;
    use crate::Quantization;
    use crate::model::tests::sensevoice::assert_generated_standin;
    use crate::testing::{Loaded, asset, load_on_cpu, relative_error, samples};

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer and SENSEVOX_STANDINS"]
    fn the_full_files_match_funasr() {
        for name in ["tiny-f32", "full-q8", "full-hot-q8", "full-hot-f16"] {
            on_every_tier(|load, operands| assert_generated_standin(load, operands, name));
        }
    }

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer, SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
    fn trained_whisper_gives_the_logits_of_transformers() {
        on_every_tier(assert_trained_whisper);
    }

    /// The first convolution's output is then 197 MB.
    #[test]
    #[ignore = "needs a Vulkan driver, the validation layer, SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn thirty_seconds_of_wav2vec2_span_several_bindings() {
        let validated = Validated::new();
        let info = DeviceInfo { limits: Limits::GUARANTEED, ..validated.info().clone() };
        let on_gpu = loader(validated.gpu_with(&info, Tier::Portable, Sabotage::default()));
        let utterance = samples(&asset("SENSEVOX_SHARED", "librispeech/121-121726-0002.flac"));
        let speech: Vec<f32> = utterance.into_iter().cycle().take(30 * 16_000).collect();
        let [found, expected] = [&on_gpu as Load, &load_on_cpu].map(|load| {
            let loaded = Loaded::on(load, &asset("SENSEVOX_WAV2VEC2", ""), Quantization::None);
            loaded.encoder_output(&[loaded.request(&speech)])
        });
        assert!(relative_error(&found, &expected) < 1e-4);
    }
}
