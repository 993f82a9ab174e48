//! Carries what a filter finds in a container's bytes past symphonia, which has no way to report it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Findings {
    pub damaged: bool,
    pub truncated: bool,
    pub lost_fragment: bool,
    /// Whether the length of a lost fragment could not be found.
    pub lost_time: bool,
    /// The bytes after the last sound MP4 fragment that are no boxes.
    pub unread_bytes: u64,
    pub fragment_gaps: VecDeque<FragmentGap>,
    pub after_loss: Option<PageAfterLoss>,
}

/// Lost MP4 fragments, in the units of the track's timestamps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FragmentGap {
    /// The timestamp that symphonia gives to the packet after them.
    pub at: u64,
    pub len: u64,
}

/// An Ogg page whose predecessor is missing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PageAfterLoss {
    pub serial: u32,
    pub packets: usize,
    /// The timestamp at which those packets end.
    pub end: i64,
}

#[derive(Clone, Default)]
pub(crate) struct SharedFindings(Arc<Mutex<Findings>>);

impl SharedFindings {
    pub fn with<T>(&self, access: impl FnOnce(&mut Findings) -> T) -> T {
        access(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
