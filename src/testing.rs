//! What the unit tests share: their files, measures of error, and a model on a backend.

mod allocation;
pub(crate) mod fuzz;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use proptest::test_runner::{Config as ProptestConfig, RngSeed};

use crate::audio::{AudioStream, DecodeOptions, Media};
use crate::backend::cpu::{self, Pool};
pub(crate) use crate::backend::verify::noise;
use crate::backend::{Backend, Job};
use crate::graph::{Op, Weights};
use crate::model::{Batch, Input, Model, ModelOptions, Query, Scores};
pub(crate) use crate::score::words as plain_words;

pub(crate) static POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Arc::new(Pool::new(2)));

/// A file of the checkout's test data.
pub(crate) fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// A file in the folder that an environment variable names.
pub(crate) fn asset(variable: &str, name: &str) -> PathBuf {
    let folder = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    Path::new(&folder).join(name)
}

pub(crate) fn samples(path: &Path) -> Vec<f32> {
    let mut stream = AudioStream::open(Media::Path(path.into()), &DecodeOptions::default()).unwrap();
    std::iter::from_fn(|| stream.next_chunk().unwrap()).flat_map(|mut chunk| chunk.channels.remove(0)).collect()
}

pub(crate) fn clip(name: &str) -> Vec<f32> {
    samples(&data(&format!("clips/{name}.flac")))
}

pub(crate) fn floats(path: &Path) -> Vec<f32> {
    std::fs::read(path).unwrap().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

pub(crate) fn json<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// In the L2 norm.
pub(crate) fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(found, expected)| f64::from(found - expected).powi(2)).sum();
    (error / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()).sqrt()
}

/// NaN if either side holds one.
pub(crate) fn largest_difference(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).map(|(found, expected)| (found - expected).abs()).max_by(f32::total_cmp).unwrap_or(0.0)
}

pub(crate) fn word_errors(truth: &str, heard: &str) -> usize {
    crate::Score::of(truth, heard).word_errors
}

/// Makes the backend under test.
pub(crate) type Load<'a> = &'a dyn Fn(&Arc<Weights>) -> Arc<dyn Backend>;

pub(crate) fn load_on_cpu(weights: &Arc<Weights>) -> Arc<dyn Backend> {
    cpu::load(weights, cpu::kernel_sets()[0], &POOL).unwrap()
}

/// A model with a backend that holds its weights.
pub(crate) struct Loaded {
    pub model: Arc<Model>,
    pub backend: Arc<dyn Backend>,
}

impl Loaded {
    pub(crate) fn on(load: Load, path: &Path, options: ModelOptions) -> Self {
        let model = Arc::new(Model::open(path, options).unwrap());
        Self { backend: load(model.weights()), model }
    }

    pub(crate) fn on_cpu(path: &Path, options: ModelOptions) -> Self {
        Self::on(&load_on_cpu, path, options)
    }

    pub(crate) fn tiny() -> Self {
        Self::on_cpu(&data("standin-tiny-f16.gguf"), ModelOptions::default())
    }

    pub(crate) fn input(&self, samples: &[f32]) -> Input {
        self.model.input(&self.model.signal_kind().of(samples, &POOL), true)
    }

    pub(crate) fn scores(&self, items: &[(&Input, Query)]) -> Vec<Scores> {
        let batch = self.model.batch(items);
        batch.split(self.backend.run(&batch.job(), &|_| {}).unwrap())
    }

    /// The rows that the head reads.
    pub(crate) fn encoder_output(&self, batch: &Batch) -> Vec<f32> {
        let mut graph = batch.graph.clone();
        let encoded = graph.nodes.iter().find(|node| matches!(node.op, Op::Head { .. })).unwrap().input;
        graph.outputs.push(encoded);
        self.backend.run(&Job { graph: &graph, results: vec![encoded], ..batch.job() }, &|_| {}).unwrap().remove(0)
    }
}

/// A word of a clip, with its true times.
#[derive(serde::Deserialize)]
pub(crate) struct Spoken {
    pub word: String,
    pub start: f64,
    pub end: f64,
}

/// The words of each passage in a clip's JSON file.
pub(crate) fn passages(path: &Path) -> Vec<Vec<Spoken>> {
    #[derive(serde::Deserialize)]
    struct Passage {
        words: Vec<Spoken>,
    }
    json::<Vec<Passage>>(path).into_iter().map(|passage| passage.words).collect()
}

/// Property tests try the same cases on every run.
pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}
