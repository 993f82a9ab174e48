//! Whisper as a recogniser. A window takes one pass, unless that shows one of the model's faults: then parts of it go
//! through again.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::faults;
use super::languages::Prior;
use super::mel::{HOP, WINDOW_FRAMES};
use super::network::{ROW_FRAMES, Whisper};
use super::pass::{Hypothesis, Outcome, Pass};
use super::search::{Ending, Limits};
use super::segments::{self, Passage};
use super::settings::Settings;
use super::window::{Window, seconds_in};
use super::words;
use crate::Options;
use crate::features::SignalKind;
use crate::model::network::{Request, Response};
use crate::model::recognizer::{Decoded, Decoder, Decoding, LanguageVotes, Probe, Recognizer, Step};
use crate::segment::Speech;

/// Frames that are not halved again after a loop. Speech that really repeats is let through here.
const SHORTEST_PART: usize = 400;
/// No speech needs more, even in a script that takes a token for each byte.
const TOKENS_PER_SECOND: f64 = 40.0;
const SPARE_TOKENS: usize = 16;
const RESCUE_BEAM: usize = 5;
/// Sounding frames that are worth a warning if they stay without words.
const LOST_FRAMES: usize = 200;
const MOST_RETRIES: usize = 3;
/// How sure of a language outside those allowed the model must be for a warning, and for how many frames.
const FOREIGN: (f32, usize) = (0.9, 300);

impl Recognizer for Whisper {
    fn signal_kind(&self) -> SignalKind {
        SignalKind::Samples
    }

    fn window_samples(&self) -> Option<usize> {
        Some(WINDOW_FRAMES * HOP)
    }

    fn languages(&self) -> Vec<&str> {
        self.tokenizer.languages.iter().map(String::as_str).collect()
    }

    fn decoder(self: Arc<Self>, options: &Options) -> Result<Box<dyn Decoder>> {
        let settings = |options: &Options| Settings::new(&self, options).map(Arc::new);
        let plain = Options { prompt: String::new(), hotwords: Vec::new(), ..options.clone() };
        let (settings, unsteered) = (settings(options)?, (plain != *options).then(|| settings(&plain)).transpose()?);
        Ok(Box::new(WhisperDecoder { model: self, settings, unsteered }))
    }

    fn probe(&self, signal: &[f32], probe: Probe) -> Arc<Request> {
        let audio_frames = signal.len().div_ceil(HOP).min(WINDOW_FRAMES);
        let (frames, beam, tokens) = match probe {
            Probe::Benchmark { tokens } => (WINDOW_FRAMES, 1, tokens),
            Probe::Check => (audio_frames.next_multiple_of(ROW_FRAMES), 2, 2),
        };
        // A guess of Chinese would add its prompt to the work.
        let languages = self.tokenizer.languages.iter().take(1).cloned().collect();
        let options = Options { languages, ..Options::default() };
        let pass = Pass {
            features: self.mel.compute(signal, frames, Vec::new()),
            audio_frames,
            phrases: Vec::new(),
            prior: Prior::new(),
            limits: Limits { beam, fewest_tokens: tokens, most_tokens: tokens, stops_at_loop: false },
            settings: Arc::new(Settings::new(self, &options).expect("the defaults suit every model")),
        };
        pass.into_request(self)
    }
}

struct WhisperDecoder {
    model: Arc<Whisper>,
    settings: Arc<Settings>,
    /// The settings without the prompt and the hotwords, if there are any. Those can cause a fault themselves.
    unsteered: Option<Arc<Settings>>,
}

impl Decoder for WhisperDecoder {
    fn warnings(&self) -> Vec<String> {
        self.settings.warnings.clone()
    }

    fn input_len(&self, _: &[Speech]) -> usize {
        WINDOW_FRAMES * self.model.mel.bins()
    }

    fn start(&self, speech: Vec<Speech>, room: Vec<f32>) -> (Arc<Request>, Box<dyn Decoding + '_>) {
        let (parts, passages, warnings) = Default::default();
        let (model, settings, window) = (&*self.model, &self.settings, Window::new(speech));
        let unsteered = self.unsteered.as_ref();
        let mut pending =
            Pending { model, settings, unsteered, window, parts, passages, warnings, knows_earlier_speech: false };
        (pending.begin(Prior::new(), room), Box::new(pending))
    }
}

/// Frames of a window that are to go through a pass.
#[derive(Clone)]
struct Part {
    frames: Range<usize>,
    prior: Prior,
    /// Its phrases, if they may still turn out to be in different languages.
    phrases: Vec<Range<usize>>,
    /// How many passes have skipped it.
    retries: usize,
    is_rescue: bool,
    is_unsteered: bool,
}

struct Pending<'a> {
    model: &'a Whisper,
    settings: &'a Arc<Settings>,
    unsteered: Option<&'a Arc<Settings>>,
    window: Window,
    /// The last is the one in flight.
    parts: Vec<Part>,
    passages: Vec<Passage>,
    warnings: Vec<String>,
    knows_earlier_speech: bool,
}

impl Decoding for Pending<'_> {
    fn resume(&mut self, response: Response) -> Result<Step> {
        let part = self.parts.pop().expect("a part is in flight");
        match response.into_content() {
            Outcome::Mixed(languages) => self.divide_by_language(&part, &languages),
            Outcome::Decoded(hypothesis) => self.judge(part, hypothesis),
        }
        if !self.parts.is_empty() {
            return Ok(Step::Again(self.request(Vec::new())));
        }
        let segments = segments::build(&self.passages, &self.window, self.settings, &self.model.tokenizer);
        Ok(Step::Done(Decoded { segments, lattice: Vec::new(), warnings: std::mem::take(&mut self.warnings) }))
    }

    /// Windows are decoded side by side, so the languages of the earlier ones come too late for the first pass.
    fn review(&mut self, decoded: Decoded, earlier: &mut LanguageVotes) -> Step {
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
        Step::Done(decoded)
    }
}

