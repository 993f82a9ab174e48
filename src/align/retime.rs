//! Gives the cues of a subtitle file their new times: from a fit of the old ones, from their words, or from both.

use std::ops::Range;

use anyhow::{Result, bail};

use super::Aligned;
use super::activity::Activity;
use super::fit::{self, Fit, TimedCue, median};
use super::known_text::{KnownText, Line};
use super::lines::{MIN_FIT, mismatch};
use crate::decode::words::letters;
use crate::pool::Pool;
use crate::revise::fit_words_to_text;
use crate::{Segment, Warning};

/// In nats. By chance, another recording's cues get this far about once in e⁵ times at most.
const MIN_EVIDENCE: f32 = 5.0;
/// Of the cues' time or of the speech's, whichever is less, that must lie in the audio.
const MIN_OVERLAP: f64 = 0.5;
/// A line that fits this well, and has this many letters, was not heard by chance.
const SURE_FIT: f32 = 0.6;
const SURE_LETTERS: usize = 12;
/// In seconds. Old times that scatter more than this around their words are worse than the model's.
const MAX_SCATTER: f64 = 0.2;
/// How far a cue's words may reach beyond it, and how long before them it may come.
const MAX_OVERHANG: f64 = 0.6;
const MAX_LEAD: f64 = 1.0;

/// `by_words` is there only if the cues hold the words that were heard.
pub(super) fn retime(
    text: &KnownText,
    by_words: Option<Aligned>,
    activity: &Activity,
    audio: &Range<f64>,
    pool: &Pool,
) -> Result<Aligned> {
    let heard = |index: usize| by_words.as_ref()?.segments.get(index).filter(|segment| is_sure(segment));
    let cues = text.lines.iter().enumerate().filter_map(|(index, line)| {
        let cue = line.cue.as_ref().filter(|_| text.is_timed())?;
        let (shown, heard) = (cue.shown.start..cue.shown.end.max(cue.shown.start), heard(index).map(|own| own.start));
        Some(TimedCue { shown, has_end: cue.has_end(), has_speech: line.has_speech(), heard })
    });
    let cues = Vec::from_iter(cues);
    let fitted = fit::best(&cues, activity, audio, pool).map(|fit| (apply(&fit, &cues, text, audio), fit.evidence));
    match (fitted, by_words) {
        (Some((fitted, _)), Some(by_words)) => Ok(merge(fitted, by_words)),
        (None, Some(by_words)) => Ok(by_words),
        (Some((mut fitted, evidence)), None)
            if evidence >= MIN_EVIDENCE && overlaps(&fitted.segments, &cues, activity) =>
        {
            fitted.segments.iter_mut().for_each(|segment| _ = fit_words_to_text(segment));
            Ok(fitted)
        }
        _ => bail!(
            "the subtitles do not fit this recording: they do not hold its words, and no shift or frame rate puts them \
             on its speech"
        ),
    }
}

fn is_sure(segment: &Segment) -> bool {
    segment.confidence >= SURE_FIT && letters(&segment.text) >= SURE_LETTERS
}

fn overlaps(fitted: &[Segment], cues: &[TimedCue], activity: &Activity) -> bool {
    let found: f64 = fitted.iter().filter(|own| own.aligned == Some(true)).map(|own| own.end - own.start).sum();
    let all: f64 = cues.iter().filter(|cue| cue.has_speech).map(|cue| cue.shown.end - cue.shown.start).sum();
    found >= MIN_OVERLAP * all.min(activity.seconds())
}

/// The segments have no words yet. A cue whose scene is gone stays in its place, with no length.
fn apply(fit: &Fit, cues: &[TimedCue], text: &KnownText, audio: &Range<f64>) -> Aligned {
    let (mut segments, mut pieces) = (Vec::<Segment>::new(), fit.pieces.iter().peekable());
    for (index, (line, cue)) in text.lines.iter().zip(cues).enumerate() {
        pieces.next_if(|piece| piece.cues.end == index);
        let piece = pieces.peek().expect("the last piece has the last cue");
        let (first, earliest) =
            (&cues[piece.cues.start.max(index)].shown, segments.last().map_or(0.0, |last| last.start));
        let [start, end] = [first.start, cue.shown.end].map(|time| (time * fit.rate() + piece.shift).max(earliest));
        let is_placed = piece.cues.contains(&index);
        let start = if is_placed { start } else { segments.last().map_or(start, |last| last.end.min(start)) };
        let is_found = is_placed && end > audio.start && start < audio.end;
        segments.push(Segment {
            start,
            end: if is_placed { end } else { start },
            aligned: Some(is_found),
            ..line.segment()
        });
    }
    let lines = Vec::from_iter(text.lines.iter().zip(&segments));
    let runs =
        lines.chunk_by(|one, other| one.1.aligned == other.1.aligned).filter(|run| run[0].1.aligned == Some(false));
    let warnings = runs.map(without_audio).collect();
    let note = Some(describe(fit, &segments));
    Aligned { segments, warnings, note }
}

