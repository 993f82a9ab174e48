//! Has ffmpeg decode a transport stream's parts in turn, and places them on one timeline.

use std::ffi::{OsStr, OsString};
use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result, ensure};

use super::demuxer::Demuxer;
use crate::WarningCode;
use crate::audio::block::{Block, Source};
use crate::audio::bytes::{ByteSource, Media};
use crate::audio::ffmpeg::decoder::Ffmpeg;
use crate::audio::ffmpeg::process::{Invocation, Process};
use crate::audio::notices::Notices;

/// Each part costs a process, so there may be only this many, and one more for each second of audio.
const FREE_PARTS: f64 = 16.0;

pub(crate) struct Transport {
    program: OsString,
    /// `None` after the last.
    part: Option<Part>,
    parts: u32,
    decoded_seconds: f64,
    /// Where the audio so far ends.
    end: f64,
    expected_seconds: Option<f64>,
    stated_seconds: Option<f64>,
}

struct Part {
    decoder: Result<Ffmpeg>,
    start: f64,
    /// The thread that feeds ffmpeg has the demuxer, and sends it back when it is done.
    demuxer: Receiver<Demuxer>,
}

/// One part as a transport stream of its own.
struct PartBytes {
    ready: Cursor<Vec<u8>>,
    demuxer: Option<Demuxer>,
    owner: Sender<Demuxer>,
}

impl Transport {
    pub const NAME: &str = "MPEG-TS";

    /// `None` if the stream's tables list no audio that we know, though ffmpeg may find some.
    pub fn open(
        program: &OsStr,
        input: &ByteSource,
        wanted: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Option<Self>> {
        let Some((demuxer, expected_seconds)) = Demuxer::open(input, wanted, notices)? else { return Ok(None) };
        let mut transport = Self {
            program: program.to_owned(),
            part: None,
            parts: 0,
            decoded_seconds: 0.0,
            end: 0.0,
            expected_seconds,
            stated_seconds: None,
        };
        transport.start_part(demuxer, notices)?;
        ensure!(transport.part.is_some(), "the audio track is empty or encrypted");
        Ok(Some(transport))
    }

    fn start_part(&mut self, mut demuxer: Demuxer, notices: &mut Notices) -> Result<()> {
        let Some((opening, start)) = demuxer.start_part().context("cannot read the input")? else {
            self.stated_seconds = Some(demuxer.seconds());
            return Ok(());
        };
        self.parts += 1;
        ensure!(
            f64::from(self.parts) <= FREE_PARTS + self.decoded_seconds,
            "the transport stream is damaged: its codec or its clock keeps changing"
        );
        let (owner, receiver) = mpsc::channel();
        let bytes = PartBytes { ready: Cursor::new(opening), demuxer: Some(demuxer), owner };
        let invocation = Invocation { program: &self.program, what: Some(Self::NAME), demuxer: Some("mpegts") };
        let (process, info) = Process::start(invocation, &ByteSource::open(Media::Stream(Box::new(bytes)))?, 0)?;
        let decoder = Ffmpeg::read(process, info, notices);
        self.part = Some(Part { decoder, start: start.max(self.end), demuxer: receiver });
        Ok(())
    }
}

impl Source for Transport {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        while let Some(Part { decoder, start, demuxer }) = self.part.take() {
            let failure = match decoder.and_then(|mut decoder| Ok(decoder.next_block(notices)?.zip(Some(decoder)))) {
                Ok(Some((mut block, decoder))) => {
                    block.time = block.time.map(|time| start + time);
                    self.end = block.time.unwrap_or(self.end) + block.seconds();
                    self.decoded_seconds += block.seconds();
                    self.part = Some(Part { decoder: Ok(decoder), start, demuxer });
                    return Ok(Some(block));
                }
                ended => ended.err(),
            };
            let demuxer = demuxer.recv().context("cannot read the input")?;
            match failure {
                Some(error) if !demuxer.has_next_part() => return Err(error),
                Some(error) => notices.warn(
                    WarningCode::DamagedAudio,
                    format!("a part of the audio at {:.1} s was skipped: {error:#}", self.end.max(start)),
                ),
                None => {}
            }
            self.start_part(demuxer, notices)?;
        }
        Ok(None)
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }

    fn stated_seconds(&self) -> Option<f64> {
        self.stated_seconds
    }
}

impl Read for PartBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64
            && let Some(demuxer) = &mut self.demuxer
            && let Some(packet) = demuxer.read()?
        {
            self.ready = Cursor::new(packet.0.to_vec());
        }
        self.ready.read(buffer)
    }
}

impl Drop for PartBytes {
    fn drop(&mut self) {
        if let Some(demuxer) = self.demuxer.take() {
            self.owner.send(demuxer).ok();
        }
    }
}
