//! Makes a segment's words those of its text. Words that stay keep their times, and new ones take the old ones' place.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff};

use crate::decode::timing::spread;
use crate::text::score::alignment::{align, pieces};
use crate::text::script::{Script, divide};
use crate::{Segment, Word};

/// In seconds. A word that is put in takes some of its neighbour's time if the pause is shorter than this.
const MIN_WORD: f64 = 0.1;
/// In words. A longer text is compared in pieces.
const PIECE: usize = 256;

/// Says whether the text differed from the words.
pub(crate) fn fit_words_to_text(segment: &mut Segment) -> bool {
    let (bounds, mut old) = (segment.start..segment.end, std::mem::take(&mut segment.words));
    old.retain(|word| word.start <= word.end && (bounds.start..=bounds.end).contains(&word.start.midpoint(word.end)));
    old.iter_mut().for_each(|word| (word.start, word.end) = (word.start.max(bounds.start), word.end.min(bounds.end)));
    let new = divide(&segment.text);
    if old.iter().flat_map(|word| printed(&word.text)).eq(new.iter().flat_map(|text| printed(text))) {
        // In Chinese and Japanese, any division into words is as good as ours.
        let is_same = old.iter().map(|word| &word.text).eq(&new)
            || segment.text.contains(|character| Script::of(character).is_unspaced());
        segment.words = if is_same { old } else { regroup(&old, new) };
        return !is_same;
    }

    let keys =
        |words: &mut dyn Iterator<Item = &String>| Vec::from_iter(words.map(|word| crate::text::score::words(word)));
    let (old_keys, new_keys) = (keys(&mut old.iter().map(|word| &word.text)), keys(&mut new.iter()));
    let mut words: Vec<Word> = Vec::new();
    for (tag, gone, come) in changes(&old_keys, &new_keys) {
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
            let space = make_space(words.last_mut(), old.get_mut(following), &bounds, come.len());
            words.extend(spread(come, space));
        }
    }
    segment.words = words;
    true
}

/// A diff keeps the most words, but takes the square of the edits. The fewest edits are quick to find, and show where to cut.
fn changes(old: &[Vec<String>], new: &[Vec<String>]) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    let diff = |[gone, come]: [Range<usize>; 2]| capture_diff(Algorithm::Myers, old, gone, new, come);
    pieces([old, new], &align(old, new), PIECE).into_iter().flat_map(diff).map(|change| change.as_tag_tuple()).collect()
}

fn printed(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|character| !character.is_whitespace())
}

/// The same characters as other words. Each character has an even share of its piece's time.
fn regroup(pieces: &[Word], texts: Vec<String>) -> Vec<Word> {
    let mut characters = pieces.iter().flat_map(|piece| {
        let count = printed(&piece.text).count();
        let time = move |index: usize| piece.start + (piece.end - piece.start) * (index as f64 / count as f64);
        (0..count).map(move |index| (time(index), time(index + 1), piece.probability))
    });
    let word = |text: String| {
        let own = characters.by_ref().take(printed(&text).count());
        let whole = own.reduce(|first, next| (first.0, first.1.max(next.1), first.2.min(next.2)));
        let (start, end, probability) = whole.expect("a word has a letter");
        Word { text, start, end, probability }
    };
    texts.into_iter().map(word).collect()
}

/// The pause between two words, widened by half of one of them if it is too short for `count` more.
fn make_space(before: Option<&mut Word>, after: Option<&mut Word>, bounds: &Range<f64>, count: usize) -> Range<f64> {
    let start = before.as_ref().map_or(bounds.start, |word| word.end);
    let end = after.as_ref().map_or(bounds.end, |word| word.start).max(start);
    match (before, after) {
        _ if end - start >= MIN_WORD * count as f64 => start..end,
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
