//! Damaged model files get a quick error that names the cause.

mod folder;
mod fuzz;
mod gguf;
mod pytorch;

use std::path::Path;

use anyhow::Result;

use super::{Element, Gguf, NotFinite};
use crate::Options;
use crate::Quantization;
use crate::backend::cpu;
use crate::engine::Host;
use crate::model::{EarlierSpeech, Model};
use crate::testing::{Loaded, POOL, noise};

/// Takes a model as far as a run does: loads it, runs a scrap of noise and decodes the result.
fn run(path: &Path, quantize: bool) -> Result<()> {
    let model = Model::open(path, Quantization::q8_if(quantize))?;
    let loaded = Loaded { backend: cpu::load(model.recognizer.weights(), cpu::kernel_sets()[0], &POOL)?, model };
    let speech = loaded.speech(&noise(1).take(2_000).collect::<Vec<_>>());
    loaded.recognize(&*loaded.decoder(&Options::default())?, vec![speech], &mut EarlierSpeech::default()).map(drop)
}

fn load_vad(path: &Path) -> Result<Box<dyn crate::segment::Vad>> {
    crate::model::open_vad(path, &|network| Host::new(POOL.clone()).load(network))
}

fn open_gguf(path: &Path) -> Gguf {
    Gguf::open_keys(path).unwrap().with_tensors().unwrap()
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let error = format!("{:#}", run(path, false).expect_err(cause));
    assert!(error.contains(cause) && error.contains(path.to_str().unwrap()), "{cause:?} is not in {error:?}");
}

#[track_caller]
fn assert_not_finite(path: &Path, tensor: &str) {
    for quantize in [false, true] {
        let error = run(path, quantize).expect_err(tensor);
        assert_eq!(error.downcast_ref::<NotFinite>().map(|damage| damage.0.as_str()), Some(tensor), "{error:#}");
    }
}

#[test]
fn each_number_format_returns_its_values_within_its_precision() {
    for scale in [0.0, 1e-3, 1.0, 6e4] {
        let values: Vec<f32> = noise(1).map(|value| scale * value).take(96).collect();
        for (element, precision) in
            [(Element::F32, 0.0), (Element::F16, 5e-4), (Element::Bf16, 4e-3), (Element::Q8, 4.1e-3)]
        {
            let (mut bytes, mut decoded) = (Vec::new(), vec![0.0; values.len()]);
            element.encode(&values, &mut bytes);
            element.decode(&bytes, &mut decoded);
            assert!(crate::testing::largest_difference(&decoded, &values) <= scale * precision, "{element:?} {scale}");
            assert!(decoded.iter().all(|value| value.abs() <= element.peak(&bytes)));
        }
    }
}
