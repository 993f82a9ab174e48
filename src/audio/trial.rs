//! Tries a built-in reader on the start of its input, while another reader can still take over.

use anyhow::Result;

use super::block::{Block, Helpers, Source};
use super::notices::Notices;

/// A few seconds of packets. If all of them fail, the decoder most likely lacks a feature.
const MAX_BLOCKS: usize = 100;

pub(super) enum Trial {
    /// The reader, with nothing taken from it.
    Decodes(Box<dyn Source>),
    /// Only the start is damaged. The reader has been used up.
    Recovers,
    Fails,
}

pub(super) fn try_out(mut source: Box<dyn Source>, notices: &mut Notices) -> Result<Trial> {
    let first = source.next_block(notices);
    if !notices.lost_audio {
        let first = first?;
        let misses_audio = first.is_none() && !notices.end_explained && source.stated_seconds().is_some();
        return Ok(if misses_audio { Trial::Fails } else { Trial::Decodes(Box::new(Peeked(Some(first), source))) });
    }
    for _ in 1..MAX_BLOCKS {
        notices.lost_audio = false;
        match source.next_block(notices) {
            Ok(Some(_)) if notices.lost_audio => {}
            Ok(Some(_)) => return Ok(Trial::Recovers),
            Ok(None) => break,
            Err(error) if error.is::<std::io::Error>() => return Err(error),
            Err(_) => break,
        }
    }
    Ok(Trial::Fails)
}

/// A reader's first answer, and the reader.
struct Peeked(Option<Option<Block>>, Box<dyn Source>);

impl Source for Peeked {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        self.0.take().map_or_else(|| self.1.next_block(notices), Ok)
    }

    fn skip(&mut self, seconds: f64, notices: &mut Notices) -> Result<f64> {
        if self.0.is_some() { Ok(0.0) } else { self.1.skip(seconds, notices) }
    }

    fn read_ahead(&mut self, helpers: Helpers) {
        self.1.read_ahead(helpers);
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.1.expected_seconds()
    }

    fn stated_seconds(&self) -> Option<f64> {
        self.1.stated_seconds()
    }
}
