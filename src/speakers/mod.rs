//! Says who spoke when (diarization).
//!
//! `stretch` cuts speech into the windows that the speaker model embeds. At the end of the input, `cluster` finds the
//! speakers among the embeddings, `turns` decides where each speaks, `voice` labels them, and `split` gives them their
//! words.

mod cluster;
mod embedding;
mod linkage;
mod split;
mod stretch;
#[cfg(test)]
mod tests;
mod turns;
mod voice;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

pub(crate) use embedding::Embedding;
pub(crate) use stretch::Stretch;
pub use voice::Voice;

use crate::pool::Pool;
use crate::{Segment, Turn};
use crate::{Warning, WarningCode};

/// In seconds.
const MIN_VOICE: f64 = 1.2;

/// What is known of the speakers beforehand.
#[derive(Clone)]
pub(crate) struct Expected {
    /// On each channel.
    pub count: RangeInclusive<usize>,
    pub voices: Vec<Voice>,
}

pub(crate) struct Diarized {
    /// Both in order of their start.
    pub turns: Vec<Turn>,
    pub segments: Vec<Segment>,
    pub warnings: Vec<Warning>,
}

/// A turn whose speaker has no label yet.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Span {
    start: f64,
    end: f64,
    /// Counted over all channels.
    speaker: usize,
}

/// Learns the voice of whoever speaks most.
pub(crate) fn learn_voice(name: &str, stretches: &[Stretch], pool: &Pool) -> Result<Voice> {
    let seconds: f64 = stretches.iter().map(|stretch| stretch.time.end - stretch.time.start).sum();
    ensure!(!stretches.is_empty(), "it holds no speech: a voice needs a few seconds of it");
    ensure!(seconds >= MIN_VOICE, "it holds only {seconds:.1} s of speech: a voice needs a few seconds");
    let anyone = Expected { count: 1..=usize::MAX, voices: Vec::new() };
    Ok(Voice {
        name: name.to_owned(),
        centre: cluster::find_speakers(&Vec::from_iter(stretches), &anyone, pool).remove(0),
    })
}

/// `stretches` and `segments` are in order of their start.
pub(crate) fn diarize(stretches: &[Stretch], segments: Vec<Segment>, expected: &Expected, pool: &Pool) -> Diarized {
    let mut channels = BTreeMap::<_, Vec<&Stretch>>::new();
    stretches.iter().for_each(|stretch| channels.entry(stretch.channel).or_default().push(stretch));
    let (mut names, mut spans, mut warnings) = (Vec::new(), BTreeMap::new(), Vec::new());
    for (channel, stretches) in channels {
        let centres = cluster::find_speakers(&stretches, expected, pool);
        let mut own = pool.map(stretches, |stretch| turns::within(stretch, &centres)).concat();
        let is_heard = |&speaker: &usize| own.iter().any(|span| span.speaker == speaker);
        let (found, min) = ((0..centres.len()).filter(is_heard).count(), *expected.count.start());
        if found < min {
            let place = channel.map(|channel| format!(" on channel {channel}")).unwrap_or_default();
            let message = format!("{min} speakers were asked for, but only {found} could be told apart{place}");
            warnings.push(Warning::new(WarningCode::Speakers, message));
        }
        own.iter_mut().for_each(|span| span.speaker += names.len());
        names.extend(voice::recognise(&centres, &expected.voices));
        spans.insert(channel, own);
    }

    let mut all = Vec::from_iter(spans.iter().flat_map(|(&channel, own)| own.iter().map(move |span| (channel, span))));
    all.sort_by(|(_, one), (_, other)| one.start.total_cmp(&other.start));
    let labels = voice::labels(names, all.iter().map(|(_, span)| span.speaker), &expected.voices);
    let turn = |(channel, span): (_, &Span)| Turn {
        start: span.start,
        end: span.end,
        channel,
        speaker: labels[span.speaker].clone(),
    };
    let split = |segment: Segment| {
        let own = spans.get(&segment.channel).map_or(&[][..], Vec::as_slice);
        split::by_speaker(segment, own, &labels)
    };
    let mut segments: Vec<_> = segments.into_iter().flat_map(split).collect();
    segments.sort_by(|one, other| one.start.total_cmp(&other.start));
    Diarized { turns: all.into_iter().map(turn).collect(), segments, warnings }
}
