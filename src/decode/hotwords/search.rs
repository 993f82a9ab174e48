//! A beam search over CTC prefixes, in which a completed phrase earns a bonus.
//!
//! A prefix is scored by its best alignment. Prefixes that end in the same token and trie state have the same
//! futures, so only the best of them is kept, and text in which no phrase completes is exactly the greedy text.

use super::trie::{State, Trie, worth};
use crate::decode::scores::Candidate;
use crate::decode::vocabulary::Vocabulary;

const BEAM_WIDTH: usize = 32;
/// A piece that is worth more than a syllable can make a phrase with no support from other rows, so it must itself be
/// within this many nats of its row's best: 0.7% as likely.
const LONG_PIECE_COST: f32 = 5.0;
const SYLLABLE_WORTH: f32 = 3.0;

#[derive(Clone, Copy)]
struct Prefix {
    state: State,
    /// The last row's token.
    last: Candidate,
    /// The last token other than the blank, and whether the prefix has left the greedy path since that began.
    written: (u32, bool),
    /// Log-probability against the greedy path, plus the bonuses earned.
    score: f32,
    /// With credit for a phrase under way, which keeps it in the beam until it is completed or fails.
    outlook: f32,
    /// Its place in the previous row's beam.
    parent: usize,
}

pub(super) fn best_path<'a>(
    rows: impl Iterator<Item = &'a [Candidate]>,
    trie: &Trie,
    vocabulary: &Vocabulary,
) -> Vec<Candidate> {
    let blank = Candidate { id: vocabulary.blank(), log_probability: 0.0 };
    let mut beams = vec![vec![Prefix {
        state: State::START,
        last: blank,
        written: (blank.id, false),
        score: 0.0,
        outlook: 0.0,
        parent: 0,
    }]];
    for row in rows {
        beams.push(extend(&beams[beams.len() - 1], row, trie, vocabulary));
    }
    let totals = beams[beams.len() - 1].iter().map(|prefix| prefix.score + trie.closing_bonus(prefix.state));
    let (mut place, _) = totals.enumerate().max_by(|left, right| left.1.total_cmp(&right.1)).expect("no beam is empty");
    let mut path = Vec::with_capacity(beams.len());
    for beam in beams[1..].iter().rev() {
        path.push(beam[place].last);
        place = beam[place].parent;
    }
    path.reverse();
    path
}

fn extend(beam: &[Prefix], row: &[Candidate], trie: &Trie, vocabulary: &Vocabulary) -> Vec<Prefix> {
    let mut next: Vec<Prefix> = Vec::new();
    for &candidate in row {
        // The need for acoustic support: no phrase can pay for a less likely token.
        let cost = row[0].log_probability - candidate.log_probability;
        if cost > trie.largest_bonus {
            break;
        }
        let (text, first_new, strays) = (vocabulary.text(candidate.id), next.len(), candidate.id != row[0].id);
        let worth = worth(text);
        if worth > SYLLABLE_WORTH && cost > LONG_PIECE_COST {
            continue;
        }
        for (parent, prefix) in beam.iter().enumerate() {
            let (piece, strayed) = (prefix.written.0, prefix.written.1 || strays);
            let (state, earned, written) = if candidate.id == prefix.last.id || candidate.id == vocabulary.blank() {
                (prefix.state, 0.0, (piece, strayed))
            } else {
                let (state, earned) = trie.advance(prefix.state, text);
                // A blank forced into a piece's rows would write it twice, and be paid twice for one sound.
                let echoes = candidate.id == piece && strayed && worth >= SYLLABLE_WORTH;
                (state, earned - if echoes { worth } else { 0.0 }, (candidate.id, strays))
            };
            let score = prefix.score - cost + earned;
            let outlook = score + trie.promise(state);
            let longer = Prefix { state, last: candidate, written, score, outlook, parent };
            match next[first_new..].iter_mut().find(|other| other.state == state) {
                Some(other) if other.score >= score => {}
                Some(other) => *other = longer,
                None => next.push(longer),
            }
        }
    }
    // The best prefix by score alone always stays, in case every phrase under way comes to nothing.
    let safest = *next.iter().max_by(|left, right| left.score.total_cmp(&right.score)).expect("no beam is empty");
    next.retain(|prefix| prefix.score >= safest.score - trie.largest_bonus);
    next.sort_by(|left, right| right.outlook.total_cmp(&left.outlook));
    if next.iter().skip(BEAM_WIDTH).any(|prefix| prefix.score == safest.score) {
        next[BEAM_WIDTH - 1] = safest;
    }
    next.truncate(BEAM_WIDTH);
    next
}
