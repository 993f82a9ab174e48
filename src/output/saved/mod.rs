//! Reads transcripts back from JSON: ours, corrected by hand or not, Whisper's and whisper.cpp's. `subtitles` reads the
//! files that players take.

mod foreign;
mod subtitles;
mod turns;

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::SubtitleFile;
use crate::decode::widen_chinese_marks;
use crate::error::OfKind;
use crate::revise::fit_words_to_text;
use crate::{Error, ErrorKind, Segment, Summary, Transcript, Turn, Warning, WarningCode, Word};

/// In seconds. Less is rounding.
const OVERLAP: f64 = 0.1;

/// A transcript that was saved as JSON or as subtitles, with all that is needed to write it again.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Saved {
    /// The recording's name, if the JSON has it.
    pub input: Option<String>,
    /// Where a segment's text was edited, its words have been fitted to that.
    pub transcript: Transcript,
    /// As in [`Style::verbatim`](super::Style::verbatim).
    pub verbatim: bool,
    /// If it was read from subtitles, those, for [`Style::original`](super::Style::original).
    pub original: Option<SubtitleFile>,
    /// Why the run that made it failed. There are then no segments.
    pub error: Option<String>,
    /// What the reader of this copy should know, such as that its word times are estimates.
    pub notes: Vec<String>,
}

impl Saved {
    /// Reads one object, or the lines of [`Format::Jsonl`](super::Format::Jsonl) or
    /// [`Format::Segments`](super::Format::Segments), or a file of SRT, WebVTT, ASS or LRC.
    ///
    /// # Errors
    ///
    /// When the text is none of those, or is not a transcript.
    pub fn read_all(reader: impl Read) -> Result<Vec<Self>, Error> {
        let read = || {
            let mut json = Vec::new();
            let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
            decoded.read_to_end(&mut json).context("cannot read it")?;
            if !json.trim_ascii_start().starts_with(b"{") && !json.trim_ascii().is_empty() {
                return subtitles::read(&json).map(|saved| vec![saved]);
            }
            // Only the end of a file that was cut off, and whisper.cpp's tokens, may hold a part of a character.
            if let Some(cause) = str::from_utf8(&json).err().filter(|cause| cause.error_len().is_some()) {
                let is_from_cpp = json.utf8_chunks().any(|chunk| chunk.valid().contains("\"transcription\""));
                ensure!(is_from_cpp, "cannot read it as UTF-8 text: {cause}");
            }
            objects(&json)?.into_iter().map(Object::into_saved).collect()
        };
        let all: Result<_> = read();
        all.of_kind(ErrorKind::Input)
    }
}

/// One for each transcript. Lines that hold a segment each are joined while their input stays and their ids rise.
fn objects(json: &[u8]) -> Result<Vec<Object>> {
    let (mut stream, mut objects) = (serde_json::Deserializer::from_slice(json).into_iter(), Vec::<Object>::new());
    while let (start, Some(parsed)) = (stream.byte_offset(), stream.next()) {
        let mut object = match parsed {
            // A run that was killed leaves half a line, which need not cost the others.
            Err(cause) if cause.is_eof() && objects.last().is_some_and(|last| last.segment_id().is_some()) => {
                objects.last_mut().into_iter().for_each(|last| last.is_torn = true);
                break;
            }
            Err(cause) if !objects.is_empty() && cause.is_eof() => {
                Object { error: Some("the last line of JSON is cut short".into()), ..Object::default() }
            }
            parsed => parsed.context("this is not the JSON of a transcript")?,
        };
        if let Some(id) = object.segment_id().filter(|_| object.segments.is_none()) {
            let line = &json[start..stream.byte_offset()];
            let segment = serde_json::from_slice(line).with_context(|| format!("segment {id}"))?;
            let goes_on =
                |last: &mut Object| last.input == object.input && last.segment_id().is_some_and(|own| own < id);
            let Object { segments, mut warnings, mut warning_details, .. } =
                objects.pop_if(goes_on).unwrap_or_default();
            warnings.append(&mut object.warnings);
            warning_details.append(&mut object.warning_details);
            (object.warnings, object.warning_details) = (warnings, warning_details);
            object.segments.insert(segments.unwrap_or_default()).push(segment);
            object.text = None;
        }
        objects.push(object);
    }
    Ok(objects)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    schema: Option<u32>,
    /// Other programs put anything here.
    id: serde_json::Value,
    input: Option<String>,
    error: Option<String>,
    duration: Option<f64>,
    /// An object in whisper.cpp's.
    model: serde_json::Value,
    backend: String,
    language: Option<String>,
    verbatim: bool,
    text: Option<String>,
    #[serde(alias = "transcription")]
    segments: Option<Vec<SegmentObject>>,
    /// OpenAI's API keeps them here.
    words: Option<Vec<WordObject>>,
    turns: Vec<TurnObject>,
    warnings: Vec<String>,
    warning_details: Vec<Warning>,
    #[serde(skip)]
    is_torn: bool,
}

