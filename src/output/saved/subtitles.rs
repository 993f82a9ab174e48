//! A subtitle file as a transcript, with a segment for each cue.

use anyhow::{Context, Result, ensure};

use super::{Saved, turns};
use crate::revise::fit_words_to_text;
use crate::text::subtitles::{Cue, SubtitleFile, decode};
use crate::{Segment, Summary, Transcript};

pub(super) fn read(content: &[u8]) -> Result<Saved> {
    let file = SubtitleFile::parse(&decode(content)?)?;
    let file = file.context("this is not the JSON of a transcript, nor subtitles in SRT, WebVTT, ASS or LRC")?.sorted();
    let segments = file.cues.iter().map(segment).collect::<Result<Vec<_>>>()?;
    let duration = segments.iter().map(|segment| segment.end).fold(0.0, f64::max);
    let (turns, summary) = (turns::following(Vec::new(), &segments), Summary { duration, ..Summary::default() });
    let transcript = Transcript { segments, turns, warnings: Vec::new(), summary };
    Ok(Saved { transcript, original: Some(file), ..Saved::default() })
}

fn segment(cue: &Cue) -> Result<Segment> {
    ensure!(cue.shown.start <= cue.shown.end, "the cue on line {} ends before it starts", cue.line);
    let mut segment = Segment {
        start: cue.shown.start.max(0.0),
        end: cue.shown.end.max(0.0),
        speaker: cue.speaker.clone(),
        text: cue.text(),
        cue: Some(cue.written.clone()),
        confidence: 1.0,
        ..Segment::default()
    };
    fit_words_to_text(&mut segment);
    Ok(segment)
}
