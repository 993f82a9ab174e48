//! Passes on the intact pages of an Ogg stream, and tells where pages are missing.
//!
//! In symphonia-format-ogg, `PageReader::next_page` drops a damaged page without an error, and the next page then gets
//! the lost one's time. `OggReader` keeps its streams in a `BTreeMap`, so it lists them by serial number.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;
use symphonia::core::checksum::Crc32;
use symphonia::core::io::{MediaSource, Monitor};

use super::findings::{PageAfterLoss, SharedFindings};
use crate::audio::bytes::{ByteSource, Lookahead, array_at};

const HEADER_LEN: usize = 27;
const MAX_PAGE: u64 = 65_307;
/// Bounds the search for a page's stream in a file that keeps starting new ones.
const MAX_STREAMS: usize = 256;

pub(crate) struct Filter {
    reader: Lookahead,
    findings: SharedFindings,
    /// Bytes of the current page that are still to be passed on.
    passing: u64,
    /// The latest page of each stream that has not ended.
    latest: Vec<Header>,
}

#[derive(Clone, Copy)]
struct Header {
    continues_packet: bool,
    is_last: bool,
    granule: i64,
    serial: u32,
    sequence: u32,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let [b'O', b'g', b'g', b'S', 0, flags] = array_at(bytes, 0)? else { return None };
        Some(Self {
            continues_packet: flags & 1 != 0,
            is_last: flags & 4 != 0,
            granule: i64::from_le_bytes(array_at(bytes, 6)?),
            serial: u32::from_le_bytes(array_at(bytes, 14)?),
            sequence: u32::from_le_bytes(array_at(bytes, 18)?),
        })
    }
}

impl Filter {
    pub fn new(reader: Lookahead, findings: SharedFindings) -> Self {
        Self { reader, findings, passing: 0, latest: Vec::new() }
    }

    /// Returns the length of the next intact page, or zero at the end of the input.
    fn find_page(&mut self) -> io::Result<u64> {
        let start = self.reader.position();
        while !self.reader.peek(1)?.is_empty() {
            let Some((header, packets, len)) = self.intact_page()? else {
                self.reader.skip(1)?;
                continue;
            };
            let previous = self.latest.iter().position(|page| page.serial == header.serial);
            let previous = previous.map(|index| self.latest.swap_remove(index));
            if previous.is_some_and(|previous| header.sequence != previous.sequence.wrapping_add(1)) {
                let packets = packets.saturating_sub(header.continues_packet.into());
                self.findings.with(|found| {
                    found.damaged |= self.reader.position() > start;
                    found.after_loss = Some(PageAfterLoss { serial: header.serial, packets, end: header.granule });
                });
            }
            if !header.is_last && self.latest.len() < MAX_STREAMS {
                self.latest.push(header);
            }
            return Ok(len as u64);
        }
        Ok(0)
    }

    /// The header, how many packets end on the page, and its length.
    fn intact_page(&mut self) -> io::Result<Option<(Header, usize, usize)>> {
        let Some(header) = Header::parse(self.reader.peek(HEADER_LEN)?) else { return Ok(None) };
        let Some([segments]) = self.reader.peek_at(HEADER_LEN - 1)? else { return Ok(None) };
        let table = &self.reader.peek(HEADER_LEN + usize::from(segments))?[HEADER_LEN..];
        let packets = table.iter().filter(|&&len| len < u8::MAX).count();
        let len = HEADER_LEN + usize::from(segments) + table.iter().map(|&len| usize::from(len)).sum::<usize>();
        let page = self.reader.peek(len)?;
        let mut checksum = Crc32::new(0);
        for part in [&page[..22], &[0; 4], &page[26..]] {
            checksum.process_buf_bytes(part);
        }
        Ok((page.len() == len && page[22..26] == checksum.crc().to_le_bytes()).then_some((header, packets, len)))
    }
}

impl Read for Filter {
    /// Yields at most one page, so that findings come up with that page's packets.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.passing == 0 {
            self.passing = self.find_page()?;
        }
        self.reader.pass_on(&mut self.passing, buffer)
    }
}

/// What the two ends of an Ogg input tell of its streams.
pub(crate) struct Survey {
    first_pages: Vec<Header>,
    last_pages: Vec<Header>,
}

impl Survey {
    pub fn new(input: &ByteSource) -> Result<Self> {
        let headers = |bytes: &[u8]| (0..bytes.len()).filter_map(|start| Header::parse(&bytes[start..])).collect();
        // One read's worth, so that a live pipe is not kept waiting.
        let first_pages = headers(Lookahead::new(input.restarted()?).fill(1)?);
        let mut tail = Vec::new();
        if let Some(len) = input.byte_len() {
            let mut input = input.clone();
            input.seek(SeekFrom::Start(len.saturating_sub(MAX_PAGE)))?;
            input.take(MAX_PAGE).read_to_end(&mut tail)?;
        }
        Ok(Self { first_pages, last_pages: headers(&tail) })
    }

    /// Players count streams in file order; symphonia lists them by serial number, which is random.
    pub fn sort(&self, serials: &mut [u32]) {
        let rank = |serial: &u32| self.first_pages.iter().position(|page| page.serial == *serial);
        serials.sort_by_key(|serial| rank(serial).unwrap_or(usize::MAX));
    }

    /// The timestamp at which a stream ends, if it lasts to the end of the file.
    pub fn end(&self, serial: u32) -> Option<i64> {
        self.last_pages.iter().filter(|page| page.serial == serial).map(|page| page.granule).max()
    }
}
