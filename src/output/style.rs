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
    /// The fastest reading speed, in characters a second. A faster cue is shown longer where a pause leaves room.
    pub max_cps: Option<f64>,
    /// Marks each word as it is spoken, in SRT, WebVTT and ASS.
    pub highlight_words: bool,
    /// For HTML, the path from the page's folder to the recording, with `/` between its parts. Without it, or if
    /// nothing is there, the page looks beside itself.
    pub recording: Option<String>,
    /// Puts all segments of plain text on one line. Other formats ignore it.
    pub one_line: bool,
    /// Says that each segment's text holds raw tags or ids. The segment then becomes one cue with that text, whatever
    /// the limits, and segments are always joined by a space.
    pub verbatim: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            max_line_width: 42,
            max_lines: 2,
            max_cue_seconds: 7.0,
            max_cps: None,
            highlight_words: false,
            recording: None,
            one_line: false,
            verbatim: false,
        }
    }
}
