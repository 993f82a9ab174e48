//! Passes on only the intact parts of a Matroska stream that decoding needs.
//!
//! In symphonia-format-mkv, `MkvReader::next_element` has no way to resynchronise: it stops at the first damaged
//! element, or skips as far as its false size says. `MkvReader::try_new` follows the seek head, and so fails on a file
//! whose index was cut off.

use std::io::{self, Read};

use super::findings::SharedFindings;
use crate::audio::bytes::Lookahead;

const EBML: u64 = 0x1A45_DFA3;
const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_A966;
const TRACKS: u64 = 0x1654_AE6B;
const CLUSTER: u64 = 0x1F43_B675;
const TIMESTAMP: u64 = 0xE7;
const SIMPLE_BLOCK: u64 = 0xA3;
const BLOCK_GROUP: u64 = 0xA0;
const VOID: u64 = 0xEC;
/// Seek head, cues, tags, chapters and attachments.
const UNUSED_SECTIONS: [u64; 5] = [0x114D_9B74, 0x1C53_BB6B, 0x1254_C367, 0x1043_A770, 0x1941_A469];
/// Checksum, position, previous size and silent tracks.
const UNUSED_FIELDS: [u64; 4] = [0xBF, 0xA7, 0xAB, 0x5854];
const UNKNOWN_SIZE: u8 = 0xFF;

const MAX_BLOCK: u64 = 256 << 20;
/// After damage, a block counts as found when it begins a run of this many elements, none of them larger.
const RUN_ELEMENTS: usize = 3;
const MAX_IN_RUN: u64 = 1 << 20;

pub(crate) struct Filter {
    reader: Lookahead,
    findings: SharedFindings,
    /// A rewritten header that is still to be passed on.
    header: io::Cursor<Vec<u8>>,
    /// Bytes of the current element that are still to be passed on.
    passing: u64,
    past_tracks: bool,
    segment_end: Option<u64>,
    cluster_end: Option<u64>,
}

#[derive(Clone, Copy)]
struct Element {
    id: u64,
    header_len: u64,
    size: Option<u64>,
}

impl Filter {
    pub fn new(reader: Lookahead, findings: SharedFindings) -> Self {
        let header = io::Cursor::default();
        Self { reader, findings, header, passing: 0, past_tracks: false, segment_end: None, cluster_end: None }
    }

    /// Deals with the next element. Returns false at the end of the input.
    fn advance(&mut self) -> io::Result<bool> {
        let position = self.reader.position();
        if self.reader.peek(1)?.is_empty() {
            self.findings.with(|found| found.truncated |= self.segment_end.is_some_and(|end| position < end));
            return Ok(false);
        }
        self.cluster_end.take_if(|end| position >= *end);
        let Some(element) = self.element_at(0)? else {
            // Bytes after a complete file are not damage.
            if self.resynchronise()? || self.segment_end.is_none_or(|end| position < end) {
                self.findings.with(|found| found.damaged = true);
            }
            return Ok(true);
        };
        let len = element.header_len + element.size.unwrap_or(0);
        match element.id {
            SEGMENT | CLUSTER => {
                let end = if element.id == SEGMENT { &mut self.segment_end } else { &mut self.cluster_end };
                *end = element.size.map(|_| position + len);
                if element.id == CLUSTER || !self.past_tracks {
                    // What is dropped from inside makes the stated size wrong.
                    self.header = io::Cursor::new([self.reader.peek(4)?, &[UNKNOWN_SIZE]].concat());
                }
                self.past_tracks |= element.id == CLUSTER;
                self.reader.skip(element.header_len)?;
            }
            // Joined recordings repeat these, and are read as one.
            EBML | INFO | TRACKS if !self.past_tracks => self.passing = len,
            TIMESTAMP | SIMPLE_BLOCK | BLOCK_GROUP => self.passing = len,
            _ => self.reader.skip(len)?,
        }
        Ok(true)
    }

    /// `None` unless an element that may stand here begins `offset` bytes ahead.
    fn element_at(&mut self, offset: usize) -> io::Result<Option<Element>> {
        let Some((id, id_len)) = self.number_at(offset)? else { return Ok(None) };
        let Some((size, size_len)) = self.number_at(offset + id_len)? else { return Ok(None) };
        let marker = 1 << (7 * size_len);
        let size = Some(size - marker).filter(|&size| size != marker - 1);
        let header_len = (id_len + size_len) as u64;
        let start = self.reader.position() + offset as u64 + header_len;
        let capacity = self.cluster_end.filter(|&end| start <= end).map_or(MAX_BLOCK, |end| end - start);
        let fits = match (id, size) {
            (SEGMENT | CLUSTER, _) => true,
            (_, None) => false,
            (EBML | INFO | TRACKS, _) => true,
            (SIMPLE_BLOCK | BLOCK_GROUP, Some(size)) => self.past_tracks && (4..=capacity).contains(&size),
            (TIMESTAMP, Some(size)) => self.past_tracks && size <= 8,
            (VOID, Some(size)) => !self.past_tracks || size <= capacity.min(MAX_IN_RUN),
            (_, Some(size)) => UNUSED_SECTIONS.contains(&id) || (UNUSED_FIELDS.contains(&id) && size <= 64),
        };
        Ok(fits.then_some(Element { id, header_len, size }))
    }

    /// A variable-length number, with its length marker still set, and its length.
    fn number_at(&mut self, offset: usize) -> io::Result<Option<(u64, usize)>> {
        let Some([first @ 1..=u8::MAX]) = self.reader.peek_at(offset)? else { return Ok(None) };
        let len = first.leading_zeros() as usize + 1;
        let bytes = self.reader.fill(offset + len)?.get(offset..offset + len);
        Ok(bytes.map(|bytes| (bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)), len)))
    }

    /// Moves to the next cluster or block. Returns false if there is none.
    fn resynchronise(&mut self) -> io::Result<bool> {
        loop {
            self.reader.skip(1)?;
            if self.reader.peek(1)?.is_empty() {
                return Ok(false);
            }
            if self.starts_run()? {
                return Ok(true);
            }
        }
    }

    fn starts_run(&mut self) -> io::Result<bool> {
        let mut offset = 0;
        for index in 0..RUN_ELEMENTS {
            match self.element_at(offset)? {
                Some(Element { id: CLUSTER, .. }) => break,
                Some(Element { id: TRACKS, .. }) if index == 0 => break,
                Some(Element { id: SIMPLE_BLOCK | BLOCK_GROUP, header_len, size: Some(size @ ..MAX_IN_RUN) }) => {
                    offset += (header_len + size) as usize;
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

impl Read for Filter {
    /// Yields at most one element, so that findings come up where they belong in time.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.header.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if self.passing > 0 {
                let count = self.reader.pass_on(&mut self.passing, buffer)?;
                self.findings.with(|found| found.truncated |= count == 0);
                return Ok(count);
            }
            if !self.advance()? {
                return Ok(0);
            }
        }
    }
}
