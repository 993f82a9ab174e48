//! A model as the transcriber sees it: a front end that turns speech into requests, and a decoder that turns the
//! responses into segments. Both run on the caller's threads, which leaves the engine's to the device.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::network::{Network, Request, Response};
use crate::audio::features::SignalKind;
use crate::decode::ScriptVotes;
use crate::decode::ctc::CtcOptions;
use crate::decode::lattice::Slot;
use crate::segment::Speech;
use crate::{Capabilities, Message, Options, Segment, Warning};

pub(crate) trait Recognizer: Network {
    fn signal_kind(&self) -> SignalKind;

    /// Its family's, less what this model lacks.
    fn capabilities(&self) -> Capabilities;

    /// The options have passed [`Capabilities::check`].
    fn decoder(self: Arc<Self>, options: &Options) -> Result<Box<dyn Decoder>>;

    /// A request whose response is not decoded. `signal` is not empty.
    fn probe(&self, signal: &[f32], probe: Probe) -> Arc<Request>;

    /// For a model that can tell languages apart by their sound.
    fn language_detector(self: Arc<Self>) -> Option<Arc<dyn LanguageDetector>> {
        None
    }
}

pub(crate) trait LanguageDetector: Network {
    fn language_request(&self, samples: &[f32]) -> Arc<Request>;

    fn languages(&self, response: Response) -> HeardLanguages;
}

pub(crate) struct HeardLanguages {
    /// Each code with its probability.
    pub probabilities: Vec<(String, f32)>,
    pub no_speech_probability: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    /// The work of the default options, with this many tokens from a model that generates them.
    Benchmark { tokens: usize },
    /// The least work that reaches every op, because the reference backend is slow.
    Check,
}

/// A recogniser with its options.
pub(crate) trait Decoder: Send + Sync {
    /// What is wrong with the options, short of an error.
    fn warnings(&self) -> Vec<Message>;

    /// The capacity that `start` needs in its `buffer`, so that one thread can allocate it and another fill it.
    fn input_len(&self, speech: &[Speech]) -> usize;

    /// `speech` is one stretch, or as many as a window holds.
    fn start(&self, speech: Vec<Speech>, buffer: Vec<f32>) -> (Arc<Request>, Box<dyn Decoding + '_>);

    /// For features that were computed elsewhere. Also gives the samples that they cover.
    fn start_from_features(&self, _rows: Vec<f32>) -> Result<(u64, Arc<Request>, Box<dyn Decoding + '_>)> {
        bail!("this model reads samples, not features: give it an audio file")
    }
}

/// Speech on its way to text, which may take several passes through the network.
pub(crate) trait Decoding: Send {
    fn resume(&mut self, response: Response) -> Result<Step>;

    /// Called with each result once all the earlier speech of its input is final, which may change the verdict.
    fn review(&mut self, decoded: Decoded, _earlier: &mut EarlierSpeech) -> Step {
        Step::Done(decoded)
    }
}

impl<'a> From<&'a Options> for CtcOptions<'a> {
    fn from(options: &'a Options) -> Self {
        let (keep_tags, ids) = (options.keep_tags, options.ids);
        Self { hotwords: &options.hotwords, keeps_lattice: options.known_text.is_some(), keep_tags, ids }
    }
}

pub(crate) enum Step {
    Again(Arc<Request>),
    Done(Decoded),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Decoded {
    /// In order. A stretch of speech has at most one, unless its language changes.
    pub segments: Vec<Segment>,
    /// Their letters with the alternatives, from a CTC model that is to align a known text.
    pub lattice: Vec<Slot>,
    pub warnings: Vec<Warning>,
}

/// What an input's speech has been like so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct EarlierSpeech {
    /// The seconds in each language.
    pub languages: BTreeMap<String, f64>,
    pub chinese: ScriptVotes,
}
