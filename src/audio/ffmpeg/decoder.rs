//! Reads the audio that one ffmpeg process decodes.

use std::io::Read;
use std::vec;

use anyhow::{Context, Result, bail, ensure};

use super::avi;
use super::comfort_noise::ComfortNoise;
use super::log::StreamInfo;
use super::process::{Invocation, Process, unknown_format};
use crate::WarningCode;
use crate::audio::block::{Block, Source};
use crate::audio::bytes::{ByteSource, Media};
use crate::audio::container::Container;
use crate::audio::notices::Notices;
use crate::audio::probe::Format;
use crate::audio::tracks;

pub(crate) struct Ffmpeg {
    output: Container,
    process: Process,
    info: StreamInfo,
    is_cut_short: bool,
    comfort_noise: ComfortNoise,
    waiting: vec::IntoIter<Block>,
}

impl Ffmpeg {
    pub fn open(
        invocation: Invocation,
        input: &ByteSource,
        wanted: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Self> {
        let is_cut_short = avi::is_cut_short(input).context("cannot read the input")?;
        let (mut process, info) = Process::start(invocation, input, wanted.unwrap_or(0))?;
        if invocation.what.is_none() {
            ensure!(!info.is_guess, unknown_format(""));
            if !info.opened {
                // A complaint means that ffmpeg ran and did not know the format either.
                let (status, complaint) = process.wait()?;
                let failure =
                    if complaint.is_some() { String::new() } else { format!(", and ffmpeg failed ({status})") };
                bail!(unknown_format(&failure));
            }
        }
        if info.opened {
            tracks::choose(info.audio_tracks, wanted, notices)?;
        }
        Ok(Self { is_cut_short, ..Self::read(process, info, notices)? })
    }

    pub(super) fn read(mut process: Process, info: StreamInfo, notices: &mut Notices) -> Result<Self> {
        let stdout = process.take_output().context("ffmpeg has no output")?;
        let mut pipe = ByteSource::open(Media::Stream(Box::new(stdout)))?;
        if pipe.read(&mut [0])? == 0 {
            process.finish()?;
            bail!("ffmpeg found no audio");
        }
        let output = Container::open(Format::Matroska, &mut pipe, 0, None, notices)?;
        pipe.commit();
        let (comfort_noise, waiting) = Default::default();
        Ok(Self { output, process, info, is_cut_short: false, comfort_noise, waiting })
    }
}

impl Source for Ffmpeg {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        if let Some(block) = self.waiting.next() {
            return Ok(Some(block));
        }
        match self.output.next_block(notices)? {
            Some(frame) if self.info.rejects_pauses => {
                self.waiting = self.comfort_noise.fill_before(frame).into_iter();
                Ok(self.waiting.next())
            }
            Some(block) => Ok(Some(block)),
            None => {
                let complaint = self.process.finish()?;
                if self.is_cut_short || self.process.pipe_was_cut_short() {
                    notices.truncated();
                } else if let Some(complaint) = complaint {
                    notices.warn(
                        WarningCode::DamagedAudio,
                        format!("some audio may be damaged or missing; ffmpeg says: {complaint}"),
                    );
                }
                Ok(None)
            }
        }
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.info.seconds
    }

    fn stated_seconds(&self) -> Option<f64> {
        self.info.stated_seconds()
    }
}
