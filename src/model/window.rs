//! Stretches of speech laid end to end, and where their sound and their pauses lie. All is in frames of 10 ms.

use std::ops::Range;

use crate::audio::features::FRAME_SHIFT as HOP;
use crate::decode::seconds;
use crate::segment::Speech;
use crate::{Warning, WarningCode};

/// A frame sounds when it is this many decibels above its stretch's background, and within the range below its loud
/// frames. In heavy noise, half of what the loud frames reach will do.
const ABOVE_BACKGROUND: f32 = 6.0;
const SPEECH_RANGE: f32 = 25.0;
/// Audio can be cut at a pause this long without harm to a word.
const PHRASE_PAUSE: usize = 25;
/// The language of less cannot be told.
const MIN_PHRASE: usize = 200;
/// The frames over which a cut should be quiet.
const CUT_FRAMES: usize = 20;

pub(super) fn seconds_in(frames: usize) -> f64 {
    seconds((frames * HOP) as u64)
}

pub(super) fn describe(seconds: &Range<f64>) -> String {
    format!("from {:.2} s to {:.2} s", seconds.start, seconds.end)
}

pub(super) struct Window {
    samples: Vec<f32>,
    loudness: Vec<f32>,
    sounding: Vec<bool>,
    pub stretches: Vec<Stretch>,
    /// Whether FSMN-VAD found the stretches, which the other modes cannot tell from any sound.
    pub is_voice: bool,
}

pub(super) struct Stretch {
    pub frames: Range<usize>,
    /// On the media's timeline.
    pub samples: Range<u64>,
}

impl Stretch {
    /// A frame's time on the media's timeline, kept within the stretch.
    pub(super) fn time(&self, frame: usize) -> f64 {
        seconds((self.samples.start + (frame.saturating_sub(self.frames.start) * HOP) as u64).min(self.samples.end))
    }
}

impl Window {
    /// The speech is no longer than `max_frames`, but for the rounding of each stretch to whole frames.
    pub(super) fn new(speech: Vec<Speech>, max_frames: usize) -> Self {
        let (loudness, sounding, stretches) = Default::default();
        let samples = Vec::with_capacity(speech.iter().map(|speech| speech.signal.len() + HOP).sum());
        let mut window = Self { samples, loudness, sounding, stretches, is_voice: speech[0].is_voice };
        for Speech { start, end, signal, mut loudness, .. } in speech {
            let first = window.frames();
            let frames = first..(first + signal.len().div_ceil(HOP)).min(max_frames);
            window.samples.extend(signal);
            window.samples.resize(frames.end * HOP, 0.0);
            loudness.resize(frames.len(), loudness.last().copied().unwrap_or(0.0));
            let threshold = sounding_level(loudness.clone());
            window.sounding.extend(loudness.iter().map(|&level| level > threshold));
            window.loudness.extend(loudness);
            window.stretches.push(Stretch { frames, samples: start..end });
        }
        window
    }

    pub(super) fn frames(&self) -> usize {
        self.loudness.len()
    }

    pub(super) fn samples(&self, frames: &Range<usize>) -> &[f32] {
        &self.samples[frames.start * HOP..frames.end * HOP]
    }

    /// Without the zeros that fill the window's last frame.
    pub(super) fn unpadded_samples(&self, frames: &Range<usize>) -> &[f32] {
        let (samples, last) = (self.samples(frames), &self.stretches[self.stretches.len() - 1]);
        let end = last.frames.start * HOP + (last.samples.end - last.samples.start) as usize;
        &samples[..samples.len().min(end.saturating_sub(frames.start * HOP))]
    }

    /// The index of the stretch that holds a frame.
    pub(super) fn stretch_at(&self, frame: usize) -> usize {
        self.stretches.partition_point(|stretch| stretch.frames.end <= frame).min(self.stretches.len() - 1)
    }

    /// Where some frames lie on the media's timeline.
    pub(super) fn seconds(&self, frames: &Range<usize>) -> Range<f64> {
        let [start, end] =
            [frames.start, frames.end - 1].map(|frame| self.stretches[self.stretch_at(frame)].time(frame));
        start..end
    }

