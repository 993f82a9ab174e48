//! Shows the words of the open segment on a terminal. They are read apart from the transcript, and never part of it.

use std::time::{Duration, Instant};

use crossbeam::channel::Receiver;
use indicatif::ProgressBar;
use sensevox::{Error, Transcriber};

use crate::log::printable;

const INTERVAL: Duration = Duration::from_millis(400);
/// Audio that has queued up for longer is passed over.
const MAX_LAG_SECONDS: usize = 10;

/// Returns when the blocks end. The transcript meets any error too, and reports it.
pub fn show(
    transcriber: &Transcriber,
    rate: u32,
    blocks: &Receiver<Vec<f32>>,
    line: &ProgressBar,
) -> Result<(), Error> {
    let (mut live, mut due) = (transcriber.live(rate)?, Instant::now());
    for mut samples in blocks {
        samples.extend(blocks.try_iter().flatten());
        if samples.len() > MAX_LAG_SECONDS * rate as usize {
            live.clear();
            continue;
        }
        samples.iter_mut().for_each(|sample| *sample = sample.clamp(-1.0, 1.0));
        live.push(&samples, |_| line.set_message(""))?;
        let began = Instant::now();
        if began >= due {
            line.set_message(printable(&live.partial()?.unwrap_or_default().text));
            // A slow model keeps most of its time for the transcript.
            due = Instant::now() + INTERVAL.max(2 * began.elapsed());
        }
    }
    Ok(())
}
