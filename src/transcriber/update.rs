//! What a caller learns about its own audio as the work goes on.

use crate::{Message, Segment, Turn, Warning};

/// News of one input or live session. Times are seconds on its own timeline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Update {
    /// A finished segment. Segments come in order of their start.
    Segment(Segment),
    /// A segment as it was recognised, when the finished ones come only at the end: while speakers are labelled or a text
    /// is aligned. Save it if the audio cannot be read again.
    Draft(Segment),
    /// A speaker's turn. They come at the end of the input, in order of their start, and before its segments.
    Turn(Turn),
    /// How far the work on an input has come.
    #[non_exhaustive]
    Progress {
        /// Everything before this time has been given, or only waits for its speaker.
        done: f64,
        /// That, and the audio's worth of work that is done on later speech. It suits a progress bar.
        worked: f64,
        /// The length that the input's header states or implies.
        total: Option<f64>,
    },
    /// In a live session, speech began at this time.
    SpeechStarted(f64),
    /// In a live session, speech ended at this time. One segment follows, with no text if none was heard.
    SpeechStopped(f64),
    /// Where the language chooses the model: the [family](crate::Transcriber::family) that reads the speech from now on.
    Model(&'static str),
    /// Something that the user may not expect, such as another audio track.
    Note(Message),
    /// Something is wrong with the audio or the result, and the work goes on.
    Warning(Warning),
}
