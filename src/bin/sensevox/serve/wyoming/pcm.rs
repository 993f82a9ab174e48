//! Wyoming's audio: interleaved little-endian integers, unsigned if they have one byte, as in a WAV file.

use serde::Deserialize;
use serde_json::Value;

use crate::serve::error::ApiError;

const MAX_CHANNELS: usize = 256;

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub struct PcmFormat {
    pub rate: u32,
    width: usize,
    channels: usize,
}

impl PcmFormat {
    pub fn parse(data: &Value) -> Result<Self, ApiError> {
        let is_valid = |format: &Self| {
            (4_000..=768_000).contains(&format.rate)
                && (1..=4).contains(&format.width)
                && (1..=MAX_CHANNELS).contains(&format.channels)
        };
        Self::deserialize(data).ok().filter(is_valid).ok_or_else(|| {
            let rule =
                format!("audio needs a rate of 4000 to 768000, a width of 1 to 4, and 1 to {MAX_CHANNELS} channels");
            ApiError::invalid("audio", rule)
        })
    }

    pub fn seconds(self, bytes: u64) -> f64 {
        bytes as f64 / (self.width * self.channels) as f64 / f64::from(self.rate)
    }

    /// Takes the whole frames out of `bytes`, and gives the mean of each one's channels.
    pub fn take_mono(self, bytes: &mut Vec<u8>) -> Vec<f32> {
        let frame_bytes = self.width * self.channels;
        let mean = |frame: &[u8]| frame.chunks(self.width).map(sample).sum::<f32>() / self.channels as f32;
        let samples: Vec<f32> = bytes.chunks_exact(frame_bytes).map(mean).collect();
        bytes.drain(..samples.len() * frame_bytes);
        samples
    }
}

fn sample(bytes: &[u8]) -> f32 {
    let mut wide = [0; 4];
    wide[4 - bytes.len()..].copy_from_slice(bytes);
    let offset = if bytes.len() == 1 { i32::MIN } else { 0 };
    (i32::from_le_bytes(wide) ^ offset) as f32 / -(i32::MIN as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_has_the_same_scale_and_half_a_frame_waits() {
        assert_eq!([&[0x40][..], &[0, 0xC0], &[0, 0, 0xC0], &[0, 0, 0, 0xC0]].map(sample), [-0.5; 4]);
        let mut bytes = vec![0, 0x40, 0, 0x20, 1, 2];
        assert_eq!(PcmFormat { rate: 8000, width: 2, channels: 2 }.take_mono(&mut bytes), [0.375]);
        assert_eq!(bytes, [1, 2]);
    }
}
