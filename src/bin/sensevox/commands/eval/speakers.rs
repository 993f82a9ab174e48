//! The diarization error rate, against a folder of RTTM files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::Evaluation;
use super::der::{Errors, Turn, speakers};
use super::references::References;
use crate::log::{printable, shown};

#[derive(Serialize)]
struct Report {
    der: Option<f64>,
    #[serde(flatten)]
    total: Errors,
    recordings: Vec<Scored>,
}

#[derive(Serialize)]
struct Scored {
    input: String,
    der: Option<f64>,
    #[serde(flatten)]
    errors: Errors,
    speakers: usize,
    reference_speakers: usize,
}

pub(super) fn run(evaluation: &Evaluation, folder: &Path) -> Result<()> {
    let mut files = References::default();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read the folder {}", shown(folder)))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rttm")) {
            files.insert(Path::new(path.file_stem().unwrap_or_default()), path.clone());
        }
    }
    let advice = "name each RTTM file as its recording is named";
    let pairs = files.pair_up(&evaluation.args.inputs, vec![folder.to_owned()], advice, evaluation.log)?.into_iter();
    let pairs = pairs.map(|(input, path)| Ok((input, read_rttm(&path).with_context(|| shown(&path))?)));
    let recordings = evaluation.score_all(pairs.collect::<Result<_>>()?, |input, reference, transcript| {
        // As they would be written.
        let rounded = |seconds: f64| (seconds * 1000.0).round() / 1000.0;
        let found = transcript.turns.into_iter().map(|turn| (rounded(turn.start)..rounded(turn.end), turn.speaker));
        let found: Vec<Turn> = found.collect();
        let errors = Errors::of(&reference, &found);
        let [speakers, reference_speakers] = [&found, &reference].map(|turns| speakers(turns).len());
        Scored { input, der: errors.rate(), errors, speakers, reference_speakers }
    })?;

    let sum = |part: fn(&Errors) -> f64| recordings.iter().map(|recording| part(&recording.errors)).sum();
    let total = Errors { error_seconds: sum(|own| own.error_seconds), speech_seconds: sum(|own| own.speech_seconds) };
    let mut out = io::stdout();
    if evaluation.args.json {
        let report = Report { der: total.rate(), total, recordings };
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?);
    }
    let percent = |rate: Option<f64>| rate.map_or("undefined".into(), |rate| format!("{:.2}%", 100.0 * rate));
    for Scored { input, der, speakers, reference_speakers, .. } in &recordings {
        writeln!(out, "{}: {}, speakers {speakers} of {reference_speakers}", printable(input), percent(*der))?;
    }
    let right = recordings.iter().filter(|recording| recording.speakers == recording.reference_speakers).count();
    let (Errors { error_seconds, speech_seconds }, der, count) = (total, percent(total.rate()), recordings.len());
    let detail = format!("the right number of speakers in {right} of {count} recordings");
    Ok(writeln!(out, "DER {der} ({error_seconds:.1} of {speech_seconds:.1} s; {detail})")?)
}

fn read_rttm(path: &Path) -> Result<Vec<Turn>> {
    let (mut turns, mut recording) = (Vec::new(), None);
    for line in sensevox::read_list(File::open(path)?) {
        let (number, line) = line?;
        let line = String::from_utf8_lossy(&line);
        let fields: Vec<_> = line.split_whitespace().collect();
        if fields.first() != Some(&"SPEAKER") {
            continue;
        }
        let time = |index: usize| fields.get(index)?.parse().ok().filter(|time| (0.0..1e9).contains(time));
        let ((start, length), speaker) = time(3).zip(time(4)).zip(fields.get(7)).with_context(|| {
            format!("line {number} needs a start, a length and a speaker as fields 4, 5 and 8: {}", printable(&line))
        })?;
        let is_same = recording.get_or_insert_with(|| fields[1].to_owned()) == fields[1];
        ensure!(is_same, "line {number} is of another recording; give each its own file");
        turns.extend((length > 0.0).then(|| (start..start + length, speaker.to_string())));
    }
    Ok(turns)
}
