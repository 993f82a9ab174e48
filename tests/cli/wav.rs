//! Makes WAV files from the test clips.

use crate::harness::data;

pub const SECOND: usize = 16_000;
pub const HEADER_BYTES: usize = 44;

/// The samples of `a` or `b`.
pub fn clip(name: &str) -> Vec<i16> {
    let bytes = std::fs::read(data(&format!("cases/{name}.wav"))).unwrap();
    bytes[HEADER_BYTES..].as_chunks().0.iter().map(|sample| i16::from_le_bytes(*sample)).collect()
}

pub fn silence(seconds: usize) -> Vec<i16> {
    vec![0; seconds * SECOND]
}

pub fn raw(samples: &[i16]) -> Vec<u8> {
    samples.iter().flat_map(|sample| sample.to_le_bytes()).collect()
}

pub fn mono(samples: &[i16]) -> Vec<u8> {
    pcm(16_000, 1, 16, &raw(samples))
}

/// The shorter channel is padded with silence.
pub fn stereo(left: &[i16], right: &[i16]) -> Vec<u8> {
    let frame = |index| [left, right].map(|channel| channel.get(index).copied().unwrap_or(0));
    pcm(16_000, 2, 16, &raw(&(0..left.len().max(right.len())).flat_map(frame).collect::<Vec<_>>()))
}

pub fn pcm(rate: u32, channels: u16, bits: u16, frames: &[u8]) -> Vec<u8> {
    let (length, frame_bytes) = (frames.len() as u32, channels * (bits / 8));
    let parts: [&[u8]; 11] = [
        b"RIFF",
        &(length + 36).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0\x01\0",
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &rate.wrapping_mul(frame_bytes.into()).to_le_bytes(),
        &frame_bytes.to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &length.to_le_bytes(),
        frames,
    ];
    parts.concat()
}

/// With the lengths that a program writes when it cannot go back to its header.
pub fn streamed(samples: &[i16]) -> Vec<u8> {
    let mut file = mono(samples);
    file[4..8].fill(0xFF);
    file[40..HEADER_BYTES].fill(0xFF);
    file
}

/// Soft pink noise: the sum of random values that change at each octave's rate.
pub fn noise(seconds: usize) -> Vec<i16> {
    let (mut state, mut octaves) = (1_u64, [0_i16; 10]);
    let sample = |index: usize| {
        for octave in [0, (index.trailing_zeros() as usize + 1).min(9)] {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            octaves[octave] = (state >> 57) as i16 - 64;
        }
        octaves.iter().sum()
    };
    (0..seconds * SECOND).map(sample).collect()
}

/// At 8 kHz, with the nearest code for each sample.
pub fn g711(samples: &[i16], encoding: sensevox::RawFormat) -> Vec<u8> {
    let levels = encoding.decode(&Vec::from_iter(0..=255)).unwrap();
    let nearest = |pair: &[i16; 2]| {
        let sample = (f32::from(pair[0]) + f32::from(pair[1])) / 2.0;
        (0..=255).min_by_key(|&code: &u8| (levels[usize::from(code)] * 32_768.0 - sample).abs() as u32).unwrap()
    };
    samples.as_chunks().0.iter().map(nearest).collect()
}
