//! Word and character error rates, against a table of what is said.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use sensevox::Score;
use serde::Serialize;

use super::Evaluation;
use super::references::References;
use crate::log::shown;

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
    let pairs =
        references.pair_up(&args.inputs, folder, "start each line with a file's name and a tab", evaluation.log)?;
    let score = if args.normalize.is_some() { Score::of_english } else { Score::of };
    let recordings = evaluation.score_all(pairs, |input, reference, transcript| {
        let text = Vec::from_iter(transcript.segments.into_iter().map(|segment| segment.text)).join(" ");
        Scored { input, score: score(&reference, &text), reference, text }
    })?;

    let (total, count): (Score, _) = (recordings.iter().map(|recording| recording.score).sum(), recordings.len());
    let report = Report { wer: total.word_error_rate(), cer: total.character_error_rate(), total, recordings };
    let mut out = io::stdout();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        let Score { words, word_errors, characters, character_errors, .. } = total;
        writeln!(out, "WER {:.2}% ({word_errors} errors in {words} words, {count} recordings)", 100.0 * report.wer)?;
        writeln!(out, "CER {:.2}% ({character_errors} errors in {characters} characters)", 100.0 * report.cer)?;
    }
    Ok(())
}
