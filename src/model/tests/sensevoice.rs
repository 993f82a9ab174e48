//! SenseVoice's graph against FunASR's PyTorch classes, on the stand-ins.

use std::path::Path;

use serde::Deserialize;

use super::Operands;
use crate::backend::{cpu, reference};
use crate::features::filterbank;
use crate::graph::Op;
use crate::model::{Model, ModelOptions, Query, Scripts};
use crate::testing::{Load, Loaded, POOL, asset, clip, data, floats, json, load_on_cpu, relative_error};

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
        assert!(scores.is_finite() && scores.each_row().count() == case.best_id.len());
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

/// Runs a stand-in of the given size, whose float products are right to within `bound`.
#[track_caller]
fn assert_matches_funasr(load: Load, path: &Path, quantize: bool, size: &str, bound: f64) {
    let name = path.file_name().unwrap().to_str().unwrap();
    println!("{name}, quantize: {quantize}");
    let loaded = Loaded::on(load, path, ModelOptions { quantize });
    assert_ids(&loaded, size);
    // A hot file gives the same text from other activations.
    if !name.contains("hot") {
        assert_encoder(&loaded, size, if quantize || name.contains("q8") { Q8_BOUND } else { bound });
    }
}

/// The files in the checkout.
pub(crate) fn assert_tiny_standins(load: Load, operands: Operands) {
    for (name, quantize) in [("f16", false), ("f16", true), ("q8", false), ("hot-f16", false), ("hot-q8", false)] {
        let bound = if operands == Operands::F32 { FLOAT_BOUND } else { HALF_BOUND };
        assert_matches_funasr(load, &data(&format!("standin-tiny-{name}.gguf")), quantize, "tiny", bound);
    }
}

/// A file in `SENSEVOX_STANDINS`, such as `full-hot-q8`.
pub(crate) fn assert_generated_standin(load: Load, operands: Operands, name: &str) {
    // Only the tiny f16 file holds exactly the values of its f32 twin.
    let bound = if operands == Operands::F32 && name != "full-f16" { FLOAT_BOUND } else { HALF_BOUND };
    let path = asset("SENSEVOX_STANDINS", &format!("standin-{name}.gguf"));
    assert_matches_funasr(load, &path, false, name.split_once('-').unwrap().0, bound);
}

#[test]
fn the_tiny_files_match_funasr_with_every_kernel_set() {
    for kernel_set in cpu::kernel_sets() {
        assert_tiny_standins(&|weights| cpu::load(weights, kernel_set, &POOL).unwrap(), Operands::F32);
    }
}

#[test]
#[ignore = "needs the generated stand-ins in SENSEVOX_STANDINS"]
fn the_generated_files_match_funasr() {
    for name in ["tiny-f32", "full-q8", "full-f16", "full-f32", "full-hot-q8", "full-hot-f16"] {
        assert_generated_standin(&load_on_cpu, Operands::F32, name);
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

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs the generated stand-ins in SENSEVOX_STANDINS"]
    fn the_full_q8_files_match_funasr_with_every_kernel_set() {
        for kernel_set in cpu::kernel_sets() {
            for name in ["full-q8", "full-hot-q8"] {
                assert_generated_standin(
                    &|weights| cpu::load(weights, kernel_set, &POOL).unwrap(),
                    Operands::F32,
                    name,
                );
            }
        }
    }
}