#[derive(Default, Deserialize)]
struct SegmentObject {
    start: Option<f64>,
    end: Option<f64>,
    /// whisper.cpp's times.
    offsets: Option<Offsets>,
    channel: Option<usize>,
    speaker: Option<String>,
    text: ByteBuf,
    aligned: Option<bool>,
    cue: Option<String>,
    language: Option<String>,
    detected_language: Option<String>,
    emotion: Option<String>,
    #[serde(default)]
    events: Vec<String>,
    confidence: Option<f32>,
    avg_logprob: Option<f32>,
    no_speech_prob: Option<f32>,
    compression_ratio: Option<f32>,
    words: Option<Vec<WordObject>>,
}

/// In milliseconds.
#[derive(Clone, Copy, Deserialize)]
struct Offsets {
    from: f64,
    to: f64,
}

#[derive(Clone, Deserialize)]
struct WordObject {
    word: String,
    start: Option<f64>,
    end: Option<f64>,
    #[serde(alias = "score")]
    probability: Option<f32>,
    speaker: Option<String>,
}

#[derive(Deserialize)]
struct TurnObject {
    start: f64,
    end: f64,
    channel: Option<usize>,
    speaker: String,
}

impl Object {
    fn segment_id(&self) -> Option<u64> {
        self.schema.and(self.id.as_u64())
    }

