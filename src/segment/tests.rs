//! The segmenter in each mode: its rules, its cuts, and what it takes for silence.

use std::f32::consts::TAU;

use proptest::prelude::*;

use super::*;
use crate::engine::Host;
use crate::model::fsmn_vad::Detector;
use crate::testing::{POOL, asset, clip, data, floats, largest_difference, noise};
use crate::weights::Gguf;

const SECOND: usize = 16_000;

impl Default for Limits {
    fn default() -> Self {
        let options = crate::Options::default();
        Self { longest_ms: options.max_segment_ms, silence_ms: options.silence_ms }
    }
}

pub(crate) fn load_fsmn(path: &std::path::Path, host: &Host) -> Detector {
    Detector::load(&Gguf::open_keys(path).and_then(Gguf::with_tensors).unwrap(), &|network| host.load(network)).unwrap()
}

pub(crate) fn fsmn() -> Detector {
    load_fsmn(&asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), &Host::new(POOL.clone()))
}

pub(crate) fn cut(vad: &dyn Vad, limits: Limits, kind: SignalKind, samples: &[f32]) -> Vec<Speech> {
    let mut segmenter = Segmenter::new(vad, limits, kind, POOL.clone());
    [segmenter.push(0, samples).unwrap(), segmenter.finish().unwrap()].concat()
}

fn segments(vad: &dyn Vad, samples: &[f32]) -> Vec<Speech> {
    cut(vad, Limits::default(), SignalKind::Frames, samples)
}

fn milliseconds(found: &[Speech]) -> Vec<(u64, u64)> {
    found.iter().map(|speech| (speech.start / 16, speech.end / 16)).collect()
}

/// Pushes pieces of these sizes in turn, and checks the promises that the segmenter makes on the way.
pub(crate) fn cut_in_pieces(
    vad: &dyn Vad,
    limits: Limits,
    kind: SignalKind,
    samples: &[f32],
    sizes: &[usize],
) -> Vec<Speech> {
    let mut segmenter = Segmenter::new(vad, limits, kind, POOL.clone());
    let (mut found, mut position) = (Vec::new(), 0);
    for &size in sizes.iter().cycle() {
        let (settled, end) = (segmenter.settled(), samples.len().min(position + size));
        let closed = match position == samples.len() {
            true => return [found, segmenter.finish().unwrap()].concat(),
            false => segmenter.push(position as u64, &samples[position..end]).unwrap(),
        };
        assert!(closed.iter().all(|speech| speech.start >= settled) && segmenter.settled() >= settled);
        found.extend(closed);
        position = end;
    }
    unreachable!("there is a size")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::testing::seeded() })]

    #[test]
    fn pieces_of_any_size_give_the_same_segments_within_the_limit(
        sizes in prop::collection::vec(prop_oneof![1..500usize, 1..100_000usize], 1..6),
        vad in prop_oneof![Just(false), Just(true)],
        kind in prop_oneof![Just(SignalKind::Frames), Just(SignalKind::Samples)],
        longest_ms in 1_000..9_000u32,
        silence_ms in 0..2_000u32,
    ) {
        let (vad, limits) = (if vad { EnergyVad::default().fresh() } else { NoVad.fresh() }, Limits { longest_ms, silence_ms });
        let samples = &clip("mixed")[..13 * SECOND];
        let whole = cut(&*vad, limits, kind, samples);
        prop_assert!(whole.len() >= 2 && whole == cut_in_pieces(&*vad, limits, kind, samples, &sizes));
        prop_assert!(whole.is_sorted_by(|before, after| before.end <= after.start));
        for speech in whole {
            prop_assert!(speech.end - speech.start <= 16 * u64::from(longest_ms));
            prop_assert!(speech.signal == kind.of(&samples[speech.start as usize..speech.end as usize], &POOL));
        }
    }
}

#[test]
fn a_seeded_fsmn_gives_the_probabilities_of_funasr_in_any_stretches() {
    assert_probabilities(
        load_fsmn(&data("seeded/fsmn-vad.gguf"), &Host::new(POOL.clone())),
        "seeded/fsmn-vad.silence.f32",
    );
}

#[test]
#[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
fn fsmn_gives_the_probabilities_of_funasr() {
    assert_probabilities(fsmn(), "expected/en.vad-silence.f32");
}

