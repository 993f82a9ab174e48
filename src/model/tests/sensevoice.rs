//! SenseVoice's graph against FunASR's PyTorch classes, on the stand-ins.

use std::path::Path;

use serde::Deserialize;

use crate::backend::{cpu, reference};
use crate::features::filterbank;
use crate::graph::Op;
use crate::model::{Model, ModelOptions, Query, Scripts};
use crate::testing::{Loaded, POOL, asset, clip, data, floats, json, relative_error};

const FLOAT_BOUND: f64 = 1e-4;
const HALF_BOUND: f64 = 1e-3;
const Q8_BOUND: f64 = 1e-2;

#[derive(Deserialize)]
struct Case {
    clip: String,
    queries: [usize; 4],
    best_id: Vec<u32>,
}

fn collapsed(mut ids: Vec<u32>) -> Vec<u32> {
    ids.dedup();
    ids.retain(|&id| id != 0);
    ids
}

fn query(model: &Model, [language, _, _, itn]: [usize; 4]) -> Query {
    let language = model.languages().unwrap().iter().find(|known| known.query_row == language).copied();
    Query { language, itn: itn == 14, ..model.default_query() }
}

#[track_caller]
fn assert_ids(loaded: &Loaded, size: &str) {
    let cases: Vec<Case> = json(&data(&format!("expected/{size}.json")));
    let inputs: Vec<_> = cases.iter().map(|case| loaded.input(&clip(&case.clip))).collect();
    let items: Vec<_> = inputs.iter().zip(cases.iter().map(|case| query(&loaded.model, case.queries))).collect();
    for (scores, case) in loaded.scores(&items).iter().zip(cases) {
        assert!(scores.is_finite() && scores.rows() == case.best_id.len());
        assert_eq!(collapsed(scores.best_ids()), collapsed(case.best_id), "{} {:?}", case.clip, case.queries);
    }
}

#[track_caller]
fn assert_encoder(loaded: &Loaded, size: &str, bound: f64) {
    let input = loaded.input(&clip("en"));
    let encoded = loaded.encoder_output(&loaded.model.batch(&[(&input, loaded.model.default_query())]));
    let error = relative_error(&encoded, &floats(&data(&format!("expected/en.{size}.encoder.f32"))));
    println!("encoder error {error:.1e}");
    assert!(error < bound, "{error}");
}

#[track_caller]
fn assert_matches_funasr(path: &Path, quantize: bool, size: &str, bound: f64) {
    println!("{}, quantize: {quantize}", path.display());
    let loaded = Loaded::on_cpu(path, ModelOptions { quantize });
    assert_encoder(&loaded, size, bound);
    assert_ids(&loaded, size);
}

#[test]
fn the_tiny_files_match_funasr_with_every_kernel_set() {
    for (file, bound) in [("f16", FLOAT_BOUND), ("q8", Q8_BOUND)] {
        let mut loaded = Loaded::on_cpu(&data(&format!("standin-tiny-{file}.gguf")), ModelOptions::default());
        for kernel_set in cpu::kernel_sets() {
            loaded.backend = cpu::load(loaded.model.weights(), kernel_set, &POOL).unwrap();
            assert_encoder(&loaded, "tiny", bound);
            assert_ids(&loaded, "tiny");
        }
    }
}

#[test]
fn activations_beyond_half_precision_change_no_id() {
    for file in ["standin-tiny-hot-f16.gguf", "standin-tiny-hot-q8.gguf"] {
        assert_ids(&Loaded::on_cpu(&data(file), ModelOptions::default()), "tiny");
    }
}

#[test]
fn a_file_quantised_as_it_loads_matches_funasr() {
    assert_matches_funasr(&data("standin-tiny-f16.gguf"), true, "tiny", Q8_BOUND);
}

#[test]
#[ignore = "needs the generated stand-ins in SENSEVOX_STANDINS"]
fn the_generated_files_match_funasr() {
    let path = |name: &str| asset("SENSEVOX_STANDINS", &format!("standin-{name}.gguf"));
    assert_matches_funasr(&path("tiny-f32"), false, "tiny", FLOAT_BOUND);
    for (name, bound) in [("full-q8", Q8_BOUND), ("full-f16", HALF_BOUND), ("full-f32", FLOAT_BOUND)] {
        assert_matches_funasr(&path(name), false, "full", bound);
    }
    for name in ["full-hot-q8", "full-hot-f16"] {
        assert_ids(&Loaded::on_cpu(&path(name), ModelOptions::default()), "full");
    }
}

#[test]
fn the_reference_backend_matches_funasr() {
    let loaded = Loaded::tiny();
    let input = loaded.input(&clip("en"));
    let batch = loaded.model.batch(&[(&input, loaded.model.default_query())]);
    let inputs: Vec<_> = batch.job().feeds.iter().map(|(_, pieces)| pieces.concat()).collect();
    let values = reference::trace(&batch.graph, &inputs);
    let head = batch.graph.nodes.iter().find(|node| matches!(node.op, Op::Head { .. })).unwrap();
    assert!(relative_error(&values[head.input.index()], &floats(&data("expected/en.tiny.encoder.f32"))) < FLOAT_BOUND);
    let scores = batch.split(batch.graph.outputs.iter().map(|output| values[output.index()].clone()).collect());
    assert_eq!(scores[0].best_ids(), json::<Vec<Case>>(&data("expected/tiny.json"))[0].best_id);
}

#[test]
fn a_segment_scores_the_same_alone_and_among_others() {
    let loaded = Loaded::on_cpu(&data("standin-tiny-q8.gguf"), ModelOptions::default());
    let plain = loaded.model.default_query();
    let masked = Query { forbidden: Scripts::of("あ"), ..plain };
    let [english, japanese, one_frame] = [clip("en"), clip("ja"), vec![0.1; 400]].map(|clip| loaded.input(&clip));
    let items = [(&japanese, masked), (&one_frame, plain), (&english, plain), (&japanese, plain)];
    let together = loaded.scores(&items);
    for (item, scores) in items.iter().zip(&together) {
        assert_eq!(loaded.scores(&[*item])[0], *scores);
    }
    assert_ne!(together[0].best_ids(), together[3].best_ids());
}

#[test]
fn the_stated_size_is_the_graph_s() {
    let loaded = Loaded::tiny();
    let frames = filterbank(&clip("en"), &POOL);
    let input = loaded.model.input(&frames, true);
    let graph = loaded.model.batch(&[(&input, loaded.model.default_query())]).graph;
    let size = loaded.model.size(frames.len());
    assert_eq!(size.rows, graph.rows(graph.outputs[0]));
    assert_eq!(Some(size.value_bytes), graph.values().map(|value| 4 * graph.len(value)).max());
}

#[test]
fn stacked_rows_are_checked_and_normalised() {
    let model = Loaded::tiny().model;
    let frames = filterbank(&clip("en"), &POOL);
    let stacked = model.input(&frames, false).0;
    assert_eq!(model.input_from_stacked(stacked, true).unwrap().0, model.input(&frames, true).0);
    for bad in [vec![], vec![0.0; 561], vec![f32::NAN; 560]] {
        assert!(model.input_from_stacked(bad, true).is_err());
    }
}
