//! Follows one audio track through a transport stream, and cuts it where one decoder cannot go on.

use std::io::{self, Seek, SeekFrom};

use anyhow::Result;
use symphonia::core::io::MediaSource;

use super::packets::{Packet, Packets};
use super::tables::{Program, Stream, Tables};
use crate::audio::bytes::ByteSource;
use crate::audio::notices::Notices;
use crate::audio::tracks;

const TICKS_PER_SECOND: i64 = 90_000;
/// Timestamps that step further than this belong to another clock, as after a splice. ffmpeg has the same limit.
const MAX_STEP: i64 = 10 * TICKS_PER_SECOND;
/// A stream that has no PMT within this many packets has none at all.
const PACKETS_BEFORE_PMT: usize = 20_000;
/// How much of a file's end is searched for its last timestamp.
const TAIL_BYTES: u64 = 1 << 20;

pub(super) struct Demuxer {
    packets: Packets,
    tables: Tables,
    program: Program,
    /// The track's place among the program's audio streams, and its stream while the program has one there.
    index: usize,
    stream: Option<Stream>,
    /// The stream of the current part, and its latest timestamp.
    part: Option<(Stream, i64)>,
    /// The first packet of the next part, once the current one has ended.
    next_part: Option<Packet>,
    clock: Clock,
}

/// Time since the program's first picture or sound, which runs on across splices and the wrap at 33 bits.
#[derive(Default)]
struct Clock {
    last_pts: Option<i64>,
    ticks: i64,
    furthest: i64,
}