pub(crate) fn silence(network: &Detector, samples: &[f32]) -> Vec<f32> {
    let mut buffer = AudioBuffer::new(SignalKind::Frames, 0);
    buffer.extend(samples, &POOL);
    network.silence(&buffer, 0..buffer.frame_count(), &POOL).unwrap()
}

fn assert_probabilities(network: Detector, expected: &str) {
    let mut buffer = AudioBuffer::new(SignalKind::Frames, 0);
    buffer.extend(&clip("en"), &POOL);
    let silence = network.silence(&buffer, 0..buffer.frame_count(), &POOL).unwrap();
    let difference = largest_difference(&silence, &floats(&data(expected)));
    println!("largest difference {difference:.1e}");
    assert!(difference < 1e-3, "{difference}");
    let one_by_one = (0..silence.len()).step_by(7).map(|frame| network.silence(&buffer, frame..frame + 1, &POOL));
    assert!(one_by_one.map(|silence| silence.unwrap()[0]).eq(silence.iter().copied().step_by(7)));
}

#[test]
#[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
fn fsmn_gives_the_segments_of_upstream_however_the_audio_arrives() {
    let (vad, samples) = (fsmn(), clip("mixed"));
    let whole = segments(&vad, &samples);
    let expected =
        [(240, 3270), (5760, 8240), (10710, 13520), (16000, 18010), (20490, 22850), (25320, 27350), (29860, 31550)];
    assert_eq!(milliseconds(&whole), expected);
    for sizes in [&[1, 399, 7_000][..], &[100_001]] {
        assert!(whole == cut_in_pieces(&vad, Limits::default(), SignalKind::Frames, &samples, sizes));
    }
}

#[test]
fn energy_finds_each_passage_even_in_noise() {
    let passages = crate::testing::passages(&data("clips/mixed.json"));
    for gain in [0.0, 0.003, 0.05] {
        let samples: Vec<f32> =
            clip("mixed").iter().zip(noise(1)).map(|(speech, noise)| speech + gain * noise).collect();
        let found = segments(&EnergyVad::default(), &samples);
        assert_eq!(found.len(), passages.len(), "{gain}: {:?}", milliseconds(&found));
        for (speech, words) in found.iter().zip(&passages) {
            let lead = words[0].start - speech.start as f64 / 16e3;
            let tail = speech.end as f64 / 16e3 - words[words.len() - 1].end;
            assert!((0.0..0.4).contains(&lead) && (0.0..0.6).contains(&tail), "{gain}: {lead} {tail}");
        }
    }
}

#[test]
fn energy_ends_a_segment_at_a_pause_that_holds_only_the_noise_of_a_gated_line() {
    let gated = noise(4).take(2 * SECOND).enumerate().map(|(at, x)| if at % 16_000 < 1_600 { 0.0 } else { 3e-4 * x });
    let phrase = &clip("en")[SECOND / 2..2 * SECOND];
    let found = segments(&EnergyVad::default(), &[phrase, &Vec::from_iter(gated), phrase].concat());
    assert_eq!(found.len(), 2, "{:?}", milliseconds(&found));
}

#[test]
#[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
fn a_segment_starts_earlier_only_where_other_sound_could_hide_its_first_word() {
    let start = |gain: f32| {
        let speech = [vec![0.0; 3 * SECOND], clip("en")].concat();
        let hum = |at: usize| gain * (TAU * (at * 1_200 % SECOND) as f32 / 16e3).sin();
        let samples = Vec::from_iter(speech.iter().enumerate().map(|(at, sample)| sample + hum(at)));
        milliseconds(&segments(&fsmn(), &samples)).into_iter().find(|(_, end)| *end > 4_000).unwrap().0
    };
    assert!((3_200..3_400).contains(&start(0.0)) && start(0.1) < 2_900, "{:?}", [0.0, 0.1].map(start));
}

#[test]
fn the_silence_setting_decides_which_pauses_end_a_segment() {
    let count = |silence_ms| {
        cut(&EnergyVad::default(), Limits { silence_ms, ..Limits::default() }, SignalKind::Frames, &clip("en-pieces"))
            .len()
    };
    assert_eq!([count(800), count(1_500)], [2, 1]);
}

