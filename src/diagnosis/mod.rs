//! Finds out whether this machine computes a model rightly.
//!
//! `backends` compares each backend with the reference, `example` shows that the model is read rightly at all, `file`
//! identifies the model, and `report` holds what they found.

pub(crate) mod backends;
mod example;
mod file;
mod report;

use std::path::Path;
use std::sync::Arc;

pub use report::Diagnosis;

use crate::backend::cpu::Pool;
use crate::engine::OfKind;
use crate::model::{Model, ModelOptions};
use crate::{Config, Error, ErrorKind, Event};
use backends::{Examiner, Specimen};

/// Tests the kernels that `config` selects against plain reference code, and with a model, its weights, each op of its
/// graph and what it hears in a built-in recording. It takes seconds, and tells `observer` of each step beforehand.
///
/// # Errors
///
/// When the model cannot be read, or there is no such device. Whatever goes wrong after that is in the diagnosis.
pub fn check(
    model: Option<&Path>,
    config: &Config,
    observer: impl Fn(Event) + Send + Sync + 'static,
) -> Result<Diagnosis, Error> {
    let (observer, pool) = (Arc::new(observer), Arc::new(Pool::new(config.thread_count())));
    let step = |line: String| observer(Event::Loading(line));
    let opened = model.map(|path| Model::open(path, ModelOptions { quantize: config.quantize }));
    let opened = opened.transpose().of_kind(ErrorKind::Model)?;
    let targets = backends::targets(config, &*observer).of_kind(ErrorKind::Backend)?;
    let mut diagnosis = Diagnosis::new(&targets);

    let mut specimen = None;
    if let Some((path, model)) = model.zip(opened.as_ref()) {
        step("hashing the model".into());
        let file = file::identify(path, model.family()).of_kind(ErrorKind::Model)?;
        diagnosis.findings.extend(file.finding());
        diagnosis.model = Some(file);
        step("running the model on the reference backend".into());
        specimen = Some(Specimen::new(model, &example::samples().of_kind(ErrorKind::Input)?, &pool));
    }
    let examiner = Examiner::new(specimen, &pool);
    for target in &targets {
        diagnosis.findings.extend(examiner.examine(target, &step));
    }
    drop(examiner);
    if let Some((path, file)) = model.zip(diagnosis.model.as_ref()) {
        step("transcribing the built-in example".into());
        let observer = observer.clone();
        let warnings_only = move |event| {
            if let Event::Warning(_) = event {
                observer(event);
            }
        };
        diagnosis.findings.extend(example::hear(path, config, file, warnings_only));
    }
    Ok(diagnosis)
}
