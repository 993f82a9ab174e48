//! Word and character error rates, against tables of what is said.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sensevox::{Score, Transcript};

use super::Evaluation;
use super::hypotheses::{self, Hypothesis};
use super::references::{References, folder_of};
use super::report::{Report, Scored};
use crate::log::shown;

const ADVICE: &str = "start each line with a file's name and a tab";

pub(super) fn run(evaluation: &Evaluation) -> Result<()> {
    let (args, log) = (evaluation.args, evaluation.log);
    let score = if args.normalize.is_some() { Score::of_english } else { Score::of };
    let chinese = evaluation.settings.options.chinese;
    let scored = |input, (set, reference), text| {
        let [reference, text] =
            [reference, text].map(|text: String| chinese.map(|to| to.convert(&text)).unwrap_or(text));
        Scored { input, set, score: score(&reference, &text), reference, text }
    };
    let references = References::read(&args.references, args.speech.encoding)?;
    let recordings = match &args.hypotheses {
        Some(path) => {
            let results = hypotheses::read(path, args.speech.encoding).with_context(|| shown(path))?;
            let pairs = match args.references.is_empty() {
                true => with_own_references(results).with_context(|| shown(path))?,
                false => {
                    let results = Vec::from_iter(results.into_iter().map(|result| named_by_id(result, &references)));
                    references.pair_with(results, |result| &result.name, PartialEq::eq, ADVICE, log)?
                }
            };
            pairs.into_iter().map(|(own, truth)| scored(own.name.to_string_lossy().into(), truth, own.text)).collect()
        }
        None => {
            let folders = args.references.iter().map(|table| folder_of(table)).collect();
            let pairs = references.pair_up(&args.inputs, folders, ADVICE, log)?;
            check_every_table_is_used(&args.references, pairs.iter().map(|(_, (set, _))| *set))?;
            evaluation.score_all(pairs, |input, truth, transcript| scored(input, truth, text_of(transcript)))?
        }
    };
    check_every_table_is_used(&args.references, recordings.iter().map(|recording| recording.set))?;
    Report::new(&args.references, recordings).print(args, evaluation.log)
}

fn with_own_references(results: Vec<Hypothesis>) -> Result<Vec<(Hypothesis, (usize, String))>> {
    ensure!(!results.is_empty(), "it holds no results");
    let pair = |mut result: Hypothesis| {
        let lacking = || format!("{} has no \"text\" to be scored against; give --references", shown(&result.name));
        let reference = result.reference.take().with_context(lacking)?;
        Ok((result, (0, reference)))
    };
    results.into_iter().map(pair).collect()
}

/// Kaldi's references go by id, and NeMo's by path.
fn named_by_id(result: Hypothesis, references: &References<(usize, String)>) -> Hypothesis {
    match result.id.as_deref().map(Path::new).filter(|id| references.has(id)) {
        Some(id) => Hypothesis { name: id.into(), ..result },
        None => result,
    }
}

fn check_every_table_is_used(tables: &[PathBuf], used: impl Iterator<Item = usize> + Clone) -> Result<()> {
    for (set, table) in tables.iter().enumerate() {
        ensure!(used.clone().any(|own| own == set), "no recording has a reference in {}; {ADVICE}", shown(table));
    }
    Ok(())
}

pub fn text_of(transcript: Transcript) -> String {
    Vec::from_iter(transcript.segments.into_iter().map(|segment| segment.text)).join(" ")
}
