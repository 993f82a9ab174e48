//! A window on its way to text. It takes one pass, and then one for each gap: sound that was left without tokens.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::decoder::ParakeetDecoder;
use super::languages::scripts;
use super::network::{Class, Pass};
use super::{WINDOW_FRAMES, segments};
use crate::decode::timing::longest_piece_frames;
use crate::decode::words::letters;
use crate::decode::{Token, mean_probability};
use crate::model::network::{Request, Response};
use crate::model::recognizer::{Decoded, Decoding, EarlierSpeech, Step};
use crate::model::window::Window;
use crate::segment::Speech;

/// Features are standardised over a pass, so more quiet frames than this at either end are left out.
const MAX_QUIET: usize = 100;
/// Sounding frames without a token that count as a gap.
const MIN_GAP: usize = 80;
/// The quiet frames around a gap when it goes through again, and how often it may.
const GAP_MARGIN: usize = 20;
const MAX_LOOKS: usize = 2;
/// Speech that sounds up to its last frames is followed by quiet ones, and so is a gap. Without those the model may skip
/// the last word, or finish the sentence for the speaker.
const ENDING_FRAMES: usize = 10;
pub(super) const PADDING: usize = 16;
/// A scrap of noise by itself invites a hallucination, of which the model is less sure than of speech.
const MIN_CONFIDENCE: f32 = 0.7;

/// Frames of the window that are to go through a pass.
#[derive(Clone)]
struct Part {
    frames: Range<usize>,
    /// How many passes have left it without tokens.
    misses: usize,
    forbidden: u32,
    has_hotwords: bool,
}

impl Part {
    fn is_doubtful(&self, tokens: &[Token]) -> bool {
        self.misses > 0 && !tokens.is_empty() && mean_probability(tokens) < MIN_CONFIDENCE
    }
}

pub(super) struct Pending<'a> {
    decoder: &'a ParakeetDecoder,
    window: Window,
    /// Without their signals.
    speech: Vec<Speech>,
    /// A stack, whose top is in flight.
    parts: Vec<Part>,
    /// Their rows are the window's frames.
    tokens: Vec<Token>,
}

impl Decoding for Pending<'_> {
    fn resume(&mut self, response: Response) -> Result<Step> {
        let part = self.parts.pop().expect("a part is in flight");
        let row_frames = self.decoder.model.encoder.row_frames();
        let frame = |row: usize| (part.frames.start + row * row_frames).min(part.frames.end - 1);
        let mut tokens: Vec<Token> = response.into_content();
        tokens.iter_mut().for_each(|token| token.rows = frame(token.rows.start)..frame(token.rows.end));
        if self.has_strayed(&tokens, &part) {
            self.parts.push(Part { forbidden: part.forbidden | Class::LATIN, ..part });
        } else if part.has_hotwords && part.is_doubtful(&tokens) {
            // A phrase's unlikely tokens must not cost the other words their place.
            self.parts.push(Part { has_hotwords: false, ..part });
        } else {
            self.keep(tokens, &part);
        }
        if !self.parts.is_empty() {
            return Ok(Step::Again(self.request(Vec::new())));
        }
        let gaps = self.gaps(&self.tokens, &(0..self.window.frames()));
        let warnings = gaps.iter().map(|gap| self.window.missing_text(gap)).collect();
        let segments = segments::build(self.decoder, &self.tokens, &self.window, &self.speech);
        Ok(Step::Done(Decoded { segments, lattice: Vec::new(), warnings }))
    }

    fn review(&mut self, mut decoded: Decoded, earlier: &mut EarlierSpeech) -> Step {
        segments::name_languages(self.decoder, &mut decoded.segments, &self.speech, earlier);
        Step::Done(decoded)
    }
}

