//! Word spotting: scores phrases against the lattice wherever the text is close to one, and writes those that win.

use std::ops::Range;

use super::sound;
use super::trie::bonus;
use crate::decode::lattice::{Slot, plain_letters};
use crate::decode::timing::spread;
use crate::text::script::divide;
use crate::{Segment, Word};

/// In nats, for each space that a phrase adds or takes away, and for a plural or possessive that stays after it.
const SPACE: f32 = 3.0;
const ENDING: f32 = 1.0;
/// Taken from each bonus, since sounds are weaker evidence than the scores that the search goes by.
const CAUTION: f32 = 1.0;
/// How many more words than its own a phrase may replace.
const MORE_WORDS: usize = 2;

pub(super) struct Spotter {
    /// Sorted by their number of letters.
    phrases: Vec<Phrase>,
    max_words: usize,
    /// Whether the model writes only capitals, or none.
    letter_case: fn(&str) -> String,
}

struct Phrase {
    text: String,
    letters: Vec<char>,
    letter_set: u64,
    words: usize,
    bonus: f32,
}

/// Some words of a segment, less the last `ending` letters.
struct Span<'a> {
    words: Range<usize>,
    ending: usize,
    slots: &'a [Slot],
    letters: Vec<char>,
}

impl Spotter {
    pub fn new(weighted: &[(&str, f32)], letter_case: fn(&str) -> String) -> Self {
        let phrase = |&(text, weight): &(&str, f32)| {
            let (letters, bonus) = (plain_letters(text), bonus(text, weight, weighted.len()) - CAUTION);
            Phrase { text: text.into(), letter_set: letter_set(&letters), letters, words: divide(text).len(), bonus }
        };
        let mut phrases = Vec::from_iter(weighted.iter().map(phrase));
        phrases.sort_by_key(|phrase| phrase.letters.len());
        Self { max_words: phrases.iter().map(|phrase| phrase.words).max().unwrap_or(0), phrases, letter_case }
    }

    /// `slots` are the segment's own.
    pub fn correct(&self, segment: &mut Segment, slots: &[Slot]) {
        let mut spotted = Vec::new();
        for span in spans(&segment.words, slots, self.max_words + MORE_WORDS) {
            let margins = self.close_to(&span.letters).map(|phrase| (phrase.bonus - cost(phrase, &span), phrase));
            for (margin, phrase) in margins {
                let is_written = phrase.letters == span.letters && phrase.words == span.words.len();
                if is_written || margin > 0.0 {
                    spotted.push((is_written, margin, span.words.clone(), span.ending, phrase));
                }
            }
        }
        // A phrase that the text has already keeps its words from the others.
        spotted.sort_by(|one, other| other.0.cmp(&one.0).then(other.1.total_cmp(&one.1)));
        let mut is_taken = vec![false; segment.words.len()];
        spotted.retain(|(is_written, _, words, ..)| {
            let is_free = !is_taken[words.clone()].contains(&true);
            is_taken[words.clone()].iter_mut().for_each(|own| *own |= is_free || *is_written);
            is_free && !is_written
        });
        spotted.sort_by_key(|(_, _, words, ..)| std::cmp::Reverse(words.start));
        for (_, _, words, ending, phrase) in spotted {
            write(segment, words, ending, &(self.letter_case)(&phrase.text));
        }
    }

    /// Those whose length and set of letters differ little, which is quick to tell.
    fn close_to(&self, letters: &[char]) -> impl Iterator<Item = &Phrase> {
        let (own, slack) = (letter_set(letters), 1 + letters.len() / 3);
        let shorter_than = |length| self.phrases.partition_point(|phrase| phrase.letters.len() < length);
        let alike =
            &self.phrases[shorter_than(letters.len().saturating_sub(slack))..shorter_than(letters.len() + slack + 1)];
        alike.iter().filter(move |phrase| (phrase.letter_set ^ own).count_ones() as usize <= slack + 2)
    }
}

fn letter_set(letters: &[char]) -> u64 {
    letters.iter().fold(0, |set, &letter| set | 1 << (u32::from(letter) % 64))
}

