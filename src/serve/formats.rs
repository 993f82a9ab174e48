//! A transcript in each of the API's formats.

use std::collections::BTreeSet;

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use sensevox::output::{Format, Style, Writer};
use sensevox::{Segment, Transcript, Word};
use serde_json::{Value, json};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ResponseFormat {
    #[default]
    Json,
    Text,
    Srt,
    Vtt,
    VerboseJson,
    DiarizedJson,
}

/// How a client wants its answer.
#[derive(Clone, Copy, Default)]
pub struct Reply {
    pub format: ResponseFormat,
    pub stream: bool,
    pub word_times: bool,
    pub segment_times: bool,
    pub include_srt: bool,
    /// Whether plain JSON gets `languages`, which OpenAI gives only for its newer model.
    pub lists_languages: bool,
}

/// A transcript, and what was amiss with its audio or its options.
#[derive(Default)]
pub struct Outcome {
    pub transcript: Transcript,
    pub warnings: Vec<String>,
    pub is_translation: bool,
    /// As `diarized_json` has them.
    pub diarized_segments: Vec<Value>,
}

impl Reply {
    pub fn response(&self, outcome: &Outcome) -> Response {
        let transcript = &outcome.transcript;
        let typed = |media_type, text: String| ([(CONTENT_TYPE, media_type)], text).into_response();
        match self.format {
            ResponseFormat::Json => Json(self.plain(outcome)).into_response(),
            ResponseFormat::Text => typed("text/plain; charset=utf-8", transcript.text() + "\n"),
            ResponseFormat::Srt => typed("application/x-subrip; charset=utf-8", subtitles(transcript, Format::Srt)),
            ResponseFormat::Vtt => typed("text/vtt; charset=utf-8", subtitles(transcript, Format::Vtt)),
            ResponseFormat::VerboseJson => Json(self.verbose(outcome)).into_response(),
            ResponseFormat::DiarizedJson => Json(self.diarized(outcome)).into_response(),
        }
    }

    pub fn can_show_speakers(&self) -> bool {
        self.include_srt || !matches!(self.format, ResponseFormat::Json | ResponseFormat::Text)
    }

    /// The last event of a stream.
    pub fn done(&self, outcome: &Outcome) -> Value {
        let mut event = match self.format {
            ResponseFormat::VerboseJson => self.verbose(outcome),
            ResponseFormat::DiarizedJson => self.diarized(outcome),
            _ => self.plain(outcome),
        };
        event["type"] = "transcript.text.done".into();
        event
    }

    fn plain(&self, Outcome { transcript, warnings, .. }: &Outcome) -> Value {
        let mut object = json!({"text": transcript.text()});
        if self.include_srt {
            object["srt"] = subtitles(transcript, Format::Srt).into();
        }
        if self.lists_languages || self.stream {
            object["languages"] = languages(transcript);
        }
        if !warnings.is_empty() {
            object["warnings"] = json!(warnings);
        }
        object
    }

    fn timed(&self, outcome: &Outcome) -> Value {
        let (mut object, duration) = (self.plain(outcome), outcome.transcript.summary.duration);
        object["task"] = if outcome.is_translation { "translate" } else { "transcribe" }.into();
        object["duration"] = rounded(duration).into();
        // A stream's last event may state only tokens.
        if !self.stream {
            object["usage"] = usage(duration);
        }
        object
    }

    fn diarized(&self, outcome: &Outcome) -> Value {
        let mut object = self.timed(outcome);
        object["segments"] = outcome.diarized_segments.clone().into();
        object
    }

    fn verbose(&self, outcome: &Outcome) -> Value {
        let (mut object, segments) = (self.timed(outcome), &outcome.transcript.segments);
        add_tags(&mut object, &outcome.transcript);
        if self.word_times {
            object["words"] =
                segments.iter().flat_map(|each| each.words.iter().map(|own| with_speaker(word(own), each))).collect();
        }
        if self.segment_times || !self.word_times {
            object["segments"] =
                segments.iter().enumerate().map(|(id, each)| with_speaker(segment(id, each), each)).collect();
        }
        object
    }
}

/// Gives an object the language and emotion that last longest in the transcript, and all its languages and events.
pub fn add_tags(object: &mut Value, transcript: &Transcript) {
    let segments = &transcript.segments;
    let seconds = |emotion: &&str| -> f64 {
        segments.iter().filter(|each| each.emotion.as_deref() == Some(emotion)).map(|each| each.end - each.start).sum()
    };
    let emotions: BTreeSet<_> = segments.iter().filter_map(|segment| segment.emotion.as_deref()).collect();
    // OpenAI's clients require a string here.
    object["language"] = transcript.languages().first().copied().unwrap_or_default().into();
    object["languages"] = languages(transcript);
    object["emotion"] = emotions.into_iter().max_by(|one, other| seconds(one).total_cmp(&seconds(other))).into();
    object["events"] = json!(segments.iter().flat_map(|segment| &segment.events).collect::<BTreeSet<_>>());
}

fn languages(transcript: &Transcript) -> Value {
    transcript.languages().iter().map(|code| json!({"code": code})).collect()
}

pub fn subtitles(transcript: &Transcript, format: Format) -> String {
    let mut writer = Writer::new(Vec::new(), format, &Style::default(), "");
    let written = transcript.segments.iter().try_for_each(|segment| writer.segment(segment));
    let bytes = written.and_then(|()| writer.finish(&transcript.summary)).expect("writing to memory cannot fail");
    String::from_utf8(bytes).expect("the writers give UTF-8")
}

/// What goes between the last of `earlier` and `text`: a space, except in Chinese and Japanese.
pub fn separator(earlier: &[Segment], text: &str) -> &'static str {
    let last = earlier.last().map_or("", |segment| &segment.text);
    let mut pair = Transcript::default();
    pair.segments.resize_with(2, Segment::default);
    (pair.segments[0].text, pair.segments[1].text) = (last.to_owned(), text.to_owned());
    if pair.text().len() > last.len() + text.len() { " " } else { "" }
}

pub fn usage(seconds: f64) -> Value {
    json!({"type": "duration", "seconds": rounded(seconds)})
}

pub fn millis(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}

pub fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn with_speaker(mut object: Value, segment: &Segment) -> Value {
    if let Some(speaker) = &segment.speaker {
        object["speaker"] = speaker.as_str().into();
    }
    object
}

fn segment(id: usize, segment: &Segment) -> Value {
    let confidence = f64::from(segment.confidence.max(f32::MIN_POSITIVE));
    json!({
        "id": id,
        "start": rounded(segment.start),
        "end": rounded(segment.end),
        "start_ms": millis(segment.start),
        "end_ms": millis(segment.end),
        "text": segment.text,
        "tokens": segment.ids,
        "language": segment.language,
        "emotion": segment.emotion,
        "events": segment.events,
        "confidence": rounded(confidence),
        "avg_logprob": rounded(confidence.ln()),
        // Typed clients require these of every model, and the defaults pass their filters.
        "compression_ratio": rounded(segment.compression_ratio.unwrap_or(1.0).into()),
        "no_speech_prob": rounded(segment.no_speech_prob.unwrap_or(0.0).into()),
        "seek": 0,
        "temperature": 0.0,
    })
}

fn word(word: &Word) -> Value {
    let probability = rounded(word.probability.into());
    json!({"word": word.text, "start": rounded(word.start), "end": rounded(word.end), "probability": probability})
}
