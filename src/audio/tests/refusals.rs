//! Inputs that cannot be read, and what is said of each.

use super::*;

pub(super) fn refusal(media: Media, options: &DecodeOptions) -> String {
    format!("{:#}", open_without_ffmpeg(media, options).err().expect("the input is refused"))
}

#[track_caller]
fn assert_refused(bytes: &[u8], options: &DecodeOptions, words: &str) {
    for media in [upload(bytes), pipe(bytes)] {
        let message = refusal(media, options);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn each_cause_is_named() {
    let options = DecodeOptions::default();
    assert_eq!(refusal(Media::Path(data_path("missing.wav")), &options), "no such file");
    assert_eq!(refusal(Media::Path(data_path("media")), &options), "this is a folder, not an audio file");
    assert_refused(b"", &options, "the input is empty");
    assert_refused(b"text\n", &options, "not audio or video");
    assert_refused(&fixture("no-audio.mp4"), &options, "there is no audio track");
    assert_refused(&fixture("index-last.m4a")[..5000], &options, "no index");
    assert_refused(&wav_start(1, 1, 16_000, 16), &options, "no audio data");
}

#[test]
fn a_wechat_voice_message_is_named() {
    for start in [&b""[..], b"\x02", b"#!AMR\n\x02"] {
        assert_refused(&[start, b"#!SILK_V3\x0C\0"].concat(), &Default::default(), "SILK voice message from WeChat");
    }
}

#[test]
fn a_track_that_is_not_there_is_refused() {
    assert_refused(&fixture("tracks.mp4"), &track(2), "no audio track 2: the tracks are 0 to 1");
    assert_refused(&fixture("ms.wav"), &track(1), "no audio track 1: the only one is track 0");
}

#[test]
fn absurd_shapes_are_refused_on_opening() {
    for rate in [0, 1, 3_999, 768_001, u32::MAX] {
        assert_refused(&wav_file(1, 1, rate, 16, &[0; 64]), &Default::default(), "4000 to 768000 Hz");
        assert_refused(&[0; 64], &DecodeOptions { raw_rate: Some(rate), ..Default::default() }, "4000 to 768000 Hz");
    }
    for channels in [0, 65, u16::MAX] {
        assert_refused(&wav_file(1, channels, 16_000, 16, &[0; 64]), &Default::default(), "supported 1 to 64");
    }
}

#[test]
fn an_absurd_packet_length_is_refused_before_allocating() {
    let mut bytes = fixture("alac.caf");
    let frames_per_packet = position(&bytes, b"desc") + 32;
    bytes[frames_per_packet] = 1;
    assert_refused(&bytes, &Default::default(), "packets of 16781312 samples");
}

#[test]
fn without_ffmpeg_the_codec_is_named() {
    for (bytes, name) in [
        (fixture("ac3.mka"), "AC-3"),
        (fixture("two-codecs.ts"), "MPEG-TS"),
        ([&b"OggS"[..], &[0; 24], b"Speex   "].concat(), "Speex"),
        (b"#!AMR\n".to_vec(), "AMR"),
        (wav_file(0x31, 1, 8_000, 0, &[0; 65]), "GSM 6.10"),
    ] {
        assert_refused(&bytes, &Default::default(), &format!("{name} needs ffmpeg, which is not installed"));
    }
}

#[test]
#[cfg(unix)]
fn an_ffmpeg_that_fails_is_reported() {
    let failure = |program: &Path| {
        let stream = AudioStream::open_with_ffmpeg(upload(&fixture("ac3.mka")), &Default::default(), program.as_ref());
        stream.and_then(Decoded::drain).unwrap_err().to_string()
    };
    assert_eq!(failure(Path::new("false")), "ffmpeg failed (exit status: 1)");
    assert_eq!(failure(&data_path("media/failing-ffmpeg.sh")), "ffmpeg failed: out of memory");
}