/// None reaches over punctuation, which is the model's sign that the words do not belong together.
fn spans<'a>(words: &[Word], slots: &'a [Slot], max_words: usize) -> Vec<Span<'a>> {
    let heard = Vec::from_iter(slots.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.heard?))));
    let mut starts = vec![0];
    words.iter().for_each(|word| starts.push(starts[starts.len() - 1] + plain_letters(&word.text).len()));
    let mut spans = Vec::new();
    for first in 0..words.len() {
        for last in (first..words.len()).take(max_words) {
            let (start, end) = (starts[first], starts[last + 1]);
            let may_have_ending = end > starts[last] + 1 && heard[end - 1].1 == 's';
            for ending in 0..=usize::from(may_have_ending) {
                let from = heard[..start].last().map_or(0, |before| before.0 + 1);
                let slots = &slots[from..heard.get(end - ending).map_or(slots.len(), |after| after.0)];
                let letters = heard[start..end - ending].iter().map(|own| own.1).collect();
                spans.push(Span { words: first..last + 1, ending, slots, letters });
            }
            let next_is_plain = words.get(last + 1).is_some_and(|next| next.text.starts_with(char::is_alphanumeric));
            if !words[last].text.ends_with(char::is_alphanumeric) || !next_is_plain {
                break;
            }
        }
    }
    spans
}

/// The cheapest way to read the slots as the phrase. Each edit costs what the model says of it, or what its sound does.
fn cost(phrase: &Phrase, span: &Span) -> f32 {
    if span.ending > 0 && phrase.letters.ends_with(&['s']) {
        return f32::INFINITY;
    }
    let omission = |at: usize| sound::omission(&phrase.letters, at);
    let mut costs = vec![0.0];
    (0..phrase.letters.len()).for_each(|at| costs.push(costs[at] + omission(at)));
    let (mut passed, reduces_vowels) = (0, phrase.words == 1 && sound::reduces_vowels(&phrase.letters));
    for slot in span.slots {
        let unwritten = slot.heard.map_or(0.0, |_| slot.cost(None).min(sound::omission(&span.letters, passed)));
        let heard = slot.heard.map(|_| sound::spoken(&span.letters, passed));
        passed += usize::from(heard.is_some());
        let mut diagonal = costs[0];
        costs[0] += unwritten;
        for (at, &letter) in phrase.letters.iter().enumerate() {
            let wanted = sound::spoken(&phrase.letters, at);
            let by_sound = heard.map_or(sound::UNLIKE, |heard| sound::exchange(heard, wanted, reduces_vowels));
            let read = diagonal + slot.cost(Some(letter)).min(by_sound);
            diagonal = costs[at + 1];
            costs[at + 1] = read.min(diagonal + unwritten).min(costs[at] + omission(at));
        }
        if costs.iter().all(|&cost| cost >= phrase.bonus) {
            return f32::INFINITY;
        }
    }
    let is_unspaced = phrase.words == phrase.letters.len();
    let spaces = if is_unspaced { 0 } else { phrase.words.abs_diff(span.words.len()) };
    costs[phrase.letters.len()] + SPACE * spaces as f32 + ENDING * span.ending as f32
}

/// The marks around the words stay, and so does their `ending`.
fn write(segment: &mut Segment, words: Range<usize>, ending: usize, phrase: &str) {
    let is_mark = |character: char| !character.is_alphanumeric();
    // From the end, since tags may open the text.
    let (mut start, mut end) = (segment.text.len(), 0);
    for (at, word) in segment.words.iter().enumerate().skip(words.start).rev() {
        let core = word.text.trim_matches(is_mark);
        let Some(found) = segment.text[..start].rfind(core) else { return };
        (start, end) = (found, if at + 1 == words.end { found + core.len() } else { end });
    }
    let old = &segment.text[start..end];
    let stem =
        if ending > 0 { old.strip_suffix(['s', 'S']).unwrap_or(old).trim_end_matches(['\'', '’']) } else { old };
    let opens_sentence = old.starts_with(char::is_uppercase) && !phrase.contains(char::is_uppercase);
    let capital = phrase.chars().take(usize::from(opens_sentence)).flat_map(char::to_uppercase);
    let new = String::from_iter(
        capital.chain(phrase.chars().skip(usize::from(opens_sentence))).chain(old[stem.len()..].chars()),
    );

    let (first, last) = (&segment.words[words.start], &segment.words[words.end - 1]);
    let before = &first.text[..first.text.len() - first.text.trim_start_matches(is_mark).len()];
    let after = &last.text[last.text.trim_end_matches(is_mark).len()..];
    let probability = segment.words[words.clone()].iter().map(|word| word.probability).fold(1.0, f32::min);
    let texts = divide(&format!("{before}{new}{after}"));
    let placed = Vec::from_iter(spread(&texts, first.start..last.end).map(|word| Word { probability, ..word }));
    segment.words.splice(words, placed);
    segment.text.replace_range(start..end, &new);
}
