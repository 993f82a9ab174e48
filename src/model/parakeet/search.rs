//! A beam search in which a completed hotword earns a bonus.
//!
//! A hypothesis may stray from the best token only to spell a phrase. It pays each token's surprise until the phrase is
//! complete, and ends if it leaves that. So text in which no phrase is completed is exactly the greedy text.

use anyhow::Result;

use super::network::Parakeet;
use crate::decode::{Candidate, HotwordMatch, Hotwords, Scores, Token, WORD_MARK};
use crate::graph::{Activation, Builder, Choice, Job, MAX_CANDIDATES, Mask, Runner};

const BEAM_WIDTH: usize = 8;

#[derive(Clone)]
struct Hypothesis {
    state: Vec<f32>,
    tokens: Vec<Token>,
    matched: HotwordMatch,
    /// The bonuses that it has earned, less what it has paid.
    score: f32,
    /// Whether it has strayed for a phrase that is not complete yet.
    is_astray: bool,
}

struct Search<'a> {
    model: &'a Parakeet,
    hotwords: &'a Hotwords,
    first_row: f32,
    /// The first is the best that is not astray. Empty once a result was not finite.
    beam: Vec<Hypothesis>,
}

/// Takes each sequence from its first state to its tokens. Their steps are batched.
pub(super) fn with_hotwords<'a>(
    model: &'a Parakeet,
    runner: &dyn Runner,
    encoded: &[f32],
    starts: impl Iterator<Item = (Vec<f32>, &'a Hotwords)>,
) -> Result<Vec<Option<Vec<Token>>>> {
    let mut searches = Vec::from_iter(starts.map(|(state, hotwords)| Search {
        model,
        hotwords,
        first_row: model.transducer.cursor(&state).row,
        beam: vec![Hypothesis {
            state,
            tokens: Vec::new(),
            matched: HotwordMatch::default(),
            score: 0.0,
            is_astray: false,
        }],
    }));
    loop {
        let due = Vec::from_iter(searches.iter_mut().map(Search::take_hindmost));
        if due.iter().all(Vec::is_empty) {
            return Ok(searches.into_iter().map(|search| Some(search.beam.into_iter().next()?.tokens)).collect());
        }
        let [states, best, durations] = step(model, runner, due.iter().flatten().map(|own| &own.state[..]).collect())?;
        let rows = due.iter().map(Vec::len).sum::<usize>();
        let scores = Scores::new(&best, best.len() / rows);
        let mut results =
            states.chunks(states.len() / rows).zip(scores.each_row()).zip(durations.chunks(durations.len() / rows));
        for (search, due) in searches.iter_mut().zip(due) {
            let mut is_finite = true;
            for (hypothesis, ((state, candidates), durations)) in due.into_iter().zip(&mut results) {
                is_finite &= durations.iter().chain([&candidates[0].log_probability]).all(|value| value.is_finite());
                search.extend(&Hypothesis { state: state.to_vec(), ..hypothesis }, candidates, durations, encoded);
            }
            search.prune();
            search.beam.retain(|_| is_finite);
        }
    }
}

/// Gives the new states, their best tokens and the logits of their durations.
fn step(model: &Parakeet, runner: &dyn Runner, states: Vec<&[f32]>) -> Result<[Vec<f32>; 3]> {
    let mut builder = Builder::new(&model.weights);
    let [state, forbidden] =
        [model.transducer.state_columns(), 1].map(|columns| builder.input([states.len()], columns));
    let (state, hidden) = model.predict(&mut builder, state);
    let durations = builder.linear(hidden, model.duration_head, Activation::None);
    let mask = Mask { classes: model.token_classes, forbidden };
    let best = builder.head(hidden, model.token_head, MAX_CANDIDATES, Some(mask));
    let forbidden = Vec::from_iter(states.iter().map(|state| model.transducer.cursor(state).forbidden));
    let results = runner
        .run_step(&Job::whole(&builder.finish(&[state, best, durations]), vec![states, vec![&forbidden]]), &|| {})?;
    Ok(results.try_into().expect("the graph has three outputs"))
}

