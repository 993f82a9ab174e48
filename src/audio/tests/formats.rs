//! Sound files in each container and codec: their samples, times and tracks.

use super::*;
use crate::audio::looks_like_media;

/// The name, the length, and how late the speech is. Where a format cannot state its encoder's delay, that stays.
pub(super) const FIXTURES: [(&str, f64, f64); 26] = [
    ("en.flac", 4.909, 0.0),
    ("stereo.mp3", 3.0, 0.0),
    ("no-length.mp3", 3.096, 1105.0 / 16_000.0),
    ("mono.aac", 3.072, 1024.0 / 16_000.0),
    ("stereo.aac", 3.065, 1024.0 / 22_050.0),
    ("index-last.m4a", 3.0, 0.0),
    ("index-first.m4a", 3.0, 0.0),
    ("fragments.m4a", 3.072, 1024.0 / 16_000.0),
    ("late.mp4", 5.0, 2.0),
    ("hevc.mp4", 3.0, 0.0),
    ("hevc-fragments.mp4", 3.072, 1024.0 / 16_000.0),
    ("centre-of-six.m4a", 3.0, 0.0),
    ("centre-of-eight.aac", 3.072, 1024.0 / 16_000.0),
    ("he-aac.m4a", 3.043, 0.0),
    ("he-aac.aac", 3.043, 0.0),
    ("he-aac.mka", 3.043, 0.0),
    ("mp2.mp4", 2.993, 0.0),
    ("pcm.mov", 3.0, 0.0),
    ("alac.caf", 3.0, 0.0),
    ("vorbis.ogg", 3.0, 0.0),
    ("opus.ogg", 3.0, 0.0),
    ("live.webm", 3.014, 0.0),
    ("late.mkv", 13.008, 10.0),
    ("ima.wav", 3.061, 0.0),
    ("ms.wav", 3.054, 0.0),
    ("no-length.aiff", 3.0, 0.0),
];

#[test]
fn each_format_gives_the_speech_at_its_time() {
    for (name, seconds, delay) in FIXTURES {
        let decoded = decode(&fixture(name));
        decoded.assert_seconds(seconds, name);
        decoded.assert_speech(HELLO, delay, name);
        decoded.assert_speech(PLEASE, delay, name);
        assert!(decoded.warnings.is_empty() && decoded.notes.is_empty(), "{name}: {:?}", decoded.warnings);
        assert_eq!(decoded.gaps.len(), usize::from(name.starts_with("late")), "{name}");
    }
}

#[test]
fn the_expected_length_is_known_unless_recorded_live() {
    for (name, seconds, _) in FIXTURES {
        let expected = open_without_ffmpeg(upload(&fixture(name)), &Default::default()).unwrap().expected_seconds();
        match name {
            "live.webm" | "fragments.m4a" | "hevc-fragments.mp4" => assert_eq!(expected, None),
            _ => assert!((expected.unwrap() - seconds).abs() < 0.12, "{name}: {expected:?}"),
        }
    }
}

#[test]
fn a_jump_in_timestamps_is_a_gap() {
    let decoded = decode(&fixture("jump.mka"));
    assert!(matches!(decoded.gaps[..], [resumes] if (resumes - 6.7).abs() < 0.03), "{:?}", decoded.gaps);
    decoded.assert_speech(HELLO, 0.005, "before");
    decoded.assert_speech(PLEASE, 5.005, "after");
}

#[test]
fn clusters_need_no_sizes() {
    let mut bytes = fixture("live.webm");
    let size = position(&bytes, b"\x1F\x43\xB6\x75") + 4;
    let len = bytes[size].leading_zeros() as usize + 1;
    bytes.splice(size..size + len, [0xFF]);
    assert!(decode(&bytes) == decode(&fixture("live.webm")));
}

