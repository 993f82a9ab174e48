//! wav2vec2's graph against transformers.

use crate::backend::reference;
use crate::graph::Activation;
use crate::model::ModelOptions;
use crate::testing::{Loaded, asset, floats, relative_error, samples};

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

#[test]
#[ignore = "needs SENSEVOX_WAV2VEC2 and LibriSpeech in SENSEVOX_SHARED"]
fn the_trained_model_gives_the_logits_of_transformers() {
    let loaded = Loaded::on_cpu(&asset("SENSEVOX_WAV2VEC2", ""), ModelOptions::default());
    let path = |extension: &str| asset("SENSEVOX_SHARED", &format!("librispeech/121-121726-0002.{extension}"));
    let error = relative_error(&logits(&loaded, &samples(&path("flac"))), &floats(&path("logits.f32")));
    println!("logit error {error:.1e}");
    assert!(error < 1e-4, "{error}");
}