impl Pending<'_> {
    fn begin(&mut self, prior: Prior, room: Vec<f32>) -> Arc<Request> {
        let frames = 0..self.window.frames();
        self.passages.clear();
        self.parts = vec![Part {
            phrases: self.phrases(&frames),
            frames,
            prior,
            retries: 0,
            is_rescue: false,
            is_unsteered: false,
        }];
        self.request(room)
    }

    fn phrases(&self, frames: &Range<usize>) -> Vec<Range<usize>> {
        let phrases = self.window.phrases(frames);
        if self.settings.languages.leave_a_choice() && phrases.len() > 1 { phrases } else { Vec::new() }
    }

    fn request(&self, room: Vec<f32>) -> Arc<Request> {
        let Part { frames, prior, phrases, is_rescue, is_unsteered, .. } = self.parts.last().expect("a part is next");
        let settings = self.unsteered.filter(|_| *is_unsteered).unwrap_or(self.settings);
        let limits = Limits {
            beam: settings.beam.max(if *is_rescue { RESCUE_BEAM } else { 1 }),
            fewest_tokens: 0,
            most_tokens: SPARE_TOKENS + (TOKENS_PER_SECOND * seconds_in(frames.len())) as usize,
            stops_at_loop: frames.len() > SHORTEST_PART,
        };
        let pass = Pass {
            features: self.model.mel.compute(self.window.samples(frames), WINDOW_FRAMES, room),
            audio_frames: frames.len(),
            phrases: phrases.iter().map(|phrase| phrase.start - frames.start..phrase.end - frames.start).collect(),
            prior: prior.clone(),
            limits,
            settings: settings.clone(),
        };
        pass.into_request(self.model)
    }

    /// Whisper would translate or skip all but one language. Each run of phrases is detected anew, by itself.
    fn divide_by_language(&mut self, part: &Part, languages: &[Option<usize>]) {
        let phrases: Vec<_> = part.phrases.iter().zip(languages).collect();
        for run in phrases.chunk_by(|before, after| before.1 == after.1).rev() {
            let frames = run[0].0.start..run[run.len() - 1].0.end;
            self.parts.push(Part { phrases: self.phrases(&frames), frames, ..part.clone() });
        }
    }

    fn judge(&mut self, part: Part, hypothesis: Hypothesis) {
        let frames = &part.frames;
        let words = words::place(&hypothesis, &self.model.tokenizer, &self.window, frames);
        let detects_language = self.model.own_language.is_none();
        let is_invented = faults::is_invented(&hypothesis, &words, &self.window, frames, detects_language);
        if (is_invented || hypothesis.ending == Ending::CutOff) && self.unsteered.is_some() && !part.is_unsteered {
            return self.parts.push(Part { is_unsteered: true, ..part });
        }
        if is_invented {
            return self.warn_of_loss(frames);
        }
        if hypothesis.ending == Ending::CutOff {
            return self.retry_loop(part);
        }
        for skipped in faults::skipped(&words, &self.window, frames, self.settings.translate).into_iter().rev() {
            if part.retries < MOST_RETRIES && skipped != *frames {
                let (phrases, retries) = (self.phrases(&skipped), part.retries + 1);
                self.parts.push(Part { frames: skipped, phrases, retries, is_rescue: false, ..part.clone() });
            } else {
                self.warn_of_loss(&skipped);
            }
        }
        let Hypothesis { language, no_speech_probability, .. } = hypothesis;
        let passage = Passage { frames: part.frames, language, no_speech_probability, words };
        self.warnings.extend(self.foreign_language(&passage));
        self.passages.push(passage);
    }

    /// Halves audio whose text did not end, and gives the shortest a beam.
    fn retry_loop(&mut self, part: Part) {
        let Range { start, end } = part.frames;
        if end - start > SHORTEST_PART {
            let cut = self.window.quiet_middle(&part.frames);
            self.parts.extend([cut..end, start..cut].map(|frames| Part {
                frames,
                phrases: Vec::new(),
                ..part.clone()
            }));
        } else if !part.is_rescue {
            self.parts.push(Part { is_rescue: true, ..part });
        } else {
            let place = self.window.describe(&part.frames);
            self.warnings.push(format!("the model only repeated itself {place}, so there is no text for that"));
        }
    }

    fn warn_of_loss(&mut self, frames: &Range<usize>) {
        if self.window.sounding_frames(frames) >= LOST_FRAMES {
            let place = self.window.describe(frames);
            self.warnings.push(match self.window.stretches[0].is_voice {
                true => format!("the VAD heard a voice {place}, but the model wrote nothing for it"),
                false => format!("the sound {place} has no text, since the model seemed to hear no speech in it"),
            });
        }
    }

    /// Whisper translates what it is told to take for another language, and does so fluently.
    fn foreign_language(&self, passage: &Passage) -> Option<String> {
        let (verdict, codes) = (passage.language.as_ref()?, &self.model.tokenizer.languages);
        let (guess, probability) = verdict.guess();
        let is_foreign = !self.settings.languages.0.contains(&guess) && self.model.own_language.is_none();
        (is_foreign && probability > FOREIGN.0 && passage.frames.len() >= FOREIGN.1).then(|| {
            format!(
                "the speech {} is probably {}, which is not among the allowed languages; it was read as {}",
                self.window.describe(&passage.frames),
                codes[guess],
                codes[verdict.chosen]
            )
        })
    }
}
