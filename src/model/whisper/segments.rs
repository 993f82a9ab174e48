//! Makes segments of a window's words: one for each stretch of speech, and another where the language changes.

use std::ops::Range;

use super::languages::Verdict;
use super::settings::Settings;
use super::tokenizer::Tokenizer;
use super::words::PlacedWord;
use crate::decode::timing::spread_shared_starts;
use crate::decode::words::line_of_ids;
use crate::decode::{Token, mean_probability};
use crate::model::window::{Stretch, Window, seconds_in};
use crate::{Segment, Word};

/// zlib's default, which OpenAI's figure is measured with.
const COMPRESSION_LEVEL: u8 = 6;

/// The accepted text for some frames of a window.
pub(super) struct Passage {
    pub frames: Range<usize>,
    pub language: Option<Verdict>,
    pub no_speech_probability: f32,
    pub words: Vec<PlacedWord>,
}

impl Passage {
    /// Moves the words of some frames into a passage of their own.
    pub(super) fn split_off(&mut self, frames: Range<usize>) -> Self {
        let words = self.words.extract_if(.., |word| frames.contains(&word.anchor)).collect();
        Self { frames, words, language: self.language.clone(), ..*self }
    }

    fn language(&self) -> Option<usize> {
        self.language.as_ref().map(|verdict| verdict.chosen)
    }
}

pub(super) fn build(passages: &[Passage], window: &Window, settings: &Settings, tokenizer: &Tokenizer) -> Vec<Segment> {
    let mut words: Vec<_> =
        passages.iter().flat_map(|passage| passage.words.iter().map(move |word| (word, passage))).collect();
    words.sort_by_key(|(word, _)| word.anchor);
    let key = |(word, passage): &(&PlacedWord, &Passage)| (window.stretch_at(word.anchor), passage.language());
    let runs: Vec<_> = words.chunk_by(|before, after| key(before) == key(after)).collect();
    let segments = runs.iter().enumerate().map(|(index, run)| {
        let stretch = key(&run[0]).0;
        let border = |before: usize| {
            let (last, first) = (runs.get(before)?.last()?, runs.get(before + 1)?.first()?);
            (key(last).0 == key(first).0).then(|| last.0.frames.end.midpoint(first.0.frames.start))
        };
        let stretch = &window.stretches[stretch];
        let start = index.checked_sub(1).and_then(border).unwrap_or(stretch.frames.start);
        segment(run, start..border(index).unwrap_or(stretch.frames.end).max(start), stretch, settings, tokenizer)
    });
    segments.collect()
}

fn segment(
    words: &[(&PlacedWord, &Passage)],
    frames: Range<usize>,
    stretch: &Stretch,
    settings: &Settings,
    tokenizer: &Tokenizer,
) -> Segment {
    let (passage, start, end) = (words[0].1, stretch.time(frames.start), stretch.time(frames.end));
    let tokens: Vec<Token> = words.iter().flat_map(|(word, _)| word.tokens.iter().cloned()).collect();
    let ids: Vec<u32> = tokens.iter().map(|token| token.id).collect();
    let parts = words.chunk_by(|before, after| std::ptr::eq(before.1, after.1));
    let parts: Vec<String> = parts.map(|part| part.iter().map(|(word, _)| &word.written[..]).collect()).collect();
    let line = crate::text::script::join(parts.iter().map(|part| part.trim()));
    let compressed = miniz_oxide::deflate::compress_to_vec_zlib(line.as_bytes(), COMPRESSION_LEVEL);
    let compression_ratio = line.len() as f32 / compressed.len() as f32;
    let tags = settings.tags(tokenizer, passage.language()).into_iter().filter(|_| settings.keep_tags);
    let tags: String = tags.map(|id| String::from_utf8_lossy(tokenizer.bytes(id))).collect();
    let code = |language: usize| tokenizer.languages[language].clone();
    let guess = passage.language.as_ref().map(|verdict| verdict.guess().0);
    let confidence = mean_probability(&tokens);
    Segment {
        start,
        end,
        text: if settings.ids { line_of_ids(&ids) } else { tags + &line },
        ids,
        language: Some(passage.language().map_or_else(|| "en".into(), code)),
        detected_language: guess.filter(|guess| !settings.languages.0.contains(guess)).map(code),
        confidence,
        avg_logprob: Some(confidence.max(f32::MIN_POSITIVE).ln()),
        no_speech_prob: Some(passage.no_speech_probability),
        compression_ratio: Some(compression_ratio),
        words: timed(words.iter().map(|(word, _)| *word), stretch, start, end),
        ..Segment::default()
    }
}

/// Words that follow each other between `start` and `end`, each with some time of its own.
fn timed<'a>(
    words: impl Iterator<Item = &'a PlacedWord> + Clone,
    stretch: &Stretch,
    start: f64,
    end: f64,
) -> Vec<Word> {
    let (offset, step) = (|frame| stretch.time(frame).clamp(start, end) - start, seconds_in(4));
    let mut starts: Vec<f64> = words.clone().map(|word| offset(word.frames.start)).chain([end - start]).collect();
    spread_shared_starts(&mut starts, step);
    let placed = words.zip(starts.windows(2)).map(|(word, bounds)| {
        let ending = offset(word.frames.end).max(bounds[0] + step).min(bounds[1]);
        let [start, end] = [bounds[0], ending].map(|time| (start + time).min(end));
        Word { text: word.text.clone(), start, end, probability: word.probability }
    });
    placed.collect()
}
