//! The best path of a block's letters through its slots. It may skip lines, and leave the text for other speech.
//!
//! Scores are in letters: one that fits earns 1, and one that does not loses 1. Text that was not spoken then loses on
//! any path, and is better skipped.

use super::blocks::Block;
use super::letters::{Edge, Letters, NUMBER_MARK, worth};
use crate::decode::lattice::Slot;

/// For each letter that is only written, or only heard.
const GAP: f32 = 0.7;
const SKIPPED_LINE: f32 = 0.5;
/// For leaving the text or coming back: this at a clear pause, and twice as much without one.
const SWITCH: f32 = 1.0;
const CLEAR_PAUSE: f32 = 0.25;
/// For each letter of other speech in the middle of a line. Between lines it is free.
const ASIDE: f32 = 0.2;
/// For each second of a pause within a word and within a line, up to the most.
const PAUSE_IN_WORD: f32 = 4.0;
const PAUSE_IN_LINE: f32 = 0.5;
const MAX_PAUSE: f32 = 3.0;
/// Digits stand for any words, on either side and in any language. They fit a little, and gaps in them cost little.
const NUMBER_FIT: f32 = 0.55;
const NUMBER_GAP: f32 = 0.05;

/// What became of a letter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Match {
    pub slot: Option<u32>,
    pub fit: f32,
}

/// How a cell was reached. The first three exclude each other, and take no slot.
const RETURNED: u8 = 1;
const OMITTED: u8 = 2;
const SKIPPED: u8 = 3;
const ARRIVAL: u8 = 3;
const LEFT: u8 = 4;
const ADVANCED: u8 = 8;

/// A match for each of the block's letters.
pub(super) fn search(text: &Letters, all_slots: &[Slot], block: Block) -> Vec<Match> {
    let (letters, edges) = (&text.all[block.letters.clone()], &text.edges[block.letters.start..=block.letters.end]);
    let slots = &all_slots[block.slots.clone()];
    let mut trellis = Trellis::new(letters, edges);
    let mut moves = vec![0; (slots.len() + 1) * edges.len()];
    let mut last_end = f64::NEG_INFINITY;
    for (index, moves) in moves.chunks_mut(edges.len()).enumerate() {
        let slot = slots.get(index);
        let pause = match slot {
            _ if index == 0 => Some(f32::INFINITY),
            Some(slot) => slot.opens_word.then(|| (slot.start - last_end).max(0.0) as f32),
            None => Some(f32::INFINITY),
        };
        trellis.pass_between(pause, follows_digit(slots, index), moves);
        if let Some(slot) = slot {
            trellis.take(slot, pause.filter(|_| index > 0).unwrap_or(0.0), moves);
            last_end = if slot.heard.is_some() { slot.end } else { last_end };
        }
    }

    let mut matches = vec![Match::default(); letters.len()];
    let (mut index, mut at, mut is_aside) = (slots.len(), letters.len(), false);
    loop {
        let reached = moves[index * edges.len() + at];
        is_aside &= reached & LEFT == 0;
        match if is_aside { 0 } else { reached & ARRIVAL } {
            OMITTED => {
                at -= 1;
                matches[at].fit = if follows_digit(slots, index) { NUMBER_FIT } else { 0.0 };
            }
            SKIPPED => at = edges[..at].iter().rposition(|&edge| edge == Edge::Line).unwrap_or(0),
            _ if index == 0 => return matches,
            arrival => {
                (index, is_aside) = (index - 1, is_aside || arrival == RETURNED);
                if !is_aside && moves[index * edges.len() + at] & ADVANCED != 0 {
                    at -= 1;
                    let slot = Some((block.slots.start + index) as u32);
                    matches[at] = Match { slot, fit: fit(letters[at], &slots[index]) };
                }
            }
        }
    }
}

fn follows_digit(slots: &[Slot], index: usize) -> bool {
    slots[..index].last().and_then(|slot| slot.heard).is_some_and(char::is_numeric)
}

fn is_number(letter: char) -> bool {
    letter == NUMBER_MARK || letter.is_numeric()
}

fn fit(letter: char, slot: &Slot) -> f32 {
    let is_either_number = slot.heard.is_some_and(|heard| is_number(heard) || is_number(letter));
    slot.fit(letter).max(if is_either_number { NUMBER_FIT } else { 0.0 })
}

/// The best scores so far, for each number of letters passed.
struct Trellis<'a> {
    letters: &'a [char],
    edges: &'a [Edge],
    worths: Vec<f32>,
    following: Vec<f32>,
    /// In speech that the text does not have.
    aside: Vec<f32>,
}

impl<'a> Trellis<'a> {
    fn new(letters: &'a [char], edges: &'a [Edge]) -> Self {
        let aside = vec![f32::NEG_INFINITY; edges.len()];
        let mut following = aside.clone();
        following[0] = 0.0;
        Self { letters, edges, worths: letters.iter().copied().map(worth).collect(), following, aside }
    }

    /// The moves that take no slot. `pause` is `None` within a heard word.
    fn pass_between(&mut self, pause: Option<f32>, follows_digit: bool, moves: &mut [u8]) {
        let switch = pause.map_or(f32::INFINITY, |pause| SWITCH * (2.0 - (pause / CLEAR_PAUSE).min(1.0)));
        let (gap, mut line_start) = (if follows_digit { NUMBER_GAP } else { GAP }, None);
        for (at, &edge) in self.edges.iter().enumerate() {
            let mut best = (self.following[at], 0);
            let mut consider = |score: f32, arrival| best = if score > best.0 { (score, arrival) } else { best };
            consider(self.aside[at] - switch, RETURNED);
            if at > 0 {
                consider(self.following[at - 1] - gap * self.worths[at - 1], OMITTED);
            }
            if let Some(start) = (edge == Edge::Line).then(|| line_start.replace(at)).flatten() {
                consider(self.following[start] - SKIPPED_LINE, SKIPPED);
            }
            (self.following[at], moves[at]) = best;
            if edge != Edge::WithinWord && best.0 - switch > self.aside[at] {
                self.aside[at] = best.0 - switch;
                moves[at] |= LEFT;
            }
        }
    }

    fn take(&mut self, slot: &Slot, pause: f32, moves: &mut [u8]) {
        let heard = slot.heard.map_or(0.0, worth);
        let [in_word, in_line] = [PAUSE_IN_WORD, PAUSE_IN_LINE].map(|rate| (rate * pause).min(MAX_PAUSE));
        let mut advanced = f32::NEG_INFINITY;
        for (at, &edge) in self.edges.iter().enumerate() {
            let (waiting, aside) = match edge {
                Edge::WithinWord => (in_word, 0.0),
                Edge::Word => (in_line, in_line + ASIDE * heard),
                Edge::Line => (0.0, 0.0),
            };
            let (score, next) = (self.following[at] - waiting, self.letters.get(at));
            let gap =
                if next.is_some_and(|next| next.is_numeric()) { NUMBER_GAP } else { GAP * (1.0 - slot.blank_fit) };
            let stayed = score - gap * heard;
            moves[at] |= if advanced > stayed { ADVANCED } else { 0 };
            self.following[at] = stayed.max(advanced);
            self.aside[at] -= aside;
            if let Some(&next) = next {
                advanced = score + self.worths[at].max(heard.min(1.0)) * (2.0 * fit(next, slot) - 1.0);
            }
        }
    }
}
