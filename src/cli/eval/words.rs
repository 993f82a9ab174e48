//! Word and character error rates, against a table of what is said.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use sensevox::{Score, Transcript};
use serde::Serialize;

use super::references::References;
use super::{Evaluation, diff, hypotheses};
use crate::log::{printable, shown};

const WORST_SHOWN: usize = 10;

#[derive(Serialize)]
struct Report {
    wer: f64,
    cer: f64,
    #[serde(flatten)]
    total: Score,
    recordings: Vec<Scored>,
}

#[derive(Serialize)]
struct Scored {
    input: String,
    reference: String,
    text: String,
    #[serde(flatten)]
    score: Score,
}

pub(super) fn run(evaluation: &Evaluation, table: &Path) -> Result<()> {
    let (args, folder) = (evaluation.args, Path::new(".").join(table).with_file_name(""));
    let references = References::read(table, &folder).with_context(|| shown(table))?;
    let (advice, log) = ("start each line with a file's name and a tab", evaluation.log);
    let score = if args.normalize.is_some() { Score::of_english } else { Score::of };
    let scored =
        |input, reference: String, text: String| Scored { input, score: score(&reference, &text), reference, text };
    let recordings = match &args.hypotheses {
        Some(path) => {
            let results = hypotheses::read(path).with_context(|| shown(path))?;
            let pairs = references.pair_with(results, |(name, _)| name, PartialEq::eq, advice, log)?.into_iter();
            pairs.map(|((name, text), reference)| scored(name.to_string_lossy().into(), reference, text)).collect()
        }
        None => {
            let pairs = references.pair_up(&args.inputs, folder, advice, log)?;
            evaluation.score_all(pairs, |input, reference, transcript| scored(input, reference, text_of(transcript)))?
        }
    };

    let (total, count): (Score, _) = (recordings.iter().map(|recording| recording.score).sum(), recordings.len());
    let report = Report { wer: total.word_error_rate(), cer: total.character_error_rate(), total, recordings };
    let mut out = io::stdout();
    let mut worst = Vec::from_iter(report.recordings.iter().filter(|own| args.diff && own.score.word_errors > 0));
    worst.sort_by_key(|recording| Reverse(recording.score.word_errors));
    for Scored { input, reference, text, score } in worst.into_iter().take(WORST_SHOWN) {
        writeln!(out, "{}: {} errors in {} words", printable(input), score.word_errors, score.words)?;
        write!(out, "{}", diff::aligned(reference, text, args.normalize.is_some()))?;
    }
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        let Score { words, word_errors, characters, character_errors, .. } = total;
        writeln!(out, "WER {:.2}% ({word_errors} errors in {words} words, {count} recordings)", 100.0 * report.wer)?;
        writeln!(out, "CER {:.2}% ({character_errors} errors in {characters} characters)", 100.0 * report.cer)?;
    }
    Ok(())
}

pub fn text_of(transcript: Transcript) -> String {
    Vec::from_iter(transcript.segments.into_iter().map(|segment| segment.text)).join(" ")
}
