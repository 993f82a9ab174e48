//! Phrases to favour. `list` reads them, `trie` matches them letter by letter, and `search` weighs them against
//! the audio.

mod list;
mod search;
mod trie;

use std::collections::HashSet;

pub(crate) use list::parse_hotwords;
use list::split_weight;
pub(crate) use trie::State as HotwordMatch;
use trie::{Trie, fold};

use super::scores::Candidate;
use super::vocabulary::{Vocabulary, WORD_MARK};

/// A list in another script than the model's would otherwise fill the log.
const MOST_NAMED: usize = 10;

pub(crate) struct Hotwords {
    trie: Trie,
    phrases: Vec<String>,
    /// The phrases that no sequence of the model's pieces writes, in any letter case.
    unspellable: Vec<String>,
}

impl Hotwords {
    pub(crate) fn new(vocabulary: &Vocabulary, entries: &[String]) -> Self {
        let pieces = Pieces::of(vocabulary);
        Self::of_spellable(entries, |word| pieces.can_spell(word))
    }

    /// For a vocabulary of bytes.
    pub(crate) fn of_any_spelling(entries: &[String]) -> Self {
        Self::of_spellable(entries, |_| true)
    }

    fn of_spellable(entries: &[String], can_spell: impl Fn(&str) -> bool) -> Self {
        let weighted = entries.iter().map(|entry| split_weight(entry)).filter(|(phrase, _)| !phrase.is_empty());
        let weighted = weighted.map(|(phrase, weight)| (phrase, weight.unwrap_or(1.0)));
        let (usable, unspellable): (Vec<_>, Vec<_>) =
            weighted.partition(|(phrase, _)| phrase.split_whitespace().all(&can_spell));
        Self {
            trie: Trie::new(&usable),
            phrases: usable.iter().filter(|(_, weight)| *weight > 0.0).map(|&(phrase, _)| phrase.into()).collect(),
            unspellable: unspellable.into_iter().map(|(phrase, _)| phrase.into()).collect(),
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let named = self.unspellable.iter().take(MOST_NAMED);
        let named =
            named.map(|phrase| format!("the model's vocabulary cannot spell the hotword {phrase:?}; it is left out"));
        let others = self.unspellable.len().saturating_sub(MOST_NAMED);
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

    /// The bonus that a phrase under way would earn with its letters so far.
    pub(crate) fn promise(&self, state: HotwordMatch) -> f32 {
        self.trie.promise(state)
    }

    /// Chooses one of each row's candidates.
    pub(super) fn search<'a>(
        &self,
        rows: impl Iterator<Item = &'a [Candidate]>,
        vocabulary: &Vocabulary,
    ) -> Vec<Candidate> {
        search::best_path(rows, &self.trie, vocabulary)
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
