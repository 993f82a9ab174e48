//! Forced alignment: times a known text by what a model heard, and subtitles also by when somebody speaks.
//!
//! `known_text` reads the lines, and `letters` spells out those words that are not `unspoken`. `blocks` cuts the work
//! where text and audio plainly agree, `viterbi` searches each block, and `lines` makes segments and warnings of the result.
//! For subtitles, `fit` lays the old times on the speech's `activity`, and `retime` chooses between the two results.

mod activity;
mod blocks;
mod fit;
mod known_text;
mod letters;
mod lines;
mod retime;
#[cfg(test)]
mod tests;
mod unspoken;
mod viterbi;

use std::collections::HashSet;

use activity::Activity;
use anyhow::Result;
pub use known_text::KnownText;
use letters::{Letters, NUMBER_MARK};

use crate::decode::lattice::{self, Slot};
use crate::decode::seconds;
use crate::pool::Pool;
use crate::segment::Speech;
use crate::{Segment, Warning};

/// The speech that is recognised before it is decided whether the rest must be.
const SAMPLE_SECONDS: f64 = 90.0;
/// Subtitles hold the words if this share of what was heard is in them, in runs of this many letters' worth. So do
/// those of whose own letters the last share was heard.
const MIN_WRITTEN: f32 = 0.5;
const RUN_WORTH: f32 = 10.0;
const MIN_HEARD: f32 = 0.7;
/// In characters a second. Most cues of real subtitles are slower.
const MAX_READING_SPEED: f64 = 35.0;

/// Gathers what is heard in one input.
pub(crate) struct Aligner<'a> {
    text: &'a KnownText,
    letters: Letters,
    slots: Vec<Slot>,
    /// Each with the time from which it is spoken.
    languages: Vec<(f64, Option<String>)>,
    activity: Activity,
    listening: Listening,
}

#[derive(Clone, Copy, PartialEq)]
enum Listening {
    /// With its seconds so far.
    Sample(f64),
    Words,
    OnlyTimes,
}

#[derive(Default)]
pub(crate) struct Aligned {
    /// One for each line.
    pub segments: Vec<Segment>,
    pub warnings: Vec<Warning>,
    /// What became of the old times.
    pub note: Option<String>,
}

impl<'a> Aligner<'a> {
    /// Unless it `needs_words` for something else, speech is recognised only while that can help.
    pub(crate) fn new(text: &'a KnownText, needs_words: bool) -> Self {
        let cues = text.lines.iter().filter_map(|line| Some((line.text.chars().count(), &line.cue.as_ref()?.shown)));
        let speed = fit::median(cues.map(|(length, shown)| length as f64 / (shown.end - shown.start).max(0.0)));
        let may_skip = !needs_words && text.is_timed() && speed.is_some_and(|speed| speed <= MAX_READING_SPEED);
        let (slots, languages, activity) = Default::default();
        let listening = if may_skip { Listening::Sample(0.0) } else { Listening::Words };
        Self { text, letters: Letters::of(text), slots, languages, activity, listening }
    }

    /// Whether all the speech so far must be [added](Self::add) before it [listens](Self::listen) to more.
    pub(crate) fn has_its_sample(&self) -> bool {
        matches!(self.listening, Listening::Sample(seconds) if seconds >= SAMPLE_SECONDS)
    }

    /// Takes each stretch of speech in order, and says whether it is to be recognised.
    pub(crate) fn listen(&mut self, speech: &Speech) -> bool {
        self.activity.add(speech);
        self.listening = match self.listening {
            _ if self.has_its_sample() && self.written_share() >= MIN_WRITTEN => Listening::Words,
            _ if self.has_its_sample() => Listening::OnlyTimes,
            Listening::Sample(so_far) => Listening::Sample(so_far + seconds(speech.end - speech.start)),
            decided => decided,
        };
        self.listening != Listening::OnlyTimes
    }

    /// `slots` are the segments' own, or empty if their model gives none.
    pub(crate) fn add(&mut self, segments: &[Segment], slots: &[Slot]) {
        self.slots.extend(slots);
        for segment in segments {
            self.slots.extend(lattice::of_words(if slots.is_empty() { &segment.words } else { &[] }));
            if self.languages.last().is_none_or(|(_, language)| *language != segment.language) {
                self.languages.push((segment.start, segment.language.clone()));
            }
        }
    }

    /// `end` is where the audio ends. Without it the audio was cut short, and so the lines end with the last one heard.
    /// Subtitles of another recording are an error.
    pub(crate) fn finish(self, start: f64, end: Option<f64>, pool: &Pool) -> Result<Aligned> {
        let by_words = (self.listening != Listening::OnlyTimes).then(|| self.by_words(start, end, pool));
        let has_cues = self.text.subtitles().is_some();
        let by_words = by_words.filter(|own| !has_cues || self.holds_the_words(&own.segments));
        match end.filter(|_| has_cues) {
            Some(end) => retime::retime(self.text, by_words, &self.activity, &(start..end), pool),
            None => Ok(by_words.unwrap_or_default()),
        }
    }

    fn by_words(&self, start: f64, end: Option<f64>, pool: &Pool) -> Aligned {
        let blocks = blocks::cut(&self.letters, &self.slots);
        let matches = pool.map(blocks, |block| viterbi::search(&self.letters, &self.slots, block)).concat();
        let mut aligned = lines::place(self.text, &self.letters, &matches, &self.slots, start, end);
        for segment in &mut aligned.segments {
            let begun = self.languages.partition_point(|(from, _)| *from <= segment.start.midpoint(segment.end));
            segment.language = self.languages.get(begun.saturating_sub(1)).and_then(|(_, language)| language.clone());
        }
        aligned
    }

    /// Either may be a part of the other: a scene of the film, or the subtitles of one scene.
    fn holds_the_words(&self, segments: &[Segment]) -> bool {
        let spoken = || segments.iter().zip(self.text.lines.iter()).filter(|(_, line)| line.has_speech());
        let size = |segment: &Segment| crate::decode::words::letters(&segment.text) as f32;
        let heard: f32 = spoken().map(|(segment, _)| segment.confidence * size(segment)).sum();
        heard > MIN_HEARD * spoken().map(|(segment, _)| size(segment)).sum::<f32>()
            || self.written_share() >= MIN_WRITTEN
    }

    /// Of the letters that were heard, the share that lies in runs which the text has too.
    fn written_share(&self) -> f32 {
        fn runs(letters: &[char]) -> impl Iterator<Item = (usize, &[char])> {
            (0..letters.len()).filter_map(|start| {
                let mut worth = 0.0;
                let last = letters[start..].iter().position(|&letter| {
                    worth += letters::worth(letter);
                    worth >= RUN_WORTH
                });
                Some((start, &letters[start..=start + last?]))
            })
        }
        let written = Vec::from_iter(self.letters.all.iter().copied().filter(|&letter| letter != NUMBER_MARK));
        let known: HashSet<_> = runs(&written).map(|(_, run)| run).collect();
        let heard = Vec::from_iter(self.slots.iter().filter_map(|slot| slot.heard));
        let mut is_written = vec![false; heard.len()];
        runs(&heard)
            .filter(|(_, run)| known.contains(run))
            .for_each(|(at, run)| is_written[at..][..run.len()].fill(true));
        is_written.iter().filter(|&&is_written| is_written).count() as f32 / heard.len().max(1) as f32
    }
}
