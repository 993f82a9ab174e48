//! Randomly damaged media never makes a panic, an absurd allocation or an endless stream.

use super::*;
use crate::testing::fuzz::{Effort, fuzz};

/// An hour, from files of a few seconds. A false packet size may add a chunk of silence for each byte.
const MAX_CHUNKS: usize = 3_600;

fn fuzz_media(originals: &[Vec<u8>], effort: Effort) {
    fuzz(originals, usize::MAX, effort, |bytes| {
        let media = if bytes.iter().take(4096).fold(0, |parity, byte| parity ^ byte) % 2 == 0 { upload } else { pipe };
        let Ok(mut stream) = open_without_ffmpeg(media(bytes), &Default::default()) else { return };
        let mut end = 0;
        for (count, chunk) in std::iter::from_fn(|| stream.next_chunk().ok().flatten()).enumerate() {
            assert!(count < MAX_CHUNKS + bytes.len(), "the stream does not end");
            assert!(chunk.start >= end && chunk.channels[0].iter().all(|sample| sample.is_finite()));
            end = chunk.start + chunk.channels[0].len() as u64;
        }
    });
}

const FORMATS: [&str; 7] = ["wav", "aiff", "frames", "mp4", "matroska", "ogg", "others"];

fn originals(format: &str) -> Vec<Vec<u8>> {
    let names: &[&str] = match format {
        "wav" => &["ima.wav", "ms.wav"],
        "aiff" => &["no-length.aiff"],
        "frames" => &["no-length.mp3", "stereo.mp3", "mono.aac", "stereo.aac", "centre-of-eight.aac", "he-aac.aac"],
        "mp4" => &[
            "fragments.m4a",
            "index-first.m4a",
            "index-last.m4a",
            "late.mp4",
            "tracks.mp4",
            "he-aac.m4a",
            "pcm.mov",
            "hevc-fragments.mp4",
            "centre-of-six.m4a",
        ],
        "matroska" => &["jump.mka", "late.mkv", "live.webm", "ac3.mka"],
        "ogg" => &["opus.ogg", "vorbis.ogg", "centre-of-six.opus"],
        _ => &["alac.caf", "yue.flac"],
    };
    let data = s16(ENGLISH[8_000..8_600].iter().copied());
    let encodings = [(1, 2, 44_100, 16), (1, 1, 8_000, 24), (3, 6, 48_000, 32), (7, 1, 8_000, 8)];
    let plain = encodings.map(|(tag, channels, rate, bits)| wav_file(tag, channels, rate, bits, &data));
    names.iter().map(|name| fixture(name)).chain(plain.into_iter().filter(|_| format == "wav")).collect()
}

#[test]
fn every_format_survives_damage() {
    for format in FORMATS {
        fuzz_media(&originals(format), Effort::Cases(150));
    }
}

mod slow {
    use super::*;

    macro_rules! fuzz_each {
        ($($format:ident),*) => {$(
            #[test]
            #[ignore = "needs time: SENSEVOX_FUZZ_SECONDS"]
            fn $format() {
                fuzz_media(&originals(stringify!($format)), Effort::Environment);
            }
        )*};
    }

    fuzz_each!(wav, aiff, frames, mp4, matroska, ogg, others);
}
