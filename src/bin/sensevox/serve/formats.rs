//! A transcript in each of the API's formats.

use std::collections::BTreeSet;
use std::io::{self, Write};

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use sensevox::output::{Format, Style, Writer};
use sensevox::{Segment, Transcript, Word, language_name};
use serde_json::{Value, json};

use super::warnings;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ResponseFormat {
    #[default]
    Json,
    Text,
    VerboseJson,
    DiarizedJson,
    /// As Whisper's own program writes it, with the words in their segments. whisper.cpp gives the language's name.
    WhisperJson {
        names_language: bool,
    },
    /// Only the language of the first speech.
    Language,
    /// As the command line writes it.
    File(Format),
}

/// What a client wants besides OpenAI's fields and events.
#[derive(Clone, Copy, Default)]
pub struct Include {
    pub srt: bool,
    pub segments: bool,
    pub progress: bool,
    pub drafts: bool,
}

/// How a client wants its answer.
#[derive(Default)]
pub struct Reply {
    pub format: ResponseFormat,
    pub stream: bool,
    pub word_times: bool,
    pub segment_times: bool,
    pub include: Include,
    pub style: Style,
    /// Whether plain JSON gets `languages`, which OpenAI gives only for its newer model.
    pub lists_languages: bool,
}

/// A transcript, and what its formats need besides.
#[derive(Default)]
pub struct Outcome {
    /// The recording's name, which some formats show.
    pub name: String,
    pub transcript: Transcript,
    pub is_translation: bool,
    /// The length of the part that was transcribed.
    pub seconds: f64,
    /// As `diarized_json` has them.
    pub diarized_segments: Vec<Value>,
}

impl Include {
    /// Other names, such as OpenAI's `logprobs`, are ignored.
    pub fn add(&mut self, name: &str) {
        self.srt |= name == "srt";
        self.segments |= name == "segments";
        self.progress |= name == "progress";
        self.drafts |= name == "drafts";
    }
}

impl Outcome {
    pub fn write<W: Write>(&self, out: W, format: Format, style: &Style) -> io::Result<W> {
        Writer::new(out, format, style, &self.name).transcript(&self.transcript)
    }

    pub fn file_response(&self, format: Format, content: impl IntoResponse) -> Response {
        let holds_warnings = matches!(format, Format::Json | Format::Jsonl);
        warnings::add_to_headers(
            typed_response(format, content),
            if holds_warnings { &[] } else { &self.transcript.warnings },
        )
    }

    fn bytes(&self, format: Format, style: &Style) -> Vec<u8> {
        self.write(Vec::new(), format, style).expect("writing to memory cannot fail")
    }

    /// In any format but DOCX.
    pub fn file(&self, format: Format, style: &Style) -> String {
        String::from_utf8(self.bytes(format, style)).expect("the writers give UTF-8")
    }
}

impl Reply {
    pub fn response(&self, outcome: &Outcome) -> Response {
        match self.format {
            ResponseFormat::Json => Json(self.plain(outcome)).into_response(),
            ResponseFormat::Text => outcome.file_response(Format::Txt, outcome.transcript.text() + "\n"),
            ResponseFormat::File(format) => outcome.file_response(format, outcome.bytes(format, &self.style)),
            ResponseFormat::VerboseJson => Json(self.verbose(outcome)).into_response(),
            ResponseFormat::DiarizedJson => Json(self.diarized(outcome)).into_response(),
            ResponseFormat::WhisperJson { names_language } => {
                Json(self.whisper(outcome, names_language)).into_response()
            }
            ResponseFormat::Language => Json(language(&outcome.transcript)).into_response(),
        }
    }

    pub fn can_show_speakers(&self) -> bool {
        let is_bare = matches!(self.format, ResponseFormat::Json | ResponseFormat::Text | ResponseFormat::Language);
        !is_bare || self.include.srt || self.include.segments
    }

    pub fn needs_speakers(&self) -> bool {
        matches!(self.format, ResponseFormat::DiarizedJson | ResponseFormat::File(Format::Rttm))
    }

    /// The last event of a stream.
    pub fn done(&self, outcome: &Outcome) -> Value {
        let mut event = match self.format {
            ResponseFormat::VerboseJson => self.verbose(outcome),
            ResponseFormat::DiarizedJson => self.diarized(outcome),
            _ => self.plain(outcome),
        };
        if let ResponseFormat::File(format) = self.format {
            event["output"] = outcome.file(format, &self.style).into();
        }
        event["type"] = "transcript.text.done".into();
        event
    }

    fn plain(&self, outcome: &Outcome) -> Value {
        let transcript = &outcome.transcript;
        let mut object = json!({"text": transcript.text()});
        if self.include.srt {
            object["srt"] = outcome.file(Format::Srt, &self.style).into();
        }
        if self.lists_languages || self.stream {
            object["languages"] = languages(transcript);
        }
        warnings::add_to_object(&mut object, &transcript.warnings);
        object
    }

    fn timed(&self, outcome: &Outcome) -> Value {
        let (mut object, duration) = (self.plain(outcome), outcome.transcript.summary.duration);
        object["task"] = if outcome.is_translation { "translate" } else { "transcribe" }.into();
        object["duration"] = rounded(duration).into();
        // A stream's last event may state only tokens.
        if !self.stream {
            object["usage"] = usage(outcome.seconds);
        }
        object
    }