#[test]
fn joined_streams_follow_each_other_through_changes_of_rate_and_codec() {
    for (first, second, delay, seconds) in [
        ("vorbis.ogg", "opus.ogg", 3.0, 6.0),
        ("opus.ogg", "opus.ogg", 3.0, 6.0),
        ("stereo.mp3", "no-length.mp3", 3.069, 6.096),
        ("no-length.mp3", "stereo.mp3", 3.096, 6.096),
        ("mono.aac", "stereo.aac", 3.118, 6.137),
        ("live.webm", "live.webm", 3.020, 6.034),
    ] {
        let decoded = decode(&[fixture(first), fixture(second)].concat());
        decoded.assert_seconds(seconds, first);
        decoded.assert_speech(HELLO, delay, first);
        assert!(decoded.warnings.is_empty(), "{first}: {:?}", decoded.warnings);
    }
}

#[test]
fn tags_and_padding_before_the_audio_are_passed_over() {
    // Its body looks like frames, as a cover picture's may.
    let tag = [b"ID3\x03\0\0\0\0\x20\0", &fixture("mono.aac")[..4096]].concat();
    for (name, padding) in [("stereo.mp3", 100), ("en.flac", 0)] {
        assert!(decode(&[tag.clone(), vec![0; padding], fixture(name)].concat()) == decode(&fixture(name)), "{name}");
    }
}

#[test]
fn mp3_inside_wav_is_read() {
    let mp3 = fixture("no-length.mp3");
    assert!(decode(&wav_file(0x55, 1, 16_000, 0, &mp3)) == decode(&mp3));
}

#[test]
fn other_tracks_get_a_note_and_can_be_chosen() {
    let first = decode(&fixture("tracks.mp4"));
    first.assert_speech(HELLO, 0.0, "track 0");
    assert_eq!(first.notes, ["reading track 0 of 2 audio tracks; `track` chooses another"]);
    let second = decode_with(&fixture("tracks.mp4"), &track(1));
    assert!(likeness(second.mono(), &clip("zh.flac"), 0.5..1.5, 0.0) > 0.9 && second.notes.is_empty());
}

#[test]
fn surround_sound_comes_in_wav_order() {
    for name in ["centre-of-six.opus", "centre-of-six.m4a"] {
        let decoded = decode_with(&fixture(name), &split());
        let audible: Vec<bool> = decoded.channels.iter().map(|samples| samples.iter().any(|&x| x > 0.01)).collect();
        assert_eq!(audible, [false, false, true, false, false, false], "{name}");
        assert!(likeness(&decoded.channels[2], &ENGLISH, HELLO, 0.0) > 0.9, "{name}");
    }
}

#[test]
fn damage_to_the_picture_or_the_tags_of_an_mp4_costs_no_audio() {
    let sound = fixture("late.mp4");
    for name in [b"stsd", b"stsc", b"meta"] {
        let mut damaged = sound.clone();
        damaged[position(&sound, name) + 4..][..12].fill(0x7F);
        assert!(decode(&damaged) == decode(&sound), "{}", name.escape_ascii());
    }
}

#[test]
fn media_is_known_by_name_or_content() {
    let folder = tempfile::tempdir().unwrap();
    let looks = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        looks_like_media(&folder.path().join(name))
    };
    assert!(FIXTURES.iter().all(|(name, ..)| looks("nameless", &fixture(name))));
    assert!(looks("empty.MP3", b"") && looks("voice", b"#!AMR\n"));
    assert!(!looks("notes.txt", &b"Good morning\n".repeat(500)));
    assert!(!looks("utf-16.txt", &[&b"\xFF\xFE"[..], &b"a\0".repeat(2000)].concat()));
    assert!(!looks("photo.heic", b"\0\0\0\x18ftypheic\0\0\0\0") && !looks_like_media(folder.path()));
    assert!(looks("a.b.Opus", b"") && !looks("wav", b""));
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_may_be_any_bytes_and_does_not_decide_the_format() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(std::ffi::OsStr::from_bytes(b"-\xFF\n.WAV"));
    std::fs::write(&path, fixture("stereo.mp3")).unwrap();
    let stream = open_without_ffmpeg(Media::Path(path), &Default::default()).unwrap();
    Decoded::drain(stream).unwrap().assert_speech(HELLO, 0.0, "misnamed");
}
