//! Cuts a stream of samples into stretches of speech, in bounded memory and alike however the stream is divided.
//! Only [`Segmenter::hurry`] can change the result.
//!
//! The `buffer` holds recent audio with its frames. A `vad`, such as `energy`, says which frames are speech, and `spans` turns
//! that into segments. `level` finds quiet points, and tells sound from silence and steady noise.

mod activity;
mod buffer;
mod energy;
mod level;
mod spans;
#[cfg(test)]
pub(crate) mod tests;
mod vad;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

pub(crate) use activity::Activity;
pub(crate) use buffer::AudioBuffer;
pub(crate) use energy::EnergyVad;
use spans::Spans;
pub(crate) use vad::{Hears, NoVad, Urgency, Vad};

use crate::audio::features::{FRAME_SHIFT, SignalKind};
use crate::pool::Pool;

/// The bounds of [`Limits::longest_ms`].
pub(crate) const MIN_SEGMENT_LIMIT_MS: u32 = 1_000;
pub(crate) const MAX_SEGMENT_MS: u32 = 120_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub longest_ms: u32,
    /// The silence that ends a segment.
    pub silence_ms: u32,
}

/// A stretch of speech, before it is recognised.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Speech {
    /// In samples on the media's timeline.
    pub start: u64,
    pub end: u64,
    /// What the model reads.
    pub signal: Vec<f32>,
    /// Empty, unless the segmenter was asked to keep them.
    pub samples: Vec<f32>,
    /// Each frame's decibels above the segment's background.
    pub loudness: Vec<f32>,
    /// Whether a detector that [hears voices](Hears::Voices) found it.
    pub is_voice: bool,
    /// What the choice of a model took it for, if that checked it and was sure.
    pub detected_language: Option<String>,
}

impl Speech {
    /// Stands for features that came without their audio.
    pub(crate) fn without_audio(samples: u64) -> Self {
        Self {
            start: 0,
            end: samples,
            signal: vec![],
            samples: vec![],
            loudness: vec![],
            is_voice: false,
            detected_language: None,
        }
    }
}

pub(crate) struct Segmenter {
    limits: Limits,
    pool: Arc<Pool>,
    // These three cover one unbroken run of audio, and count from its start.
    buffer: AudioBuffer,
    vad: Box<dyn Vad>,
    spans: Spans,
}

impl Segmenter {
    pub(crate) fn new(vad: &dyn Vad, limits: Limits, kind: SignalKind, pool: Arc<Pool>) -> Self {
        let spans = Spans::new(limits, vad.hears());
        Self { vad: vad.fresh(), limits, pool, buffer: AudioBuffer::new(kind, 0), spans }
    }

    pub(crate) fn keeping_samples(mut self, keeps_samples: bool) -> Self {
        self.buffer.keeps_samples = keeps_samples;
        self
    }

    /// Adds samples that begin at `start` on the timeline, and gives the segments that they end. A gap ends one too.
    pub(crate) fn push(&mut self, start: u64, samples: &[f32]) -> Result<Vec<Speech>> {
        let mut found = Vec::new();
        if start != self.buffer.origin + self.buffer.sample_count() {
            found = self.finish()?;
            self.buffer.origin = start;
        }
        let pool = self.pool.clone();
        let _slot = pool.claim_slot();
        self.buffer.extend(samples, &pool);
        found.extend(self.close(Urgency::None)?);
        Ok(found)
    }

    /// For live audio: gives the segments that have ended, if the detector would rather have heard more first.
    pub(crate) fn hurry(&mut self) -> Result<Vec<Speech>> {
        let pool = self.pool.clone();
        let _slot = pool.claim_slot();
        self.close(Urgency::Live { patience: self.spans.patience() })
    }

    /// Ends the open segment with the audio so far. More may be pushed afterwards.
    pub(crate) fn finish(&mut self) -> Result<Vec<Speech>> {
        let mut closed = self.advance(Urgency::End)?;
        closed.extend(self.open_span());
        let found = self.take(closed);
        let end = self.buffer.origin + self.buffer.sample_count();
        *self = Self::new(&*self.vad, self.limits, self.buffer.kind, self.pool.clone())
            .keeping_samples(self.buffer.keeps_samples);
        self.buffer.origin = end;
        Ok(found)
    }

    /// The first sample of the segment that is open.
    pub(crate) fn open_since(&self) -> Option<u64> {
        self.spans.open_since().map(|frame| self.buffer.origin + first_sample(frame))
    }

    /// The open segment as far as it has come, if anything can be heard in it.
    pub(crate) fn peek(&self) -> Option<Speech> {
        self.speech(self.open_span()?, Default::default())
    }

    /// No segment that is still to come starts before this sample.
    pub(crate) fn settled(&self) -> u64 {
        self.buffer.origin + first_sample(self.spans.earliest_start())
    }

    fn close(&mut self, urgency: Urgency) -> Result<Vec<Speech>> {
        let closed = self.advance(urgency)?;
        let found = self.take(closed);
        let first = self.spans.earliest_start().min(self.spans.frames().saturating_sub(self.vad.history()));
        self.buffer.forget_before(first, self.vad.reads_samples());
        Ok(found)
    }

    /// Judges the new frames, and gives the samples of the segments that close.
    fn advance(&mut self, urgency: Urgency) -> Result<Vec<Range<u64>>> {
        let next = self.spans.frames();
        let decisions = self.vad.classify(&self.buffer, next, urgency, &self.pool)?;
        let closed = decisions.into_iter().filter_map(|is_speech| self.spans.step(is_speech, &self.buffer));
        Ok(closed.map(|frames| first_sample(frames.start)..first_sample(frames.end)).collect())
    }

    fn open_span(&self) -> Option<Range<u64>> {
        let start = self.spans.open_since()?;
        // A detector speaks only for whole frames.
        let end = match self.vad.hears() {
            Hears::Everything => self.buffer.sample_count(),
            _ => first_sample(self.buffer.frame_count()),
        };
        Some(first_sample(start)..end.min(first_sample(start + self.spans.longest())))
    }

    fn take(&self, spans: Vec<Range<u64>>) -> Vec<Speech> {
        // Allocated on this thread, for the reason that `InFlight::submit` gives.
        let samples = |span: &Range<u64>| if self.buffer.keeps_samples { (span.end - span.start) as usize } else { 0 };
        let buffer = |span: &Range<u64>| [self.buffer.signal(span).len(), samples(span)].map(Vec::with_capacity);
        let buffers = spans.into_iter().map(|span| (buffer(&span), span));
        self.pool.map(buffers, |(buffer, span)| self.speech(span, buffer)).into_iter().flatten().collect()
    }

    fn speech(&self, span: Range<u64>, [mut signal, mut samples]: [Vec<f32>; 2]) -> Option<Speech> {
        let bands = self.buffer.bands(buffer::frames_within(&span));
        if !level::has_sound(bands) {
            return None;
        }
        signal.extend_from_slice(self.buffer.signal(&span));
        if self.buffer.keeps_samples {
            samples.extend_from_slice(self.buffer.samples(&span));
        }
        Some(Speech {
            start: self.buffer.origin + span.start,
            end: self.buffer.origin + span.end,
            signal,
            samples,
            loudness: level::loudness(bands),
            is_voice: self.vad.hears() == Hears::Voices,
            detected_language: None,
        })
    }
}

fn first_sample(frame: usize) -> u64 {
    frame as u64 * FRAME_SHIFT as u64
}
