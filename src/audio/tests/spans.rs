//! Part of an input is the same audio, at the same times, as that part of the whole.

use std::process::Command;

use super::*;
use crate::audio::Span;
use crate::testing::{data, relative_error};

fn decode(media: Media, span: Span) -> Result<Decoded> {
    Decoded::drain(AudioStream::open(media, &DecodeOptions { span, ..DecodeOptions::default() })?)
}

fn assert_part_of_whole(path: &Path, start: f64) {
    let (span, bytes) = (Span { start, end: start + 0.75 }, std::fs::read(path).unwrap());
    let (whole, samples) = (decode(Media::Path(path.into()), Span::default()).unwrap(), (start * RATE) as usize);
    for media in [Media::Path(path.into()), Media::Stream(Box::new(Cursor::new(bytes)))] {
        let part = decode(media, span).unwrap();
        assert_eq!(
            (&part.gaps[..], part.mono().len(), part.warnings.len()),
            (&[start][..], samples + 12_000, 0),
            "{path:?}"
        );
        // The resampler starts afresh, within half a sample of its place.
        let error = relative_error(&part.mono()[samples..], &whole.mono()[samples..][..12_000]);
        assert!(error < 0.2, "{path:?}: {error}");
    }
}

#[test]
fn every_built_in_reader_skips_to_the_right_place() {
    for name in ["cases/a.wav", "cases/a.mp3", "cases/a.m4a", "cases/a.ogg", "clips/en.flac"] {
        assert_part_of_whole(&data(name), 3.0);
        assert_part_of_whole(&data(name), 0.5);
        let error = decode(Media::Path(data(name)), Span { start: 60.0, end: 61.0 }).unwrap_err().to_string();
        assert!(error.starts_with("the audio ends at 4."), "{name}: {error}");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn minutes_into_a_file_the_place_is_still_right() {
    let folder = tempfile::tempdir().unwrap();
    for (name, options) in [
        ("a.wav", "-ar 48000 -ac 2"),
        ("a.aiff", "-ar 8000"),
        ("vbr.mp3", "-ar 44100 -ac 2 -q:a 6"),
        ("a.aac", "-ar 32000"),
        ("a.mp4", "-ar 44100"),
        ("fragments.mp4", "-movflags frag_keyframe+empty_moov -frag_duration 2000000"),
        ("a.opus", "-b:a 64k"),
        ("a.mka", "-c:a flac"),
        ("a.ts", "-c:a mp2"),
    ] {
        let (mut ffmpeg, path) = (Command::new("ffmpeg"), folder.path().join(name));
        ffmpeg
            .args(["-v", "error", "-stream_loop", "25", "-i"])
            .arg(data("cases/a.wav"))
            .args(options.split(' '))
            .arg(&path);
        assert!(ffmpeg.status().unwrap().success());
        assert_part_of_whole(&path, 100.25);
    }
}
