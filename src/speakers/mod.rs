//! Says who spoke when (diarization).
//!
//! The `tracker` finds each `stretch` of one voice or two, which is embedded in windows. At the end of the input, `cluster` finds the
//! speakers among the embeddings, `turns` decides where each speaks, `voice` labels them, and `split` gives them their
//! words.

mod cluster;
mod embedding;
mod linkage;
mod sightings;
mod split;
mod stretch;
#[cfg(test)]
mod tests;
mod tracker;
mod turns;
mod voice;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

pub(crate) use embedding::Embedding;
pub(crate) use stretch::Stretch;
pub(crate) use tracker::Tracker;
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
    let seconds: f64 =
        stretches.iter().filter(|own| !own.embeddings.is_empty()).fold(0.0, |sum, own| sum + own.seconds());
    ensure!(!stretches.is_empty(), "it holds no speech: a voice needs a few seconds of it");
    ensure!(seconds >= MIN_VOICE, "it holds only {seconds:.1} s of speech: a voice needs a few seconds");
    let anyone = Expected { count: 1..=usize::MAX, voices: Vec::new() };
    Ok(Voice {
        name: name.to_owned(),
        centre: cluster::find_speakers(&Vec::from_iter(stretches), &anyone, pool).remove(0),
    })
}

/// Each channel's `stretches` and `segments` are in order of their start.
pub(crate) fn diarize(stretches: &[Stretch], segments: Vec<Segment>, expected: &Expected, pool: &Pool) -> Diarized {
    let mut channels = BTreeMap::<_, (Vec<&Stretch>, Vec<Segment>)>::new();
    stretches.iter().for_each(|stretch| channels.entry(stretch.channel).or_default().0.push(stretch));
    segments.into_iter().for_each(|segment| channels.entry(segment.channel).or_default().1.push(segment));
    let (mut names, mut turns, mut parts, mut warnings) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (channel, (stretches, segments)) in channels {
        let (own_names, mut spans) = channel_spans(&stretches, &segments, expected, pool);
        let found = BTreeSet::from_iter(spans.iter().map(|span| span.speaker)).len();
        warnings.extend(too_few(found, *expected.count.start(), channel));
        // Two clusters with one name are one person.
        let first_alike =
            |speaker: usize| own_names.iter().position(|name| name.is_some() && *name == own_names[speaker]);
        spans
            .iter_mut()
            .for_each(|span| span.speaker = names.len() + first_alike(span.speaker).unwrap_or(span.speaker));
        names.extend(own_names);

        parts.extend(segments.into_iter().flat_map(|segment| split::by_speaker(segment, &spans)));
        turns.extend(turns::joined(&spans).into_iter().map(|span| (channel, span)));
    }

    turns.sort_by(|(_, one), (_, other)| one.start.total_cmp(&other.start));
    parts.sort_by(|(_, one), (_, other)| one.start.total_cmp(&other.start));
    // The text comes first, since a turn can be a cough.
    let speaking = parts.iter().map(|(speaker, _)| *speaker).chain(turns.iter().map(|(_, span)| span.speaker));
    let labels = voice::labels(names, speaking, &expected.voices);
    let turn = |(channel, Span { start, end, speaker })| Turn { start, end, channel, speaker: labels[speaker].clone() };
    let segment = |(speaker, part): (usize, _)| Segment { speaker: Some(labels[speaker].clone()), ..part };
    Diarized {
        turns: turns.into_iter().map(turn).collect(),
        segments: parts.into_iter().map(segment).collect(),
        warnings,
    }
}

/// With each speaker's name, if it is known. Where no voice could be embedded, all the text is one stranger's.
fn channel_spans<'a>(
    stretches: &[&Stretch],
    segments: &[Segment],
    expected: &'a Expected,
    pool: &Pool,
) -> (Vec<Option<&'a str>>, Vec<Span>) {
    match &cluster::find_speakers(stretches, expected, pool)[..] {
        [] => (vec![None], segments.iter().map(|own| Span { start: own.start, end: own.end, speaker: 0 }).collect()),
        centres => (voice::recognise(centres, &expected.voices), turns::spans(stretches, centres)),
    }
}

fn too_few(found: usize, min: usize, channel: Option<usize>) -> Option<Warning> {
    let place = channel.map(|channel| format!(" on channel {channel}")).unwrap_or_default();
    let message = format!("{min} speakers were asked for, but only {found} could be told apart{place}");
    (1..min).contains(&found).then(|| Warning::new(WarningCode::Speakers, message))
}
