//! Counts a run's inputs and audio, for the progress bar and the summary.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use indicatif::ProgressBar;

use crate::log::Log;

/// Each input is this much of the bar, whatever its length: lengths are not known until the inputs are opened.
const STEPS_PER_INPUT: u64 = 1_000;

pub struct Progress {
    log: Log,
    bar: ProgressBar,
    audio_millis: AtomicU64,
    pub transcribed: AtomicUsize,
    pub failed: AtomicUsize,
    pub interrupted: AtomicUsize,
    pub skipped: AtomicUsize,
    pub passed_over: AtomicUsize,
}

/// One input's part in the progress. Dropping it fills the input's part of the bar.
pub struct Share<'a> {
    progress: &'a Progress,
    steps: u64,
    millis: u64,
}

impl Progress {
    /// A pipe has no known end, whatever its header says, so it gets only the count of its audio.
    pub fn new(log: &Log, reads_a_pipe: bool) -> Self {
        let bar = log.bar(0, if reads_a_pipe { "{msg}" } else { "{wide_bar} {percent:>3}%  {msg}  {eta} left" });
        let (audio_millis, transcribed, failed, interrupted, skipped, passed_over) = Default::default();
        Self { log: log.clone(), bar, audio_millis, transcribed, failed, interrupted, skipped, passed_over }
    }

    pub fn add_input(&self) {
        self.bar.inc_length(STEPS_PER_INPUT);
    }

    /// Takes back an input that was counted from a list's length, once its line has been read.
    pub fn remove_input(&self) {
        self.bar.dec_length(STEPS_PER_INPUT);
    }

    pub fn is_shown(&self) -> bool {
        !self.bar.is_hidden()
    }

    pub fn share(&self) -> Share<'_> {
        Share { progress: self, steps: 0, millis: 0 }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    pub fn summary(&self) -> String {
        let mut summary = format!("{} transcribed ({})", self.transcribed.load(Relaxed), self.pace());
        let rest = [
            (&self.failed, "failed"),
            (&self.interrupted, "interrupted"),
            (&self.skipped, "skipped as done"),
            (&self.passed_over, "passed over as not media"),
        ];
        for (count, what) in rest.map(|(count, what)| (count.load(Relaxed), what)) {
            if count > 0 {
                summary += &format!(", {count} {what}");
            }
        }
        summary
    }

    fn pace(&self) -> String {
        let seconds = self.audio_millis.load(Relaxed) as f64 / 1e3;
        let (whole, speed) = (seconds.round() as u64, seconds / self.log.elapsed_seconds());
        format!("{}:{:02}:{:02} of audio, {speed:.0}× real time", whole / 3600, whole / 60 % 60, whole % 60)
    }
}

impl Share<'_> {
    pub fn advance(&mut self, done: f64, total: Option<f64>) {
        let millis = self.millis.max((done * 1e3) as u64);
        let steps =
            total.map_or(0, |total| (done / total * STEPS_PER_INPUT as f64) as u64).clamp(self.steps, STEPS_PER_INPUT);
        self.progress.audio_millis.fetch_add(millis - self.millis, Relaxed);
        if self.progress.is_shown() {
            self.progress.bar.inc(steps - self.steps);
            self.progress.bar.set_message(self.progress.pace());
        }
        (self.millis, self.steps) = (millis, steps);
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.progress.bar.inc(STEPS_PER_INPUT - self.steps);
    }
}
