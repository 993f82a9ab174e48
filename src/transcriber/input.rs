//! Something to transcribe, and what to take from it.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};

use crate::audio::{DecodeOptions, Media, RawFormat, looks_like_media};
use crate::settings::Reading;

/// 24 dB over full scale, as for decoded media.
const LOUDEST_SAMPLE: f32 = 16.0;

/// Audio to transcribe. Media is known by its content, whatever its name.
#[must_use]
pub struct Input {
    pub(super) source: Source,
    pub(super) decode: DecodeOptions,
    pub(super) max_seconds: f64,
    pub(super) stop: Arc<AtomicBool>,
}

pub(super) enum Source {
    Media(Media),
    Samples { samples: Vec<f32>, rate: u32 },
    Features(Vec<f32>),
}

impl Input {
    /// An audio or video file, or a named pipe.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::Media(Media::Path(path.into())))
    }

    /// A whole audio or video file in memory.
    pub fn bytes(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::new(Source::Media(Media::Bytes(bytes.into())))
    }

    /// Media that is read front to back, and may arrive in real time. Each segment is given as soon as it ends.
    pub fn reader(reader: impl Read + Send + Sync + 'static) -> Self {
        Self::new(Source::Media(Media::Stream(Box::new(reader))))
    }

    /// Mono samples within ±1, at `sample_rate` hertz.
    pub fn samples(samples: impl Into<Vec<f32>>, sample_rate: u32) -> Self {
        Self::new(Source::Samples { samples: samples.into(), rate: sample_rate })
    }

    /// One segment of SenseVoice's stacked filterbank features, before CMVN: rows of 560 values, 60 ms apart.
    pub fn features(rows: impl Into<Vec<f32>>) -> Self {
        Self::new(Source::Features(rows.into()))
    }

    fn new(source: Source) -> Self {
        Self { source, decode: DecodeOptions::default(), max_seconds: f64::INFINITY, stop: Arc::default() }
    }

    /// Reads this audio track of the media, counted from 0, in place of the first.
    pub fn track(mut self, track: usize) -> Self {
        self.decode.track = Some(track);
        self
    }

    /// Leaves out what comes before this many seconds. Times stay on the media's timeline.
    pub fn start(mut self, seconds: f64) -> Self {
        self.decode.span.start = seconds.max(0.0);
        self
    }

    /// Stops reading at this many seconds on the media's timeline.
    pub fn end(mut self, seconds: f64) -> Self {
        self.decode.span.end = seconds;
        self
    }

    /// Transcribes each channel of the media by itself.
    pub fn split_channels(mut self) -> Self {
        self.decode.split_channels = true;
        self
    }

    /// Reads the media as headerless mono audio: 16-bit little-endian samples, unless [`Self::raw_format`] or an
    /// extension such as `.alaw` says otherwise.
    pub fn raw(mut self, sample_rate: u32) -> Self {
        self.decode.raw_rate = Some(sample_rate);
        self
    }

    /// Reads the media as headerless mono audio in this encoding.
    ///
    /// [`Self::raw`] gives its rate. µ-law and A-law are 8 kHz without that, and G.722 is always 16 kHz.
    pub fn raw_format(mut self, format: RawFormat) -> Self {
        self.decode.raw_format = Some(format);
        self
    }

    /// Takes each of these choices that is set.
    pub fn reading(mut self, reading: &Reading) -> Self {
        self = reading.start.into_iter().fold(self, Self::start);
        self = reading.end.into_iter().fold(self, Self::end);
        self = reading.track.into_iter().fold(self, Self::track);
        self = reading.raw.into_iter().fold(self, Self::raw);
        self = reading.raw_format.into_iter().fold(self, Self::raw_format);
        if reading.split_channels { self.split_channels() } else { self }
    }

    /// Fails with [`ErrorKind::Limit`](crate::ErrorKind::Limit) as soon as the header or the audio shows more than this.
    pub fn max_seconds(mut self, seconds: f64) -> Self {
        self.max_seconds = seconds;
        self
    }

    /// Stops reading once `flag` is true, as after Ctrl-C. The audio read so far is still transcribed, and the call then
    /// fails with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), unless the input had already ended.
    pub fn stop_when(mut self, flag: Arc<AtomicBool>) -> Self {
        self.stop = flag;
        self
    }

    /// Whether a file's extension, or else its first bytes, say that it is audio or video.
    pub fn is_media(path: &Path) -> bool {
        looks_like_media(path)
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Input").finish_non_exhaustive()
    }
}

pub(super) fn check_samples(samples: &[f32]) -> Result<()> {
    ensure!(samples.iter().all(|sample| sample.abs() <= LOUDEST_SAMPLE), "samples must be finite and scaled to ±1");
    Ok(())
}
