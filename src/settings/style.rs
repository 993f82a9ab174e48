//! The choices that shape the output.

use super::definition::define_settings;
use super::kind::{integer, positive, switch};

define_settings! {
    /// Limits for subtitles, and variants of plain text. Start from [`Style::default`] and set what differs.
    Style in style {
        /// Columns in a subtitle line; a CJK character counts two.
        ///
        /// A wider word stands alone.
        max_line_width: usize = 42 => Subtitles, integer(1, None);
        /// Lines in a subtitle.
        ///
        /// 0 acts as 1.
        max_lines: usize = 2 => Subtitles, integer(1, None);
        /// The longest that a subtitle is shown, in seconds.
        ///
        /// Less than a millisecond acts as one.
        max_cue_seconds: f64 = 7.0 => Subtitles, positive().shown_as("S");
        /// Show a subtitle longer if it has more characters a second.
        ///
        /// Only a pause after it can give the time.
        max_cps: Option<f64> = None => Subtitles, positive().optional();
        /// Mark each word as it is spoken, in srt, vtt and ass.
        highlight_words: bool = false => Subtitles, switch();
        /// For HTML, the path from the page's folder to the recording, with `/` between its parts. Without it, or if
        /// nothing is there, the page looks beside itself.
        recording: Option<String> = None;
        /// Puts all segments of plain text on one line. Other formats ignore it.
        one_line: bool = false;
        /// Says that each segment's text holds raw tags or ids. The segment then becomes one cue with that text, whatever
        /// the limits, and segments are always joined by a space.
        verbatim: bool = false;
    }
}
