//! Cuts an alignment into blocks of bounded size, within runs of words that were heard as they are written.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::letters::{Letters, NUMBER_MARK, worth};
use crate::decode::lattice::Slot;

/// Letters times slots. A block is cut while it is larger than the first, and cut blindly while larger than the second.
/// The search takes a byte for each.
const SMALL_BLOCK: usize = 1 << 20;
const MAX_BLOCK: usize = 1 << 24;
/// In letters. A shorter run may agree by chance.
const MIN_RUN: f32 = 15.0;
/// A text that is read without a slip is one run, and must still give many anchors.
const RUN_WORDS: usize = 12;

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub letters: Range<usize>,
    pub slots: Range<usize>,
}

/// The middle of a run.
struct Anchor {
    letter: usize,
    slot: usize,
    worth: f32,
}

/// In order.
pub(super) fn cut(letters: &Letters, slots: &[Slot]) -> Vec<Block> {
    let (anchors, mut blocks) = (anchors(letters, slots), Vec::new());
    let mut open = vec![(Block { letters: 0..letters.all.len(), slots: 0..slots.len() }, &anchors[..])];
    while let Some((block, anchors)) = open.pop() {
        let cells = block.letters.len().saturating_mul(block.slots.len());
        // The longest run is the least likely to be false. Ties go to the middle, which keeps the work short.
        let rank = |&index: &usize| (anchors[index].worth as usize, index.min(anchors.len() - index));
        let (letter, slot, before, after) = match (0..anchors.len()).max_by_key(rank) {
            Some(best) if cells > SMALL_BLOCK => {
                (anchors[best].letter, anchors[best].slot, &anchors[..best], &anchors[best + 1..])
            }
            None if cells > MAX_BLOCK => {
                (middle_edge(letters, &block.letters), block.slots.start.midpoint(block.slots.end), anchors, anchors)
            }
            _ => {
                blocks.push(block);
                continue;
            }
        };
        open.push((Block { letters: letter..block.letters.end, slots: slot..block.slots.end }, after));
        open.push((Block { letters: block.letters.start..letter, slots: block.slots.start..slot }, before));
    }
    blocks
}

/// The end of a line if one is near the middle, or else of a word.
fn middle_edge(letters: &Letters, within: &Range<usize>) -> usize {
    let (middle, reach) = (within.start.midpoint(within.end), within.len() / 4);
    let rank = |&at: &usize| (letters.edges[at], reach - at.abs_diff(middle));
    (middle - reach..=middle + reach).max_by_key(rank).unwrap_or(middle)
}

/// The words' longest common subsequence keeps to the order of the text, even where that repeats itself.
fn anchors(letters: &Letters, slots: &[Slot]) -> Vec<Anchor> {
    let key = |word: Vec<char>| BuildHasherDefault::<DefaultHasher>::default().hash_one(word);
    let spelt = |word: &Range<usize>| letters.all[word.clone()].iter().copied().filter(|&own| own != NUMBER_MARK);
    let written = Vec::from_iter(letters.words.iter().map(|word| key(spelt(word).collect())));
    let (mut heard, mut starts, mut next) = (Vec::new(), Vec::new(), 0);
    for word in slots.chunk_by(|_, slot| !slot.opens_word) {
        heard.push(key(word.iter().filter_map(|slot| slot.heard).collect()));
        starts.push(next);
        next += word.len();
    }
    let changes = capture_diff_slices(Algorithm::Myers, &written, &heard);
    let same = changes.iter().filter(|change| change.tag() == DiffTag::Equal);
    let runs = same.flat_map(|run| {
        letters.words[run.old_range()].chunks(RUN_WORDS).zip(starts[run.new_range()].chunks(RUN_WORDS))
    });
    let anchor = |(words, starts): (&[Range<usize>], &[usize])| Anchor {
        letter: words[words.len() / 2].start,
        slot: starts[starts.len() / 2],
        worth: words.iter().flat_map(spelt).map(worth).sum(),
    };
    runs.map(anchor).filter(|anchor| anchor.worth >= MIN_RUN).collect()
}
