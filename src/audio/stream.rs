//! Draws blocks from a reader until they make a chunk.

use std::ffi::OsStr;
use std::sync::Arc;

use anyhow::{Error, Result};
use symphonia::core::io::MediaSource;

use super::block::{Helpers, Source, check_channels};
use super::bytes::{ByteSource, Media};
use super::notices::{Notice, Notices};
use super::route::{self, DecodeOptions};
use super::signal::{Chunk, Downmix, Span, Timeline};
use crate::pool::Pool;

/// Decoded before a span and after it, so that the codec and the resampler have settled at its edges. In seconds.
const MARGIN: f64 = 1.0;

/// One audio track of one input, decoded as it is asked for.
pub(crate) struct AudioStream {
    /// `None` after the end or an error.
    source: Option<Box<dyn Source>>,
    /// Reported once the audio before it has been handed on.
    failure: Option<Error>,
    /// Whether the next read may wait, so that what is decoded must be handed on first.
    live: bool,
    pool: Option<Arc<Pool>>,
    expected_seconds: Option<f64>,
    span: Span,
    downmix: Downmix,
    timeline: Timeline,
    notices: Notices,
}

impl AudioStream {
    /// Reads the header, and so waits for a pipe's first bytes. Errors do not name the input.
    pub(crate) fn open(media: Media, options: &DecodeOptions) -> Result<Self> {
        Self::open_with_ffmpeg(media, options, "ffmpeg".as_ref())
    }

    pub(super) fn open_with_ffmpeg(media: Media, options: &DecodeOptions, ffmpeg: &OsStr) -> Result<Self> {
        let input = ByteSource::open(media)?;
        let live = !input.is_seekable();
        let mut notices = Notices::default();
        let source = route::open(input, options, ffmpeg, &mut notices)?;
        notices.wanted_from = options.span.start;
        Ok(Self {
            expected_seconds: source.expected_seconds().map(|seconds| seconds.min(options.span.end)),
            span: options.span,
            source: Some(source),
            failure: None,
            live,
            pool: None,
            downmix: Downmix::new(options.split_channels),
            timeline: Timeline::default(),
            notices,
        })
    }

    /// Decodes and resamples on these threads, with the same result. A pipe cannot wait for enough work to share.
    pub(crate) fn on_threads(mut self, pool: Option<Arc<Pool>>) -> Self {
        self.pool = pool.filter(|_| !self.live);
        self.timeline.pool = self.pool.clone();
        self
    }

    /// The length that the header states or implies: good for a progress bar, not for an allocation.
    pub(crate) fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }

    /// A chunk is never empty. `None` at the end.
    pub(crate) fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let pool = self.pool.clone();
        let _slot = pool.as_deref().map(Pool::claim_slot);
        loop {
            if let Some(chunk) = std::iter::from_fn(|| self.timeline.pop()).find_map(|chunk| self.span.cut(chunk)) {
                return Ok(Some(chunk));
            }
            let Some(mut source) = self.source.take() else { return self.failure.take().map_or(Ok(None), Err) };
            if let Some(pool) = pool.as_deref().filter(|_| self.timeline.seconds() >= self.span.start) {
                source.read_ahead(Helpers { pool, may_mix: !self.downmix.splits() });
            }
            let mut block = match source.next_block(&mut self.notices) {
                Ok(Some(block)) => block,
                ending => {
                    self.failure = ending.err();
                    self.timeline.finish()?;
                    self.notices.position = self.timeline.seconds();
                    self.notices.finish(source.stated_seconds().filter(|_| self.failure.is_none()));
                    self.failure = self.failure.take().or(self.span.check_reached(self.timeline.seconds()).err());
                    continue;
                }
            };
            if block.frames() > 0 {
                check_channels(block.channels())?;
                self.downmix.apply(&mut block, &mut self.notices);
                self.timeline.after_loss |= std::mem::take(&mut self.notices.lost_audio);
                self.timeline.push(block)?;
                self.notices.position = self.timeline.seconds();
            }
            let ahead = self.span.start - MARGIN - self.timeline.seconds();
            if ahead > MARGIN
                && self.timeline.is_running()
                && let skipped @ f64::MIN_POSITIVE.. = source.skip(ahead, &mut self.notices)?
            {
                self.timeline.skip(skipped)?;
                self.notices.position = self.timeline.seconds();
            }
            if self.timeline.seconds() >= self.span.end + MARGIN {
                self.timeline.finish()?;
                self.notices.finish(None);
                continue;
            }
            if self.live {
                self.timeline.release();
            }
            self.source = Some(source);
        }
    }

    /// What has come up since the last call. The end of the stream can add more.
    pub(crate) fn take_notices(&mut self) -> Vec<Notice> {
        self.notices.take()
    }
}
