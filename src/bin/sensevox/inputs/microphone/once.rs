//! `--once`: ends the recording with the first pause after some text.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sensevox::Update;

/// In seconds. A segment that starts this soon after the last was cut off from it only for its length.
const SEAMLESS: f64 = 0.05;

pub struct Utterance<'a> {
    stop: &'a AtomicBool,
    /// Of its last segment so far.
    end: Option<f64>,
}

impl<'a> Utterance<'a> {
    pub fn ending(stop: &'a AtomicBool) -> Self {
        Self { stop, end: None }
    }

    /// False for whatever is said after it, while the recording winds down.
    pub fn admits(&mut self, update: &Update) -> bool {
        let is_later = |time: f64| self.end.is_some_and(|end| time > end + SEAMLESS);
        match update {
            Update::Segment(segment) | Update::Draft(segment) if is_later(segment.start) => return false,
            Update::Segment(segment) | Update::Draft(segment) if !segment.text.is_empty() => {
                self.end = Some(self.end.unwrap_or(0.0).max(segment.end));
            }
            Update::Progress { done, .. } if is_later(*done) => self.stop.store(true, SeqCst),
            _ => {}
        }
        true
    }
}
