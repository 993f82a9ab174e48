//! Beam search over the decoder's best tokens. A beam of one is greedy.

use super::attention::Attention;
use super::network::TokenClass;
use super::tokenizer::{Tokenizer, take_text};
use crate::decode::{Candidate, HotwordMatch, Hotwords};

/// Fewer copies of something are never a loop.
const LOOP_COPIES: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub beam: usize,
    pub min_tokens: usize,
    pub max_tokens: usize,
    /// Copies that make up this many tokens are a loop.
    pub loop_tokens: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    EndToken,
    /// Only the first copy is kept.
    Loop,
    /// No more tokens were allowed.
    Length,
}

/// What a search found.
pub(super) struct Text {
    /// With the end token, if the text came to one.
    pub tokens: Vec<Written>,
    pub ending: Ending,
    /// What its hotwords earned.
    pub bonus: f32,
}

impl Text {
    pub(super) fn mean_log_probability(&self) -> f32 {
        self.tokens.iter().map(|token| token.log_probability).sum::<f32>() / self.tokens.len() as f32
    }
}

#[derive(Clone)]
pub(super) struct Written {
    pub id: u32,
    pub log_probability: f32,
    pub attention: Attention,
}

/// What a step says of one hypothesis.
pub(super) struct Offer<'a> {
    pub candidates: &'a [Candidate],
    pub attention: Attention,
}

#[derive(Clone, Default)]
struct Path {
    tokens: Vec<Written>,
    /// The text cache's rows, up to the one for the token that is fed next.
    past: Vec<u32>,
    tail: Tail,
}

/// All that the next token's score depends on.
#[derive(Clone, Default)]
struct Tail {
    log_probability: f32,
    /// That, and what hotwords have earned.
    score: f32,
    hotword: HotwordMatch,
    unfinished_character: Vec<u8>,
}

pub(super) struct Beam {
    limits: Limits,
    /// The token classes of the scripts that may not be written.
    foreign_scripts: u32,
    /// The first row of each lane. A path writes to the lane of its rank, and reads its past wherever that lies.
    lanes: Vec<u32>,
    last_opening_token: u32,
    open: Vec<Path>,
    ended: Vec<Path>,
}

impl Beam {
    /// The first lane holds the `opening`, whose last token is yet to be fed.
    pub(super) fn new(opening: &[u32], lanes: Vec<u32>, limits: Limits, foreign_scripts: u32) -> Self {
        let root = Path { past: (lanes[0]..).take(opening.len()).collect(), ..Path::default() };
        Self {
            limits,
            foreign_scripts,
            lanes,
            last_opening_token: opening[opening.len() - 1],
            open: vec![root],
            ended: Vec::new(),
        }
    }

