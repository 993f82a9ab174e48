//! Hides damaged MP4 fragments, and measures the time that lost fragments take.
//!
//! In symphonia-format-isomp4:
//! - `TrunAtom::read` counts through any stated number of samples, and the rest of the file is taken for their audio.
//! - `try_read_more_segments` never finds the next fragment after a box whose header is damaged.
//! - `MoofSegment::new` starts each fragment where the one before ended. It never reads the fragment's own time (`tfdt`).

use std::io::{self, Read};

use super::boxes::{PADDING, box_header, child, children, word_at};
use super::findings::{FragmentGap, SharedFindings};
use super::fragment_damage::{LISTS_SAMPLES, MAX_INDEX, field_bytes, is_damaged, is_rubble, rubble_len};
use crate::audio::bytes::{Lookahead, array_at};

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
#[derive(Default)]
pub(crate) struct Scanner {
    track: TrackTiming,
    /// Of all the movie's tracks.
    track_ids: Vec<u32>,
    findings: SharedFindings,
    sequence: Option<u32>,
    /// Where the track's next fragment starts, by symphonia's count and by the fragments' own times.
    counted: u64,
    stated: Option<u64>,
    /// Whether samples may be missing since the track's last fragment, and whether damage was seen there.
    after_loss: bool,
    after_damage: bool,
    /// Whether the last box was a sound `moof`, so that its samples come next.
    awaits_data: bool,
}

impl Scanner {
    pub fn new(track: TrackTiming, track_ids: Vec<u32>, findings: SharedFindings) -> Self {
        Self { track, track_ids, findings, counted: track.indexed_duration, ..Self::default() }
    }

    /// `reader` stands where a box should begin, at the top of the file. Returns a header to put in its place, if any.
    pub fn repair(&mut self, reader: &mut Lookahead) -> io::Result<Option<[u8; 8]>> {
        let header = |len: u32, name| array_at(&[len.to_be_bytes(), name].concat(), 0);
        let awaits_data = std::mem::take(&mut self.awaits_data);
        if is_rubble(reader.peek(16)?) {
            let len = rubble_len(reader)?;
            (self.after_loss, self.after_damage) = (true, true);
            self.findings.with(|found| found.unread_bytes += if awaits_data { 0 } else { u64::from(len) });
            return Ok(header(len, if awaits_data { *b"mdat" } else { PADDING }));
        }
        let Some((_, _, len)) = box_header(reader.peek(16)?).filter(|(name, ..)| name == b"moof") else {
            return Ok(None);
        };
        let bytes = reader.peek(len.min(MAX_INDEX) as usize + 16)?;
        self.awaits_data = !self.must_hide(bytes);
        Ok(word_at(bytes, 0).filter(|_| !self.awaits_data).and_then(|len| header(len, PADDING)))
    }

    /// `bytes` hold a `moof` box and the header of the box after it.
    fn must_hide(&mut self, bytes: &[u8]) -> bool {
        let moof = child(bytes, &[b"moof"]).unwrap_or_default();
        let is_ours = |traf: &&[u8]| child(traf, &[b"tfhd"]).and_then(|tfhd| word_at(tfhd, 4)) == Some(self.track.id);
        let traf = children(moof, b"traf").find(is_ours);
        let start = traf.and_then(decode_time);
        if is_damaged(bytes, &self.track_ids) {
            (self.after_loss, self.after_damage, self.stated) = (true, true, self.stated.or(start));
            self.findings.with(|found| found.lost_fragment = true);
            return true;
        }
        self.findings.with(|found| found.unread_bytes = 0);
        let sequence = child(moof, &[b"mfhd"]).and_then(|mfhd| word_at(mfhd, 4));
        self.after_loss |= self.sequence.zip(sequence).is_some_and(|(last, this)| this > last.saturating_add(1));
        self.sequence = sequence;
        let Some(traf) = traf else { return false };
        // A time is believed only after a loss, since one false time would delay all the rest.
        if std::mem::take(&mut self.after_loss) {
            self.measure_loss(start);
        }
        let duration = duration(traf, self.track.default_duration);
        // Beside another track's samples, a list that was destroyed looks like one that is rightly empty.
        self.after_loss = duration == 0;
        self.counted = self.counted.saturating_add(duration);
        self.stated = start.map(|start| start.saturating_add(duration));
        false
    }

    /// `start` is the time of the first fragment after the loss.
    fn measure_loss(&mut self, start: Option<u64>) {
        // A capture of a broadcast starts at any time and number, but a file's own first fragment follows its index.
        let expected = self.stated.or((self.sequence == Some(2)).then_some(self.counted));
        let after_damage = std::mem::take(&mut self.after_damage);
        self.findings.with(|found| match start.zip(expected).map(|(start, expected)| start.saturating_sub(expected)) {
            Some(0) => {}
            Some(len) => {
                found.lost_fragment = true;
                found.fragment_gaps.push_back(FragmentGap { at: self.counted, len });
            }
            None => found.lost_time |= after_damage,
        });
    }
}

fn decode_time(traf: &[u8]) -> Option<u64> {
    let tfdt = child(traf, &[b"tfdt"])?;
    if *tfdt.first()? == 1 { array_at(tfdt, 4).map(u64::from_be_bytes) } else { word_at(tfdt, 4).map(u64::from) }
}

fn duration(traf: &[u8], default: u32) -> u64 {
    let own_default = |tfhd: &[u8]| {
        let flags = word_at(tfhd, 0).filter(|flags| flags & 8 != 0)?;
        word_at(tfhd, 8 + 2 * field_bytes(flags, 1) + field_bytes(flags, 2))
    };
    let default = u64::from(child(traf, &[b"tfhd"]).and_then(own_default).unwrap_or(default));
    let of_run = |run: &[u8]| {
        let (flags, count) = (word_at(run, 0)?, word_at(run, 4)?);
        if flags & LISTS_DURATIONS == 0 {
            return Some(u64::from(count) * default);
        }
        let samples =
            run.get(8 + field_bytes(flags, 5)..)?.chunks_exact(field_bytes(flags, LISTS_SAMPLES)).take(count as usize);
        Some(samples.filter_map(|sample| word_at(sample, 0)).map(u64::from).sum())
    };
    children(traf, b"trun").filter_map(of_run).fold(0, u64::saturating_add)
}

/// Renames damaged fragments as padding, in a pipe. In a file, `Movie` finds them beforehand.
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
        let repaired = self.scanner.repair(&mut self.reader)?;
        let mut head = self.reader.peek(16)?.to_vec();
        if let Some(header) = repaired {
            head.splice(..header.len(), header);
            self.header = io::Cursor::new(header.to_vec());
            self.reader.skip(header.len() as u64)?;
        }
        let replaced = repaired.map_or(0, |header| header.len() as u64);
        self.passing = box_header(&head).map_or(u64::MAX, |(_, _, len)| len - replaced);
        Ok(())
    }
}

impl Read for Filter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.passing == 0 && self.header.position() == self.header.get_ref().len() as u64 {
            self.enter_box()?;
        }
        match self.header.read(buffer)? {
            0 => self.reader.pass_on(&mut self.passing, buffer),
            count => Ok(count),
        }
    }
}
