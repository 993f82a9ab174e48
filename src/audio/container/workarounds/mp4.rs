//! Reads what symphonia leaves out of an MP4 index, and hides the parts that it may fail on.
//!
//! In symphonia-format-isomp4:
//! - `demuxer.rs` and `stream.rs` never consult a track's edit list, so late starts and encoder delays are lost.
//! - `MoovAtom::read` fails the whole file for a picture's track or a tag that it cannot parse.

use std::io::{Seek, SeekFrom};

use anyhow::{Context, Result};
use symphonia::core::io::MediaSource;

use super::boxes::{PADDING, box_header, boxes, child, children, word_at};
use super::findings::SharedFindings;
use super::fragments::{Scanner, TrackTiming};
use super::overlay::Patch;
use crate::audio::bytes::{ByteSource, Lookahead, array_at};
use crate::audio::container::edit_list::{Edit, EditList};

/// A day of video has an index of about a fifth of this.
const MAX_INDEX: u64 = 512 << 20;
/// A box that ends beyond this has a length that only says "to the end of the file".
const MAX_FILE: u64 = 1 << 40;

pub(crate) struct Movie {
    pub audio_tracks: Vec<AudioTrack>,
    pub track_ids: Vec<u32>,
    /// The length that the file should have, if it ends within its samples.
    pub uncut_len: Option<u64>,
    pub fragmented: bool,
    /// What hides each box of tags, each damaged fragment and each track, with the track's id.
    masks: Vec<(Option<u32>, Patch)>,
}

pub(crate) struct AudioTrack {
    pub id: u32,
    /// The sample entry's code, such as `samr`.
    pub codec: String,
    pub edits: EditList,
    timing: TrackTiming,
}

impl Movie {
    /// Copies a pipe to a temporary file, unless it is fragmented and so made to be read as it arrives.
    pub fn read(input: &mut ByteSource, audio_track: usize, findings: &SharedFindings) -> Result<Self> {
        if !input.is_seekable() {
            match Self::from_pipe(input)? {
                Some(movie) if movie.fragmented => return Ok(movie),
                _ => input.make_seekable()?,
            }
        }
        Self::from_file(input, audio_track, findings)?
            .context("the MP4 file has no index (moov): it is cut short, or was never finished")
    }

    fn from_pipe(input: &ByteSource) -> Result<Option<Self>> {
        let mut reader = Lookahead::new(input.restarted()?);
        while let Some((name, header_len, len)) = box_header(reader.peek(16)?) {
            match &name {
                b"moov" => {
                    let start = reader.position() + header_len as u64;
                    let moov = reader.peek(len.min(MAX_INDEX) as usize)?.get(header_len..);
                    return Ok(moov.map(|moov| Self::parse(moov, start)));
                }
                b"mdat" => break,
                _ => reader.skip(len)?,
            }
        }
        Ok(None)
    }

    fn from_file(input: &mut ByteSource, audio_track: usize, findings: &SharedFindings) -> Result<Option<Self>> {
        let file_len = input.byte_len().unwrap_or(0);
        let (mut movie, mut scanner, mut position) = (None::<Self>, None::<Scanner>, 0);
        let mut reader = Lookahead::new(input.restarted()?);
        while position < file_len {
            let mut head = reader.peek(16)?.to_vec();
            if let (Some(movie), Some(scanner)) = (&mut movie, &mut scanner)
                && let Some(header) = scanner.repair(&mut reader)?
            {
                let patches = [position, position + 4].into_iter().zip(header.as_chunks().0.iter().copied());
                movie.masks.extend(patches.map(|patch| (None, patch)));
                head.splice(..header.len(), header);
            }
            let Some((name, header_len, len)) = box_header(&head) else { break };
            if &name == b"moov" {
                let whole = reader.peek(len.min(MAX_INDEX) as usize)?;
                movie = whole.get(header_len..).map(|moov| Self::parse(moov, position + header_len as u64));
                let fragmented = movie.as_ref().filter(|movie| movie.fragmented);
                scanner = fragmented.map(|movie| movie.scanner(audio_track, findings));
            }
            position = position.saturating_add(len);
            if let (Some(movie), b"mdat" | b"moof") = (&mut movie, &name) {
                movie.uncut_len = Some(position).filter(|&end| end > file_len && end < MAX_FILE);
            }
            if len <= reader.fill(0)?.len() as u64 {
                reader.skip(len)?;
            } else {
                input.seek(SeekFrom::Start(position.min(file_len)))?;
                reader = Lookahead::new(input.clone());
            }
        }
        Ok(movie)
    }

    /// `moov` lies `start` bytes into the file.
    fn parse(moov: &[u8], start: u64) -> Self {
        let fragmented = child(moov, &[b"mvex"]).is_some();
        let tracks = || children(moov, b"trak");
        let audio_track = |trak| {
            child(trak, &[b"mdia", b"hdlr"]).filter(|handler| array_at(handler, 8) == Some(*b"soun"))?;
            Some(AudioTrack {
                id: track_id(trak)?,
                codec: entry_code(trak).unwrap_or_default().escape_ascii().to_string(),
                edits: parse_edits(moov, trak, fragmented).unwrap_or_default(),
                timing: timing(moov, trak).unwrap_or_default(),
            })
        };
        let audio_tracks = tracks().filter_map(audio_track).collect();
        let masks = masks(moov, start, fragmented);
        Self { audio_tracks, track_ids: tracks().filter_map(track_id).collect(), uncut_len: None, fragmented, masks }
    }

    pub fn scanner(&self, audio_track: usize, findings: &SharedFindings) -> Scanner {
        let timing = self.audio_tracks.get(audio_track).map(|track| track.timing).unwrap_or_default();
        Scanner::new(timing, self.track_ids.clone(), findings.clone())
    }

