//! Transcribes a known recording. Backends that agree with each other can still all misread a model.

use std::path::Path;

use anyhow::Result;

use super::file::ModelFile;
use super::finding::Finding;
use crate::audio::{AudioStream, DecodeOptions, Media};
use crate::{Config, Event, Input, Options, Score, Transcriber};

const RECORDING: &[u8] = include_bytes!("../../examples/speech.flac");
const SAID: &str = include_str!("../../examples/speech.txt");
const MAX_WORD_ERROR_RATE: f64 = 0.2;

pub(super) fn samples() -> Result<Vec<f32>> {
    let mut stream = AudioStream::open(Media::Bytes(RECORDING.into()), &DecodeOptions::default())?;
    let mut samples = Vec::new();
    while let Some(chunk) = stream.next_chunk()? {
        samples.extend(&chunk.channels[0]);
    }
    Ok(samples)
}

/// Only a catalogue model is known to understand English, so only its errors are a fault.
pub(super) fn transcribe(
    model: &Path,
    config: &Config,
    file: &ModelFile,
    observer: impl Fn(Event) + Send + Sync + 'static,
) -> Vec<Finding> {
    let transcriber = Transcriber::start(model, config, &Options::default(), observer);
    let listen = |test, cmvn| {
        let options = Options { cmvn, detect_speech: false, ..Options::default() };
        match transcriber.clone().and_then(|loaded| loaded.with_options(&options)?.transcribe(Input::bytes(RECORDING)))
        {
            Ok(transcript) => judge(test, &transcript.text(), cmvn && file.catalogue_name.is_some()),
            Err(cause) => Finding::fault(test, cause.message().clone()),
        }
    };
    let mut findings = vec![listen("example", true)];
    if transcriber.as_ref().is_ok_and(|loaded| loaded.capabilities().cmvn) {
        findings.push(listen("example, no CMVN", false));
    }
    findings
}

fn judge(test: &'static str, text: &str, must_understand: bool) -> Finding {
    let score = Score::of(SAID, text);
    let detail = format!("{} errors in {} words: {text:?}", score.word_errors, score.words);
    match must_understand {
        true if score.word_error_rate() > MAX_WORD_ERROR_RATE => Finding::fault(test, detail),
        true => Finding::pass(test, detail),
        false => Finding::info(test, detail),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_a_fifth_of_the_words_wrong_is_a_fault_only_where_the_model_must_understand() {
        let without = |count| SAID.split(' ').skip(count).collect::<Vec<_>>().join(" ");
        assert!(!judge("example", &without(3), true).is_fault());
        assert!(judge("example", &without(4), true).is_fault());
        assert!(!judge("example", "", false).is_fault());
    }
}
