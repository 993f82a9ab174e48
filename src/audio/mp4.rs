//! Reads what symphonia leaves out of an MP4 index: which tracks are audio, and where edit lists place them.

use std::io::{Seek, SeekFrom};
use std::ops::Range;

use anyhow::{Context, Result};
use symphonia::core::io::MediaSource;

use super::block::Block;
use super::input::Input;
use super::lookahead::{Lookahead, array_at, find};

/// A day of video has an index of about a fifth of this.
const LARGEST_INDEX: u64 = 512 << 20;

pub(super) struct Movie {
    pub audio_tracks: Vec<AudioTrack>,
    pub track_count: usize,
    fragmented: bool,
}

pub(super) struct AudioTrack {
    pub id: u32,
    /// The sample entry's code, such as `samr`.
    pub codec: String,
    pub edits: EditList,
}

/// Empty where the track plays as it is stored.
#[derive(Clone, Default)]
pub(super) struct EditList(Vec<Edit>);

#[derive(Clone)]
struct Edit {
    /// Seconds of the stored track.
    stored: Range<f64>,
    /// Where they start on the timeline.
    shown_at: f64,
}

impl Movie {
    /// Copies a pipe to a temporary file, unless it is fragmented and so made to be read as it arrives.
    pub fn read(input: &mut Input) -> Result<Self> {
        if !input.is_seekable() {
            match Self::find(input)? {
                Some(movie) if movie.fragmented => return Ok(movie),
                _ => input.make_seekable()?,
            }
        }
        Self::find(input)?.context("the MP4 file has no index (moov): it is cut short, or was never finished")
    }

    fn find(input: &Input) -> Result<Option<Self>> {
        let mut reader = Lookahead::new(input.restarted()?);
        let mut position = 0u64;
        while let Some((name, body_start, len)) = box_header(reader.peek(16)?) {
            if &name == b"moov" {
                let index = reader.peek(len.min(LARGEST_INDEX) as usize)?;
                return Ok(index.get(body_start..).map(Self::parse));
            }
            position = position.saturating_add(len);
            match input.byte_len() {
                Some(end) if position >= end => break,
                Some(_) => {
                    input.clone().seek(SeekFrom::Start(position))?;
                    reader = Lookahead::new(input.clone());
                }
                None if &name == b"mdat" => break,
                None => reader.skip(len)?,
            }
        }
        Ok(None)
    }

    fn parse(moov: &[u8]) -> Self {
        let fragmented = child(moov, &[b"mvex"]).is_some();
        let tracks = || boxes(moov).filter(|(name, _)| name == b"trak").map(|(_, body)| body);
        let audio_track = |trak| {
            child(trak, &[b"mdia", b"hdlr"]).filter(|handler| array_at(handler, 8) == Some(*b"soun"))?;
            let codec = child(trak, &[b"mdia", b"minf", b"stbl", b"stsd"]).and_then(|entries| entries.get(12..16));
            Some(AudioTrack {
                id: field_after_dates(child(trak, &[b"tkhd"])?)?,
                codec: codec.unwrap_or_default().escape_ascii().to_string(),
                edits: EditList::parse(moov, trak, fragmented).unwrap_or_default(),
            })
        };
        Self { audio_tracks: tracks().filter_map(audio_track).collect(), track_count: tracks().count(), fragmented }
    }
}

impl EditList {
    /// Drops an encoder's delay.
    pub fn starting_at(seconds: f64) -> Self {
        Self(vec![Edit { stored: seconds..f64::INFINITY, shown_at: 0.0 }])
    }

    fn parse(moov: &[u8], trak: &[u8], fragmented: bool) -> Option<Self> {
        let timescale = |header: Option<&[u8]>| field_after_dates(header?).filter(|&scale| scale > 0).map(f64::from);
        let movie_scale = timescale(child(moov, &[b"mvhd"]))?;
        let track_scale = timescale(child(trak, &[b"mdia", b"mdhd"]))?;
        let Some(list) = child(trak, &[b"edts", b"elst"]) else {
            return Some(Self::starting_at(f64::from(itunes_delay(moov)?) / track_scale));
        };
        let width = if *list.first()? == 1 { 8 } else { 4 };
        let signed = |bytes: &[u8]| bytes[1..].iter().fold(i64::from(bytes[0] as i8), |n, &b| n << 8 | i64::from(b));
        let (mut edits, mut shown_at) = (Vec::new(), 0.0);
        for entry in list.get(8..)?.chunks_exact(2 * width + 4) {
            let seconds = signed(&entry[..width]) as f64 / movie_scale;
            let start = signed(&entry[width..2 * width]) as f64 / track_scale;
            // A negative start marks a pause; a length of zero, one not known when the list was written.
            if start >= 0.0 {
                let end = if seconds > 0.0 { start + seconds } else { f64::INFINITY };
                edits.push(Edit { stored: start..end, shown_at });
            }
            shown_at += seconds.max(0.0);
        }
        if fragmented {
            edits.last_mut()?.stored.end = f64::INFINITY;
        }
        Some(Self(edits))
    }

    /// Moves `block` from the track's own time to the timeline. `None` if it is not shown.
    pub fn place(&self, mut block: Block) -> Option<Block> {
        let Some(time) = block.time.filter(|_| !self.0.is_empty()) else { return Some(block) };
        let end = time + block.seconds();
        let edit = self.0.iter().find(|edit| time < edit.stored.end && end > edit.stored.start)?;
        block.keep(edit.stored.clone());
        block.time = block.time.map(|time| time - edit.stored.start + edit.shown_at);
        Some(block)
    }

    /// Where a stored track of this length ends on the timeline.
    pub fn end(&self, stored_seconds: f64) -> f64 {
        let end = |edit: &Edit| edit.shown_at + (edit.stored.end.min(stored_seconds) - edit.stored.start).max(0.0);
        self.0.last().map_or(stored_seconds, end)
    }
}

/// Apple's encoders state their delay in a tag, as its second hexadecimal number.
fn itunes_delay(moov: &[u8]) -> Option<u32> {
    let tags = child(moov, &[b"udta"])?;
    let value = tags.get(find(tags, b"iTunSMPB")? + 24..)?.get(..24)?;
    u32::from_str_radix(str::from_utf8(value).ok()?.split_whitespace().nth(1)?, 16).ok()
}

/// A track's id or a timescale. The two dates before it are wider in version 1.
fn field_after_dates(header: &[u8]) -> Option<u32> {
    array_at(header, if *header.first()? == 1 { 20 } else { 12 }).map(u32::from_be_bytes)
}

/// The name, the header's length and the whole box's.
fn box_header(bytes: &[u8]) -> Option<([u8; 4], usize, u64)> {
    let (header_len, len) = match u32::from_be_bytes(array_at(bytes, 0)?) {
        0 => (8, u64::MAX),
        1 => (16, u64::from_be_bytes(array_at(bytes, 8)?)),
        len => (8, len.into()),
    };
    (len >= header_len as u64).then_some((array_at(bytes, 4)?, header_len, len))
}

fn boxes(mut bytes: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    std::iter::from_fn(move || {
        let (name, header_len, len) = box_header(bytes)?;
        let (whole, rest) = bytes.split_at(len.min(bytes.len() as u64) as usize);
        bytes = rest;
        Some((name, &whole[header_len..]))
    })
}

fn child<'a>(parent: &'a [u8], path: &[&[u8; 4]]) -> Option<&'a [u8]> {
    path.iter().try_fold(parent, |parent, wanted| boxes(parent).find(|(name, _)| name == *wanted).map(|(_, body)| body))
}
