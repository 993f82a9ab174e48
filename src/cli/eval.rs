//! `sensevox eval`: transcribes recordings and scores them against their references.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sensevox::{Score, Transcriber, Update};
use serde::Serialize;

use super::args::EvalArgs;
use super::batch::{self, Outbox};
use super::inputs::{Entry, Found, Named};
use super::list;
use super::progress::Progress;
use super::setup::Setup;
use crate::log::{Log, printable, shown};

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
    let references = read_references(&args.references).with_context(|| shown(&args.references))?;
    let folder = Path::new(".").join(&args.references).with_file_name("");
    let pairs = pair_up(if args.inputs.is_empty() { vec![folder] } else { args.inputs }, references, log)?;
    let transcriber = Setup::new(&args.speech)?.start(&args.model, serial, log)?;

    let (progress, count) = (Progress::new(log), pairs.len());
    let (sender, jobs) = crossbeam::channel::unbounded();
    for pair in pairs {
        progress.add_input();
        sender.send(pair).ok();
    }
    drop(sender);
    let work = |(mut input, reference): (Found, String), outbox: &Outbox<_>| {
        let name = shown(&input.path);
        outbox.send(recognise(&transcriber, &mut input, &progress, outbox, log).context(name).map(|text| Scored {
            input: input.path.to_string_lossy().into_owned(),
            score: Score::of(&reference, &text),
            reference,
            text,
        }));
    };
    let mut recordings = Vec::new();
    // A rate over only the recordings that could be read would mislead, so any failure ends the run.
    batch::run(&transcriber, jobs, count, work, |scored| scored.map(|scored| recordings.push(scored)))?;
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

/// What is said, by the name of the recording.
fn read_references(path: &Path) -> Result<HashMap<PathBuf, String>> {
    let mut references = HashMap::new();
    for line in list::lines(File::open(path).context("cannot read the references")?) {
        let line = String::from_utf8(line?).context("the references are not UTF-8; save them as that")?;
        // Spreadsheets leave empty cells at the end of a row.
        let (name, text) = match line.trim_end().split('\t').collect::<Vec<_>>()[..] {
            [name, text] => (name, text),
            [name] if line.contains('\t') => (name, ""),
            [_] => bail!("this line has no tab between a recording's name and its text: {}", printable(&line)),
            _ => bail!("this line has more than two columns; keep only the name and the text: {}", printable(&line)),
        };
        let repeated = references.insert(list::path_in(name.as_bytes()), text.to_owned()).is_some();
        ensure!(!repeated, "{} has two references; keep one", printable(name));
    }
    Ok(references)
}

/// A reference names its recording by any tail of its path, with or without the extension. The longest tail wins.
fn pair_up(inputs: Vec<PathBuf>, mut references: HashMap<PathBuf, String>, log: &Log) -> Result<Vec<(Found, String)>> {
    let (mut pairs, mut unmatched) = (Vec::new(), 0);
    for entry in inputs.into_iter().flat_map(Named::positional).flat_map(Named::entries) {
        let Entry::Found(input) = entry else { continue };
        let path = std::path::absolute(&input.path).with_context(|| shown(&input.path))?;
        let tails = (0..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect::<PathBuf>());
        let mut names =
            [input.path.clone()].into_iter().chain(tails).flat_map(|tail| [tail.clone(), tail.with_extension("")]);
        match names.find_map(|name| references.remove(&name)) {
            Some(reference) => pairs.push((input, reference)),
            None => unmatched += 1,
        }
    }
    ensure!(!pairs.is_empty(), "no recording has a reference; start each line with a file's name and a tab");
    if unmatched > 0 {
        log.warn(format_args!("recordings left out for want of a reference: {unmatched}"));
    }
    if let Some(example) = references.keys().min() {
        log.warn(format_args!(
            "references left out for want of a recording: {}, such as {}",
            references.len(),
            shown(example)
        ));
    }
    Ok(pairs)
}
