//! What holding values as f16 costs, and that it costs no more where a driver rounds otherwise.

use half::f16;

use super::mutants::{compile, shaders};
use super::{Sabotage, Validated};
use crate::Quantization;
use crate::backend::reference::{self, Caches};
use crate::backend::verify::{Tracer, noise};
use crate::backend::vulkan::api::info::Habits;
use crate::backend::vulkan::{DeviceInfo, Tier};
use crate::graph::{Activation, Builder, Job, Norm, Op, Weights};
use crate::model::{Model, Probe, run_directly};
use crate::testing::{POOL, asset, relative_error, samples};

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer and glslc"]
fn halves_are_the_nearest_even_where_the_driver_cuts_towards_zero() {
    const CUTTING: &str =
        "#version 450\n#define packHalf2x16(x) packHalf2x16(uintBitsToFloat(floatBitsToUint(x) & ~0x1FFFu))";
    let mut weights = Weights::default();
    let norm = Norm { table: weights.add_table("norm", noise(1).take(128).collect()), epsilon: 1e-5 };
    let weights = weights.into();
    let mut builder = Builder::new(&weights);
    let input = builder.input([50], 64);
    let output = builder.layer_norm(input, norm, Activation::None);
    // Nothing else reads the norm's output, so it is held as f16.
    let (graph, x) = (builder.finish(&[]), vec![Vec::from_iter(noise(2).take(50 * 64))]);
    let exact = reference::trace(&graph, &x, &mut Caches::default()).remove(output.index());

    let validated = Validated::new();
    let source = std::fs::read_to_string(shaders().join("layer_norm.comp")).unwrap().replace("#version 450", CUTTING);
    let shrinkage = |packs_to_nearest| {
        let sabotage =
            Sabotage { shaders: [("layer_norm", compile(&source, Tier::Portable))].into(), ..Sabotage::default() };
        let gpu = validated.gpu_with(
            &DeviceInfo { habits: Habits { packs_to_nearest, ..validated.info().habits }, ..validated.info().clone() },
            Tier::Coopmat,
            sabotage,
        );
        let found = gpu.load(&weights, &POOL).unwrap().0.run(&Job::step(&graph, 0, |_| &x[0]), &|_| {}).unwrap();
        found[0].iter().zip(&exact).map(|(found, exact)| 1.0 - found / exact).sum::<f32>() / exact.len() as f32
    };
    assert!(shrinkage(true) > 3e-4);
    assert!(shrinkage(false).abs() < 3e-5);
}

mod slow {
    use super::*;

    /// A trained wav2vec2 has scores in the thousands, which f16 queries and keys move by a tenth and more.
    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer, SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn the_error_of_trained_attention_comes_from_rounding_its_input_alone() {
        let model = Model::open(&asset("SENSEVOX_WAV2VEC2", ""), Quantization::None).unwrap();
        let (recognizer, tracer) = (&*model.recognizer, Tracer::default());
        let speech = samples(&asset("SENSEVOX_SHARED", "librispeech/121-121726-0002.flac"));
        let request = recognizer.probe(&recognizer.signal_kind().of(&speech[..40_000], &POOL), Probe::Check);
        run_directly(recognizer, &tracer, &[request]).unwrap();
        let trace = tracer.into_traces().pop().unwrap();
        let mut nodes = trace.graph.nodes.iter().enumerate();
        let (step, node) = nodes.rfind(|(_, node)| matches!(node.op, Op::Attention { .. })).unwrap();
        let (exact, columns) = (trace.value(node.input), trace.graph.columns(node.output));
        let rounded = Vec::from_iter(exact.iter().map(|&x| f16::from_f32(x).to_f32()));
        let of_rounded = reference::evaluate(&trace.graph, node, |_| &rounded, &mut Caches::default());

        let validated = Validated::new();
        let (backend, _) = validated.gpu(Tier::Coopmat).load(recognizer.weights(), &POOL).unwrap();
        let found = backend.run(&Job::step(&trace.graph, step, |_| exact), &|_| {}).unwrap().remove(0);
        let worst_row = |expected: &[f32]| {
            found.chunks(columns).zip(expected.chunks(columns)).map(|(a, b)| relative_error(a, b)).fold(0.0, f64::max)
        };
        let [whole, own] = [trace.value(node.output), &of_rounded].map(worst_row);
        println!("{whole:.1e} from the exact result, {own:.1e} from that of the rounded input");
        assert!(own < 2e-3 && own < whole / 5.0);
    }
}
