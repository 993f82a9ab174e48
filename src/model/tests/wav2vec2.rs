//! wav2vec2's graph against transformers.

use super::{Folder, Operands};
use crate::backend::reference;
use crate::graph::Activation;
use crate::model::ModelOptions;
use crate::testing::{Load, Loaded, asset, clip, floats, load_on_cpu, relative_error, samples};

fn logits(loaded: &Loaded, samples: &[f32]) -> Vec<f32> {
    let input = loaded.input(samples);
    let batch = loaded.model.batch(&[(&input, loaded.model.default_query())]);
    let (graph, size) = (&batch.graph, loaded.model.size(samples.len()));
    assert_eq!(size.rows, graph.rows(graph.outputs[0]));
    assert_eq!(Some(size.value_bytes), graph.values().map(|value| 4 * graph.len(value)).max());
    let head = graph.weights().dense(graph.nodes.last().unwrap().op.dense().unwrap());
    let encoded = loaded.encoder_output(&batch);
    reference::linear(&encoded.chunks(head.inputs).collect::<Vec<_>>(), head, Activation::None)
}

/// Needs `SENSEVOX_WAV2VEC2` and `SENSEVOX_SHARED`.
pub(crate) fn assert_trained_wav2vec2(load: Load, operands: Operands) {
    let loaded = Loaded::on(load, &asset("SENSEVOX_WAV2VEC2", ""), ModelOptions::default());
    let path = |extension: &str| asset("SENSEVOX_SHARED", &format!("librispeech/121-121726-0002.{extension}"));
    let error = relative_error(&logits(&loaded, &samples(&path("flac"))), &floats(&path("logits.f32")));
    println!("logit error {error:.1e}");
    assert!(error < bound(operands), "{error}");
}

/// Both layouts of the family, with random weights, against the reference backend.
pub(crate) fn assert_small_wav2vec2(load: Load, operands: Operands) {
    for stable in [false, true] {
        let folder = Folder::new(stable).write();
        let loaded = Loaded::on(load, folder.path(), ModelOptions::default());
        let speech = clip("en");
        let inputs =
            [&speech[8_000..11_001], &speech[9_000..9_003], &speech[20_000..21_000]].map(|part| loaded.input(part));
        let batch = loaded.model.batch(&inputs.each_ref().map(|input| (input, loaded.model.default_query())));
        let values = reference::trace(&batch.graph, &[batch.job().feeds[0].1.concat()]);
        let expected = &values[batch.graph.nodes.last().unwrap().input.index()];
        let error = relative_error(&loaded.encoder_output(&batch), expected);
        assert!(error < bound(operands), "stable: {stable}, {error}");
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
fn small_models_of_both_layouts_match_the_reference_backend() {
    assert_small_wav2vec2(&load_on_cpu, Operands::F32);
}