impl Demuxer {
    /// Also returns the length of a file, as its two ends suggest. `None` if the tables list no audio that we know.
    pub fn open(
        input: &ByteSource,
        wanted: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Option<(Self, Option<f64>)>> {
        let programs = first_programs(Packets::new(input.restarted()?))?;
        let places = |program| (0..Program::audio_streams(program).len()).map(move |index| (program, index));
        let tracks: Vec<_> = programs.iter().flat_map(places).collect();
        if tracks.is_empty() {
            return Ok(None);
        }
        let (program, index) = tracks[tracks::choose(tracks.len(), wanted, notices)?];
        let stream = Some(program.audio_streams()[index].clone());
        let (packets, tables, clock) = (Packets::new(input.clone()), Tables::default(), Clock::default());
        let program = program.clone();
        let demuxer = Self { packets, tables, program, index, stream, part: None, next_part: None, clock };
        let seconds = demuxer.span(input)?;
        input.restarted()?.commit();
        Ok(Some((demuxer, seconds)))
    }

    /// The current part's next packet. `None` at the end of the part or of the input.
    pub fn read(&mut self) -> io::Result<Option<Packet>> {
        while self.next_part.is_none()
            && let Some(packet) = self.packets.read()?
        {
            for program in self.tables.push(&packet) {
                self.update(program);
            }
            let pts = self.pts(&packet);
            pts.inspect(|&pts| self.clock.advance(pts));
            match (self.stream.as_ref().filter(|stream| stream.pid == packet.pid()).zip(pts), &mut self.part) {
                (Some((stream, pts)), Some((current, last)))
                    if current.continues_as(stream) && step(*last, pts).abs() <= MAX_STEP =>
                {
                    *last = pts;
                    return Ok(Some(packet));
                }
                (Some(_), _) => self.next_part = Some(packet),
                (None, Some((current, _))) if current.pid == packet.pid() => return Ok(Some(packet)),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    /// Whether the current part has been read to its end, and another follows.
    pub fn has_next_part(&self) -> bool {
        self.next_part.is_some()
    }

    /// Moves to the next part. Returns the bytes that open it as a stream of its own, and its time in seconds.
    pub fn start_part(&mut self) -> io::Result<Option<(Vec<u8>, f64)>> {
        while self.read()?.is_some() {}
        let Some((packet, stream)) = self.next_part.take().zip(self.stream.clone()) else { return Ok(None) };
        // Sound that starts before the picture starts the timeline.
        self.clock.ticks = self.clock.ticks.max(0);
        let opening = [&self.program.tables_for(&stream)[..], &packet.0].concat();
        self.part = packet.pts().map(|pts| (stream, pts));
        Ok(Some((opening, seconds(self.clock.ticks))))
    }

    /// How long the program has lasted so far.
    pub fn seconds(&self) -> f64 {
        seconds(self.clock.furthest)
    }

    fn update(&mut self, program: Program) {
        let is_listed = self.tables.programs.iter().any(|&(number, _)| number == self.program.number);
        // A joined recording may give its program another number.
        if program.number == self.program.number || !is_listed {
            let audio = program.audio_streams();
            let same = audio.iter().find(|stream| self.stream.as_ref().is_some_and(|ours| ours.pid == stream.pid));
            self.stream = same.or(audio.get(self.index)).map(|&stream| stream.clone());
            self.program = program;
        }
    }

    /// Only the track and the program's pictures keep time. Subtitles and data may be stamped far ahead.
    fn pts(&self, packet: &Packet) -> Option<i64> {
        let is_ours = |stream: &Stream| stream.pid == packet.pid();
        let keeps_time = self.stream.as_ref().is_some_and(is_ours)
            || (packet.starts_picture() && self.program.streams.iter().any(is_ours));
        packet.pts().filter(|_| keeps_time)
    }

    fn span(&self, input: &ByteSource) -> Result<Option<f64>> {
        let Some(len) = input.byte_len() else { return Ok(None) };
        let (mut first, mut last) = (None, None);
        let mut head = Packets::new(input.restarted()?);
        while first.is_none()
            && let Some(packet) = head.read()?
        {
            first = self.pts(&packet);
        }
        input.clone().seek(SeekFrom::Start(len.saturating_sub(TAIL_BYTES)))?;
        let mut tail = Packets::new(input.clone());
        while let Some(packet) = tail.read()? {
            last = self.pts(&packet).or(last);
        }
        Ok(first.zip(last).map(|(first, last)| seconds(step(first, last))).filter(|&seconds| seconds > 0.0))
    }
}

/// Reads on until the programs are known and one has audio. A recording of one channel may list the others too.
fn first_programs(mut packets: Packets) -> io::Result<Vec<Program>> {
    let (mut tables, mut programs) = (Tables::default(), Vec::<Program>::new());
    let mut count = 0;
    while let Some(packet) = packets.read()?.filter(|_| count < PACKETS_BEFORE_PMT || !programs.is_empty()) {
        count += 1;
        for program in tables.push(&packet) {
            let known = programs.iter().position(|known| known.number == program.number);
            match known {
                Some(index) => programs[index] = program,
                None => programs.push(program),
            }
            let all_seen = known.is_some() || programs.len() >= tables.programs.len();
            if all_seen && programs.iter().any(|program| !program.audio_streams().is_empty()) {
                return Ok(programs);
            }
            // Programs that the PAT no longer lists would otherwise pile up.
            programs.retain(|program| tables.programs.iter().any(|&(number, _)| number == program.number));
        }
    }
    Ok(programs)
}

impl Clock {
    fn advance(&mut self, pts: i64) {
        let step = self.last_pts.replace(pts).map(|last| step(last, pts));
        self.ticks += step.filter(|step| step.abs() <= MAX_STEP).unwrap_or(0);
        self.furthest = self.furthest.max(self.ticks);
    }
}

/// The shorter way from one 33-bit timestamp to another.
fn step(from: i64, to: i64) -> i64 {
    (to - from) << 31 >> 31
}

fn seconds(ticks: i64) -> f64 {
    ticks as f64 / TICKS_PER_SECOND as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audio::bytes::Media;
    use crate::testing::fuzz::{Effort, fuzz};

    fn two_codecs() -> Vec<u8> {
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/media/two-codecs.ts")).unwrap()
    }

    /// Each part's time in tenths of a second, and its packets of audio.
    fn parts(bytes: &[u8]) -> Option<Vec<(f64, usize)>> {
        let input = ByteSource::open(Media::Bytes(bytes.into())).unwrap();
        let (mut demuxer, _) = Demuxer::open(&input, None, &mut Notices::default()).ok()??;
        let next = || {
            let (_, start) = demuxer.start_part().unwrap()?;
            Some(((start * 10.0).round(), 1 + std::iter::from_fn(|| demuxer.read().unwrap()).count()))
        };
        Some(std::iter::from_fn(next).collect())
    }

    #[test]
    fn a_change_of_codec_starts_a_part_in_either_framing() {
        let plain = two_codecs();
        let found = parts(&plain).unwrap();
        let audio_packets = plain.chunks(188).filter(|packet| packet[1] & 0x1F == 1 && packet[2] == 0).count();
        assert!(matches!(found[..], [(0.0, first), (50.0, second)] if first + second == audio_packets), "{found:?}");
        let stamped: Vec<u8> = plain.chunks(188).flat_map(|packet| [b"G\0\0\0", packet].concat()).collect();
        assert_eq!(parts(&stamped).unwrap(), found);
        assert_eq!(parts(&plain[100..]).unwrap(), found);
    }

    #[test]
    fn damage_makes_no_panic() {
        fuzz(&[two_codecs()], usize::MAX, Effort::Cases(500), |bytes| drop(parts(bytes)));
    }
}
