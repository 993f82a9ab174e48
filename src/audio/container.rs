//! Reads one audio track, with its times, from the containers that symphonia opens.

use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail};
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::CODEC_ID_OPUS;
use symphonia::core::errors::{Error, Result as SymphoniaResult};
use symphonia::core::formats::{FormatOptions, FormatReader, Track};
use symphonia::core::io::{MediaSource, MediaSourceStream, MediaSourceStreamOptions, ReadBytes};
use symphonia::core::packet::Packet;
use symphonia::core::units::TimeBase;
use symphonia::default::formats::{AiffReader, CafReader, FlacReader, IsoMp4Reader, OggReader};

use super::block::{Block, NeedsFfmpeg, Source};
use super::codec::{Codec, guarded};
use super::input::Input;
use super::lookahead::{Lookahead, find};
use super::matroska::Matroska;
use super::mp4::{EditList, Movie};
use super::notices::Notices;
use super::sniff::Format;
use super::tracks;

/// symphonia reads an MP4 fragment's tracks in time order, so a pipe's buffer must span a fragment.
const FRAGMENT_BUFFER: usize = 32 << 20;
/// How far the packets may fall short of the stated length, in seconds, without a warning.
const LENGTH_SLACK: f64 = 0.1;
/// A reader that fails this often in a row is making no progress.
const MOST_FAILURES: usize = 64;

pub(super) struct Container {
    format: Format,
    /// `None` once nothing more can be read.
    reader: Option<Box<dyn FormatReader>>,
    matroska: Option<Matroska>,
    track_index: usize,
    track: OpenTrack,
    stated_seconds: Option<f64>,
    expected_seconds: Option<f64>,
    /// The end of the latest packet of any track, in seconds.
    reached: f64,
}

struct OpenTrack {
    id: u32,
    codec: Codec,
    /// Seconds in one unit of the packets' timestamps.
    tick: f64,
    edits: EditList,
    /// Seconds of the Ogg streams that came before this one in a chain.
    offset: f64,
    next_timestamp: Option<i64>,
}

impl Container {
    /// The format begins `start` bytes into `input`.
    pub fn open(
        format: Format,
        input: &mut Input,
        start: u64,
        wanted: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Self> {
        let movie = (format == Format::Mp4).then(|| Movie::read(input)).transpose()?;
        let matroska = (format == Format::Matroska).then(|| Matroska::new(input)).transpose()?;
        let ogg_head = (format == Format::Ogg).then(|| first_bytes(input)).transpose()?;
        if format == Format::Caf {
            input.make_seekable()?;
        }
        let reader = match &matroska {
            Some(matroska) => matroska.reader(Vec::new()),
            None => {
                let interleaved = !input.is_seekable() && movie.as_ref().is_some_and(|movie| movie.track_count > 1);
                open_reader(format, input.restarted()?, start, interleaved)
            }
        };
        let reader = reader.map_err(|error| match error {
            Error::IoError(error) if error.kind() != ErrorKind::UnexpectedEof => error.into(),
            error => anyhow!(NeedsFfmpeg(format!("this damaged or unusual file ({error})"))),
        })?;

        let mut ids = match &movie {
            Some(movie) => movie.audio_tracks.iter().map(|track| track.id).collect(),
            None => audio_ids(&*reader),
        };
        if let Some(head) = ogg_head {
            // symphonia lists Ogg streams by serial number, which is random. Players count them in file order.
            ids.sort_by_key(|id| find(&head, &id.to_le_bytes()).unwrap_or(usize::MAX));
        }
        let has_unknown_track = movie.is_none() && reader.tracks().iter().any(|track| track.codec_params.is_none());
        if has_unknown_track && wanted.unwrap_or(0) >= ids.len() {
            bail!(NeedsFfmpeg("a track in an unknown codec".into()));
        }
        let track_index = tracks::choose(ids.len(), wanted, notices)?;
        let listed = movie.as_ref().map(|movie| &movie.audio_tracks[track_index]);
        let found = reader.tracks().iter().find(|track| track.id == ids[track_index]);
        let Some(found) = found.filter(|track| audio_params(track).is_some()) else {
            bail!(NeedsFfmpeg(format!("the codec '{}'", listed.map_or("unknown", |track| &track.codec))));
        };
        let mut track = OpenTrack::new(format, found)?;
        if let Some(listed) = listed {
            track.edits = listed.edits.clone();
        }

        let media = reader.media_info();
        let stated_seconds = match (found.duration, media.duration.zip(media.time_base)) {
            (Some(ticks), _) => Some(ticks.get() as f64 * track.tick),
            (None, whole) => whole.map(|(ticks, base)| ticks.get() as f64 * tick(base)),
        }
        .filter(|&seconds| seconds > 0.0);
        let expected_seconds = stated_seconds.map(|seconds| track.edits.end(seconds));
        let reader = Some(reader);
        Ok(Self { format, reader, matroska, track_index, track, stated_seconds, expected_seconds, reached: 0.0 })
    }

    fn next_packet(&mut self, notices: &mut Notices) -> Result<Option<Packet>> {
        let mut failures = 0;
        while let Some(reader) = &mut self.reader {
            match guarded(|| reader.next_packet()) {
                Ok(Some(packet)) => {
                    let base = reader.tracks().iter().find(|track| track.id == packet.track_id);
                    let end = packet.pts.get() as f64 + packet.dur.get() as f64;
                    self.reached = self.reached.max(end * base.and_then(|track| track.time_base).map_or(0.0, tick));
                    if packet.track_id == self.track.id {
                        return Ok(Some(packet));
                    }
                }
                Ok(None) => self.end(false, notices),
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => self.end(true, notices),
                Err(Error::IoError(error)) => return Err(error.into()),
                Err(Error::ResetRequired) => {
                    let ids = audio_ids(&**reader);
                    let id = ids.get(self.track_index).or(ids.first());
                    let next = reader.tracks().iter().find(|track| Some(&track.id) == id);
                    let next = next.context("a later part of the Ogg chain has no audio that can be decoded")?;
                    self.track = OpenTrack { offset: notices.position, ..OpenTrack::new(self.format, next)? };
                }
                Err(error) => {
                    notices.damaged();
                    failures += 1;
                    if let Some(matroska) = &self.matroska {
                        self.reader = self.reader.take().map(|reader| matroska.resume(reader)).transpose()?.flatten();
                    } else if failures == MOST_FAILURES {
                        self.reader = None;
                    }
                    if self.reader.is_none() {
                        notices.warn(format!("nothing could be read after {:.1} s ({error})", notices.position));
                    }
                }
            }
        }
        Ok(None)
    }

    fn end(&mut self, abruptly: bool, notices: &mut Notices) {
        self.reader = None;
        let short = self.stated_seconds.map(|stated| self.reached + LENGTH_SLACK < stated);
        let truncated = match self.format {
            // Recorded live, these have no length and no mark at their end.
            Format::Matroska => abruptly && short == Some(true),
            Format::Flac | Format::Aiff | Format::Caf => short == Some(true),
            _ => abruptly,
        };
        if truncated {
            notices.truncated();
        }
    }
}

impl Source for Container {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        while let Some(packet) = self.next_packet(notices)? {
            // These two have no pauses, and their readers drop whatever fails its checksum without a word.
            if matches!(self.format, Format::Flac | Format::Ogg) && self.track.skips_to(&packet) {
                notices.damaged();
            }
            if let Some(block) = self.track.decode(&packet, notices) {
                return Ok(Some(block));
            }
        }
        self.track.codec.finish()?;
        Ok(None)
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }
}

