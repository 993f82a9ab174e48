//! Draws one audio track's packets from the containers that symphonia reads, past damage and along Ogg chains.

use std::collections::VecDeque;
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail};
use symphonia::core::codecs::audio::CODEC_ID_NULL_AUDIO;
use symphonia::core::errors::{Error, Result as SymphoniaResult};
use symphonia::core::formats::{FormatOptions, FormatReader, SeekMode, SeekTo, Track};
use symphonia::core::io::{MediaSourceStream, ReadBytes};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;
use symphonia::default::formats::{CafReader, FlacReader, IsoMp4Reader, MkvReader, OggReader};

use super::read_ahead::ReadAhead;
use super::track_decoder::{TrackDecoder, audio_params, end_of, tick};
use super::workarounds::findings::SharedFindings;
use super::workarounds::mp4::Movie;
use super::workarounds::{byte_stream, ogg};
use crate::WarningCode;
use crate::audio::block::{Block, Helpers, NeedsFfmpeg, Source};
use crate::audio::bytes::ByteSource;
use crate::audio::codec::guarded;
use crate::audio::notices::Notices;
use crate::audio::probe::Format;
use crate::audio::tracks;

/// How far the packets may fall short of the stated length, in seconds, without a warning.
const LENGTH_SLACK: f64 = 0.01;
/// A length of more seconds than this, about a year, only says that it was not known.
const MAX_STATED: f64 = 3.2e7;
/// A reader that fails this often in a row is making no progress.
const MAX_FAILURES: usize = 64;
/// More bytes than this after the last MP4 fragment are no tag or padding, but audio that is lost.
const MAX_TRAILER: u64 = 1024;
const GATHERED_FRAMES: u64 = 512;

pub(crate) struct Container {
    format: Format,
    /// `None` once nothing more can be read.
    reader: Option<Box<dyn FormatReader>>,
    findings: SharedFindings,
    ahead: ReadAhead,
    /// Packets that were read ahead to correct their times.
    queue: VecDeque<Packet>,
    track_index: usize,
    track: TrackDecoder,
    expected_seconds: Option<f64>,
    /// The length of the MP4 fragments lost so far, in the units of the track's timestamps.
    lost_ticks: u64,
    /// Whether one index lists every packet, and the track plays in one piece.
    can_seek: bool,
}

