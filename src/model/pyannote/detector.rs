//! Finds speech with the segmentation model. It reads a window in both directions, so each one decides only the frames
//! that have audio on both sides. Live audio cannot wait for that, and gets short windows at short intervals.

use std::iter::repeat_n;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::network::Pyannote;
use crate::model::{HostRunner, LoadOnHost};
use crate::pool::Pool;
use crate::segment::{Activity, AudioBuffer, Hears, Urgency, Vad};

/// A frame is speech when the probability that nobody speaks is under this. Faint words matter more than a little
/// silence, but that probability rises slowly after speech, and live text must not wait for it.
const SILENCE_THRESHOLD: f32 = 0.7;
const LIVE_SILENCE_THRESHOLD: f32 = 0.4;
/// Somewhere in a run of such frames it must fall under this, which it seldom does in music or noise.
const SURE_THRESHOLD: f32 = 0.3;
// All of these are frames.
const WINDOW: usize = Activity::WINDOW_FRAMES;
const MARGIN: usize = 100;
const HOP: usize = WINDOW - 2 * MARGIN;
const LIVE_WINDOW: usize = 400;
const LIVE_HOP: usize = 15;
/// The model takes the start of a silence for a pause within speech, until it has heard this much of it.
const HINDSIGHT: usize = 60;
/// Enough to open a segment.
const ONSET: usize = 20;

#[derive(Clone)]
pub(crate) struct Detector {
    network: Arc<Pyannote>,
    host: Arc<dyn HostRunner>,
    /// Where the last window ended, and whether the last frame that was decided is speech.
    heard: usize,
    is_speaking: bool,
}

struct Window {
    heard: Range<usize>,
    decided: Range<usize>,
}

impl Vad for Detector {
    fn fresh(&self) -> Box<dyn Vad> {
        Box::new(Self { heard: 0, is_speaking: false, ..self.clone() })
    }

    fn hears(&self) -> Hears {
        Hears::Voices
    }

    fn history(&self) -> usize {
        WINDOW
    }

    fn reads_samples(&self) -> bool {
        true
    }

    fn classify(&mut self, buffer: &AudioBuffer, next: usize, urgency: Urgency, pool: &Pool) -> Result<Vec<bool>> {
        let end = buffer.frame_count();
        let is_live = matches!(urgency, Urgency::Live { .. }) && end >= self.heard + LIVE_HOP;
        let windows =
            windows(next..end, if is_live { Some(LIVE_WINDOW) } else { (urgency == Urgency::End).then_some(WINDOW) });
        let samples = windows.iter().map(|window| buffer.samples_of(window.heard.clone()).to_vec());
        let requests = pool.map(samples, |samples| self.network.request(samples));
        let uses_gpu = self.host.uses_gpu(requests.iter().map(|request| request.size.rows).sum());
        let batch = if uses_gpu { requests.len() } else { 1 };
        let threshold = if is_live { LIVE_SILENCE_THRESHOLD } else { SILENCE_THRESHOLD };
        let decide = |(windows, requests): (&[Window], _)| {
            let responses = self.host.run(requests)?.context("the VAD model gave a NaN: its file may be damaged")?;
            let frames = windows.iter().zip(responses).flat_map(|(Window { heard, decided }, response)| {
                let mut speech = speech(&Pyannote::activity(response, heard.len()), threshold);
                speech.truncate(decided.end - heard.start);
                speech.split_off(decided.start - heard.start)
            });
            Ok(frames.collect())
        };
        let decisions = pool.map(windows.chunks(batch).zip(requests.chunks(batch)), decide);
        let mut decisions = decisions.into_iter().collect::<Result<Vec<Vec<_>>>>()?.concat();
        if let (true, Urgency::Live { patience }) = (is_live, urgency) {
            self.heard = end;
            decisions.truncate(self.certain(&decisions, HINDSIGHT.min(patience)));
        }
        self.is_speaking = decisions.last().copied().unwrap_or(self.is_speaking);
        Ok(decisions)
    }
}

impl Detector {
    pub(crate) fn open(path: &Path, host: LoadOnHost) -> Result<Self> {
        let network = Arc::new(Pyannote::open(path)?);
        Ok(Self { host: host(network.clone())?, network, heard: 0, is_speaking: false })
    }

    /// How many of the decisions up to the present can stand. Recent silence can, and the start of speech.
    fn certain(&self, decisions: &[bool], hindsight: usize) -> usize {
        let recent = decisions.len().saturating_sub(hindsight);
        let Some(speech) = (recent..decisions.len()).find(|&frame| decisions[frame]) else { return decisions.len() };
        let is_onset = !speech.checked_sub(1).map_or(self.is_speaking, |before| decisions[before]);
        if is_onset && speech + ONSET <= decisions.len() { speech + ONSET } else { speech }
    }
}

fn speech(frames: &[Activity], threshold: f32) -> Vec<bool> {
    let runs = frames.chunk_by(|one, next| (one.nobody < threshold) == (next.nobody < threshold));
    runs.flat_map(|run| repeat_n(run.iter().any(|frame| frame.nobody < SURE_THRESHOLD), run.len())).collect()
}

/// Whole windows as far as they go, and for the remaining frames one of the length `last`.
fn windows(Range { start: mut next, end }: Range<usize>, last: Option<usize>) -> Vec<Window> {
    let mut windows = Vec::new();
    while next + HOP + MARGIN <= end {
        windows.push(Window { heard: next.saturating_sub(MARGIN)..next + HOP + MARGIN, decided: next..next + HOP });
        next += HOP;
    }
    let heard = |length| end.saturating_sub(length).min(next.saturating_sub(MARGIN))..end;
    windows.extend(last.filter(|_| next < end).map(|length| Window { heard: heard(length), decided: next..end }));
    windows
}
