//! Audio without a header, as telephone systems record it.

use super::external::{each_way, ffmpeg};
use super::refusals::refusal;
use super::*;

fn raw(raw_rate: Option<u32>, format: RawFormat) -> DecodeOptions {
    DecodeOptions { raw_rate, raw_format: Some(format), ..Default::default() }
}

#[test]
fn each_encoding_gives_what_a_wav_file_of_it_does() {
    let codes: Vec<u8> = (0..=255).cycle().take(20_000).collect();
    let floats: Vec<u8> = ENGLISH.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    for (name, tag, bits, bytes) in
        [("s16le", 1, 16, &codes), ("f32le", 3, 32, &floats), ("alaw", 6, 8, &codes), ("mulaw", 7, 8, &codes)]
    {
        let format: RawFormat = name.parse().unwrap();
        let wav = decode(&wav_file(tag, 1, 16_000, bits, bytes));
        assert!(decode_with(bytes, &raw(Some(16_000), format)) == wav, "{name}");
        assert!(format.decode(bytes).unwrap() == wav.mono(), "{name}");
        assert_eq!(format.to_string(), name);
    }
    assert_eq!(RawFormat::Alaw.decode(&[0xD5, 0x2A]), Some(vec![8.0 / 32_768.0, -32_256.0 / 32_768.0]));
    assert_eq!(RawFormat::S16le.decode(&[0, 0x40, 1]), Some(vec![0.5]));
    assert_eq!(RawFormat::G722.decode(&[0; 4]), None);
    assert!("ulaw".parse::<RawFormat>().unwrap_err().to_string().ends_with("s16le, f32le, mulaw, alaw, g722"));
}

#[test]
fn only_telephone_codecs_have_a_usual_rate() {
    decode_with(&[0xFF; 8_000], &raw(None, RawFormat::Mulaw)).assert_seconds(1.0, "mulaw");
    assert!(refusal(upload(&[0; 8]), &raw(None, RawFormat::F32le)).contains("needs its sample rate"));
}

#[test]
fn a_telling_extension_gives_the_encoding_unless_one_is_stated() {
    let folder = tempfile::tempdir().unwrap();
    let codes: Vec<u8> = (0..=255).cycle().take(4_000).collect();
    for (name, raw_format, read_as) in [
        ("a.alaw", None, RawFormat::Alaw),
        ("a.ul", None, RawFormat::Mulaw),
        ("a.raw", None, RawFormat::S16le),
        ("a.alaw", Some(RawFormat::Mulaw), RawFormat::Mulaw),
    ] {
        let path = folder.path().join(name);
        std::fs::write(&path, &codes).unwrap();
        let options = DecodeOptions { raw_rate: Some(8_000), raw_format, ..Default::default() };
        let decoded = open_without_ffmpeg(Media::Path(path), &options).and_then(Decoded::drain).unwrap();
        assert!(decoded == decode_with(&codes, &raw(Some(8_000), read_as)), "{name}");
    }
}

#[test]
fn a_header_that_is_read_as_samples_gets_a_warning() {
    for bytes in [wav_file(1, 1, 16_000, 16, &[0; 800]), fixture("en.flac"), fixture("opus.ogg")] {
        let warnings = decode_with(&bytes, &raw(Some(16_000), RawFormat::S16le)).warnings;
        assert!(warnings[0].contains("has a header"), "{warnings:?}");
    }
}

#[test]
fn the_error_gives_the_settings_that_the_name_suggests() {
    let folder = tempfile::tempdir().unwrap();
    for (name, settings) in [
        ("a.pcm", "`raw = 16000` `raw_format = s16le`"),
        ("a.ULAW", "`raw = 8000` `raw_format = mulaw`"),
        ("a.alaw", "`raw = 8000` `raw_format = alaw`"),
        ("a.g722", "G.722 needs ffmpeg"),
        ("nameless", "headerless audio needs `raw` and `raw_format`"),
    ] {
        let path = folder.path().join(name);
        std::fs::write(&path, [0xD5; 4_000]).unwrap();
        let message = refusal(Media::Path(path.clone()), &Default::default());
        assert!(message.contains(settings), "{message}");
        std::fs::write(&path, fixture("stereo.mp3")).unwrap();
        assert!(open_without_ffmpeg(Media::Path(path), &Default::default()).is_ok(), "{name}");
    }
}

#[test]
#[ignore = "needs ffmpeg with libgsm"]
fn samples_are_never_taken_for_a_codec_but_real_frames_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nameless");
    for format in ["alaw", "mulaw", "s16le"] {
        ffmpeg(folder.path(), &format!("-i en.flac -ar 8000 -f {format} nameless"));
        for result in each_way(&path, &Default::default()) {
            assert!(result.unwrap_err().to_string().contains("`raw`"), "{format}");
        }
    }
    ffmpeg(folder.path(), "-i en.flac -ar 8000 -f gsm nameless");
    for decoded in each_way(&path, &Default::default()) {
        assert!(likeness(decoded.unwrap().mono(), &ENGLISH, HELLO, 0.0) > 0.7);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn g722_is_read_by_its_name_or_when_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    ffmpeg(folder.path(), "-i en.flac a.g722");
    let path = folder.path().join("a.g722");
    let [by_name, ..] = each_way(&path, &Default::default());
    // Telephony declares G.722 as 8 kHz, though it is 16.
    for decoded in each_way(&path, &raw(Some(8_000), RawFormat::G722)).into_iter().chain([by_name]) {
        decoded.unwrap().assert_speech(PLEASE, 0.001, "G.722");
    }
}
