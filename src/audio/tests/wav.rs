//! WAV and headerless audio: sample formats, channels and sloppy headers.

use super::*;

const SAMPLES: [f32; 6] = [0.0, 0.5, -0.5, -1.0, 0.25, 0.75];

fn speech() -> &'static [f32] {
    &ENGLISH[..40_000]
}

fn with_length(stated: u32, after: &[u8]) -> Vec<u8> {
    [&wav_start(1, 1, 16_000, 16), &chunk(b"data", stated, &s16(speech().to_vec())), after].concat()
}

fn stereo(left: &[f32], right: &[f32]) -> Vec<u8> {
    wav_file(1, 2, 16_000, 16, &s16(left.iter().zip(right).flat_map(|(&left, &right)| [left, right])))
}

#[test]
fn every_sample_format_gives_exact_values() {
    let integers = |width: usize| SAMPLES.map(|x| ((x * 2f32.powi(31)) as i32).to_le_bytes()[4 - width..].to_vec());
    let cases = [
        (1, 8, SAMPLES.map(|sample| (sample * 128.0 + 128.0) as u8).to_vec()),
        (1, 16, integers(2).concat()),
        (1, 24, integers(3).concat()),
        (1, 32, integers(4).concat()),
        (3, 32, SAMPLES.map(f32::to_le_bytes).concat()),
        (3, 64, SAMPLES.map(|sample| f64::from(sample).to_le_bytes()).concat()),
    ];
    for (tag, bits, data) in cases {
        assert_eq!(decode(&wav_file(tag, 1, 16_000, bits, &data)).mono(), SAMPLES, "{bits} bits");
    }
}

#[test]
fn rifx_is_big_endian() {
    let format = b"fmt \0\0\0\x10\0\x01\0\x01\0\0\x3E\x80\0\0\x7D\0\0\x02\0\x10";
    let file = [&b"RIFX\0\0\0\0WAVE"[..], format, b"data\0\0\0\x04\x40\0\xE0\0"].concat();
    assert_eq!(decode(&file).mono(), [0.5, -0.25]);
}

#[test]
fn rf64_takes_its_length_from_ds64() {
    let sizes = chunk(b"ds64", 28, &[&[0; 8][..], &12u64.to_le_bytes(), &[0; 12]].concat());
    let (format, data) = (wav_start(1, 1, 16_000, 16).split_off(12), chunk(b"data", u32::MAX, &s16(SAMPLES)));
    let file = [chunk(b"RF64", u32::MAX, b"WAVE"), sizes, format, data, chunk(b"LIST", 4, b"INFO")].concat();
    assert_eq!(decode(&file).mono(), SAMPLES);
}

#[test]
fn a_placeholder_length_means_the_rest_of_the_input() {
    for stated in [0, 0x7FFF_F000, 0x7FFF_FFFF, 0x8000_0000, u32::MAX] {
        let decoded = decode(&with_length(stated, b""));
        assert!(decoded.mono() == speech() && decoded.warnings.is_empty(), "{stated:#x}");
    }
}

#[test]
fn a_wrong_length_loses_nothing_and_is_reported() {
    for (stated, warning) in [(20_001, "too short a length"), (200_000, "breaks off at 2.5 s")] {
        let decoded = decode(&with_length(stated, b""));
        assert!(decoded.mono() == speech());
        decoded.assert_warning(warning, "wrong length");
    }
}

#[test]
fn metadata_is_not_audio() {
    for after in [chunk(b"LIST", 4, b"INFO"), chunk(b"cue ", 4, &[0; 4]), [&b"TAG"[..], &[0; 125]].concat()] {
        let decoded = decode(&with_length(80_000, &after));
        assert!(decoded.mono() == speech() && decoded.warnings.is_empty());
    }
    for odd in [chunk(b"note", 3, b"abc\0"), chunk(b"note", 3, b"abc")] {
        assert_eq!(
            decode(&[wav_start(1, 1, 16_000, 16), odd, chunk(b"data", 12, &s16(SAMPLES))].concat()).mono(),
            SAMPLES
        );
    }
}

#[test]
fn no_samples_is_a_success() {
    let empty = wav_file(1, 1, 44_100, 16, b"");
    assert_eq!(decode(&empty), Decoded::default());
    assert_eq!(decode(&[empty, chunk(b"LIST", 4, b"INFO")].concat()), Decoded::default());
}

#[test]
fn joined_files_follow_each_other_at_their_own_rates() {
    let decoded = decode(&[wav_file(1, 2, 8_000, 16, &[0; 32_000]), with_length(80_000, b"")].concat());
    assert!(&decoded.mono()[16_000..] == speech());
}

#[test]
fn raw_audio_takes_the_given_rate() {
    let raw =
        |rate| decode_with(&s16(speech().to_vec()), &DecodeOptions { raw_rate: Some(rate), ..Default::default() });
    assert!(raw(16_000).mono() == speech());
    raw(8_000).assert_seconds(5.0, "raw");
}

#[test]
fn wild_floats_are_repaired_with_a_warning() {
    let floats = |samples: [f32; 3]| decode(&wav_file(3, 1, 16_000, 32, &samples.map(f32::to_le_bytes).concat()));
    let decoded = floats([f32::NAN, 0.5, f32::NEG_INFINITY]);
    assert_eq!(decoded.mono(), [0.0, 0.5, 0.0]);
    decoded.assert_warning("not finite", "NaN");
    let decoded = floats([1.5, f32::MAX, -1e20]);
    assert_eq!(decoded.mono(), [1.5, 16.0, -16.0]);
    decoded.assert_warning("beyond full scale", "huge");
}

#[test]
fn channels_are_averaged_or_kept_apart() {
    let (left, right) = (speech(), &clip("zh.flac")[..40_000]);
    let mean: Vec<f32> = left.iter().zip(right).map(|(left, right)| (left + right) / 2.0).collect();
    let mixed = decode(&stereo(left, right));
    assert!(mixed.mono() == mean && mixed.warnings.is_empty());
    assert!(decode_with(&stereo(left, right), &split()).channels == [left, right]);
}

#[test]
fn opposite_channels_do_not_cancel() {
    let inverted: Vec<f32> = speech().iter().map(|sample| -sample).collect();
    let decoded = decode(&stereo(speech(), &inverted));
    assert!(decoded.mono() == speech());
    decoded.assert_warning("opposite phase", "antiphase");
}

#[test]
fn split_output_keeps_its_channel_count() {
    let joined = [stereo(&SAMPLES, &SAMPLES), wav_file(1, 1, 16_000, 16, &s16(SAMPLES))].concat();
    let decoded = decode_with(&joined, &split());
    assert_eq!(decoded.channels, [[SAMPLES, SAMPLES].concat(), [SAMPLES, [0.0; 6]].concat()]);
    decoded.assert_warning("number of channels changes", "joined");
}
