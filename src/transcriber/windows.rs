//! Packs stretches of speech into the windows of a model that pays for a whole window however little it holds.

use super::channels::ChannelSpeech;
use crate::segment::Speech;

/// What is recognised at once: one stretch of speech, or several that follow each other on one channel.
pub(super) struct Window {
    pub speech: Vec<Speech>,
    pub channel: Option<usize>,
}

pub(super) struct Packer {
    /// Zero for a model without windows.
    samples: u64,
    open: Option<Window>,
}

impl Packer {
    pub fn new(window_samples: Option<usize>) -> Self {
        Self { samples: window_samples.unwrap_or(0) as u64, open: None }
    }

    /// Gives the windows that are complete, when no later speech starts before `settled`. They depend on the audio
    /// alone, not on how it arrives.
    pub fn push(&mut self, found: Vec<ChannelSpeech>, settled: u64) -> Vec<Window> {
        let mut complete = Vec::new();
        for ChannelSpeech { speech, channel } in found {
            complete.extend(self.close_unless(|open| open.channel == channel, speech.start, speech.end - speech.start));
            self.open.get_or_insert(Window { speech: Vec::new(), channel }).speech.push(speech);
        }
        complete.extend(self.close_unless(|_| true, settled, 1));
        complete
    }

    /// Gives the open window as it is.
    pub fn flush(&mut self) -> Option<Window> {
        self.open.take()
    }

    /// Where the speech that is held back starts.
    pub fn first_start(&self) -> Option<u64> {
        self.open.as_ref().map(|open| open.speech[0].start)
    }

    /// Speech that comes more than a window later is not waited for.
    fn close_unless(&mut self, suits: impl Fn(&Window) -> bool, start: u64, length: u64) -> Option<Window> {
        self.open.take_if(|open| {
            let held: u64 = open.speech.iter().map(|speech| speech.end - speech.start).sum();
            let pause = start.saturating_sub(open.speech[open.speech.len() - 1].end);
            !suits(open) || held + length > self.samples || pause > self.samples
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(window_samples: Option<usize>, spans: &[(u64, u64, usize)], at_once: usize) -> Vec<Vec<u64>> {
        let (mut packer, mut windows) = (Packer::new(window_samples), Vec::new());
        for spans in spans.chunks(at_once) {
            let speech = |&(start, end, channel)| ChannelSpeech {
                speech: Speech { start, ..Speech::without_audio(end) },
                channel: Some(channel),
            };
            windows.extend(packer.push(spans.iter().map(speech).collect(), spans[spans.len() - 1].1));
        }
        windows
            .into_iter()
            .chain(packer.flush())
            .map(|window| window.speech.iter().map(|speech| speech.start).collect())
            .collect()
    }

    #[test]
    fn a_window_ends_when_it_is_full_after_a_long_pause_or_at_another_channel() {
        let spans = [(0, 10, 0), (15, 35, 0), (36, 38, 0), (40, 45, 0), (80, 81, 0), (82, 83, 1)];
        for at_once in 1..=spans.len() {
            assert_eq!(starts(Some(30), &spans, at_once), [vec![0, 15], vec![36, 40], vec![80], vec![82]]);
            assert_eq!(starts(None, &spans, at_once), spans.map(|(start, ..)| vec![start]));
        }
    }
}
