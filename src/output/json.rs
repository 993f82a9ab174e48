//! The JSON object for one input. Keys follow Whisper's, and are written in the order of the fields here.

use serde::Serialize;

use super::time::millis;
use crate::text::script;
use crate::{Segment, Summary, Turn, Warning, Word, transcript};

pub(super) const SCHEMA: u32 = 1;

#[derive(Debug)]
pub(super) struct Json {
    pub input: String,
    pub indented: bool,
    pub verbatim: bool,
    pub segments: Vec<Segment>,
    pub turns: Vec<Turn>,
    pub warnings: Vec<Warning>,
}

impl Json {
    pub fn results(&self, summary: &Summary) -> serde_json::Result<String> {
        let texts = self.segments.iter().map(|segment| segment.text.as_str()).filter(|text| !text.is_empty());
        self.render(Outcome::Results {
            duration: rounded(summary.duration),
            model: &summary.model,
            backend: &summary.backend,
            language: transcript::languages(&self.segments).first().copied(),
            text: if self.verbatim { texts.collect::<Vec<_>>().join(" ") } else { script::join(texts) },
            verbatim: self.verbatim,
            segments: self.segments.iter().enumerate().map(|(id, segment)| SegmentObject::new(id, segment)).collect(),
            turns: self.turns.iter().map(TurnObject::new).collect(),
        })
    }

    /// One segment by itself. The warnings since the last go with it.
    pub fn segment(&mut self, id: usize, segment: &Segment) -> serde_json::Result<String> {
        let line = self.render(Outcome::Segment(SegmentObject::new(id, segment)));
        self.warnings.clear();
        line
    }

    pub fn failure(&self, error: &str) -> serde_json::Result<String> {
        self.render(Outcome::Failure { error })
    }

    fn render(&self, outcome: Outcome) -> serde_json::Result<String> {
        let warnings = self.warnings.iter().map(|warning| &warning.message[..]).collect();
        let object =
            InputObject { schema: SCHEMA, input: &self.input, outcome, warnings, warning_details: &self.warnings };
        let text = if self.indented { serde_json::to_string_pretty(&object) } else { serde_json::to_string(&object) };
        Ok(text? + "\n")
    }
}

fn rounded(seconds: f64) -> f64 {
    millis(seconds) as f64 / 1000.0
}

#[derive(Serialize)]
struct InputObject<'a> {
    schema: u32,
    input: &'a str,
    #[serde(flatten)]
    outcome: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warning_details: &'a [Warning],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome<'a> {
    Results {
        duration: f64,
        model: &'a str,
        backend: &'a str,
        language: Option<&'a str>,
        text: String,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        verbatim: bool,
        segments: Vec<SegmentObject<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        turns: Vec<TurnObject<'a>>,
    },
    Segment(SegmentObject<'a>),
    Failure {
        error: &'a str,
    },
}

#[derive(Serialize)]
struct SegmentObject<'a> {
    id: usize,
    start: f64,
    end: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    speaker: Option<&'a str>,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    aligned: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cue: Option<&'a str>,
    language: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detected_language: Option<&'a str>,
    emotion: Option<&'a str>,
    events: &'a [String],
    confidence: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    avg_logprob: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_speech_prob: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compression_ratio: Option<f32>,
    words: Vec<WordObject<'a>>,
}

impl<'a> SegmentObject<'a> {
    fn new(id: usize, segment: &'a Segment) -> Self {
        let speaker = segment.speaker.as_deref();
        Self {
            id,
            start: rounded(segment.start),
            end: rounded(segment.end),
            channel: segment.channel,
            speaker,
            text: &segment.text,
            aligned: segment.aligned,
            cue: segment.cue.as_deref(),
            language: segment.language.as_deref(),
            detected_language: segment.detected_language.as_deref(),
            emotion: segment.emotion.as_deref(),
            events: &segment.events,
            confidence: segment.confidence,
            avg_logprob: segment.avg_logprob,
            no_speech_prob: segment.no_speech_prob,
            compression_ratio: segment.compression_ratio,
            words: segment.words.iter().map(|word| WordObject::new(word, speaker)).collect(),
        }
    }
}

#[derive(Serialize)]
struct TurnObject<'a> {
    start: f64,
    end: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<usize>,
    speaker: &'a str,
}

impl<'a> TurnObject<'a> {
    fn new(turn: &'a Turn) -> Self {
        Self { start: rounded(turn.start), end: rounded(turn.end), channel: turn.channel, speaker: &turn.speaker }
    }
}

#[derive(Serialize)]
struct WordObject<'a> {
    word: &'a str,
    start: f64,
    end: f64,
    probability: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    speaker: Option<&'a str>,
}

impl<'a> WordObject<'a> {
    fn new(word: &'a Word, speaker: Option<&'a str>) -> Self {
        Self {
            word: &word.text,
            start: rounded(word.start),
            end: rounded(word.end),
            probability: word.probability,
            speaker,
        }
    }
}
