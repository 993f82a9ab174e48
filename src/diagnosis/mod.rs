//! Finds out whether this machine computes a model correctly.
//!
//! `backends` compares each backend with the reference, `example` shows that the model recognises speech at all, `file`
//! identifies the model, and `report` holds what they found.

pub(crate) mod backends;
mod example;
mod file;
mod finding;
mod report;

use std::path::Path;
use std::sync::Arc;

pub use report::Diagnosis;

use crate::error::OfKind;
use crate::model::Model;
use crate::pool::Pool;
use crate::{Config, Error, ErrorKind, Event};
use backends::{Checker, ModelTrace};

/// Tests the kernels that `config` selects against plain reference code, and with a model, its weights, each op of its
/// graph and what it hears in a built-in recording. It also times them, beside the CPU. It takes seconds, and
/// tells `observer` of each step beforehand.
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
    let opened = model.map(|path| Model::open(path, config.quantize));
    let opened = opened.transpose().of_kind(ErrorKind::Model)?;
    let targets = backends::targets(config, &*observer).of_kind(ErrorKind::Backend)?;
    let mut diagnosis = Diagnosis::new(&targets);

    let mut model_trace = None;
    if let Some((path, model)) = model.zip(opened.as_ref()) {
        step("hashing the model".into());
        let file = file::identify(path, model.family).of_kind(ErrorKind::Model)?;
        diagnosis.findings.extend(file.finding().into_iter().chain(file::converted_finding(path)));
        diagnosis.model = Some(file);
        step("running the model on the reference backend".into());
        model_trace = Some(
            ModelTrace::new(model, &example::samples().of_kind(ErrorKind::Input)?, &pool).of_kind(ErrorKind::Model)?,
        );
    }
    let checker = Checker::new(model_trace, &pool);
    for target in &targets {
        diagnosis.findings.extend(checker.check(target, &step));
    }
    drop(checker);
    step("timing matmuls".into());
    diagnosis.time(&targets, config, &pool);
    if let Some((path, file)) = model.zip(diagnosis.model.as_ref()) {
        step("transcribing the built-in example".into());
        let observer = observer.clone();
        let warnings_only = move |event| {
            if let Event::Warning(_) = event {
                observer(event);
            }
        };
        diagnosis.findings.extend(example::transcribe(path, config, file, warnings_only));
    }
    Ok(diagnosis)
}
