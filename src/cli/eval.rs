//! `sensevox eval`: transcribes recordings and scores them against their references.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use sensevox::{Score, Transcriber, Update};
use serde::Serialize;

use super::args::EvalArgs;
use super::batch::{self, Outbox};
use super::inputs::Found;
use super::interrupt::Interrupt;
use super::progress::Progress;
use super::references::References;
use super::setup::Setup;
use crate::log::{Log, shown};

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

pub fn run(args: EvalArgs, serial: bool, log: &Log) -> Result<()> {
    let folder = Path::new(".").join(&args.references).with_file_name("");
    let references = References::read(&args.references, &folder).with_context(|| shown(&args.references))?;
    let pairs = references.pair_up(if args.inputs.is_empty() { vec![folder] } else { args.inputs }, log)?;
    let transcriber = Setup::new(&args.speech, log)?.start(&args.model, serial, log)?;

    let (progress, count) = (Progress::new(log, false), pairs.len());
    let (sender, jobs) = crossbeam::channel::unbounded();
    for pair in pairs {
        progress.add_input();
        sender.send(pair).ok();
    }
    drop(sender);
    let score = if args.normalize.is_some() { Score::of_english } else { Score::of };
    let work = |(mut input, reference): (Found, String), outbox: &Outbox<_>| {
        let name = shown(&input.path);
        outbox.send(recognise(&transcriber, &mut input, &progress, outbox, log).context(name).map(|text| Scored {
            input: input.path.to_string_lossy().into_owned(),
            score: score(&reference, &text),
            reference,
            text,
        }));
    };
    let mut recordings = Vec::new();
    // A rate over only the recordings that could be read would mislead, so any failure ends the run.
    let take = |scored: Result<Scored>| scored.map(|scored| recordings.push(scored));
    batch::run(&transcriber, jobs, count, &Interrupt::default(), work, take)?;
    progress.clear();

    let total: Score = recordings.iter().map(|recording| recording.score).sum();
    let report = Report { wer: total.word_error_rate(), cer: total.character_error_rate(), total, recordings };
    let mut out = io::stdout();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        let Score { words, word_errors, characters, character_errors, .. } = total;
        writeln!(out, "WER {:.2}% ({word_errors} errors in {words} words, {count} recordings)", 100.0 * report.wer)?;
        writeln!(out, "CER {:.2}% ({character_errors} errors in {characters} characters)", 100.0 * report.cer)?;
    }
    super::release(transcriber, log);
    Ok(())
}

fn recognise<M>(
    transcriber: &Transcriber,
    input: &mut Found,
    progress: &Progress,
    outbox: &Outbox<M>,
    log: &Log,
) -> Result<String> {
    let mut share = progress.share();
    let mut texts = Vec::new();
    let summary = transcriber.stream(input.open()?, |update| {
        match update {
            Update::Segment(segment) => texts.push(segment.text),
            Update::Warning(text) => log.warn(format_args!("{}: {text}", shown(&input.path))),
            _ => {}
        }
        outbox.flow()
    })?;
    share.advance(summary.duration, Some(summary.duration));
    Ok(texts.join(" "))
}
