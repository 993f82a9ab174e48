//! Tests of whole streams, from bytes to chunks, and what they share.

mod damage;
mod external;
mod formats;
mod fuzz;
mod headerless;
mod pipes;
mod refusals;
mod spans;
mod threads;
mod transport;
mod wav;

use std::io::{Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;

use super::{AudioStream, DecodeOptions, Media, Notice, RawFormat, SAMPLE_RATE};

const RATE: f64 = SAMPLE_RATE as f64;
/// Where "hello" and "please" lie in the English clip, in seconds.
const HELLO: Range<f64> = 0.5..1.0;
const PLEASE: Range<f64> = 1.9..2.3;

static ENGLISH: LazyLock<Vec<f32>> = LazyLock::new(|| clip("en.flac"));

#[derive(Debug, Default, PartialEq)]
struct Decoded {
    /// The whole timeline, with zeros in its gaps.
    channels: Vec<Vec<f32>>,
    /// Where audio resumes after each gap, in seconds.
    gaps: Vec<f64>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Decoded {
    /// Checks what `Chunk` promises on the way.
    fn drain(mut stream: AudioStream) -> Result<Self> {
        let mut all = Self::default();
        while let Some(chunk) = stream.next_chunk()? {
            if all.channels.is_empty() {
                all.channels.resize(chunk.channels.len(), Vec::new());
            }
            let (start, len) = (chunk.start as usize, chunk.channels[0].len());
            assert!((1..=16_000).contains(&len) && start >= all.mono().len());
            assert_eq!(chunk.channels.len(), all.channels.len());
            if start > all.mono().len() {
                all.gaps.push(start as f64 / RATE);
            }
            for (whole, part) in all.channels.iter_mut().zip(chunk.channels) {
                assert!(part.len() == len && part.iter().all(|sample| sample.is_finite()));
                whole.resize(start, 0.0);
                whole.extend(part);
            }
        }
        for notice in stream.take_notices() {
            match notice {
                Notice::Note(text) => all.notes.push(text.into()),
                Notice::Warning(warning) => all.warnings.push(warning.message.into()),
            }
        }
        Ok(all)
    }

    fn mono(&self) -> &[f32] {
        self.channels.first().map_or(&[], Vec::as_slice)
    }

    #[track_caller]
    fn assert_seconds(&self, expected: f64, name: &str) {
        let seconds = self.mono().len() as f64 / RATE;
        assert!((seconds - expected).abs() < 0.002, "{name}: {seconds} s, not {expected}");
    }

    /// `span` of the English clip must be there, `delay` seconds late.
    #[track_caller]
    fn assert_speech(&self, span: Range<f64>, delay: f64, name: &str) {
        let likeness = likeness(self.mono(), &ENGLISH, span, delay);
        assert!(likeness > 0.9, "{name}: likeness {likeness} at {delay} s");
    }

    #[track_caller]
    fn assert_warning(&self, words: &str, name: &str) {
        assert!(matches!(&self.warnings[..], [only] if only.contains(words)), "{name}: {:?}", self.warnings);
    }
}

/// The best normalised correlation within 2 ms of `delay`: Matroska rounds both times and delays to 1 ms.
fn likeness(decoded: &[f32], clip: &[f32], span: Range<f64>, delay: f64) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let wanted = &clip[(span.start * RATE) as usize..(span.end * RATE) as usize];
    let centre = ((span.start + delay) * RATE) as usize;
    let found = decoded[centre - 32..].windows(wanted.len()).take(65);
    found.map(|found| dot(found, wanted) / (dot(found, found) * dot(wanted, wanted)).sqrt()).fold(0.0, f32::max)
}

fn data_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(relative)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(data_path(if name.ends_with(".flac") { "clips" } else { "media" }).join(name)).unwrap()
}

fn clip(name: &str) -> Vec<f32> {
    decode(&fixture(name)).channels.remove(0)
}

fn upload(bytes: &[u8]) -> Media {
    Media::Bytes(bytes.into())
}

/// Yields a few bytes a read, so that samples and headers arrive in pieces.
fn pipe(bytes: &[u8]) -> Media {
    struct Trickle(Cursor<Vec<u8>>);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(333).read(buffer)
        }
    }
    Media::Stream(Box::new(Trickle(Cursor::new(bytes.to_vec()))))
}

fn open_without_ffmpeg(media: Media, options: &DecodeOptions) -> Result<AudioStream> {
    AudioStream::open_with_ffmpeg(media, options, data_path("no-such-program").as_os_str())
}

/// Decodes as an upload and through a pipe, which must agree.
#[track_caller]
fn decode_with(bytes: &[u8], options: &DecodeOptions) -> Decoded {
    let [whole, piped] =
        [upload(bytes), pipe(bytes)].map(|media| open_without_ffmpeg(media, options).and_then(Decoded::drain).unwrap());
    assert!(whole.channels == piped.channels, "a pipe gives other samples");
    assert_eq!(whole.warnings, piped.warnings);
    whole
}

#[track_caller]
fn decode(bytes: &[u8]) -> Decoded {
    decode_with(bytes, &DecodeOptions::default())
}

fn split() -> DecodeOptions {
    DecodeOptions { split_channels: true, ..Default::default() }
}

fn track(index: usize) -> DecodeOptions {
    DecodeOptions { track: Some(index), ..Default::default() }
}

fn position(bytes: &[u8], pattern: &[u8]) -> usize {
    bytes.windows(pattern.len()).position(|window| window == pattern).unwrap()
}

fn chunk(name: &[u8; 4], stated_len: u32, body: &[u8]) -> Vec<u8> {
    [name, &stated_len.to_le_bytes()[..], body].concat()
}

/// A WAV file up to its data chunk, with no total length.
fn wav_start(tag: u16, channels: u16, rate: u32, bits: u16) -> Vec<u8> {
    let block = channels.wrapping_mul(bits / 8);
    let pair = |first: u16, second: u16| u32::from(first) | u32::from(second) << 16;
    let format = [pair(tag, channels), rate, rate.wrapping_mul(block.into()), pair(block, bits)];
    [chunk(b"RIFF", 0, b"WAVE"), chunk(b"fmt ", 16, format.map(u32::to_le_bytes).as_flattened())].concat()
}

fn wav_file(tag: u16, channels: u16, rate: u32, bits: u16, data: &[u8]) -> Vec<u8> {
    [wav_start(tag, channels, rate, bits), chunk(b"data", data.len() as u32, data)].concat()
}

fn s16(samples: impl IntoIterator<Item = f32>) -> Vec<u8> {
    samples.into_iter().flat_map(|sample| ((sample * 32_768.0) as i16).to_le_bytes()).collect()
}