    /// What hides everything but one of the audio tracks.
    pub fn all_but(&self, audio_track: usize) -> Vec<Patch> {
        let kept = self.audio_tracks.get(audio_track).map(|track| track.id);
        self.masks.iter().filter(|(id, _)| id.is_none() || *id != kept).map(|&(_, patch)| patch).collect()
    }
}

/// Renames boxes as padding. Fragments need all their tracks, so there only a track's codec is hidden.
fn masks(moov: &[u8], start: u64, fragmented: bool) -> Vec<(Option<u32>, Patch)> {
    let place = |part: &[u8]| start + (part.as_ptr().addr() - moov.as_ptr().addr()) as u64;
    let mut masks = Vec::new();
    for (name, body) in boxes(moov) {
        match name {
            b"udta" => masks.push((None, (place(name), PADDING))),
            b"trak" if !fragmented => masks.push((track_id(body), (place(name), PADDING))),
            b"trak" => masks.extend(entry_code(body).map(|code| (track_id(body), (place(code), PADDING)))),
            _ => {}
        }
    }
    masks
}

fn track_id(trak: &[u8]) -> Option<u32> {
    field_after_dates(child(trak, &[b"tkhd"])?)
}

fn timing(moov: &[u8], trak: &[u8]) -> Option<TrackTiming> {
    let id = track_id(trak)?;
    let defaults = children(child(moov, &[b"mvex"])?, b"trex").find(|trex| word_at(trex, 4) == Some(id))?;
    let runs = child(trak, &[b"mdia", b"minf", b"stbl", b"stts"])?.get(8..)?.chunks_exact(8);
    let durations = runs.filter_map(|run| Some(u64::from(word_at(run, 0)?) * u64::from(word_at(run, 4)?)));
    let indexed_duration = durations.fold(0, u64::saturating_add);
    Some(TrackTiming { id, default_duration: word_at(defaults, 12)?, indexed_duration })
}

fn entry_code(trak: &[u8]) -> Option<&[u8]> {
    child(trak, &[b"mdia", b"minf", b"stbl", b"stsd"])?.get(12..16)
}

fn parse_edits(moov: &[u8], trak: &[u8], fragmented: bool) -> Option<EditList> {
    let timescale = |header: Option<&[u8]>| field_after_dates(header?).filter(|&scale| scale > 0).map(f64::from);
    let movie_scale = timescale(child(moov, &[b"mvhd"]))?;
    let track_scale = timescale(child(trak, &[b"mdia", b"mdhd"]))?;
    let Some(list) = child(trak, &[b"edts", b"elst"]) else {
        return Some(EditList::shift(f64::from(itunes_delay(moov)?) / track_scale, 0.0));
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
    Some(EditList(edits))
}

/// Apple's encoders state their delay in a tag, as its second hexadecimal number.
fn itunes_delay(moov: &[u8]) -> Option<u32> {
    let tags = child(moov, &[b"udta"])?;
    let name = tags.windows(8).position(|name| name == b"iTunSMPB")?;
    let value = tags.get(name + 24..)?.get(..24)?;
    u32::from_str_radix(str::from_utf8(value).ok()?.split_whitespace().nth(1)?, 16).ok()
}

/// A track's id or a timescale. The two dates before it are wider in version 1.
fn field_after_dates(header: &[u8]) -> Option<u32> {
    word_at(header, if *header.first()? == 1 { 20 } else { 12 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audio::block::Block;

    fn boxed(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
        [&(body.len() as u32 + 8).to_be_bytes(), name, body].concat()
    }

    fn words(words: &[i32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_be_bytes()).collect()
    }

    /// The movie counts in milliseconds, and the track at 8 kHz.
    fn edit_list(in_movie: &[u8], in_track: &[u8]) -> EditList {
        let moov = [&boxed(b"mvhd", &words(&[0, 0, 0, 1_000])), in_movie].concat();
        let trak = [&boxed(b"mdia", &boxed(b"mdhd", &words(&[0, 0, 0, 8_000]))), in_track].concat();
        parse_edits(&moov, &trak, false).unwrap()
    }

    /// The time and frames that are shown of the second stored at `time`.
    fn shown(edits: &EditList, time: f64) -> Option<(f64, usize)> {
        let block = edits.place(Block { time: Some(time), ..Block::silence(8_000, 1, 8_000) })?;
        Some((block.time?, block.frames()))
    }

    #[test]
    fn edits_pause_trim_and_cut() {
        let entries = [[2_000, -1, 1 << 16], [1_000, 4_000, 1 << 16], [500, 24_000, 1 << 16]];
        let edits =
            edit_list(b"", &boxed(b"edts", &boxed(b"elst", &words(&[&[0, 3], entries.as_flattened()].concat()))));
        let seconds = [0.0, 1.0, 2.0, 3.0].map(|time| shown(&edits, time));
        assert_eq!(seconds, [Some((2.0, 4_000)), Some((2.5, 4_000)), None, Some((3.0, 4_000))]);
        assert_eq!(edits.end(4.0), 3.5);
    }

    #[test]
    fn apples_delay_tag_stands_in_for_an_edit_list() {
        let value = boxed(b"data", b"\0\0\0\x01\0\0\0\0 00000000 00000840 000001CA 00000000003F31F6");
        let edits = edit_list(&boxed(b"udta", &[boxed(b"name", b"\0\0\0\0iTunSMPB"), value].concat()), b"");
        assert_eq!(shown(&edits, 0.0), Some((0.0, 8_000 - 2_112)));
    }
}