impl Container {
    /// The format begins `start` bytes into `input`.
    pub fn open(
        format: Format,
        input: &mut ByteSource,
        start: u64,
        wanted: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Self> {
        let findings = SharedFindings::default();
        let movie = (format == Format::Mp4).then(|| Movie::read(input, wanted.unwrap_or(0), &findings)).transpose()?;
        let survey = (format == Format::Ogg).then(|| ogg::Survey::new(input)).transpose()?;
        let stream = byte_stream(format, input, movie.as_ref(), wanted.unwrap_or(0), &findings)?;
        let reader = open_reader(format, stream, start)?;

        let mut ids: Vec<u32> = match &movie {
            Some(movie) => movie.audio_tracks.iter().map(|track| track.id).collect(),
            None => audio_tracks(&*reader).map(|track| track.id).collect(),
        };
        if let Some(survey) = &survey {
            survey.sort(&mut ids);
        }
        let has_unknown_track = movie.is_none() && reader.tracks().iter().any(|track| track.codec_params.is_none());
        if has_unknown_track && wanted.unwrap_or(0) >= ids.len() {
            bail!(NeedsFfmpeg("a track in an unknown codec".into()));
        }
        let track_index = tracks::choose(ids.len(), wanted, notices)?;
        let listed = movie.as_ref().map(|movie| &movie.audio_tracks[track_index]);
        let is_known = |track: &&Track| audio_params(track).is_some_and(|params| params.codec != CODEC_ID_NULL_AUDIO);
        let Some(found) = audio_tracks(&*reader).find(|track| track.id == ids[track_index]).filter(is_known) else {
            bail!(NeedsFfmpeg(format!("the codec '{}'", listed.map_or("unknown", |track| &track.codec))));
        };
        let mut track = match format {
            // An unknown track is most likely the picture, whose clock the audio shares.
            Format::Ogg if has_unknown_track || findings.with(|found| found.damaged) => {
                TrackDecoder::ogg(found, 0, 0.0)?
            }
            // A capture of a broadcast starts at the station's count of samples, not at zero.
            Format::Ogg => TrackDecoder::ogg(found, found.start_ts.get(), 0.0)?,
            _ => TrackDecoder::new(found)?,
        };
        if let Some(listed) = listed {
            track.edits = listed.edits.clone();
        }

        let media = reader.media_info();
        let stated_seconds = match (survey, found.duration) {
            (Some(survey), _) => survey.end(found.id).map(|ticks| ticks as f64 * track.tick),
            (None, Some(ticks)) => Some(ticks.get() as f64 * track.tick),
            (None, None) => media.duration.zip(media.time_base).map(|(ticks, base)| ticks.get() as f64 * tick(base)),
        };
        let expected_seconds = stated_seconds
            .filter(|&seconds| seconds > 0.0 && seconds < MAX_STATED)
            .map(|seconds| track.edits.end(seconds));
        let (reader, (ahead, queue)) = (Some(reader), Default::default());
        let can_seek =
            movie.is_some_and(|movie| !movie.fragmented && movie.uncut_len.is_none()) && track.edits.0.len() < 2;
        Ok(Self {
            format,
            reader,
            findings,
            ahead,
            queue,
            track_index,
            track,
            expected_seconds,
            lost_ticks: 0,
            can_seek,
        })
    }

    fn next_packet(&mut self, notices: &mut Notices) -> Result<Option<Packet>> {
        if self.queue.is_empty()
            && let Some(mut packet) = self.read_packet(notices)?
        {
            if self.format == Format::Mp4 && self.track.codec.is_pcm() {
                self.gather_frames(&mut packet, notices)?;
            }
            self.retime_after_lost_fragments(&mut packet, notices);
            self.queue.push_back(packet);
            self.retime_page_after_loss(notices)?;
        }
        Ok(self.queue.pop_front())
    }

    /// QuickTime gives each frame of PCM a packet of its own, which is too little to decode at a time.
    fn gather_frames(&mut self, first: &mut Packet, notices: &mut Notices) -> Result<()> {
        let mut data = first.data.to_vec();
        for _ in first.dur.get()..GATHERED_FRAMES {
            let Some(next) = self.read_packet(notices)? else { break };
            data.extend_from_slice(&next.data);
            first.dur = first.dur.saturating_add(next.dur);
            if first.dur.get() >= GATHERED_FRAMES {
                break;
            }
        }
        first.data = data.into();
        Ok(())
    }

    fn retime_after_lost_fragments(&mut self, packet: &mut Packet, notices: &mut Notices) {
        self.findings.with(|found| {
            while let Some(gap) = found.fragment_gaps.front().filter(|gap| gap.at <= packet.pts.get() as u64) {
                self.lost_ticks = self.lost_ticks.saturating_add(gap.len);
                notices.lost_audio = true;
                found.fragment_gaps.pop_front();
            }
        });
        packet.pts = Timestamp::new(packet.pts.get().saturating_add_unsigned(self.lost_ticks));
    }

    /// An Ogg page states only when it ends, so its start is known once all its packets are.
    fn retime_page_after_loss(&mut self, notices: &mut Notices) -> Result<()> {
        let page = self.findings.with(|found| found.after_loss.take());
        let Some(page) = page.filter(|page| page.serial == self.track.id && page.packets > 0) else { return Ok(()) };
        while self.queue.len() < page.packets
            && let Some(packet) = self.read_packet(notices)?
        {
            self.queue.push_back(packet);
        }
        let lost = self.queue.back().map_or(0, |last| page.end.saturating_sub(end_of(last)).max(0));
        for packet in &mut self.queue {
            packet.pts = Timestamp::new(packet.pts.get().saturating_add(lost));
        }
        Ok(())
    }

    fn read_packet(&mut self, notices: &mut Notices) -> Result<Option<Packet>> {
        let mut failures = 0;
        while let Some(reader) = &mut self.reader {
            match self.ahead.next_packet(&mut **reader, &self.findings) {
                Ok(Some(packet)) if packet.track_id == self.track.id => return Ok(Some(packet)),
                Ok(Some(_)) => failures = 0,
                Ok(None) => self.end(false),
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => self.end(true),
                Err(Error::IoError(error)) => return Err(error.into()),
                Err(Error::ResetRequired) => {
                    let next = audio_tracks(&**reader).take(self.track_index + 1).last();
                    let next = next.context("a later part of the Ogg chain has no audio that can be decoded")?;
                    self.track = TrackDecoder::ogg(next, next.start_ts.get(), notices.position)
                        .map_err(|error| anyhow!("cannot decode a later part of the Ogg chain: {error}"))?;
                }
                Err(error) => {
                    notices.damaged();
                    failures += 1;
                    if failures == MAX_FAILURES {
                        self.reader = None;
                        notices.end_explained = true;
                        notices.warn(
                            WarningCode::DamagedAudio,
                            format!("nothing could be read after {:.1} s ({error})", notices.position),
                        );
                    }
                }
            }
        }
        Ok(None)
    }

    fn end(&mut self, abruptly: bool) {
        self.reader = None;
        let truncated = match self.format {
            // Recorded live, it has no mark at its end. Its filter knows better.
            Format::Matroska => false,
            Format::Flac => self.expected_seconds.is_some_and(|stated| self.track.reached() + LENGTH_SLACK < stated),
            _ => abruptly,
        };
        self.findings.with(|found| found.truncated |= truncated);
    }
}

impl Source for Container {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        loop {
            let packet = self.next_packet(notices)?;
            // FLAC has no pauses, and its reader drops a frame that fails its checksum without a word.
            let lost_frame =
                self.format == Format::Flac && packet.as_ref().is_some_and(|next| self.track.skips_to(next));
            if self.findings.with(|found| std::mem::take(&mut found.damaged)) || lost_frame {
                notices.damaged();
            }
            match self.findings.with(|found| (found.lost_fragment, found.lost_time)) {
                (_, true) => notices.warn_once(
                    WarningCode::DamagedAudio,
                    "a damaged MP4 fragment was skipped, so later times are early by its length",
                ),
                (true, _) => notices.warn_once(WarningCode::DamagedAudio, "a damaged MP4 fragment was skipped"),
                _ => {}
            }
            let Some(packet) = packet else { break };
            if let Some(block) = self.track.decode(&packet, notices) {
                return Ok(Some(block));
            }
        }
        self.track.codec.finish()?;
        if self.findings.with(|found| found.truncated) {
            notices.truncated();
        } else if let unread @ MAX_TRAILER.. = self.findings.with(|found| found.unread_bytes) {
            notices.end_explained = true;
            let end = notices.position;
            notices.warn(
                WarningCode::DamagedAudio,
                format!("nothing could be read after {end:.1} s: the last {unread} bytes are damaged"),
            );
        }
        Ok(None)
    }