fn without_audio(run: &[(&Line, &Segment)]) -> Warning {
    let ((first, segment), (last, _)) = (run[0], run[run.len() - 1]);
    let cues = match run.len() {
        1 => format!("the cue on line {}", first.number),
        count => format!("the {count} cues on lines {} to {}", first.number, last.number),
    };
    let fate = if segment.end > segment.start { "" } else { ", so they get no time on screen" };
    mismatch(format!("the recording lacks the scene of {cues}{fate}")).at(segment.start)
}

fn describe(fit: &Fit, segments: &[Segment]) -> String {
    let name = |rate: f64| format!("{rate:.3}").trim_end_matches('0').trim_end_matches('.').to_owned();
    let rate = match fit.rates {
        _ if fit.rate() == 1.0 => String::new(),
        // Times for fewer frames a second are later.
        (new, old) => format!("taken from {} to {} frames a second, and ", name(old), name(new)),
    };
    match &fit.pieces[..] {
        [only] if only.shift == 0.0 && rate.is_empty() => "the subtitles' times already fit the speech".into(),
        [only] => format!("the subtitles are {rate}moved by {:+.2} s", only.shift),
        pieces => {
            let shifts = pieces
                .iter()
                .map(|piece| format!("{:+.2} s from {:.0} s on", piece.shift, segments[piece.cues.start].start));
            format!("the subtitles are {rate}moved in {} pieces: {}", pieces.len(), Vec::from_iter(shifts).join(", "))
        }
    }
}

/// A subtitler's times are better than a model's, so a cue takes those of its words only where the two disagree.
fn merge(fitted: Aligned, by_words: Aligned) -> Aligned {
    let pairs = || fitted.segments.iter().zip(&by_words.segments);
    let errors =
        Vec::from_iter(pairs().filter(|(_, heard)| is_sure(heard)).map(|(fitted, heard)| heard.start - fitted.start));
    let usual = median(errors.iter().copied()).unwrap_or(f64::INFINITY);
    let is_tight =
        median(errors.iter().map(|error| (error - usual).abs())).is_some_and(|scatter| scatter <= MAX_SCATTER);
    let strays = Vec::from_iter(pairs().map(|(fitted, heard)| is_sure(heard) && strays(fitted, heard)));
    let stray_count = strays.iter().filter(|&&strays| strays).count();
    if !is_tight || 2 * stray_count > errors.len() {
        return Aligned { note: Some("the subtitles are timed anew, by their words".into()), ..by_words };
    }

    let mut segments = Vec::<Segment>::new();
    for (index, (fitted, heard)) in pairs().enumerate() {
        let Segment { start, end, .. } = *if strays[index] { heard } else { fitted };
        let start = start.max(segments.last().map_or(0.0, |last| last.start));
        if let Some(last) = segments.last_mut().filter(|_| strays[index] || strays[index - 1]) {
            last.end = last.end.min(start);
        }
        segments.push(Segment { start, end: end.max(start), ..heard.clone() });
    }
    segments.iter_mut().for_each(|segment| _ = fit_words_to_text(segment));
    let others = if stray_count > 0 {
        format!("; {stray_count} of the cues are timed anew, by their words")
    } else {
        String::new()
    };
    Aligned { segments, warnings: by_words.warnings, note: fitted.note.map(|note| note + &others) }
}

fn strays(fitted: &Segment, heard: &Segment) -> bool {
    let mut words = heard.words.iter().filter(|word| word.probability >= MIN_FIT);
    let (Some(first), last) = (words.next(), words.next_back()) else { return false };
    let is_early = heard.words[0].probability >= MIN_FIT && fitted.start < first.start - MAX_LEAD;
    is_early || first.start < fitted.start - MAX_OVERHANG || last.unwrap_or(first).start > fitted.end + MAX_OVERHANG
}
