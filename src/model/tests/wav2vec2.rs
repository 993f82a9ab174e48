//! wav2vec2's graph against transformers.

use super::{Folder, Operands};
use crate::Quantization;
use crate::backend::verify::Tracer;
use crate::testing::{Load, Loaded, asset, clip, data, floats, load_on_cpu, relative_error, samples};

fn logits(loaded: &Loaded, samples: &[f32]) -> Vec<f32> {
    let request = loaded.request(samples);
    let (size, (graph, encoded)) = (request.size, loaded.head_inputs(&loaded.backend, &[request]).remove(0));
    assert_eq!(size.rows, graph.rows(graph.outputs[0]));
    assert_eq!(Some(size.value_bytes), graph.values().map(|value| 4 * graph.len(value)).max());
    crate::testing::logits(&graph, &encoded)
}

/// Needs `SENSEVOX_WAV2VEC2` and `SENSEVOX_SHARED`.
pub(crate) fn assert_trained_wav2vec2(load: Load, operands: Operands) {
    let loaded = Loaded::on(load, &asset("SENSEVOX_WAV2VEC2", ""), Quantization::None);
    let path = |extension: &str| asset("SENSEVOX_SHARED", &format!("librispeech/121-121726-0002.{extension}"));
    let error = relative_error(&logits(&loaded, &samples(&path("flac"))), &floats(&path("logits.f32")));
    println!("logit error {error:.1e}");
    assert!(error < bound(operands), "{error}");
}

/// Both layouts of the family with seeded weights: against transformers, and batched against the reference backend.
pub(crate) fn assert_small_wav2vec2(load: Load, operands: Operands) {
    let speech = clip("en");
    for (layout, stable) in [("base", false), ("stable", true)] {
        let loaded = Loaded::on(load, &data(&format!("seeded/wav2vec2-{layout}")), Quantization::None);
        let expected = floats(&data(&format!("seeded/wav2vec2-{layout}.logits.f32")));
        let error = relative_error(&logits(&loaded, &speech[8_000..24_000]), &expected);
        assert!(error < bound(operands), "{layout}: {error}");

        let folder = Folder::new(stable).write();
        let loaded = Loaded::on(load, folder.path(), Quantization::None);
        let requests =
            [&speech[8_000..11_001], &speech[9_000..9_003], &speech[20_000..21_000]].map(|part| loaded.request(part));
        let expected = loaded.head_inputs(&Tracer::default(), &requests).remove(0).1;
        let error = relative_error(&loaded.encoder_output(&requests), &expected);
        assert!(error < bound(operands), "{layout}, batched: {error}");
    }
}

fn bound(operands: Operands) -> f64 {
    if operands == Operands::F32 { 1e-4 } else { 1e-2 }
}

#[test]
#[ignore = "needs SENSEVOX_WAV2VEC2 and LibriSpeech in SENSEVOX_SHARED"]
fn the_trained_model_gives_the_logits_of_transformers() {
    assert_trained_wav2vec2(&load_on_cpu, Operands::F32);
}

#[test]
fn small_models_of_both_layouts_match_transformers() {
    assert_small_wav2vec2(&load_on_cpu, Operands::F32);
}
