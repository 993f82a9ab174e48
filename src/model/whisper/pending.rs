//! A window on its way to text. It takes one pass, unless that leaves sound out: then parts of it go through again.
//!
//! A part's new text replaces its old one or is thrown away, and parts meet only at pauses, so nothing is written twice.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::hallucination::{self, Credibility};
use super::languages::Prior;
use super::mel::WINDOW_FRAMES;
use super::network::Whisper;
use super::pass::{Hypothesis, Outcome, Pass};
use super::search::{Ending, Limits};
use super::segments::{self, Passage};
use super::settings::Settings;
use super::words::{self, PlacedWord};
use super::{coverage, warnings};
use crate::decode::words::letters;
use crate::model::network::{Request, Response};
use crate::model::recognizer::{Decoded, Decoding, EarlierSpeech, Step};
use crate::model::window::Window;

/// Repeated tokens that are taken for a loop. A part of up to `SHORT_PART` frames may have one for every few frames,
/// which lets speech that really repeats through.
const LOOP_TOKENS: usize = 24;
const SHORT_PART: usize = 400;
const FRAMES_PER_REPEATED_TOKEN: usize = 5;
/// Fewer frames are not halved for a gap, unless they have a pause.
const LONG_PART: usize = 1000;
/// Letters. Fewer are another spelling of the same speech.
const MIN_GAIN: usize = 4;

/// Frames of the window that are to go through a pass.
#[derive(Clone)]
struct Part {
    frames: Range<usize>,
    prior: Prior,
    /// Its phrases, if they may still turn out to be in different languages.
    phrases: Vec<Range<usize>>,
    is_unsteered: bool,
}

enum Task {
    Decode(Part),
    /// Compares the earlier words of some frames with those that the tasks above it have found.
    Choose {
        draft: Passage,
        is_unfinished: bool,
    },
}

pub(super) struct Pending<'a> {
    model: &'a Whisper,
    settings: &'a Arc<Settings>,
    unsteered: Option<&'a Arc<Settings>>,
    window: Window,
    /// A stack, whose top is in flight.
    tasks: Vec<Task>,
    passages: Vec<Passage>,
    /// Frames whose text was thrown away or cut off.
    dropped: Vec<Range<usize>>,
    /// Frames whose gap closed in a further pass that found no more text.
    verified: Vec<Range<usize>>,
    knows_earlier_speech: bool,
}

impl Decoding for Pending<'_> {
    fn resume(&mut self, response: Response) -> Result<Step> {
        let Some(Task::Decode(part)) = self.tasks.pop() else { unreachable!("a part is in flight") };
        match response.into_content() {
            Outcome::Mixed { overall, are_foreign } => self.divide_by_language(&part, overall, &are_foreign),
            Outcome::Decoded(hypothesis) => self.judge(part, hypothesis),
            Outcome::Detected { .. } => unreachable!("a part may have any number of tokens"),
        }
        let is_choice = |task: &mut Task| matches!(task, Task::Choose { .. });
        while let Some(Task::Choose { draft, is_unfinished }) = self.tasks.pop_if(is_choice) {
            self.choose(draft, is_unfinished);
        }
        if !self.tasks.is_empty() {
            return Ok(Step::Again(self.request(Vec::new())));
        }
        let Self { model, settings, window, passages, dropped, verified, .. } = self;
        let mut warnings = warnings::of_missing_text(&words_of(passages.iter()), dropped, verified, window);
        warnings.extend(passages.iter().filter_map(|passage| warnings::of_language(passage, window, settings, model)));
        let segments = segments::build(passages, window, settings, &model.tokenizer);
        Ok(Step::Done(Decoded { segments, lattice: Vec::new(), warnings }))
    }

    /// Windows are decoded side by side, so the languages of the earlier ones come too late for the first pass.
    fn review(&mut self, mut decoded: Decoded, earlier: &mut EarlierSpeech) -> Step {
        let EarlierSpeech { languages: earlier, chinese } = earlier;
        let (codes, total) = (&self.model.tokenizer.languages, earlier.values().sum::<f64>());
        let share = |(language, code)| Some((language, (earlier.get(code)? / total) as f32));
        let prior: Prior = codes.iter().enumerate().filter_map(share).collect();
        let changes = |Passage { language, frames, .. }: &Passage| {
            let Some(verdict) = language.as_ref().filter(|_| !prior.is_empty()) else { return false };
            let best = self.settings.languages.choose(&verdict.probabilities, frames.len(), &prior);
            best.is_some_and(|best| best != verdict.chosen && earlier.contains_key(&codes[best]))
        };
        if !self.knows_earlier_speech && self.passages.iter().any(changes) {
            self.knows_earlier_speech = true;
            return Step::Again(self.begin(prior, Vec::new()));
        }
        for segment in decoded.segments.iter().filter(|segment| segment.end > segment.start) {
            *earlier.entry(segment.language.clone().unwrap_or_default()).or_default() += segment.end - segment.start;
        }
        if self.settings.leaves_chinese_open() {
            chinese.unify(&mut decoded.segments);
        }
        Step::Done(decoded)
    }
}

