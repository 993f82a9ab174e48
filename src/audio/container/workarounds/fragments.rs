//! Finds MP4 fragments that state more samples than they can hold, and hides them from a pipe's reader.
//!
//! symphonia would count through billions of them, and take the rest of the file for their audio.

use std::io::{self, Read};

use super::boxes::{PADDING, box_header, children};
use super::findings::SharedFindings;
use crate::audio::bytes::{Lookahead, array_at};

/// Hours of samples, at 16 bytes each at most.
pub(crate) const LARGEST_INDEX: u64 = 16 << 20;
/// For a fragment whose data has no trustworthy length. PCM counts each frame, and this is 20 minutes of them.
const MOST_SAMPLES: u64 = 1 << 26;
/// A run with any of these flags lists its samples, so its own length bounds their number.
const LISTS_SAMPLES: u32 = 0xF00;

/// `bytes` hold a `moof` box and the header of the box after it.
pub(crate) fn is_overstated(bytes: &[u8]) -> bool {
    let Some((_, _, len)) = box_header(bytes) else { return false };
    let (moof, rest) = bytes.split_at(len.min(bytes.len() as u64) as usize);
    let tracks = children(moof, b"moof").flat_map(|moof| children(moof, b"traf"));
    let unlisted_samples = |run: &[u8]| {
        let (flags, count) = (u32::from_be_bytes(array_at(run, 0)?), u32::from_be_bytes(array_at(run, 4)?));
        (flags & LISTS_SAMPLES == 0).then_some(u64::from(count))
    };
    let samples: u64 = tracks.flat_map(|traf| children(traf, b"trun")).filter_map(unlisted_samples).sum();
    let data = box_header(rest).filter(|(name, ..)| name == b"mdat");
    samples > data.map_or(MOST_SAMPLES, |(_, _, len)| len.min(MOST_SAMPLES))
}

/// Renames such fragments as padding. In a file, `Movie` finds them beforehand.
pub(crate) struct Filter {
    reader: Lookahead,
    findings: SharedFindings,
    /// Bytes of the current box that are still to be passed on, after those of a new header.
    passing: u64,
    header: io::Cursor<Vec<u8>>,
}

impl Filter {
    pub fn new(reader: Lookahead, findings: SharedFindings) -> Self {
        Self { reader, findings, passing: 0, header: Default::default() }
    }

    fn enter_box(&mut self) -> io::Result<()> {
        let Some((name, _, len)) = box_header(self.reader.peek(16)?) else {
            self.passing = u64::MAX;
            return Ok(());
        };
        self.passing = len;
        if &name == b"moof" && is_overstated(self.reader.peek(len.min(LARGEST_INDEX) as usize + 16)?) {
            self.findings.with(|found| found.lost_fragment = true);
            self.header = io::Cursor::new([self.reader.peek(4)?, &PADDING].concat());
            self.reader.skip(8)?;
            self.passing -= 8;
        }
        Ok(())
    }
}

impl Read for Filter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.passing == 0 {
            self.enter_box()?;
        }
        match self.header.read(buffer)? {
            0 => self.reader.pass_on(&mut self.passing, buffer),
            count => Ok(count),
        }
    }
}
