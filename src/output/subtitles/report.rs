//! Finds the cues that still break a limit.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use crate::output::Style;
use crate::output::cue::{Cue, reading_time};
use crate::output::time::{Millis, millis};

/// How subtitles came out against their style's limits. Limits are checked only if one differs from its default.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CueReport {
    /// How many cues there are.
    pub cues: usize,
    /// In the order of the cues. One cue can have several.
    pub breaches: Vec<Breach>,
    /// Of each channel's last cue.
    ends: BTreeMap<Option<usize>, Millis>,
}

/// A limit that a cue breaks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Breach {
    /// Its field of [`Style`], such as `max_cps`.
    pub limit: &'static str,
    /// What the cue has, in the limit's unit.
    pub value: f64,
    /// Where the cue starts, in seconds.
    pub start: f64,
    /// The cue's words.
    pub text: String,
}

impl CueReport {
    pub(super) fn add(&mut self, cue: &Cue, style: &Style) {
        self.cues += 1;
        let sizes = |style: &Style| (style.max_line_width, style.max_lines, style.max_cue_seconds);
        if style.verbatim || !style.paces_cues() && sizes(style) == sizes(&Style::default()) {
            return;
        }
        let (length, seconds) = (cue.shown.end - cue.shown.start, |time: Millis| time as f64 / 1000.0);
        let gap = self.ends.insert(cue.label.channel, cue.shown.end).map(|end| cue.shown.start.saturating_sub(end));
        let indents = [cue.shown_label.prefix().width()].into_iter().chain(std::iter::repeat(0));
        let width = cue.lines.iter().zip(indents).map(|(line, indent)| line.width() + indent).max().unwrap_or(0);
        let [min_length, min_gap] = [style.min_cue_seconds, style.min_gap].map(|limit| limit.map_or(0, millis));
        let checks = [
            ("max_cps", length < reading_time(cue, style), cue.text.chars().count() as f64 / seconds(length)),
            ("min_cue_seconds", length < min_length, seconds(length)),
            ("max_cue_seconds", length > millis(style.max_cue_seconds).max(1), seconds(length)),
            ("min_gap", gap.is_some_and(|gap| gap < min_gap), seconds(gap.unwrap_or(0))),
            ("max_line_width", width > style.max_line_width, width as f64),
            ("max_lines", cue.lines.len() > style.max_lines.max(1), cue.lines.len() as f64),
        ];
        let breach =
            |(limit, _, value)| Breach { limit, value, start: seconds(cue.shown.start), text: cue.text.clone() };
        self.breaches.extend(checks.into_iter().filter(|(_, is_broken, _)| *is_broken).map(breach));
    }
}