    /// Each open path's next token to feed, and its rows.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (u32, &[u32])> {
        self.open
            .iter()
            .map(|path| (path.tokens.last().map_or(self.last_opening_token, |last| last.id), &path.past[..]))
    }

    /// Of each open path's last `count` tokens.
    pub(super) fn latest_attention(&self, count: usize) -> impl Iterator<Item = &Attention> {
        self.open.iter().flat_map(move |path| path.tokens.iter().rev().take(count)).map(|token| &token.attention)
    }

    /// The most steps that it may still take.
    pub(super) fn steps_left(&self) -> usize {
        self.limits.max_tokens - self.open[0].tokens.len()
    }

    /// For the step that is so many `ahead` of the next.
    pub(super) fn forbidden(&self, ahead: usize) -> u32 {
        let written = self.open[0].tokens.len() + ahead;
        let first = if written == 0 { TokenClass::NOT_FIRST } else { 0 };
        TokenClass::SUPPRESSED
            | self.foreign_scripts
            | first
            | if written < self.limits.min_tokens { TokenClass::END } else { 0 }
    }

    /// Extends the paths, and gives the best once the search is over.
    pub(super) fn advance(
        &mut self,
        offers: &[Offer],
        tokenizer: &Tokenizer,
        hotwords: Option<&Hotwords>,
    ) -> Option<Text> {
        let mut extensions = Vec::new();
        for (parent, (path, offer)) in self.open.iter().zip(offers).enumerate() {
            for &candidate in offer.candidates.iter().filter(|candidate| candidate.log_probability.is_finite()) {
                let tail = path.tail.after(candidate, tokenizer, hotwords);
                let outlook = tail.score + hotwords.map_or(0.0, |hotwords| hotwords.promise(tail.hotword));
                extensions.push((outlook, parent, candidate, tail));
            }
        }
        extensions.sort_by(|left, right| right.0.total_cmp(&left.0));
        // Paths that skip a word reach a hotword's bonus a step sooner, and must not crowd out the likeliest.
        let likelihood = |rank: &usize| extensions[*rank].3.log_probability;
        let likeliest =
            (0..extensions.len()).rev().max_by(|left, right| likelihood(left).total_cmp(&likelihood(right)));
        if let Some(rank @ 2..) = likeliest {
            extensions[1..=rank].rotate_right(1);
        }
        let leader_ends = extensions[0].2.id == tokenizer.end;
        let mut parents = std::mem::take(&mut self.open);
        for (_, parent, Candidate { id, log_probability }, tail) in extensions {
            let Some(lane) = self.lanes.get(self.open.len()) else { break };
            let is_only_heir = offers[parent].candidates.len() == 1;
            let mut path = if is_only_heir { std::mem::take(&mut parents[parent]) } else { parents[parent].clone() };
            path.tokens.push(Written { id, log_probability, attention: offers[parent].attention.clone() });
            path.past.push(lane + path.past.len() as u32);
            if id == tokenizer.end { &mut self.ended } else { &mut self.open }.push(Path { tail, ..path });
        }
        if leader_ends {
            // By the mean, or the shortest text would win.
            let mean = |path: &Path| path.tail.score / path.tokens.len() as f32;
            let best = self.ended.drain(..).max_by(|left, right| mean(left).total_cmp(&mean(right)));
            return best.map(|best| best.into_text(Ending::EndToken));
        }
        let leader = &mut self.open[0];
        if let Some(repeated) = repeated_tail(&leader.tokens, self.limits.loop_tokens) {
            leader.tokens.truncate(leader.tokens.len() - repeated);
            return Some(std::mem::take(leader).into_text(Ending::Loop));
        }
        (leader.tokens.len() >= self.limits.max_tokens).then(|| std::mem::take(leader).into_text(Ending::Length))
    }
}

impl Path {
    fn into_text(self, ending: Ending) -> Text {
        Text { tokens: self.tokens, ending, bonus: self.tail.score - self.tail.log_probability }
    }
}

impl Tail {
    fn after(&self, candidate: Candidate, tokenizer: &Tokenizer, hotwords: Option<&Hotwords>) -> Self {
        let mut next = self.clone();
        next.log_probability += candidate.log_probability;
        next.score += candidate.log_probability;
        if let Some(hotwords) = hotwords {
            let bytes = if candidate.id == tokenizer.end { b" " } else { tokenizer.bytes(candidate.id) };
            next.unfinished_character.extend(bytes);
            let (hotword, earned) = hotwords.advance(self.hotword, &take_text(&mut next.unfinished_character));
            (next.hotword, next.score) = (hotword, next.score + earned);
        }
        next
    }
}

/// If the text ends in a loop, the tokens after its first copy.
fn repeated_tail(tokens: &[Written], loop_tokens: usize) -> Option<usize> {
    (1..=tokens.len() / LOOP_COPIES).find_map(|period| {
        let pairs = tokens.iter().rev().zip(tokens.iter().rev().skip(period));
        let repeated = pairs.take_while(|(later, earlier)| later.id == earlier.id).count();
        (period + repeated >= loop_tokens.max(LOOP_COPIES * period)).then_some(repeated)
    })
}
