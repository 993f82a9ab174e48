//! Pipes that stall or break.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

/// Stands for the moment when a live pipe has nothing more to give.
#[derive(Default)]
struct Broken(Arc<AtomicBool>);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.store(true, Relaxed);
        Err(io::Error::other("the pipe broke"))
    }
}

/// The seconds of audio handed on before the stream asks for more than `bytes`.
fn seconds_before_waiting(bytes: &[u8], options: &DecodeOptions) -> f64 {
    let has_waited = Arc::new(AtomicBool::new(false));
    let media = Media::Stream(Box::new(Cursor::new(bytes.to_vec()).chain(Broken(has_waited.clone()))));
    let mut stream = open_without_ffmpeg(media, options).unwrap();
    let mut end = 0;
    loop {
        match stream.next_chunk() {
            Ok(Some(_)) if has_waited.load(Relaxed) => {}
            Ok(Some(chunk)) => end = chunk.start as usize + chunk.channels[0].len(),
            Ok(None) => panic!("a failed read passed for the end"),
            Err(error) => {
                assert!(format!("{error:#}").contains("the pipe broke"), "{error:#}");
                return end as f64 / RATE;
            }
        }
    }
}

#[test]
fn what_has_arrived_is_handed_on_before_waiting() {
    for name in ["stereo.mp3", "mono.aac", "opus.ogg", "vorbis.ogg", "live.webm", "fragments.m4a", "no-length.aiff"] {
        let bytes = fixture(name);
        let arrived = &bytes[..bytes.len() * 2 / 3];
        let held_back =
            decode(arrived).mono().len() as f64 / RATE - seconds_before_waiting(arrived, &Default::default());
        assert!(held_back < 0.1, "{name}: {held_back} s");
    }
}

#[test]
fn live_samples_wait_only_for_the_resampler() {
    for rate in [8_000, 11_025, 16_000, 22_050, 44_100, 44_101, 48_000] {
        let samples = vec![0; rate as usize * 2 * 3 / 10];
        let wav = [wav_start(1, 1, rate, 16), chunk(b"data", u32::MAX, &samples)].concat();
        let seconds = seconds_before_waiting(&wav, &Default::default());
        assert!(seconds >= 0.2, "{rate} Hz: {seconds} s");
        assert_eq!(
            seconds_before_waiting(&samples, &DecodeOptions { raw_rate: Some(rate), ..Default::default() }),
            seconds
        );
    }
}

#[test]
fn all_audio_before_a_failure_is_handed_on() {
    let media = Media::Stream(Box::new(Cursor::new(vec![0; 4_800]).chain(Broken::default())));
    let mut stream =
        open_without_ffmpeg(media, &DecodeOptions { raw_rate: Some(8_000), ..Default::default() }).unwrap();
    let chunks = std::iter::from_fn(|| stream.next_chunk().ok().map(Option::unwrap));
    assert_eq!(chunks.map(|chunk| chunk.channels[0].len()).sum::<usize>(), 4_800);
}

#[test]
fn a_stream_can_move_to_another_thread() {
    let stream = AudioStream::open(pipe(&fixture("en.flac")), &Default::default()).unwrap();
    assert!(std::thread::spawn(|| Decoded::drain(stream)).join().unwrap().unwrap().mono() == *ENGLISH);
}
