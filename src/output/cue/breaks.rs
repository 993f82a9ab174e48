//! Prices the places between words: how much a break at each would hinder the reader.

use std::ops::Range;

use icu_segmenter::{LineSegmenter, WordSegmenter};

use crate::output::time::Millis;
use crate::text::script::{ends_sentence, is_title, last_mark, needs_dictionary};

pub(super) const AT_SENTENCE_END: f64 = 0.0;
const AT_CLAUSE_END: f64 = 20.0;
const BEFORE_CONJUNCTION: f64 = 50.0;
const BETWEEN_WORDS: f64 = 60.0;
const WITHIN_PHRASE: f64 = 85.0;
/// Worse than a cue of one or two words.
const BEFORE_ENDING: f64 = 280.0;
/// These two outweigh every matter of taste, but stay finite so that any limits can be met.
const WITHIN_WORD: f64 = 1_000.0;
const AGAINST_LINE_RULES: f64 = 10_000.0;

/// What a pause of `CLEAR_PAUSE` takes off an unpunctuated break: not enough to match a clause's end.
const PAUSE_DISCOUNT: f64 = 28.0;
pub(super) const CLEAR_PAUSE: Millis = 500;

const CLAUSE_MARKS: &str = ",;:—–，、；：､،؛၊";

// English only, for want of punctuation from wav2vec2. Other spaced languages go by marks and pauses.
const LEAN_ON_NEXT: &str = "a an the my your his its our their of to for from with at in on by and or but i";
const CONJUNCTIONS: &str = "and but or because so which who when where while if that";

const CHINESE_CONJUNCTIONS: &str = "所以 但是 可是 不过 不過 然后 然後 因为 因為 如果 而且 或者 虽然 雖然";
/// Particles and suffixes that the dictionary lists as words, though they belong to the word before.
const CHINESE_ENDINGS: &str = "的地得了着过吗呢吧啊著過嗎嘅咗啲者性化员員馆館院站室器式率省市县縣区區";
/// These never start a word, wherever the dictionary divides.
const CHINESE_PLURALS: [char; 3] = ['们', '們', '哋'];

/// Where one text may be broken, as byte offsets.
pub(super) struct Breaks<'a> {
    text: &'a str,
    /// By Unicode's line-breaking rules, which hold the Chinese and Japanese ones.
    line_starts: Vec<usize>,
    /// By dictionary, for the scripts without spaces.
    word_starts: Vec<usize>,
}

impl<'a> Breaks<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            line_starts: LineSegmenter::new_dictionary(Default::default()).segment_str(text).collect(),
            word_starts: WordSegmenter::new_dictionary(Default::default()).segment_str(text).collect(),
        }
    }

    /// The cost of a break between two neighbouring words, given by their bytes.
    pub fn cost(&self, before: Range<usize>, after: Range<usize>, pause: Millis) -> f64 {
        if self.line_starts.binary_search(&after.start).is_err() {
            return AGAINST_LINE_RULES;
        }
        let (left, right) = (&self.text[before.clone()], &self.text[after.clone()]);
        let unpunctuated = match last_mark(left) {
            _ if ends_sentence(left, right) => return AT_SENTENCE_END,
            _ if is_title(left) => WITHIN_PHRASE,
            Some('.' | '…') => BETWEEN_WORDS,
            Some(mark) if CLAUSE_MARKS.contains(mark) => return AT_CLAUSE_END,
            _ if before.end == after.start => self.unspaced_cost(after.start),
            Some(mark) if needs_dictionary(mark) && right.starts_with(needs_dictionary) => return AT_CLAUSE_END,
            _ if is_among(LEAN_ON_NEXT, left) => WITHIN_PHRASE,
            _ if is_among(CONJUNCTIONS, right) => BEFORE_CONJUNCTION,
            _ => BETWEEN_WORDS,
        };
        unpunctuated - PAUSE_DISCOUNT * pause.min(CLEAR_PAUSE) as f64 / CLEAR_PAUSE as f64
    }

    fn unspaced_cost(&self, at: usize) -> f64 {
        let Ok(index) = self.word_starts.binary_search(&at) else { return WITHIN_WORD };
        let word = &self.text[at..self.word_starts[index + 1]];
        if word.starts_with(CHINESE_PLURALS) {
            WITHIN_WORD
        } else if word.chars().count() == 1 && CHINESE_ENDINGS.contains(word) {
            BEFORE_ENDING
        } else if word.starts_with(|first| ('ぁ'..='ゖ').contains(&first)) {
            // Japanese particles and endings are in hiragana, and belong to what they follow.
            WITHIN_PHRASE
        } else if is_among(CHINESE_CONJUNCTIONS, word) {
            BEFORE_CONJUNCTION
        } else {
            BETWEEN_WORDS
        }
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