    pub(super) fn missing_text(&self, frames: &Range<usize>) -> Warning {
        let seconds = self.seconds(&self.trimmed(frames));
        let place = describe(&seconds);
        let message = match self.is_voice {
            true => format!("the VAD heard a voice {place}, but the model gave no usable text for it"),
            false => format!("the sound {place} has no text, since the model seemed to hear no speech in it"),
        };
        Warning::new(WarningCode::MissingText, message).during(seconds)
    }

    pub(super) fn sounding_frames(&self, frames: &Range<usize>) -> usize {
        self.sounding[frames.clone()].iter().filter(|&&sounds| sounds).count()
    }

    /// The runs of at least `shortest` quiet frames within these.
    pub(super) fn pauses(&self, frames: Range<usize>, shortest: usize) -> impl Iterator<Item = Range<usize>> {
        let mut end = frames.start;
        self.sounding[frames].chunk_by(|before, after| before == after).filter_map(move |run| {
            end += run.len();
            (!run[0] && run.len() >= shortest).then(|| end - run.len()..end)
        })
    }

    /// Whether these frames hold the middle half of some stretch.
    pub(super) fn holds_a_stretch(&self, frames: &Range<usize>) -> bool {
        let holds =
            |own: &Range<usize>| frames.start <= own.start + own.len() / 4 && own.end - own.len() / 4 <= frames.end;
        self.stretches.iter().any(|stretch| !stretch.frames.is_empty() && holds(&stretch.frames))
    }

    /// These frames without the quiet at their ends, unless that is all they hold.
    pub(super) fn trimmed(&self, frames: &Range<usize>) -> Range<usize> {
        let mut sounding = frames.clone().filter(|&frame| self.sounding[frame]);
        sounding.next().zip(sounding.next_back()).map_or(frames.clone(), |(first, last)| first..last + 1)
    }

    /// In order, the seams between stretches and the middles of other pauses within these frames.
    pub(super) fn cuts(&self, frames: &Range<usize>) -> Vec<usize> {
        let is_within = |frame: usize| frames.start < frame && frame < frames.end;
        let seams = self.stretches.iter().map(|stretch| stretch.frames.start).filter(|&seam| is_within(seam));
        let pauses = self.pauses(frames.clone(), PHRASE_PAUSE).filter(|pause| {
            is_within(pause.start)
                && is_within(pause.end)
                && self.stretch_at(pause.start - 1) == self.stretch_at(pause.end)
        });
        let mut cuts: Vec<usize> = seams.chain(pauses.map(|pause| pause.start.midpoint(pause.end))).collect();
        cuts.sort_unstable();
        cuts
    }

    /// Divides these frames at their cuts, into parts that are long enough to have a language.
    pub(super) fn phrases(&self, frames: &Range<usize>) -> Vec<Range<usize>> {
        let (mut phrases, mut start) = (Vec::new(), frames.start);
        for cut in self.cuts(frames) {
            let is_enough =
                |frames: Range<usize>| frames.len() >= MIN_PHRASE && self.sounding_frames(&frames) >= MIN_PHRASE / 2;
            if is_enough(start..cut) && is_enough(cut..frames.end) {
                phrases.push(std::mem::replace(&mut start, cut)..cut);
            }
        }
        phrases.push(start..frames.end);
        phrases
    }

    /// The quietest frame in the middle half of at least a second's frames.
    pub(super) fn quiet_middle(&self, frames: &Range<usize>) -> usize {
        let level = |frame: &usize| self.loudness[frame - CUT_FRAMES / 2..][..CUT_FRAMES].iter().sum::<f32>();
        let middle = frames.start + frames.len() / 4..frames.end - frames.len() / 4;
        middle.min_by(|left, right| level(left).total_cmp(&level(right))).expect("a second has a middle")
    }
}

fn sounding_level(mut loudness: Vec<f32>) -> f32 {
    loudness.sort_unstable_by(f32::total_cmp);
    let loud = loudness.get(loudness.len() * 9 / 10).copied().unwrap_or(0.0);
    ABOVE_BACKGROUND.min(loud / 2.0).max(loud - SPEECH_RANGE)
}
