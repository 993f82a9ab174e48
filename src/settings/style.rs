//! The choices that shape the output.

use super::definition::define_settings;
use super::kind::{choice, frame_rate, integer, positive, seconds, switch};
use crate::text::subtitles::SubtitleFile;

/// Where subtitles and plain text name the speaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpeakerLabels {
    /// On every cue or line.
    All,
    /// Where the speaker changes.
    Change,
    /// Nowhere.
    None,
}

const LABELS: [(&str, SpeakerLabels); 3] =
    [("all", SpeakerLabels::All), ("change", SpeakerLabels::Change), ("none", SpeakerLabels::None)];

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
        /// The time comes from the pauses around it, or from joining a neighbour.
        max_cps: Option<f64> = None => Subtitles, positive().optional();
        /// The shortest that a subtitle is shown, in seconds.
        min_cue_seconds: Option<f64> = None => Subtitles, seconds().optional();
        /// The least time between two subtitles, in seconds.
        min_gap: Option<f64> = None => Subtitles, seconds().optional();
        /// Put the subtitles' times on the frames of a video with this rate.
        frame_rate: Option<f64> = None => Subtitles, frame_rate().optional();
        /// Where subtitles and plain text name the speaker.
        speaker_labels: SpeakerLabels = SpeakerLabels::All => Subtitles, choice("WHERE", LABELS);
        /// Mark each word as it is spoken, in srt, vtt and ass.
        highlight_words: bool = false => Subtitles, switch();
        /// For HTML, the path from the page's folder to the recording, with `/` between its parts. Without it, or if
        /// nothing is there, the page looks beside itself.
        recording: Option<String> = None;
        /// The file whose cues the segments are, one for one. In its own format it is written as it was, but for the
        /// times, words and names that have changed.
        original: Option<SubtitleFile> = None;
        /// Puts all segments of plain text on one line. Other formats ignore it.
        one_line: bool = false;
        /// Says that each segment's text holds raw tags or ids. The segment then becomes one cue with that text, whatever
        /// the limits, and segments are always joined by a space.
        verbatim: bool = false;
    }
}

impl Style {
    /// Whether a cue's times depend on the cues after it. A [`Writer`](crate::output::Writer) then holds two back.
    pub fn paces_cues(&self) -> bool {
        self.max_cps.or(self.min_cue_seconds).or(self.min_gap).or(self.frame_rate).is_some()
    }
}
