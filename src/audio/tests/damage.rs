//! Files that are damaged or cut short.

use super::formats::FIXTURES;
use super::*;

fn noise(seed: u64) -> impl Iterator<Item = u8> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), step).skip(2).map(|state| (state >> 56) as u8)
}

#[test]
fn damage_costs_only_its_own_place() {
    for (name, percent, delay) in [
        ("en.flac", 28, 0.0),
        ("stereo.mp3", 45, 0.0),
        ("mono.aac", 45, 0.064),
        ("index-first.m4a", 45, 0.0),
        ("vorbis.ogg", 57, 0.0),
        ("opus.ogg", 40, 0.0),
        ("live.webm", 45, 0.0),
    ] {
        let mut bytes = fixture(name);
        let start = bytes.len() * percent / 100;
        bytes.splice(start..start + 500, noise(1).take(500));
        let decoded = decode(&bytes);
        decoded.assert_warning("damaged audio was skipped at 1.", name);
        decoded.assert_speech(HELLO, delay, name);
        // Bare frames carry no times, so at a variable bit rate the loss is an estimate.
        let slips: &[f64] = if name == "mono.aac" { &[-0.128, -0.064, 0.0, 0.064, 0.128] } else { &[0.0] };
        assert!(slips.iter().any(|slip| likeness(decoded.mono(), &ENGLISH, PLEASE, delay + slip) > 0.9), "{name}");
    }
}

#[test]
fn a_fragment_with_a_false_count_costs_only_itself() {
    let mut bytes = fixture("fragments.m4a");
    let clean = decode(&bytes);
    // The second fragment: four frames of 64 ms, of one size.
    let count = bytes.windows(12).position(|run| run == b"trun\0\0\0\x01\0\0\0\x04").unwrap() + 8;
    for false_count in [260, u32::MAX] {
        bytes[count..count + 4].copy_from_slice(&false_count.to_be_bytes());
        let decoded = decode(&bytes);
        decoded.assert_warning("a damaged MP4 fragment was skipped", "fragments.m4a");
        decoded.assert_seconds(clean.mono().len() as f64 / RATE, "fragments.m4a");
        assert!(likeness(decoded.mono(), clean.mono(), PLEASE, 0.0) > 0.99);
    }
}

#[test]
fn any_lost_fragment_keeps_its_time() {
    for (name, lost) in [("fragments.m4a", 1), ("fragments.m4a", 4), ("hevc-fragments.mp4", 1)] {
        let mut bytes = fixture(name);
        let moof = (0..bytes.len()).filter(|&start| bytes[start..].starts_with(b"moof")).nth(lost).unwrap();
        bytes[moof] = b'?';
        let decoded = decode(&bytes);
        decoded.assert_warning("a damaged MP4 fragment was skipped", name);
        decoded.assert_seconds(3.072, name);
        assert!(likeness(decoded.mono(), decode(&fixture(name)).mono(), 2.3..2.9, 0.0) > 0.99, "{name}");
    }
}

fn fragment_starts(bytes: &[u8]) -> Vec<usize> {
    (4..bytes.len()).filter(|&name| bytes[name..].starts_with(b"moof")).map(|name| name - 4).collect()
}

#[test]
fn a_fragment_keeps_its_time_however_its_index_is_destroyed() {
    type Damage = fn(&mut [u8]);
    let damages: [(&str, Damage); 6] = [
        ("all zero", |moof| moof.fill(0)),
        ("all noise", |moof| moof.iter_mut().zip(noise(1)).for_each(|(byte, noise)| *byte = noise)),
        ("an empty body", |moof| moof[8..].fill(0)),
        ("a false length", |moof| moof[0] = 0x7F),
        ("no runs", |moof| (0..moof.len() - 4).for_each(|at| moof[at] ^= u8::from(moof[at..].starts_with(b"trun")))),
        ("a false track", |moof| moof[position(moof, b"tfhd") + 8] = 9),
    ];
    for (name, lost) in [("fragments.m4a", 0), ("fragments.m4a", 1), ("fragments.m4a", 4), ("hevc-fragments.mp4", 1)] {
        let clean = decode(&fixture(name));
        for (what, damage) in damages {
            let (mut bytes, name) = (fixture(name), format!("{name}, fragment {lost} with {what}"));
            let moof = fragment_starts(&bytes)[lost];
            let len = position(&bytes[moof..], b"mdat") - 4;
            damage(&mut bytes[moof..][..len]);
            let decoded = decode(&bytes);
            assert_eq!(decoded.warnings, ["a damaged MP4 fragment was skipped"], "{name}");
            decoded.assert_seconds(3.072, &name);
            assert!(likeness(decoded.mono(), clean.mono(), 2.3..2.9, 0.0) > 0.99, "{name}");
        }
    }
}

