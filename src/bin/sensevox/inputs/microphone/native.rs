//! Sound inputs through WASAPI or Core Audio.

use anyhow::{Context, Result};
use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use crossbeam::channel::Sender;

use super::Microphone;

pub fn list() -> Result<Vec<Microphone>> {
    let host = cpal::default_host();
    let default = host.default_input_device().map(|device| device.to_string());
    let microphone =
        |name: String| Microphone { is_default: Some(&name) == default.as_ref(), description: name.clone(), name };
    Ok(host.input_devices()?.map(|device| microphone(device.to_string())).collect())
}

/// Sends mono samples until the stream is dropped, and gives their rate.
pub fn open(name: &str, blocks: Sender<Vec<f32>>) -> Result<(impl Sized + use<>, u32)> {
    let device = cpal::default_host().input_devices()?.find(|device| device.to_string() == name);
    let device = device.context("the sound input has gone")?;
    let config = device.default_input_config()?.config();
    let downmix = move |frames: &[f32], _: &_| {
        let mean = |frame: &[f32]| frame.iter().sum::<f32>() / frame.len() as f32;
        blocks.send(frames.chunks(config.channels.into()).map(mean).collect()).ok();
    };
    // A device that fails falls silent, which the reader notices.
    let stream = device.build_input_stream(config, downmix, drop, None)?;
    stream.play()?;
    Ok((stream, config.sample_rate))
}
