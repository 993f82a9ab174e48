//! Learns a voice from a recording, which needs the VAD and the speaker model but not the recogniser.

use super::channels::ChannelSegmenter;
use super::embedder::Embedder;
use super::feed::{Feed, Piece};
use super::input::Input;
use super::pipeline::{Pipeline, ResolvedOptions};
use super::recording::check_length;
use crate::decode::seconds;
use crate::error::{OfKind, guarded};
use crate::speakers::learn_voice;
use crate::{Error, ErrorKind, Options, Voice};

const PORTION_SECONDS: usize = 30;

pub(super) fn learn(pipeline: &Pipeline, name: &str, input: Input) -> Result<Voice, Error> {
    if !name.chars().any(|character| !character.is_whitespace() && !character.is_control()) {
        return Err(Error::new(ErrorKind::Usage, "a voice's name must not be empty"));
    }
    let options = ResolvedOptions::new(pipeline, &Options { diarize: true, ..Options::default() }, &[])?;
    let Input { source, decode, max_seconds, stop } = input;
    let mut feed = Feed::new(source, decode, &stop, None).of_kind(ErrorKind::Input)?;
    let mut embedder = Embedder::new(pipeline, false)?;
    let (mut segmenter, mut samples) = (ChannelSegmenter::new(pipeline, &options, false), 0);
    loop {
        for piece in feed.take(PORTION_SECONDS).of_kind(ErrorKind::Input)? {
            let (found, has_ended) = match piece {
                Piece::Chunk(chunk) => {
                    samples += chunk.channels[0].len() as u64;
                    check_length(seconds(samples), max_seconds)?;
                    let chunks = [chunk];
                    embedder.add_audio(&chunks);
                    (guarded(|| segmenter.push(&chunks)), false)
                }
                Piece::End(outcome) => {
                    outcome.of_kind(ErrorKind::Input).map(|()| (guarded(|| segmenter.finish()), true))?
                }
                Piece::Expected(_) | Piece::Notice(_) => continue,
            };
            embedder.add_speech(found.of_kind(ErrorKind::Backend)?.iter_mut().map(|found| (&mut found.speech, None)));
            if has_ended {
                return learn_voice(name, &embedder.finish()?, &pipeline.first.engine.pool).of_kind(ErrorKind::Input);
            }
        }
        embedder.drain()?;
    }
}
