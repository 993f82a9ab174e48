//! Places words in time. CTC shows where a piece starts but not how long it lasts, so the audio tells where a word ends.

use std::ops::Range;

use super::scores::mean_probability;
use super::seconds;
use super::words::{Spelling, letters};
use crate::Word;
use crate::segment::Speech;

const FRAME_SECONDS: f64 = 0.01;
/// The longest that a piece is taken to last: this, and a share for each letter.
const PIECE_SECONDS: f64 = 0.3;
const LETTER_SECONDS: f64 = 0.08;
/// Longer than the closure of a consonant.
const PAUSE_FRAMES: usize = 15;
/// A frame is quiet within this many decibels of the background, or this far below the word's peak.
const ABOVE_BACKGROUND: f32 = 4.0;
const BELOW_PEAK: f32 = 35.0;

/// Where a segment's rows lie in time.
#[derive(Clone, Copy)]
pub(crate) struct RowTimes {
    /// Seconds from the segment's start to that of a piece first seen in the first speech row.
    pub first: f64,
    /// Seconds from one row to the next.
    pub step: f64,
    /// Whether a bare word mark comes with the start of the next word, rather than with the end of the last.
    pub marks_open_words: bool,
}

pub(crate) fn place(words: Vec<Spelling>, times: RowTimes, speech: &Speech) -> Vec<Word> {
    let (offset, length) = (seconds(speech.start), seconds(speech.end - speech.start));
    let time = |row: usize| (times.first + row as f64 * times.step).clamp(0.0, length);
    let mut starts: Vec<f64> = words.iter().map(|word| start_of(word, times, &time, &speech.loudness)).collect();
    starts.push(length);
    spread_shared_starts(&mut starts, times.step);

    let placed = words.into_iter().zip(starts.windows(2)).map(|(word, bounds)| {
        let (start, next) = (bounds[0], bounds[1]);
        let last = &word.tokens[word.tokens.len() - 1];
        let longest = longest_piece(word.last_letters);
        let earliest = time(last.rows.end).max(start + times.step).min(next);
        let latest = (time(last.rows.start) + longest).max(earliest).min(next);
        let end = fading(&speech.loudness, start, earliest, latest);
        let [start, end] = [start, end].map(|time| (offset + time).min(seconds(speech.end)));
        Word { probability: mean_probability(&word.tokens), text: word.text, start, end }
    });
    placed.collect()
}

/// Each word gets a share of the time by its length. A person wrote them, so they are not in doubt.
pub(crate) fn spread(texts: &[String], time: Range<f64>) -> impl Iterator<Item = Word> {
    let weight = |text: &String| letters(text) + 1;
    let (total, mut done) = (texts.iter().map(weight).sum::<usize>() as f64, 0);
    texts.iter().map(move |text| {
        let before = done;
        done += weight(text);
        let [start, end] = [before, done].map(|part| time.start + (time.end - time.start) * part as f64 / total);
        Word { text: text.clone(), start, end, probability: 1.0 }
    })
}

fn longest_piece(letters: usize) -> f64 {
    PIECE_SECONDS + LETTER_SECONDS * letters as f64
}

pub(crate) fn longest_piece_frames(letters: usize) -> usize {
    (longest_piece(letters) / FRAME_SECONDS).round() as usize
}

fn start_of(word: &Spelling, times: RowTimes, time: &impl Fn(usize) -> f64, loudness: &[f32]) -> f64 {
    let first_letter = time(word.tokens[0].rows.start);
    let Some(mark) = word.mark_row.filter(|_| times.marks_open_words).map(time) else { return first_letter };
    // The mark may have come early, in the pause before the word.
    let quiet = frames(loudness, mark, first_letter).iter().take_while(|&&level| level < ABOVE_BACKGROUND).count();
    (mark + quiet as f64 * FRAME_SECONDS).min(first_letter)
}

/// Gives each word its own time where one piece holds several. The last entry is the segment's end.
pub(crate) fn spread_shared_starts(starts: &mut [f64], step: f64) {
    for index in 1..starts.len() - 1 {
        starts[index] = starts[index].max(starts[index - 1] + step / 2.0);
    }
    for index in (0..starts.len() - 1).rev() {
        starts[index] = starts[index].min(starts[index + 1] - step / 2.0).max(0.0);
    }
}

/// Where the sound stops between `earliest` and `latest`: at the first pause, or after the last loud frame.
fn fading(loudness: &[f32], start: f64, earliest: f64, latest: f64) -> f64 {
    let peak = frames(loudness, start, latest).iter().copied().fold(0.0, f32::max);
    if peak < 2.0 * ABOVE_BACKGROUND {
        // The word is lost in the noise, or came without audio.
        return (earliest + latest) / 2.0;
    }
    let threshold = ABOVE_BACKGROUND.max(peak - BELOW_PEAK);
    let mut sounding = 0;
    for (index, &level) in frames(loudness, earliest, latest).iter().enumerate() {
        if index - sounding >= PAUSE_FRAMES {
            break;
        }
        if level >= threshold {
            sounding = index + 1;
        }
    }
    (earliest + sounding as f64 * FRAME_SECONDS).min(latest)
}

fn frames(loudness: &[f32], from: f64, to: f64) -> &[f32] {
    let [from, to] = [from, to].map(|time| ((time / FRAME_SECONDS).round() as usize).min(loudness.len()));
    &loudness[from..to.max(from)]
}