impl<'a> Pending<'a> {
    pub(super) fn new(
        model: &'a Whisper,
        settings: &'a Arc<Settings>,
        unsteered: Option<&'a Arc<Settings>>,
        window: Window,
    ) -> Self {
        let (tasks, passages, dropped, verified) = Default::default();
        Self { model, settings, unsteered, window, tasks, passages, dropped, verified, knows_earlier_speech: false }
    }

    pub(super) fn begin(&mut self, prior: Prior, buffer: Vec<f32>) -> Arc<Request> {
        let frames = 0..self.window.frames();
        (self.passages, self.dropped, self.verified) = Default::default();
        self.tasks = vec![Task::Decode(Part { phrases: self.phrases(&frames), frames, prior, is_unsteered: false })];
        self.request(buffer)
    }

    fn phrases(&self, frames: &Range<usize>) -> Vec<Range<usize>> {
        let phrases = self.settings.languages.leave_a_choice().then(|| self.window.phrases(frames));
        phrases.filter(|phrases| phrases.len() > 1).unwrap_or_default()
    }

    fn request(&self, buffer: Vec<f32>) -> Arc<Request> {
        let Some(Task::Decode(Part { frames, prior, phrases, is_unsteered })) = self.tasks.last() else {
            unreachable!("a part is next")
        };
        let settings = self.unsteered.filter(|_| *is_unsteered).unwrap_or(self.settings);
        let may_repeat = if frames.len() > SHORT_PART { 0 } else { frames.len() / FRAMES_PER_REPEATED_TOKEN };
        let loop_tokens = LOOP_TOKENS.max(may_repeat);
        let pass = Pass {
            features: self.model.mel.compute(self.window.samples(frames), WINDOW_FRAMES, buffer),
            audio_frames: frames.len(),
            phrases: phrases.iter().map(|phrase| phrase.start - frames.start..phrase.end - frames.start).collect(),
            prior: prior.clone(),
            limits: Limits { beam: settings.beam, min_tokens: 0, max_tokens: usize::MAX, loop_tokens },
            falls_back: true,
            settings: settings.clone(),
        };
        pass.into_request(self.model)
    }

    /// Whisper would translate or skip all but one language. Each run of phrases is detected anew, by itself.
    fn divide_by_language(&mut self, part: &Part, overall: usize, are_foreign: &[bool]) {
        let phrases: Vec<_> = part.phrases.iter().zip(are_foreign).collect();
        for run in phrases.chunk_by(|before, after| before.1 == after.1).rev() {
            let frames = run[0].0.start..run[run.len() - 1].0.end;
            self.tasks
                .push(Task::Decode(Part { phrases: self.phrases(&frames), ..part.portion(frames, Some(overall)) }));
        }
    }

    fn judge(&mut self, part: Part, hypothesis: Hypothesis) {
        let (frames, ending) = (&part.frames, hypothesis.text.ending);
        let mut words = words::place(&hypothesis, &self.model.tokenizer, &self.window, frames);
        let credibility =
            hallucination::assess(&hypothesis, &words, &self.window, frames, self.settings.is_language_named);
        let is_faulty = credibility != Credibility::Sound || ending == Ending::Loop;
        if is_faulty && self.unsteered.is_some() && !part.is_unsteered {
            return self.tasks.push(Task::Decode(Part { is_unsteered: true, ..part }));
        }
        if credibility != Credibility::Sound {
            self.dropped.extend((!std::mem::take(&mut words).is_empty()).then(|| frames.clone()));
        }
        let mut gaps = self.gaps(&Vec::from_iter(&words), frames);
        if ending != Ending::EndToken {
            let rest = words.last().map_or(frames.start, |word| word.frames.end).min(frames.end - 1)..frames.end;
            self.dropped.push(rest.clone());
            gaps.push(rest);
        }
        let Hypothesis { language, no_speech_probability, .. } = hypothesis;
        let mut passage = Passage { frames: frames.clone(), language, no_speech_probability, words };
        if credibility != Credibility::NoSpeech {
            for range in coverage::widen(&gaps, &passage.words, &self.window, frames).into_iter().rev() {
                self.decode_again(range, &part, &mut passage, ending);
            }
        }
        self.passages.extend(Some(passage).filter(|passage| !passage.words.is_empty()));
    }

