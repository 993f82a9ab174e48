//! Sound inputs through a PulseAudio or PipeWire server, which also downmixes and resamples.

use std::ffi::CString;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use crossbeam::channel::Sender;
use futures_executor::block_on;
use pulseaudio::protocol::stream::{BufferAttr, StreamFlags};
use pulseaudio::protocol::{ChannelMap, RecordStreamParams, SampleFormat, SampleSpec, SourceInfo};
use pulseaudio::{Client, cookie_path_from_env, socket_path_from_env};

use super::Microphone;

const RATE: u32 = 16_000;
/// 50 ms. The server's own choice is 2 s.
const BLOCK_BYTES: u32 = RATE / 20 * size_of::<f32>() as u32;
const COOKIE_BYTES: usize = 256;

fn connect() -> Result<Client> {
    let connect = || {
        let socket = UnixStream::connect(socket_path_from_env().context("no server is running")?)?;
        // A server that asks for no cookie still refuses an empty one, which `Client::from_env` would send.
        let cookie = cookie_path_from_env().map_or(Ok(vec![0; COOKIE_BYTES]), std::fs::read)?;
        anyhow::Ok(Client::new_unix(c"sensevox", socket, Some(cookie))?)
    };
    connect()
        .context("cannot reach PulseAudio or PipeWire (with ALSA alone, use `arecord -f S16_LE -r 16000 | sensevox -`)")
}

pub fn list() -> Result<Vec<Microphone>> {
    let client = connect()?;
    let default = block_on(client.server_info())?.default_source_name;
    let microphone = |source: SourceInfo| Microphone {
        description: source.description.as_ref().unwrap_or(&source.name).to_string_lossy().into(),
        name: source.name.to_string_lossy().into(),
        is_default: Some(source.name) == default,
    };
    Ok(block_on(client.list_sources())?.into_iter().map(microphone).collect())
}

/// Sends mono samples until the stream is dropped, and gives their rate.
pub fn open(name: &str, blocks: Sender<Vec<f32>>) -> Result<(impl Sized + use<>, u32)> {
    let parameters = RecordStreamParams {
        source_name: Some(CString::new(name)?),
        sample_spec: SampleSpec { format: SampleFormat::Float32Le, channels: 1, sample_rate: RATE },
        channel_map: ChannelMap::mono(),
        buffer_attr: BufferAttr { fragment_size: BLOCK_BYTES, ..BufferAttr::default() },
        // The server would otherwise go on with another device, unasked, when this one is unplugged.
        flags: StreamFlags { adjust_latency: true, no_move: true, ..StreamFlags::default() },
        ..RecordStreamParams::default()
    };
    let mut pending = Vec::new();
    let take = move |bytes: &[u8]| {
        pending.extend(bytes);
        let (samples, rest) = pending.as_chunks();
        blocks.send(samples.iter().copied().map(f32::from_le_bytes).collect()).ok();
        pending = rest.to_vec();
    };
    Ok((block_on(connect()?.create_record_stream(parameters, take))?, RATE))
}