/// Silence, a DC offset, hum, a tone, and white and brown noise from faint to loud.
pub(crate) fn steady_sounds(length: usize) -> Vec<Vec<f32>> {
    let tone = |hertz: usize| (0..length).map(|at| 0.3 * (TAU * (at * hertz % SECOND) as f32 / 16e3).sin()).collect();
    let mut sounds = vec![vec![0.0; length], vec![0.2; length], tone(50), tone(60), tone(440)];
    for gain in [3e-5, 0.01, 0.5] {
        let leak = |sum: &mut f32, step: f32| {
            *sum = 0.98 * *sum + 0.1 * gain * step;
            Some(*sum)
        };
        sounds.push(noise(2).map(|sample| gain * sample).take(length).collect());
        sounds.push(noise(3).scan(0.0, leak).take(length).collect());
    }
    sounds
}

#[test]
fn steady_sounds_and_scraps_give_no_segment() {
    for vad in [&EnergyVad::default() as &dyn Vad, &NoVad] {
        for (index, sound) in [steady_sounds(35 * SECOND), steady_sounds(SECOND)].concat().iter().enumerate() {
            assert_eq!(milliseconds(&segments(vad, sound)), [], "sound {index}");
        }
        for length in [0, 160, 399, 400, 1000] {
            assert_eq!(milliseconds(&segments(vad, &clip("en")[9000..][..length])), []);
        }
    }
}

#[test]
fn steady_sounds_that_start_and_stop_give_no_segment_and_hide_no_speech() {
    let (pause, sentence) = (vec![0.0; 3 * SECOND / 2], clip("en"));
    let beep: Vec<f32> = (0..SECOND * 2 / 5).map(|at| 0.3 * (TAU * at as f32 / 16.0).sin()).collect();
    for (index, sound) in steady_sounds(4 * SECOND).into_iter().chain([beep]).enumerate() {
        for vad in [&EnergyVad::default() as &dyn Vad, &NoVad] {
            assert_eq!(milliseconds(&segments(vad, &[&pause[..], &sound, &pause].concat())), [], "sound {index}");
            assert!(!segments(vad, &[&pause[..], &sound, &sentence].concat()).is_empty(), "sound {index}");
        }
    }
}

#[test]
fn without_a_detector_every_sample_of_speech_is_kept() {
    let samples = clip("en").repeat(3);
    let found = cut(&NoVad, Limits { longest_ms: 4_000, ..Limits::default() }, SignalKind::Samples, &samples);
    assert!(found.len() > 3 && found.iter().flat_map(|speech| &speech.signal).eq(&samples));
}

#[test]
fn a_gap_in_the_timeline_ends_a_segment_and_keeps_time() {
    let (samples, later) = (&clip("en")[..3 * SECOND], 1_000_003);
    let alone = segments(&EnergyVad::default(), samples).remove(0);
    let mut segmenter = Segmenter::new(&EnergyVad::default(), Limits::default(), SignalKind::Frames, POOL.clone());
    assert!(segmenter.push(0, samples).unwrap().is_empty());
    assert!(segmenter.push(later, samples).unwrap() == [alone.clone()]);
    assert!(segmenter.finish().unwrap() == [Speech { start: later + alone.start, end: later + alone.end, ..alone }]);
}

#[test]
fn open_speech_can_be_seen_before_it_ends() {
    let samples = clip("en");
    let mut segmenter = Segmenter::new(&EnergyVad::default(), Limits::default(), SignalKind::Frames, POOL.clone());
    segmenter.push(0, &samples[..SECOND / 4]).unwrap();
    assert!(segmenter.open_since().is_none() && segmenter.peek().is_none());
    segmenter.push(SECOND as u64 / 4, &samples[SECOND / 4..2 * SECOND]).unwrap();
    let so_far = segmenter.peek().unwrap();
    assert_eq!(segmenter.open_since(), Some(so_far.start));
    assert!(segmenter.finish().unwrap() == [so_far] && segmenter.open_since().is_none());
}

#[test]
fn memory_does_not_grow_with_the_audio() {
    let limits = Limits { longest_ms: 5_000, ..Limits::default() };
    for (vad, second) in
        [(&NoVad as &dyn Vad, &clip("en")[SECOND..2 * SECOND]), (&EnergyVad::default(), &[0.0; SECOND])]
    {
        let mut segmenter = Segmenter::new(vad, limits, SignalKind::Samples, POOL.clone());
        for index in 0..120 {
            segmenter.push((index * SECOND) as u64, second).unwrap();
            assert!(segmenter.buffer.held_bytes() < 600_000);
        }
    }
}