    fn diarized(&self, outcome: &Outcome) -> Value {
        let mut object = self.timed(outcome);
        object["segments"] = outcome.diarized_segments.clone().into();
        object
    }

    /// Its clients put texts end to end, so each brings its own space.
    fn whisper(&self, outcome: &Outcome, names_language: bool) -> Value {
        let (mut object, segments) = (self.verbose(outcome), &outcome.transcript.segments);
        let objects = segments.iter().enumerate().map(|(id, each)| {
            let (mut object, mut rest) = (with_source(segment(id, each), each), &each.text[..]);
            let opening = separator(&segments[..id], &each.text);
            let words = each.words.iter().enumerate().map(|(index, own)| {
                let (before, after) = rest.split_once(&own.text).unwrap_or((" ", rest));
                let mut object = word(own);
                object["word"] = format!("{}{}", if index == 0 { opening } else { before }, own.text).into();
                rest = after;
                object
            });
            (object["words"], object["text"]) = (words.collect(), format!("{opening}{}", each.text).into());
            object
        });
        object["segments"] = objects.collect();
        if names_language {
            let found = language(&outcome.transcript);
            object["language"] = found["detected_language"].clone();
            object["detected_language"] = found["detected_language"].clone();
            object["detected_language_probability"] = found["confidence"].clone();
        }
        object
    }

    fn verbose(&self, outcome: &Outcome) -> Value {
        let (mut object, segments) = (self.timed(outcome), &outcome.transcript.segments);
        add_tags(&mut object, &outcome.transcript);
        if self.word_times {
            object["words"] =
                segments.iter().flat_map(|each| each.words.iter().map(|own| with_source(word(own), each))).collect();
        }
        if self.segment_times || !self.word_times {
            object["segments"] =
                segments.iter().enumerate().map(|(id, each)| with_source(segment(id, each), each)).collect();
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

/// Its confidence is the share of the speech that is in it. Bazarr knows `und` for none.
fn language(transcript: &Transcript) -> Value {
    let code = transcript.languages().first().copied().unwrap_or("und");
    let seconds = |segment: &Segment| segment.end - segment.start;
    let own: f64 = transcript.segments.iter().filter(|each| each.language.as_deref() == Some(code)).map(seconds).sum();
    let share = own / transcript.segments.iter().map(seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    let name = language_name(code).unwrap_or("undetermined");
    json!({"detected_language": name, "language_code": code, "confidence": rounded(share.abs())})
}

fn languages(transcript: &Transcript) -> Value {
    transcript.languages().iter().map(|code| json!({"code": code})).collect()
}

fn typed_response(format: Format, content: impl IntoResponse) -> Response {
    let media_type = match format {
        Format::Srt => "application/x-subrip; charset=utf-8",
        Format::Vtt => "text/vtt; charset=utf-8",
        Format::Ass => "text/x-ssa; charset=utf-8",
        Format::Tsv => "text/tab-separated-values; charset=utf-8",
        Format::Csv => "text/csv; charset=utf-8",
        Format::Docx => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        Format::Md => "text/markdown; charset=utf-8",
        Format::Html => "text/html; charset=utf-8",
        Format::Json => "application/json",
        Format::Jsonl | Format::Segments => "application/x-ndjson",
        _ => "text/plain; charset=utf-8",
    };
    ([(CONTENT_TYPE, media_type)], content).into_response()
}

/// Segments as the library's own JSON has them, numbered from `first_id`.
pub fn own_segments(segments: &[Segment], first_id: usize) -> Vec<Value> {
    let mut outcome = Outcome::default();
    outcome.transcript.segments = segments.to_vec();
    let json = outcome.file(Format::Jsonl, &Style::default());
    let mut whole: Value = serde_json::from_str(&json).expect("the writer gives JSON");
    let mut objects = whole["segments"].as_array_mut().map(std::mem::take).unwrap_or_default();
    objects.iter_mut().zip(first_id..).for_each(|(object, id)| object["id"] = id.into());
    objects
}

/// What goes between the last of `earlier` and `text`: a space, except in Chinese and Japanese.
pub fn separator(earlier: &[Segment], text: &str) -> &'static str {
    let last = earlier.last().map_or("", |segment| &segment.text);
    let mut pair = Transcript::default();
    pair.segments.resize_with(2, Segment::default);
    (pair.segments[0].text, pair.segments[1].text) = (last.to_owned(), text.to_owned());
    if pair.text().len() > last.len() + text.len() { " " } else { "" }
}

/// OpenAI counts whole seconds, and some clients take nothing else.
pub fn usage(seconds: f64) -> Value {
    json!({"type": "duration", "seconds": rounded(seconds).ceil() as u64})
}

pub fn millis(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}

pub fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn with_source(mut object: Value, segment: &Segment) -> Value {
    if let Some(speaker) = &segment.speaker {
        object["speaker"] = speaker.as_str().into();
    }
    if let Some(channel) = segment.channel {
        object["channel"] = channel.into();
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
