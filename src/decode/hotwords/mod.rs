//! Phrases to favour. `list` reads them, `trie` matches them letter by letter, and `search` weighs them against
//! the audio. With a CTC model, `spot` then finds those that it spelt otherwise, by their `sound`.

mod list;
mod search;
mod sound;
mod spot;
mod trie;

use std::collections::HashSet;

pub(crate) use list::parse_hotwords;
use list::split_weight;
use spot::Spotter;
pub(crate) use trie::State as HotwordMatch;
use trie::{Trie, fold};

use super::lattice::Slot;
use super::scores::Candidate;
use super::vocabulary::{Vocabulary, WORD_MARK};
use crate::Segment;

/// A list in another script than the model's would otherwise fill the log.
const MAX_NAMED: usize = 10;
/// A bonus makes up for a model's surprise at a rare word. At a common one it has little, and would be misled.
const COMMON_WEIGHT: f32 = 0.75;
/// Past this many phrases that weight falls, until among a thousand a common word is no likelier than if unlisted.
const LONG_LIST: f32 = 200.0;

pub(crate) struct Hotwords {
    trie: Trie,
    spotter: Spotter,
    phrases: Vec<String>,
    /// The phrases that no sequence of the model's pieces writes, in any letter case.
    unspellable: Vec<String>,
}

impl Hotwords {
    pub(crate) fn new(vocabulary: &Vocabulary, entries: &[String]) -> Self {
        let pieces = Pieces::of(vocabulary);
        let writes = |kind: fn(char) -> bool| vocabulary.ids().any(|id| vocabulary.text(id).contains(kind));
        let letter_case = match (writes(char::is_uppercase), writes(char::is_lowercase)) {
            (true, false) => str::to_uppercase,
            (false, true) => str::to_lowercase,
            _ => str::to_owned,
        };
        let can_spell = |phrase: &str| phrase.split_whitespace().all(|word| pieces.can_spell(word));
        Self::of_weighed(entries, |phrase| can_spell(phrase).then_some(1.0), letter_case)
    }

    /// For a language model over bytes, which can spell anything. `is_common` tells the phrases that it knows well.
    pub(crate) fn of_any_spelling(entries: &[String], is_common: impl Fn(&str) -> bool) -> Self {
        let common = COMMON_WEIGHT * (LONG_LIST / entries.len() as f32).sqrt().min(1.0);
        Self::of_weighed(entries, |phrase| Some(if is_common(phrase) { common } else { 1.0 }), str::to_owned)
    }

    /// `weigh` gives the model's own factor for a phrase, or `None` if it cannot spell that.
    fn of_weighed(entries: &[String], weigh: impl Fn(&str) -> Option<f32>, letter_case: fn(&str) -> String) -> Self {
        let (mut usable, mut unspellable) = (Vec::new(), Vec::new());
        for (phrase, weight) in entries.iter().map(|entry| split_weight(entry)).filter(|own| !own.0.is_empty()) {
            match weigh(phrase) {
                Some(factor) => usable.push((phrase, factor * weight.unwrap_or(1.0))),
                None => unspellable.push(phrase.into()),
            }
        }
        Self {
            trie: Trie::new(&usable),
            spotter: Spotter::new(&usable, letter_case),
            phrases: usable.iter().filter(|(_, weight)| *weight > 0.0).map(|&(phrase, _)| phrase.into()).collect(),
            unspellable,
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let named = self.unspellable.iter().take(MAX_NAMED);
        let named =
            named.map(|phrase| format!("the model's vocabulary cannot spell the hotword {phrase:?}; it is left out"));
        let others = self.unspellable.len().saturating_sub(MAX_NAMED);
        named.chain((others > 0).then(|| format!("nor can it spell {others} more"))).collect()
    }

    /// Those that are favoured, without their weights.
    pub(crate) fn phrases(&self) -> &[String] {
        &self.phrases
    }

    /// The match after `text`, and the bonus of the phrases that it completes.
    pub(crate) fn advance(&self, before: HotwordMatch, text: &str) -> (HotwordMatch, f32) {
        self.trie.advance(before, text)
    }

    /// Whether `text` completes the phrase under way, or at least keeps to it.
    pub(crate) fn keeps_to_phrase(&self, before: HotwordMatch, text: &str) -> bool {
        self.trie.keeps_to_phrase(before, text)
    }

    /// The bonus that a phrase under way would earn with its letters so far.
    pub(crate) fn promise(&self, state: HotwordMatch) -> f32 {
        self.trie.promise(state)
    }

    /// The most that any phrase can earn.
    pub(crate) fn largest_bonus(&self) -> f32 {
        self.trie.largest_bonus
    }

    /// Chooses one of each row's candidates.
    pub(super) fn search<'a>(
        &self,
        rows: impl Iterator<Item = &'a [Candidate]>,
        vocabulary: &Vocabulary,
    ) -> Vec<Candidate> {
        search::best_path(rows, &self.trie, vocabulary)
    }

    /// Writes phrases in place of words that sound like them. `slots` are the segment's own.
    pub(crate) fn spot(&self, segment: &mut Segment, slots: &[Slot]) {
        self.spotter.correct(segment, slots);
    }
}

/// A vocabulary's pieces without letter case or word marks.
struct Pieces {
    texts: HashSet<String>,
    longest_bytes: usize,
}

impl Pieces {
    fn of(vocabulary: &Vocabulary) -> Self {
        let text = |id| fold(vocabulary.text(id).trim_start_matches(WORD_MARK)).collect();
        let texts: HashSet<String> = vocabulary.ids().map(text).collect();
        Self { longest_bytes: texts.iter().map(String::len).max().unwrap_or(0), texts }
    }

    fn can_spell(&self, word: &str) -> bool {
        let word: String = fold(word).collect();
        let mut reached = vec![true];
        for end in 1..=word.len() {
            let mut starts = (end.saturating_sub(self.longest_bytes)..end).rev();
            let is_piece = |start: usize| word.get(start..end).is_some_and(|piece| self.texts.contains(piece));
            reached.push(starts.any(|start| reached[start] && is_piece(start)));
        }
        reached[word.len()]
    }
}