    fn into_saved(self) -> Result<Saved> {
        let Self { schema, input, error, verbatim, .. } = self;
        ensure!(schema.is_none_or(|schema| schema <= super::json::SCHEMA), "a later sensevox wrote this; upgrade");
        let mut saved = Saved { input, error, verbatim, ..Saved::default() };
        let warnings = with_details(self.warnings, self.warning_details);
        saved.notes.extend(self.is_torn.then(|| "its last line is cut short, and is left out".into()));
        let (objects, words) = match (self.segments, self.words) {
            (Some(objects), words) => (objects, words.unwrap_or_default()),
            (None, Some(words)) => (foreign::segments_of(&words, self.text.as_deref()), words),
            (None, None) => {
                ensure!(
                    saved.error.is_some(),
                    "it has no \"segments\", and so is not a whole transcript with times; save one as json"
                );
                saved.transcript.warnings = warnings;
                return Ok(saved);
            }
        };
        let (texts, has_stray_bytes) = foreign::whole_characters(objects.iter().map(|object| &object.text[..]));
        saved.notes.extend(has_stray_bytes.then(|| "bytes that are no part of any character were left out".into()));
        let mut words = Vec::from_iter(words.iter().filter_map(WordObject::timed));
        words.sort_by(|one, other| one.start.total_cmp(&other.start));

        let (mut segments, mut is_edited, mut is_estimated) = (Vec::new(), false, false);
        for (index, (object, text)) in objects.into_iter().zip(texts).enumerate() {
            let was_wordless = object.words.as_ref().is_some_and(Vec::is_empty) && schema.is_some();
            let mut segment = object.into_segment(&text, &words).with_context(|| format!("segment {index}"))?;
            segment.language = segment.language.or(self.language.clone().filter(|_| schema.is_none()));
            if !verbatim && !was_wordless {
                let is_timed = segment.words.iter().any(|word| word.start <= segment.end && word.end >= segment.start);
                is_estimated |= !is_timed && !segment.text.is_empty();
                is_edited |= fit_words_to_text(&mut segment);
            }
            if schema.is_none() {
                widen_chinese_marks(&mut segment);
            }
            segments.push(segment);
        }
        segments.sort_by(|one, other| one.start.total_cmp(&other.start));

        let letters = |text: &str| String::from_iter(text.split_whitespace());
        let whole = String::from_iter(segments.iter().map(|segment| letters(&segment.text)));
        if schema.is_some() && !is_edited && self.text.is_some_and(|text| letters(&text) != whole) {
            saved.notes.push("the top-level \"text\" differs from the segments', and only theirs counts".into());
        }
        let mut ends = HashMap::new();
        let overlaps = |own: &&Segment| ends.insert(own.channel, own.end).is_some_and(|end| end > own.start + OVERLAP);
        if let Some(Segment { start, .. }) = segments.iter().find(overlaps) {
            saved
                .notes
                .push(format!("the segment at {start} s overlaps the one before, so its subtitles are cut short"));
        }
        if is_estimated {
            saved.notes.push("where it has no word times, they are estimated from the words' lengths".into());
        }
        let duration = self.duration.unwrap_or(segments.iter().map(|segment| segment.end).fold(0.0, f64::max));
        let model = self.model.as_str().unwrap_or(if schema.is_some() { "" } else { "whisper" }).to_owned();
        let turn = |TurnObject { start, end, channel, speaker }| Turn { start, end, channel, speaker };
        let turns = turns::following(self.turns.into_iter().map(turn).collect(), &segments);
        saved.transcript =
            Transcript { segments, turns, warnings, summary: Summary { duration, model, backend: self.backend } };
        Ok(saved)
    }
}

/// The messages count, since earlier releases saved nothing else and an editor may have removed some.
fn with_details(messages: Vec<String>, details: Vec<Warning>) -> Vec<Warning> {
    let mut details = details.into_iter().peekable();
    let warning = |message: String| {
        details.next_if(|details| *details.message == message).unwrap_or(Warning::new(WarningCode::Other, message))
    };
    messages.into_iter().map(warning).collect()
}

impl WordObject {
    fn timed(&self) -> Option<Word> {
        let (text, probability) = (self.word.trim().to_owned(), self.probability.unwrap_or(1.0));
        Some(Word { text, start: self.start?, end: self.end?, probability })
    }
}

impl SegmentObject {
    /// `all_words` are in order of their start, and serve if it has none of its own.
    fn into_segment(self, text: &str, all_words: &[Word]) -> Result<Segment> {
        let offsets = self.offsets.map(|Offsets { from, to }| (from / 1000.0, to / 1000.0));
        let Some((start, end)) = self.start.zip(self.end).or(offsets) else { bail!("it needs a start and an end") };
        ensure!(0.0 <= start && start <= end, "it cannot run from {start} to {end} s");
        let [first, last] = [start, end].map(|time| all_words.partition_point(|word| word.start < time));
        let own = self.words.map(|words| words.iter().filter_map(WordObject::timed).collect());
        Ok(Segment {
            start,
            end,
            words: own.unwrap_or_else(|| all_words[first..last].to_vec()),
            channel: self.channel,
            speaker: self.speaker,
            text: text.trim().to_owned(),
            aligned: self.aligned,
            cue: self.cue,
            ids: Vec::new(),
            language: self.language,
            detected_language: self.detected_language,
            emotion: self.emotion,
            events: self.events,
            confidence: self.confidence.or(self.avg_logprob.map(f32::exp)).unwrap_or(1.0),
            avg_logprob: self.avg_logprob,
            no_speech_prob: self.no_speech_prob,
            compression_ratio: self.compression_ratio,
        })
    }
}