    /// Without an index, it reads the packets and drops them, which works alike in every container and past damage.
    fn skip(&mut self, seconds: f64, notices: &mut Notices) -> Result<f64> {
        let start = notices.position;
        let is_within = self.expected_seconds.is_some_and(|end| start + seconds < end);
        if let Some(reader) = self.reader.as_mut().filter(|_| self.can_seek && is_within && self.queue.is_empty()) {
            // A second short, so that the loop below has a packet to tell the time by.
            let ts = Timestamp::new(((self.track.reached() + seconds - 1.0) / self.track.tick) as i64);
            let target = SeekTo::Timestamp { ts, track_id: self.track.id };
            self.can_seek = guarded(|| reader.seek(SeekMode::Coarse, target)).is_ok();
        }
        while let Some(packet) = self.next_packet(notices)? {
            let end = self.track.shown_end(&packet).unwrap_or(notices.position);
            if end > start + seconds {
                self.queue.push_front(packet);
                break;
            }
            self.track.pass_over(&packet);
            notices.position = end.max(notices.position);
        }
        Ok(notices.position - start)
    }

    fn read_ahead(&mut self, helpers: Helpers) {
        if let Some(reader) = self.reader.as_deref_mut().filter(|_| self.queue.is_empty()) {
            let id = self.track.id;
            self.track.codec.decode_ahead(helpers, || self.ahead.plain_packet(reader, id, &self.findings));
        }
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }

    fn stated_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }
}

fn open_reader(format: Format, mut stream: MediaSourceStream<'static>, start: u64) -> Result<Box<dyn FormatReader>> {
    let options = FormatOptions::default();
    let open = || -> SymphoniaResult<Box<dyn FormatReader>> {
        Ok(match format {
            Format::Caf => Box::new(CafReader::try_new(stream, options)?),
            Format::Flac => {
                // Taggers put ID3 in front of FLAC too.
                stream.ignore_bytes(start)?;
                Box::new(FlacReader::try_new(stream, options)?)
            }
            Format::Matroska => Box::new(MkvReader::try_new(stream, options)?),
            Format::Mp4 => Box::new(IsoMp4Reader::try_new(stream, options)?),
            Format::Ogg => Box::new(OggReader::try_new(stream, options)?),
            _ => return Err(Error::Unsupported("container")),
        })
    };
    guarded(open).map_err(|error| match error {
        // Those two kinds come of a false length, not of the disk.
        Error::IoError(error) if !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput) => {
            error.into()
        }
        error => anyhow!(NeedsFfmpeg(format!("this damaged or unusual file ({error})"))),
    })
}

fn audio_tracks(reader: &dyn FormatReader) -> impl Iterator<Item = &Track> {
    reader.tracks().iter().filter(|track| audio_params(track).is_some())
}