impl<'a> Pending<'a> {
    pub(super) fn new(decoder: &'a ParakeetDecoder, mut speech: Vec<Speech>) -> Self {
        let with_signal = |own: &mut Speech| Speech { signal: std::mem::take(&mut own.signal), ..own.clone() };
        let window = Window::new(speech.iter_mut().map(with_signal).collect(), WINDOW_FRAMES);
        // Names are written in Latin letters in any language.
        let forbidden = Class::CONTROL | (decoder.languages.foreign_scripts() & !Class::LATIN);
        let frames = closely(&window, 0..window.frames(), MAX_QUIET);
        let parts = vec![Part { frames, misses: 0, forbidden, has_hotwords: decoder.hotwords.is_some() }];
        Self { decoder, window, speech, parts, tokens: Vec::new() }
    }

    pub(super) fn request(&self, buffer: Vec<f32>) -> Arc<Request> {
        let (Part { frames, misses, forbidden, has_hotwords }, model) =
            (self.parts.last().expect("a part is next"), &self.decoder.model);
        let mut features = model.mel.compute(self.window.unpadded_samples(frames), buffer);
        let ending = frames.end.saturating_sub(ENDING_FRAMES).max(frames.start)..frames.end;
        let is_cut_off = self.window.sounding_frames(&ending) > 0;
        model.mel.pad(&mut features, PADDING * (usize::from(is_cut_off) + misses));
        let hotwords = self.decoder.hotwords.clone().filter(|_| *has_hotwords);
        model.request(Pass { features, forbidden: *forbidden, hotwords, max_rows: usize::MAX })
    }

    fn text(&self, token: &Token) -> &str {
        self.decoder.model.vocabulary.text(token.id)
    }

    /// Whether most of some stretch is in Latin letters, which no allowed language is written in.
    fn has_strayed(&self, tokens: &[Token], part: &Part) -> bool {
        let stretch = |token: &Token| self.window.stretch_at(token.rows.start);
        let is_latin = |token: &&Token| scripts(self.text(token)) == Class::LATIN;
        let size = |token: &Token| letters(self.text(token));
        self.decoder.languages.foreign_scripts() & !part.forbidden & Class::LATIN != 0
            && tokens
                .chunk_by(|before, after| stretch(before) == stretch(after))
                .any(|own| 2 * own.iter().filter(is_latin).map(size).sum::<usize>() > own.iter().map(size).sum())
    }

    /// Adds a part's tokens, and gives its gaps another look.
    fn keep(&mut self, mut tokens: Vec<Token>, part: &Part) {
        if part.is_doubtful(&tokens) || tokens.iter().all(|token| letters(self.text(token)) == 0) {
            tokens.clear();
        }
        if part.misses < MAX_LOOKS {
            for gap in self.gaps(&tokens, &part.frames).into_iter().rev() {
                let frames = closely(&self.window, gap, GAP_MARGIN);
                if frames != part.frames || part.misses == 0 {
                    self.parts.push(Part { frames, misses: part.misses + 1, ..*part });
                }
            }
        }
        // Before the next word, and so after the punctuation of the last.
        let is_later = |token: &Token| token.rows.start >= part.frames.end - 1 && token.rows.start > part.frames.start;
        let place = self.tokens.iter().position(is_later).unwrap_or(self.tokens.len());
        self.tokens.splice(place..place, tokens);
    }

    /// The frames between words that hold much sound, or a whole stretch in which the VAD heard a voice.
    fn gaps(&self, tokens: &[Token], frames: &Range<usize>) -> Vec<Range<usize>> {
        let heard = tokens.iter().map(|token| (token.rows.start, letters(self.text(token)))).filter(|own| own.1 > 0);
        let (mut gaps, mut start) = (Vec::new(), frames.start);
        for (frame, letters) in heard.chain([(frames.end, 0)]) {
            let gap = start.min(frame)..frame;
            let is_loud = self.window.sounding_frames(&gap) >= MIN_GAP;
            if !gap.is_empty() && (is_loud || self.window.is_voice && self.window.holds_a_stretch(&gap)) {
                gaps.push(gap);
            }
            start = frame + longest_piece_frames(letters);
        }
        gaps
    }
}

/// These frames with no more than `margin` quiet ones at either end.
fn closely(window: &Window, frames: Range<usize>, margin: usize) -> Range<usize> {
    let sound = window.trimmed(&frames);
    sound.start.saturating_sub(margin).max(frames.start)..frames.end.min(sound.end + margin)
}
