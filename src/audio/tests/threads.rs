//! Decoding on several threads.

use std::sync::Arc;

use super::external::ffmpeg;
use super::*;
use crate::pool::Pool;
use crate::testing::{largest_difference, noise};

#[track_caller]
fn decode_each_way(bytes: &[u8], options: &DecodeOptions, name: &str) -> Decoded {
    let alone = decode_with(bytes, options);
    for threads in [2, 5] {
        let stream = open_without_ffmpeg(upload(bytes), options).unwrap();
        let shared = Decoded::drain(stream.on_threads(Some(Arc::new(Pool::new(threads))))).unwrap();
        assert_eq!(shared.warnings, alone.warnings, "{name}");
        assert!(shared == alone, "{name}: {threads} threads give other samples");
    }
    alone
}

fn with_damage(mut bytes: Vec<u8>) -> Vec<u8> {
    for percent in [31, 47, 48, 80] {
        let start = bytes.len() * percent / 100;
        bytes.splice(start..start + 700, noise(percent as u64).map(|noise| (noise * 127.0) as i8 as u8).take(700));
    }
    bytes
}

#[test]
fn threads_change_nothing_in_joined_or_damaged_frames() {
    for name in ["stereo.mp3", "no-length.mp3", "stereo.aac", "he-aac.aac"] {
        let joined = fixture(name).repeat(8);
        decode_each_way(&joined, &DecodeOptions::default(), name);
        assert!(!decode_each_way(&with_damage(joined), &split(), name).warnings.is_empty(), "{name}");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn runs_leave_no_seam_and_damage_stays_in_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let two_voices = "-stream_loop 12 -i en.flac -stream_loop 12 -i zh.flac -filter_complex amerge -t 30";
    // Noise substitution is random, and so is left out where another decoder is the measure.
    for (arguments, name, bound) in [
        ("-ar 44100", "a.flac", 0.0),
        ("-ar 44100 -c:a alac", "alac.m4a", 0.0),
        ("-ar 44100 -b:a 128k", "a.mp3", 1e-4),
        ("-ar 24000 -b:a 8k", "thin.mp3", 1e-4),
        ("-ar 44100 -aac_pns 0 -movflags +faststart", "a.m4a", 1e-4),
        ("-ar 44100 -c:a libvorbis", "a.ogg", 1e-4),
        ("-b:a 96k", "music.opus", 1e-3),
        ("-b:a 16k -application voip", "voice.opus", 1e-2),
    ] {
        ffmpeg(folder.path(), &format!("{two_voices} {arguments} {name}"));
        let bytes = std::fs::read(folder.path().join(name)).unwrap();
        let ours = decode_each_way(&bytes, &split(), name);
        let decoder = if name.ends_with("opus") { "-c:a libopus -request_sample_fmt flt " } else { "" };
        let theirs = ffmpeg(folder.path(), &format!("{decoder}-i {name} -c:a pcm_f32le -f wav -"));
        for (ours, theirs) in ours.channels.iter().zip(decode_with(&theirs, &split()).channels) {
            let difference = largest_difference(&ours[16_000..29 * 16_000], &theirs[16_000..29 * 16_000]);
            assert!(difference <= bound, "{name}: {difference}");
        }
        decode_each_way(&with_damage(bytes), &DecodeOptions::default(), name);
    }
}
