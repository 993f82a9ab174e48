//! The choices that shape the output.

/// Limits for subtitles, and variants of plain text. Start from [`Style::default`] and set what differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Style {
    /// The widest line of a cue, in columns; a CJK character counts two. A wider word stands alone. Default 42.
    pub max_line_width: usize,
    /// The most lines in a cue; 0 acts as 1. Default 2.
    pub max_lines: usize,
    /// The longest that a cue is shown; less than a millisecond acts as one. Default 7.
    pub max_cue_seconds: f64,
    /// Puts all segments of plain text on one line. Other formats ignore it.
    pub one_line: bool,
    /// Says that each segment's text holds raw tags or ids. The segment then becomes one cue with that text, whatever
    /// the limits, and segments are always joined by a space.
    pub verbatim: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { max_line_width: 42, max_lines: 2, max_cue_seconds: 7.0, one_line: false, verbatim: false }
    }
}
