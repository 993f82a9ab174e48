//! Maps a track's own time to the media's timeline.

use std::ops::Range;

use crate::audio::block::Block;

/// Empty where the track plays as it is stored.
#[derive(Clone, Default)]
pub(crate) struct EditList(pub Vec<Edit>);

#[derive(Clone)]
pub(crate) struct Edit {
    /// Seconds of the stored track.
    pub stored: Range<f64>,
    /// Where they start on the timeline.
    pub shown_at: f64,
}

impl EditList {
    /// Shows everything from `stored` seconds on, starting at `shown_at`.
    pub fn shift(stored: f64, shown_at: f64) -> Self {
        Self(vec![Edit { stored: stored..f64::INFINITY, shown_at }])
    }

    pub fn skips_start(&self) -> bool {
        self.0.first().is_some_and(|edit| edit.stored.start > 0.0)
    }

    /// Moves `block` from the track's own time to the timeline. `None` if it is not shown.
    pub fn place(&self, mut block: Block) -> Option<Block> {
        let Some(time) = block.time.filter(|_| !self.0.is_empty()) else { return Some(block) };
        let end = time + block.seconds();
        let edit = self.0.iter().find(|edit| time < edit.stored.end && end > edit.stored.start)?;
        block.keep(edit.stored.clone());
        block.time = block.time.map(|time| time - edit.stored.start + edit.shown_at);
        Some(block)
    }

    /// Where a moment of the track lies on the timeline. `None` if it is not shown.
    pub fn shown(&self, stored: f64) -> Option<f64> {
        let edit = self.0.iter().find(|edit| edit.stored.contains(&stored));
        if self.0.is_empty() { Some(stored) } else { edit.map(|edit| stored - edit.stored.start + edit.shown_at) }
    }

    /// Where a stored track of this length ends on the timeline.
    pub fn end(&self, stored_seconds: f64) -> f64 {
        let end = |edit: &Edit| edit.shown_at + (edit.stored.end.min(stored_seconds) - edit.stored.start).max(0.0);
        self.0.last().map_or(stored_seconds, end)
    }
}