#[test]
fn a_fragments_data_needs_no_header() {
    let mut bytes = fixture("fragments.m4a");
    let data = fragment_starts(&bytes)[2];
    let data = data + position(&bytes[data..], b"mdat") - 4;
    bytes[data..][..8].fill(0);
    assert!(decode(&bytes) == decode(&fixture("fragments.m4a")));
}

#[test]
fn a_destroyed_end_gets_a_warning_and_a_trailing_tag_none() {
    let mut bytes = fixture("fragments.m4a");
    assert_eq!(decode(&[&bytes[..], b"TAG", &[0; 125]].concat()).warnings, [""; 0]);
    let moof = fragment_starts(&bytes)[4];
    bytes[moof..].fill(0);
    decode(&bytes).assert_warning("nothing could be read after 1.0 s", "fragments.m4a");
}

#[test]
fn audio_that_ends_long_before_the_stated_length_gets_a_warning() {
    let mut bytes = fixture("late.mkv");
    let duration = position(&bytes, b"\x44\x89\x88") + 3;
    bytes[duration..duration + 8].copy_from_slice(&60_000f64.to_be_bytes());
    decode(&bytes).assert_warning("the container holds 60.0 s, but the decoded audio ends at 13.0 s", "late.mkv");
}

#[test]
fn a_damaged_start_costs_only_itself() {
    for damaged_len in [600, 7_000] {
        let mut bytes = fixture("index-first.m4a");
        let samples = position(&bytes, b"mdat") + 4;
        bytes[samples..][..damaged_len].fill(0x55);
        let decoded = decode(&bytes);
        decoded.assert_warning("damaged audio was skipped at 0.0 s", "index-first.m4a");
        decoded.assert_speech(PLEASE, 0.0, "index-first.m4a");
    }
}

#[test]
fn much_damage_is_summed_up() {
    let mut bytes = fixture("stereo.mp3").repeat(3);
    for part in bytes.chunks_exact_mut(fixture("stereo.mp3").len()) {
        part[9000..9500].fill(0);
    }
    let warnings = decode(&bytes).warnings;
    assert!(warnings.len() == 2 && warnings[1].contains("in 3 places"), "{warnings:?}");
}

#[test]
fn a_cut_file_gives_what_is_there_with_a_warning() {
    let stating_lengths = |name: &str| !name.starts_with("no-length") && !name.ends_with(".aac");
    let index_last =
        ["index-last.m4a", "late.mp4", "hevc.mp4", "centre-of-six.m4a", "he-aac.m4a", "mp2.mp4", "pcm.mov", "alac.caf"];
    for (name, _, delay) in
        FIXTURES.into_iter().filter(|(name, ..)| stating_lengths(name) && !index_last.contains(name))
    {
        let bytes = fixture(name);
        let decoded = decode(&bytes[..bytes.len() * 3 / 4]);
        decoded.assert_warning("cut short", name);
        decoded.assert_speech(HELLO, delay, name);
    }
}

#[test]
fn a_track_with_no_sound_packet_is_an_error() {
    let mut bytes = fixture("index-first.m4a");
    let samples = position(&bytes, b"mdat") + 4;
    bytes[samples..].fill(0x55);
    for media in [upload(&bytes), pipe(&bytes), upload(&fixture("mono-224k.mp2"))] {
        let error = open_without_ffmpeg(media, &Default::default()).and_then(Decoded::drain).unwrap_err();
        assert_eq!(
            error.to_string(),
            "none of the audio could be decoded: it is damaged or encrypted, or needs ffmpeg"
        );
    }
}
