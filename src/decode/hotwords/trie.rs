//! Finds phrases in text as it grows, with an Aho-Corasick trie of letters, so that any tokenisation matches.
//!
//! Phrases and text become the same symbols: lower-case letters, with one `BREAK` around each word. A punctuation
//! mark is a word by itself, and so is each character of Korean or of a script without spaces. A phrase opens and closes
//! with a break, so "cat" is not found in "scatter", while 猫 is found anywhere.

use std::collections::HashMap;

use crate::decode::vocabulary::WORD_MARK;
use crate::decode::words::letters;
use crate::text::script::{Script, needs_dictionary};

/// What a phrase earns for each letter, in nats: a longer one is less likely to fit the audio by chance.
const LETTER_BONUS: f32 = 1.0;
const MAX_BONUS: f32 = 10.0;
/// A weight multiplies its phrase's bonus. Beyond this, a phrase would win wherever the model offers its pieces.
const MAX_WEIGHT: f32 = 5.0;
/// The longer a list, the less likely each of its phrases: all lose this times the logarithm of their number.
const CROWD_DISCOUNT: f32 = 0.5;
const BREAK: char = ' ';

/// The longest start of a phrase that the text ends with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct State(u32);

impl State {
    /// Where a segment's text begins: after a break.
    pub(super) const START: Self = Self(1);
}

impl Default for State {
    fn default() -> Self {
        Self::START
    }
}

const ROOT: State = State(0);

pub(super) struct Trie {
    /// The most that any phrase can earn.
    pub largest_bonus: f32,
    nodes: Vec<Node>,
    children: HashMap<(State, char), State>,
}

#[derive(Clone, Copy)]
struct Node {
    symbol: char,
    /// The longest proper suffix that also starts a phrase.
    fallback: State,
    /// What the letters so far would earn.
    promise: f32,
    /// What the longest phrase that ends here earns.
    bonus: f32,
}

/// The most that text adds to a phrase's bonus.
pub(super) fn worth(text: &str) -> f32 {
    (LETTER_BONUS * letters(text) as f32).min(MAX_BONUS)
}

/// What a phrase earns in a list of `count`.
pub(super) fn bonus(phrase: &str, weight: f32, count: usize) -> f32 {
    (weight.clamp(0.0, MAX_WEIGHT) * worth(phrase) - CROWD_DISCOUNT * (count as f32).ln()).max(0.0)
}

pub(super) fn fold(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase).map(|character| if character == '’' { '\'' } else { character })
}

/// Breaks may repeat.
fn symbols(text: &str) -> impl Iterator<Item = char> {
    fold(text).flat_map(|character| {
        let symbol = if character == WORD_MARK || character.is_whitespace() { BREAK } else { character };
        let alone = Script::of(symbol) != Script::Other || needs_dictionary(symbol) || symbol.is_ascii_punctuation();
        let edge = alone.then_some(BREAK);
        edge.into_iter().chain([symbol]).chain(edge)
    })
}

impl Trie {
    /// Each phrase comes with its weight.
    pub(super) fn new(phrases: &[(&str, f32)]) -> Self {
        let root = Node { symbol: '\0', fallback: ROOT, promise: 0.0, bonus: 0.0 };
        let nodes = vec![root, Node { symbol: BREAK, ..root }];
        let mut trie =
            Self { largest_bonus: MAX_BONUS, nodes, children: HashMap::from([((ROOT, BREAK), State::START)]) };
        let mut links = Vec::new();
        for &(phrase, weight) in phrases {
            let weight = weight.clamp(0.0, MAX_WEIGHT);
            trie.largest_bonus = trie.largest_bonus.max(weight * MAX_BONUS);
            let (mut state, mut depth, mut worth_so_far) = (State::START, 0, 0.0);
            for symbol in symbols(phrase).chain([BREAK]) {
                let parent = trie.node(state);
                if symbol == BREAK && parent.symbol == BREAK {
                    continue;
                }
                depth += 1;
                state = *trie.children.entry((state, symbol)).or_insert_with(|| {
                    links.push((depth, state, trie.nodes.len()));
                    trie.nodes.push(Node { symbol, ..root });
                    State(trie.nodes.len() as u32 - 1)
                });
                worth_so_far = MAX_BONUS.min(worth_so_far + worth(symbol.encode_utf8(&mut [0; 4])));
                let node = &mut trie.nodes[state.0 as usize];
                node.promise = node.promise.max(weight * worth_so_far);
            }
            trie.nodes[state.0 as usize].bonus = bonus(phrase, weight, phrases.len());
        }
        // A node's fallback is found from those of shallower nodes.
        links.sort_by_key(|&(depth, ..)| depth);
        for (_, parent, child) in links {
            let fallback = trie.follow(trie.node(parent).fallback, trie.nodes[child].symbol);
            let bonus = trie.nodes[child].bonus.max(trie.node(fallback).bonus);
            trie.nodes[child] = Node { fallback, bonus, ..trie.nodes[child] };
        }
        trie
    }

    /// The state after `text`, and the bonus of the phrases that it completes.
    pub(super) fn advance(&self, mut state: State, text: &str) -> (State, f32) {
        let mut earned = 0.0;
        for symbol in symbols(text) {
            if symbol != BREAK || self.node(state).symbol != BREAK {
                state = self.follow(state, symbol);
                earned += self.node(state).bonus;
            }
        }
        (state, earned)
    }

    /// Whether `text` completes the phrase under way, or at least keeps to it.
    pub(super) fn keeps_to_phrase(&self, mut state: State, text: &str) -> bool {
        for symbol in symbols(text) {
            if symbol != BREAK || self.node(state).symbol != BREAK {
                let Some(&child) = self.children.get(&(state, symbol)) else { return false };
                if self.node(child).bonus > 0.0 {
                    return true;
                }
                state = child;
            }
        }
        true
    }

    /// What the end of the text completes.
    pub(super) fn closing_bonus(&self, state: State) -> f32 {
        self.advance(state, " ").1
    }

    /// The bonus that the phrase under way has not been paid yet.
    pub(super) fn promise(&self, state: State) -> f32 {
        let node = self.node(state);
        node.promise - node.bonus
    }

    fn follow(&self, mut state: State, symbol: char) -> State {
        loop {
            match self.children.get(&(state, symbol)) {
                Some(&child) => return child,
                None if state == ROOT => return ROOT,
                None => state = self.node(state).fallback,
            }
        }
    }

    fn node(&self, state: State) -> Node {
        self.nodes[state.0 as usize]
    }
}
