//! A beam search over CTC prefixes, in which a completed phrase earns a bonus.
//!
//! A prefix is scored by its best alignment. Prefixes that end in the same token and trie state have the same
//! futures, so only the best of them is kept, and text in which no phrase completes is exactly the greedy text.

use super::trie::{LARGEST_BONUS, State, Trie};
use crate::model::{Candidate, Vocabulary};

const BEAM_WIDTH: usize = 32;

#[derive(Clone, Copy)]
struct Prefix {
    state: State,
    /// The last row's token.
    last: Candidate,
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
    let mut beams = vec![vec![Prefix { state: Trie::START, last: blank, score: 0.0, outlook: 0.0, parent: 0 }]];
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
        if cost > LARGEST_BONUS {
            break;
        }
        let (text, rivals) = (vocabulary.text(candidate.id), next.len());
        for (parent, prefix) in beam.iter().enumerate() {
            let repeats = candidate.id == prefix.last.id;
            let (state, earned) = if repeats { (prefix.state, 0.0) } else { trie.advance(prefix.state, text) };
            let score = prefix.score - cost + earned;
            let longer = Prefix { state, last: candidate, score, outlook: score + trie.promise(state), parent };
            match next[rivals..].iter_mut().find(|rival| rival.state == state) {
                Some(rival) if rival.score >= score => {}
                Some(rival) => *rival = longer,
                None => next.push(longer),
            }
        }
    }
    // The best prefix by score alone always stays, in case every phrase under way comes to nothing.
    let safest = *next.iter().max_by(|left, right| left.score.total_cmp(&right.score)).expect("no beam is empty");
    next.retain(|prefix| prefix.score >= safest.score - LARGEST_BONUS);
    next.sort_by(|left, right| right.outlook.total_cmp(&left.outlook));
    if next.iter().skip(BEAM_WIDTH).any(|prefix| prefix.score == safest.score) {
        next[BEAM_WIDTH - 1] = safest;
    }
    next.truncate(BEAM_WIDTH);
    next
}