impl Hypothesis {
    /// `None` if it may not write this. It `strays` with any token but the best.
    fn after(&self, text: &str, surprise: f32, strays: bool, hotwords: &Hotwords) -> Option<Self> {
        let ((matched, earned), promised) = (hotwords.advance(self.matched, text), hotwords.promise(self.matched));
        let spells = earned + hotwords.promise(matched) > promised || text.is_empty() && promised > 0.0;
        let is_worthwhile = !strays || spells && surprise < hotwords.largest_bonus();
        if !is_worthwhile || self.is_astray && !hotwords.keeps_to_phrase(self.matched, text) {
            return None;
        }
        // A token that opens a word completes the phrase before it.
        let is_astray = if earned > 0.0 { strays && text.starts_with(WORD_MARK) } else { strays || self.is_astray };
        let score = self.score + earned - if strays || is_astray { surprise } else { 0.0 };
        Some(Self { matched, score, is_astray, ..self.clone() })
    }
}

impl Search<'_> {
    /// Those that have come least far, so that hypotheses are compared on the same audio.
    fn take_hindmost(&mut self) -> Vec<Hypothesis> {
        let rows_left = |own: &Hypothesis| self.model.transducer.cursor(&own.state).rows_left;
        let most = self.beam.iter().map(rows_left).fold(1.0, f32::max);
        self.beam.extract_if(.., |own| rows_left(own) == most).collect()
    }

    fn extend(&mut self, parent: &Hypothesis, candidates: &[Candidate], durations: &[f32], encoded: &[f32]) {
        let (Self { model, hotwords, .. }, transducer) = (&*self, self.model.transducer);
        let (model, hotwords) = (*model, *hotwords);
        let best = (0..transducer.durations).rev().max_by(|&left, &right| durations[left].total_cmp(&durations[right]));
        let duration = best.expect("there are durations");
        let choices = if transducer.cursor(&parent.state).has_row > 0.0 { candidates.len() } else { 0 };
        let hears_nothing = candidates[0].id as usize == transducer.blank;
        for (rank, &Candidate { id, log_probability }) in candidates.iter().enumerate().take(choices.max(1)) {
            let text = if choices > 0 { model.vocabulary.text(id) } else { "" };
            // A phrase may respell words, but not add any: in unclear speech, one would follow the other for its bonus.
            if rank > 0 && hears_nothing && text.starts_with(WORD_MARK) {
                continue;
            }
            let Some(mut child) = parent.after(text, -log_probability, rank > 0, hotwords) else { continue };
            let choice = Choice { token: id as usize, log_probability, duration };
            transducer.advance(&model.weights, encoded, (&mut child.state, 0), |_| choice);
            child.tokens.extend(model.token(&transducer.log(&child.state)[0], self.first_row));
            if transducer.cursor(&child.state).rows_left == 0.0 {
                let earned = hotwords.advance(std::mem::take(&mut child.matched), " ").1;
                child.score += earned;
                child.is_astray &= earned == 0.0;
            }
            self.beam.push(child);
        }
    }

    /// The best that is not astray always stays. Any other must have a phrase under way.
    fn prune(&mut self) {
        self.beam.sort_by(|left, right| left.is_astray.cmp(&right.is_astray).then(right.score.total_cmp(&left.score)));
        let Some(least) = self.beam.first().map(|best| best.score - self.hotwords.largest_bonus()) else { return };
        let (mut others, promise) = (self.beam.split_off(1), |own: &Hypothesis| self.hotwords.promise(own.matched));
        others.retain(|own| promise(own) > 0.0 && own.score > least);
        others.sort_by(|left, right| (right.score + promise(right)).total_cmp(&(left.score + promise(left))));
        let place = |own: &Hypothesis| {
            (own.matched, self.model.transducer.cursor(&own.state).row, own.tokens.last().map(|token| token.id))
        };
        for other in others {
            if self.beam.len() < BEAM_WIDTH && self.beam.iter().all(|kept| place(kept) != place(&other)) {
                self.beam.push(other);
            }
        }
    }
}
