//! Packs stretches of speech into a model's windows. One model pays for a whole window however little it holds, and
//! another mishears a few words without their neighbours.

use super::channels::ChannelSpeech;
use crate::Capabilities;
use crate::audio::SAMPLE_RATE;
use crate::segment::Speech;

/// Speech this long needs no context from beyond a pause this long. Unrelated sentences in one window get dropped.
const SELF_CONTAINED: u64 = 5 * SAMPLE_RATE as u64 / 2;
const LONG_PAUSE: u64 = SAMPLE_RATE as u64;

/// What is recognised at once: one stretch of speech, or several that follow each other on one channel.
pub(super) struct Window {
    pub speech: Vec<Speech>,
    pub channel: Option<usize>,
}

pub(super) struct Packer {
    /// Zero for a model without windows.
    samples: u64,
    packs_for_context: bool,
    open: Option<Window>,
}

impl Packer {
    pub fn new(&Capabilities { window_samples, packs_for_context, .. }: &Capabilities) -> Self {
        Self { samples: window_samples.unwrap_or(0) as u64, packs_for_context, open: None }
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
            let stand_alone = self.packs_for_context && held.min(length) >= SELF_CONTAINED && pause >= LONG_PAUSE;
            stand_alone || !suits(open) || held + length > self.samples || pause > self.samples
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(window_samples: Option<usize>, spans: &[(u64, u64, usize)], at_once: usize) -> Vec<Vec<u64>> {
        packed_starts(&Capabilities { window_samples, ..Capabilities::default() }, spans, at_once)
    }

    fn packed_starts(model: &Capabilities, spans: &[(u64, u64, usize)], at_once: usize) -> Vec<Vec<u64>> {
        let (mut packer, mut windows) = (Packer::new(model), Vec::new());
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

    #[test]
    fn for_context_only_a_short_stretch_is_joined_across_a_long_pause() {
        let tenths = |count: u64| count * u64::from(SAMPLE_RATE) / 10;
        let spans =
            [(0, 30), (35, 80), (100, 140), (160, 170), (190, 230)].map(|(start, end)| (tenths(start), tenths(end), 0));
        let model = Capabilities {
            window_samples: Some(tenths(300) as usize),
            packs_for_context: true,
            ..Capabilities::default()
        };
        for at_once in 1..=spans.len() {
            let expected = [&[0, 35][..], &[100, 160], &[190]]
                .map(|starts| Vec::from_iter(starts.iter().map(|&start| tenths(start))));
            assert_eq!(packed_starts(&model, &spans, at_once), expected);
        }
    }
}
