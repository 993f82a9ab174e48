//! Who or what a segment comes from, for the formats that show it beside the text.

use super::escape;
use crate::Segment;
use crate::settings::SpeakerLabels;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Label {
    pub channel: Option<usize>,
    /// On one line.
    pub speaker: Option<String>,
}

impl Label {
    pub fn of(segment: &Segment) -> Self {
        Self { channel: segment.channel, speaker: segment.speaker.as_deref().map(escape::single_line) }
    }

    /// What is shown of it, after a cue or line with the `previous` label. Channels overlap, so theirs always counts as changed.
    pub fn shown(&self, labels: SpeakerLabels, previous: Option<&Self>) -> Self {
        match labels {
            SpeakerLabels::None => Self::default(),
            SpeakerLabels::Change if previous == Some(self) && self.channel.is_none() => Self::default(),
            _ => self.clone(),
        }
    }

    /// What goes before the words. Empty with neither a channel nor a speaker.
    pub fn prefix(&self) -> String {
        let parts = self.channel.map(|channel| format!("ch {channel}")).into_iter().chain(self.speaker.clone());
        parts.map(|part| format!("[{part}] ")).collect()
    }

    /// As it heads a paragraph.
    pub fn name(&self) -> Option<String> {
        let both =
            self.speaker.as_ref().zip(self.channel).map(|(speaker, channel)| format!("{speaker}, channel {channel}"));
        both.or_else(|| self.voice())
    }

    /// For a format with space for one name.
    pub fn voice(&self) -> Option<String> {
        self.speaker.clone().or(self.channel.map(|channel| format!("Channel {channel}")))
    }

    /// The names and values of TSV's further columns.
    pub fn columns(&self) -> [(&'static str, Option<String>); 2] {
        [("channel", self.channel.map(|channel| channel.to_string())), ("speaker", self.speaker.clone())]
    }
}
