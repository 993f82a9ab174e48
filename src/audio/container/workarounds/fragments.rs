//! Hides MP4 fragments that state more samples than they can hold, and measures the time that lost fragments take.
//!
//! In symphonia-format-isomp4:
//! - `TrunAtom::read` counts through any stated number of samples, and the rest of the file is taken for their audio.
//! - `MoofSegment::new` starts each fragment where the one before ended. It never reads the fragment's own time (`tfdt`).

use std::io::{self, Read};

use super::boxes::{PADDING, box_header, child, children, word_at};
use super::findings::{FragmentGap, SharedFindings};
use crate::audio::bytes::{Lookahead, array_at};

/// Hours of samples, at 16 bytes each at most.
pub(crate) const LARGEST_INDEX: u64 = 16 << 20;
/// For a fragment whose data has no trustworthy length. PCM counts each frame, and this is 20 minutes of them.
const MOST_SAMPLES: u64 = 1 << 26;
/// A run with any of these flags lists its samples, so its own length bounds their number.
const LISTS_SAMPLES: u32 = 0xF00;
const LISTS_DURATIONS: u32 = 0x100;

/// What the index says of a track's timestamps.
#[derive(Clone, Copy, Default)]
pub(crate) struct TrackTiming {
    pub id: u32,
    /// Of a sample in a fragment that gives none.
    pub default_duration: u32,
    /// Of the samples that the index itself lists.
    pub indexed_duration: u64,
}

/// Looks at each fragment in turn, and reports losses to the findings.
pub(crate) struct Scanner {
    track: TrackTiming,
    findings: SharedFindings,
    sequence: Option<u32>,
    /// Where the track's next fragment starts, by symphonia's count and by the fragments' own times.
    counted: u64,
    stated: Option<u64>,
    after_loss: bool,
}

impl Scanner {
    pub fn new(track: TrackTiming, findings: SharedFindings) -> Self {
        Self { track, findings, sequence: None, counted: track.indexed_duration, stated: None, after_loss: false }
    }

    /// `bytes` hold a `moof` box and the header of the box after it. Returns whether it must be hidden.
    pub fn must_hide(&mut self, bytes: &[u8]) -> bool {
        let moof = child(bytes, &[b"moof"]).unwrap_or_default();
        let is_ours = |traf: &&[u8]| child(traf, &[b"tfhd"]).and_then(|tfhd| word_at(tfhd, 4)) == Some(self.track.id);
        let traf = children(moof, b"traf").find(is_ours);
        let start = traf.and_then(decode_time);
        if is_overstated(bytes) {
            (self.after_loss, self.stated) = (true, self.stated.or(start));
            self.findings.with(|found| {
                found.lost_fragment = true;
                found.lost_time |= traf.is_some() && start.is_none();
            });
            return true;
        }
        let sequence = child(moof, &[b"mfhd"]).and_then(|mfhd| word_at(mfhd, 4));
        self.after_loss |= self.sequence.zip(sequence).is_some_and(|(last, this)| this > last.saturating_add(1));
        self.sequence = sequence;
        let Some(traf) = traf else { return false };
        // A time is believed only after a loss, since one false time would delay all the rest.
        let len = start.zip(self.stated).map_or(0, |(start, expected)| start.saturating_sub(expected));
        if std::mem::take(&mut self.after_loss) && len > 0 {
            self.findings.with(|found| {
                found.lost_fragment = true;
                found.fragment_gaps.push_back(FragmentGap { at: self.counted, len });
            });
        }
        let duration = duration(traf, self.track.default_duration);
        self.counted = self.counted.saturating_add(duration);
        self.stated = start.map(|start| start.saturating_add(duration));
        false
    }
}

fn decode_time(traf: &[u8]) -> Option<u64> {
    let tfdt = child(traf, &[b"tfdt"])?;
    if *tfdt.first()? == 1 { array_at(tfdt, 4).map(u64::from_be_bytes) } else { word_at(tfdt, 4).map(u64::from) }
}

/// Each optional field of these boxes is there if its flag is set.
fn duration(traf: &[u8], default: u32) -> u64 {
    let words = |flags: u32, mask: u32| 4 * (flags & mask).count_ones() as usize;
    let own_default = |tfhd: &[u8]| {
        let flags = word_at(tfhd, 0).filter(|flags| flags & 8 != 0)?;
        word_at(tfhd, 8 + 2 * words(flags, 1) + words(flags, 2))
    };
    let default = u64::from(child(traf, &[b"tfhd"]).and_then(own_default).unwrap_or(default));
    let of_run = |run: &[u8]| {
        let (flags, count) = (word_at(run, 0)?, word_at(run, 4)?);
        if flags & LISTS_DURATIONS == 0 {
            return Some(u64::from(count) * default);
        }
        let samples = run.get(8 + words(flags, 5)..)?.chunks_exact(words(flags, LISTS_SAMPLES)).take(count as usize);
        Some(samples.filter_map(|sample| word_at(sample, 0)).map(u64::from).sum())
    };
    children(traf, b"trun").filter_map(of_run).fold(0, u64::saturating_add)
}

fn is_overstated(bytes: &[u8]) -> bool {
    let Some((_, _, len)) = box_header(bytes) else { return false };
    let (moof, rest) = bytes.split_at(len.min(bytes.len() as u64) as usize);
    let tracks = children(moof, b"moof").flat_map(|moof| children(moof, b"traf"));
    let unlisted_samples = |run: &[u8]| {
        let (flags, count) = (word_at(run, 0)?, word_at(run, 4)?);
        (flags & LISTS_SAMPLES == 0).then_some(u64::from(count))
    };
    let samples: u64 = tracks.flat_map(|traf| children(traf, b"trun")).filter_map(unlisted_samples).sum();
    let data = box_header(rest).filter(|(name, ..)| name == b"mdat");
    samples > data.map_or(MOST_SAMPLES, |(_, _, len)| len.min(MOST_SAMPLES))
}

/// Renames overstated fragments as padding, in a pipe. In a file, `Movie` finds them beforehand.
pub(crate) struct Filter {
    reader: Lookahead,
    scanner: Scanner,
    /// Bytes of the current box that are still to be passed on, after those of a new header.
    passing: u64,
    header: io::Cursor<Vec<u8>>,
}

impl Filter {
    pub fn new(reader: Lookahead, scanner: Scanner) -> Self {
        Self { reader, scanner, passing: 0, header: Default::default() }
    }

    fn enter_box(&mut self) -> io::Result<()> {
        let Some((name, _, len)) = box_header(self.reader.peek(16)?) else {
            self.passing = u64::MAX;
            return Ok(());
        };
        self.passing = len;
        if &name == b"moof" && self.scanner.must_hide(self.reader.peek(len.min(LARGEST_INDEX) as usize + 16)?) {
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
