//! Prints the errors of words and characters: for each table of references, and in all.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use sensevox::Score;
use serde::Serialize;

use super::diff;
use crate::args::EvalArgs;
use crate::log::{Log, printable};

const WORST_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    total: Rates,
    sets: Vec<Set>,
    recordings: Vec<Scored>,
}

#[derive(Serialize)]
struct Set {
    references: String,
    recordings: usize,
    #[serde(flatten)]
    rates: Rates,
}

#[derive(Serialize)]
struct Rates {
    wer: f64,
    cer: f64,
    #[serde(flatten)]
    score: Score,
}

#[derive(Serialize)]
pub struct Scored {
    pub input: String,
    /// Its table's place among the `sets`.
    pub set: usize,
    pub reference: String,
    pub text: String,
    #[serde(flatten)]
    pub score: Score,
}

impl Report {
    pub fn new(tables: &[PathBuf], recordings: Vec<Scored>) -> Self {
        let sets = tables.iter().enumerate().map(|(set, table)| {
            let own = recordings.iter().filter(|recording| recording.set == set);
            Set { references: table.to_string_lossy().into(), recordings: own.clone().count(), rates: Rates::of(own) }
        });
        Self { total: Rates::of(recordings.iter()), sets: sets.collect(), recordings }
    }

    pub fn print(&self, args: &EvalArgs, log: &Log) -> Result<()> {
        let mut out = io::stdout();
        let mut worst = Vec::from_iter(self.recordings.iter().filter(|own| args.diff && own.score.word_errors > 0));
        worst.sort_by_key(|recording| Reverse(recording.score.word_errors));
        for Scored { input, reference, text, score, .. } in worst.into_iter().take(WORST_SHOWN) {
            writeln!(out, "{}: {} errors in {} words", printable(input), score.word_errors, score.words)?;
            write!(out, "{}", diff::aligned(reference, text, args.normalize.is_some()))?;
        }
        let (Rates { wer, cer, score }, count) = (&self.total, self.recordings.len());
        if args.json {
            writeln!(out, "{}", serde_json::to_string_pretty(self)?)?;
        } else if self.sets.len() > 1 {
            writeln!(out, "     WER      CER   errors  deleted inserted    words    files  references")?;
            for Set { references, recordings, rates } in &self.sets {
                writeln!(out, "{}", rates.row(*recordings, &printable(references)))?;
            }
            writeln!(out, "{}", self.total.row(count, "total"))?;
        } else {
            let Score { words, word_errors, deletions, insertions, characters, character_errors, .. } = *score;
            writeln!(out, "WER {:.2}% ({word_errors} errors in {words} words, {count} recordings)", 100.0 * wer)?;
            writeln!(out, "CER {:.2}% ({character_errors} errors in {characters} characters)", 100.0 * cer)?;
            let substitutions = word_errors - deletions - insertions;
            log.info(format_args!("words: {substitutions} substituted, {deletions} deleted, {insertions} inserted"));
        }
        Ok(())
    }
}

impl Rates {
    fn of<'a>(recordings: impl Iterator<Item = &'a Scored>) -> Self {
        let score: Score = recordings.map(|recording| recording.score).sum();
        Self { wer: score.word_error_rate(), cer: score.character_error_rate(), score }
    }

    fn row(&self, recordings: usize, name: &str) -> String {
        let Score { word_errors, deletions, insertions, words, .. } = self.score;
        let counts = [word_errors, deletions, insertions, words, recordings].map(|count| format!(" {count:8}"));
        format!("{:7.2}% {:7.2}%{}  {name}", 100.0 * self.wer, 100.0 * self.cer, counts.concat())
    }
}
