//! Makes a segment's words those of its text. Words that stay keep their times, and new ones take the old ones' place.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::decode::timing::spread;
use crate::decode::words::divide;
use crate::script::Script;
use crate::{Segment, Word};

/// In seconds. A word that is put in takes some of its neighbour's time if the pause is shorter than this.
const SHORTEST_WORD: f64 = 0.1;
/// French and others put a space before these.
const CLOSING_MARKS: [char; 10] = ['!', '?', ':', ';', '»', '%', '.', ',', '…', ')'];

/// Says whether the text differed from the words.
pub(crate) fn fit_words_to_text(segment: &mut Segment) -> bool {
    let (bounds, mut old) = (segment.start..segment.end, std::mem::take(&mut segment.words));
    old.retain(|word| word.start <= word.end && (bounds.start..=bounds.end).contains(&word.start.midpoint(word.end)));
    old.iter_mut().for_each(|word| (word.start, word.end) = (word.start.max(bounds.start), word.end.min(bounds.end)));
    let new = words_of(&segment.text);
    if is_same(&old, &new) || is_same(&old, &divide(&segment.text)) {
        segment.words = old;
        return false;
    }

    let keys = |words: &mut dyn Iterator<Item = &String>| Vec::from_iter(words.map(|word| crate::score::words(word)));
    let (old_keys, new_keys) = (keys(&mut old.iter().map(|word| &word.text)), keys(&mut new.iter()));
    let mut words: Vec<Word> = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
        let (tag, gone, come) = change.as_tag_tuple();
        let (following, gone, come) = (gone.end, &old[gone], &new[come]);
        if gone.len() == come.len() {
            let probability = |word: &Word| if tag == DiffTag::Equal { word.probability } else { 1.0 };
            words.extend(gone.iter().zip(come).map(|(word, text)| Word {
                text: text.clone(),
                probability: probability(word),
                ..*word
            }));
        } else if let (Some(first), Some(last)) = (gone.first(), gone.last()) {
            words.extend(spread(come, first.start..last.end));
        } else {
            let room = make_room(words.last_mut(), old.get_mut(following), &bounds, come.len());
            words.extend(spread(come, room));
        }
    }
    segment.words = words;
    true
}

/// The words of a person's text. A mark between spaces keeps them, and goes with the word that it closes or opens.
pub(crate) fn words_of(text: &str) -> Vec<String> {
    let (mut words, mut opening) = (Vec::<String>::new(), String::new());
    for part in text.split_whitespace() {
        let mut own = divide(part);
        match (own.first_mut(), words.last_mut()) {
            (Some(first), _) => first.insert_str(0, &std::mem::take(&mut opening)),
            (None, Some(last)) if opening.is_empty() && part.starts_with(CLOSING_MARKS) => last.extend([" ", part]),
            (None, _) => opening.extend([part, " "]),
        }
        words.append(&mut own);
    }
    if let Some(last) = words.last_mut().filter(|_| !opening.is_empty()) {
        last.extend([" ", opening.trim_end()]);
    }
    words
}

/// Where words are written without spaces, models divide them in their own ways.
fn is_same(old: &[Word], new: &[String]) -> bool {
    let letters = |text: &&str| Vec::from_iter(text.chars().filter(|character| !character.is_whitespace()));
    let (old, new) =
        (Vec::from_iter(old.iter().map(|word| &word.text[..])), Vec::from_iter(new.iter().map(|word| &word[..])));
    let is_unspaced = new.iter().flat_map(letters).any(|character| Script::of(character).is_unspaced());
    old == new || is_unspaced && old.iter().flat_map(letters).eq(new.iter().flat_map(letters))
}

/// The pause between two words, widened by half of one of them if it is too short for `count` more.
fn make_room(before: Option<&mut Word>, after: Option<&mut Word>, bounds: &Range<f64>, count: usize) -> Range<f64> {
    let start = before.as_ref().map_or(bounds.start, |word| word.end);
    let end = after.as_ref().map_or(bounds.end, |word| word.start).max(start);
    match (before, after) {
        _ if end - start >= SHORTEST_WORD * count as f64 => start..end,
        (Some(word), _) => {
            word.end = word.start.midpoint(word.end);
            word.end..end
        }
        (None, Some(word)) => {
            word.start = word.start.midpoint(word.end);
            start..word.start
        }
        (None, None) => start..end,
    }
}