    /// Much the same audio would give the same text, so most of a part is decoded in two halves.
    fn decode_again(&mut self, range: Range<usize>, part: &Part, passage: &mut Passage, ending: Ending) {
        let is_unfinished = ending != Ending::EndToken && range.end == part.frames.end;
        let is_long = range.len() > if is_unfinished { SHORT_PART } else { LONG_PART };
        // A scrap of sound by itself invites a hallucination.
        let is_divisible = is_long || range.len() > SHORT_PART && (self.window.is_voice || !passage.words.is_empty());
        let cut = (is_divisible && 4 * range.len() > 3 * part.frames.len()).then(|| {
            let pause = coverage::central_pause(&passage.words, &self.window, &range);
            pause.or_else(|| is_long.then(|| self.window.quiet_middle(&range)))
        });
        let pieces = match cut.flatten() {
            Some(cut) => vec![cut..range.end, range.start..cut],
            None if range == part.frames || range.is_empty() => return,
            None => vec![range.clone()],
        };
        let language = passage.language.as_ref().filter(|_| !passage.words.is_empty()).map(|verdict| verdict.chosen);
        self.tasks.push(Task::Choose { draft: passage.split_off(range), is_unfinished });
        self.tasks.extend(pieces.into_iter().map(|frames| Task::Decode(part.portion(frames, language))));
    }

    /// The draft was heard with more context, so it stays unless the new text says more. A translation may say as much
    /// with a sentence in the wrong place.
    fn choose(&mut self, draft: Passage, is_unfinished: bool) {
        let frames = draft.frames.clone();
        let is_new = |passage: &Passage| frames.start <= passage.frames.start && passage.frames.end <= frames.end;
        let (old, new) = (Vec::from_iter(&draft.words), words_of(self.passages.iter().filter(|own| is_new(own))));
        let missing = |words: &[&PlacedWord]| {
            self.gaps(words, &frames).iter().map(|gap| self.window.sounding_frames(gap)).sum::<usize>()
        };
        let size = |words: &[&PlacedWord]| words.iter().map(|word| letters(&word.text)).sum::<usize>();
        let (says_more, says_less) = (size(&new) >= size(&old) + MIN_GAIN, size(&old) >= size(&new) + MIN_GAIN);
        let is_better = says_more
            || old.is_empty()
            || !new.is_empty() && (is_unfinished || self.settings.translate && missing(&new) < missing(&old));
        if !is_better && !says_less && missing(&new) == 0 {
            self.verified.push(frames.clone());
        }
        if !is_better {
            self.passages.retain(|passage| !is_new(passage));
            self.passages.push(draft);
        }
    }

    /// A translation can drop a whole sentence and spread the others over its sound. In a transcript, a short stretch
    /// without words is more often a breath, for which another pass would make some up.
    fn gaps(&self, words: &[&PlacedWord], frames: &Range<usize>) -> Vec<Range<usize>> {
        coverage::gaps(words, &self.window, frames, self.settings.translate)
    }
}

impl Part {
    /// Some of its frames, in which the `language` of the whole counts as having been spoken all along.
    fn portion(&self, frames: Range<usize>, language: Option<usize>) -> Self {
        let others = self.prior.iter().copied().filter(|(other, _)| Some(*other) != language);
        let prior = others.chain(language.map(|language| (language, 1.0))).collect();
        Self { frames, prior, phrases: Vec::new(), is_unsteered: self.is_unsteered }
    }
}

fn words_of<'a>(passages: impl Iterator<Item = &'a Passage>) -> Vec<&'a PlacedWord> {
    let mut words = Vec::from_iter(passages.flat_map(|passage| &passage.words));
    words.sort_by_key(|word| word.anchor);
    words
}