impl OpenTrack {
    fn new(format: Format, track: &Track) -> Result<Self> {
        let params = audio_params(track).context("the track is not audio")?;
        let codec = Codec::new(params)?;
        let tick = track.time_base.map_or(1.0 / f64::from(codec.rate()), tick);
        let edits = if format == Format::Ogg {
            // A capture of a broadcast starts at the station's count of samples, not at zero.
            let pre_skip = track.delay.filter(|_| params.codec == CODEC_ID_OPUS).unwrap_or(0);
            EditList::starting_at((track.start_ts.get().max(0) as f64 + f64::from(pre_skip)) * tick)
        } else {
            EditList::default()
        };
        Ok(Self { id: track.id, codec, tick, edits, offset: 0.0, next_timestamp: None })
    }

    fn skips_to(&mut self, packet: &Packet) -> bool {
        let end = packet.pts.get().saturating_add_unsigned(packet.block_dur().get());
        let expected = self.next_timestamp.replace(end);
        expected.is_some_and(|expected| packet.pts.get().saturating_sub(expected) as f64 * self.tick > 0.01)
    }

    fn decode(&mut self, packet: &Packet, notices: &mut Notices) -> Option<Block> {
        let frames = (packet.dur.get() as f64 * self.tick * f64::from(self.codec.rate())).round() as usize;
        let mut block = self.codec.decode(packet, (frames > 0).then_some(frames), notices);
        block.time = Some((packet.pts.get() as f64 + packet.trim_start.get() as f64) * self.tick);
        let mut block = self.edits.place(block)?;
        block.time = block.time.map(|time| time + self.offset);
        Some(block)
    }
}

fn open_reader(format: Format, input: Input, start: u64, interleaved: bool) -> SymphoniaResult<Box<dyn FormatReader>> {
    let buffering =
        if interleaved { MediaSourceStreamOptions { buffer_len: FRAGMENT_BUFFER } } else { Default::default() };
    let mut stream = MediaSourceStream::new(Box::new(input), buffering);
    stream.ignore_bytes(start)?;
    let options = FormatOptions::default();
    guarded(|| {
        Ok(match format {
            Format::Aiff => Box::new(AiffReader::try_new(stream, options)?) as Box<dyn FormatReader>,
            Format::Caf => Box::new(CafReader::try_new(stream, options)?),
            Format::Flac => Box::new(FlacReader::try_new(stream, options)?),
            Format::Mp4 => Box::new(IsoMp4Reader::try_new(stream, options)?),
            Format::Ogg => Box::new(OggReader::try_new(stream, options)?),
            _ => return Err(Error::Unsupported("container")),
        })
    })
}

/// What one read yields, so that a live pipe is not kept waiting.
fn first_bytes(input: &Input) -> Result<Vec<u8>> {
    Ok(Lookahead::new(input.restarted()?).fill(1)?.to_vec())
}

fn audio_params(track: &Track) -> Option<&AudioCodecParameters> {
    track.codec_params.as_ref()?.audio()
}

fn audio_ids(reader: &dyn FormatReader) -> Vec<u32> {
    reader.tracks().iter().filter(|track| audio_params(track).is_some()).map(|track| track.id).collect()
}

fn tick(base: TimeBase) -> f64 {
    f64::from(base.numer.get()) / f64::from(base.denom.get())
}
