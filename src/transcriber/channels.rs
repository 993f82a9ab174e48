//! Segments all the channels of an input, and gives the speech out in order of its start.

use anyhow::Result;

use super::pipeline::{Pipeline, ResolvedOptions};
use crate::audio::Chunk;
use crate::segment::{Segmenter, Speech};

pub(crate) struct ChannelSpeech {
    pub speech: Speech,
    pub channel: Option<usize>,
}

pub(super) struct ChannelSegmenter<'a> {
    pipeline: &'a Pipeline,
    options: &'a ResolvedOptions,
    split_channels: bool,
    segmenters: Vec<Segmenter>,
    /// Segments that one of another channel may yet precede.
    held: Vec<ChannelSpeech>,
    joined: Vec<f32>,
}

impl<'a> ChannelSegmenter<'a> {
    pub fn new(pipeline: &'a Pipeline, options: &'a ResolvedOptions, split_channels: bool) -> Self {
        Self { pipeline, options, split_channels, segmenters: Vec::new(), held: Vec::new(), joined: Vec::new() }
    }

    /// Chunks are joined first, so that the filterbank and the VAD have work for many threads.
    pub fn push(&mut self, chunks: &[Chunk]) -> Result<Vec<ChannelSpeech>> {
        for run in chunks.chunk_by(|before, after| end_of(before) == after.start) {
            self.segmenters.resize_with(run[0].channels.len(), || self.options.segmenter(self.pipeline));
            for channel in 0..self.segmenters.len() {
                self.joined.clear();
                self.joined.reserve(run.iter().map(|chunk| chunk.channels[channel].len()).sum());
                run.iter().for_each(|chunk| self.joined.extend_from_slice(&chunk.channels[channel]));
                let found = self.segmenters[channel].push(run[0].start, &self.joined)?;
                self.hold(found, channel);
            }
        }
        Ok(self.release_settled())
    }

    /// See [`Segmenter::hurry`].
    pub fn hurry(&mut self) -> Result<Vec<ChannelSpeech>> {
        for channel in 0..self.segmenters.len() {
            let found = self.segmenters[channel].hurry()?;
            self.hold(found, channel);
        }
        Ok(self.release_settled())
    }

    pub fn finish(&mut self) -> Result<Vec<ChannelSpeech>> {
        for channel in 0..self.segmenters.len() {
            let found = self.segmenters[channel].finish()?;
            self.hold(found, channel);
        }
        Ok(self.release(u64::MAX))
    }

    /// No segment that is still to come starts before this sample.
    pub fn settled(&self) -> u64 {
        let starts = self.held.iter().map(|held| held.speech.start);
        self.segmenters.iter().map(Segmenter::settled).chain(starts).min().unwrap_or(0)
    }

    fn hold(&mut self, found: Vec<Speech>, channel: usize) {
        let channel = self.split_channels.then_some(channel);
        self.held.extend(found.into_iter().map(|speech| ChannelSpeech { speech, channel }));
    }

    fn release_settled(&mut self) -> Vec<ChannelSpeech> {
        let settled = self.segmenters.iter().map(Segmenter::settled).min().filter(|_| self.segmenters.len() > 1);
        self.release(settled.unwrap_or(u64::MAX))
    }

    fn release(&mut self, before: u64) -> Vec<ChannelSpeech> {
        self.held.sort_by_key(|held| (held.speech.start, held.channel));
        self.held.extract_if(.., |held| held.speech.start < before).collect()
    }
}

pub(super) fn end_of(chunk: &Chunk) -> u64 {
    chunk.start + chunk.channels[0].len() as u64
}
