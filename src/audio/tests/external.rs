//! Tests that need ffmpeg, or files from outside the project.

use std::net::TcpListener;
use std::process::Command;

use super::*;

/// Runs ffmpeg in `folder`, where `en.flac` and `zh.flac` are at hand, and returns its output.
pub(super) fn ffmpeg(folder: &Path, arguments: &str) -> Vec<u8> {
    for name in ["en.flac", "zh.flac"] {
        std::fs::write(folder.join(name), fixture(name)).unwrap();
    }
    let mut command = Command::new("ffmpeg");
    let output = command.current_dir(folder).args(["-v", "error", "-y"]).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub(super) fn each_way(path: &Path, options: &DecodeOptions) -> [Result<Decoded>; 3] {
    let bytes = std::fs::read(path).unwrap();
    let media = [Media::Path(path.to_owned()), upload(&bytes), pipe(&bytes)];
    media.map(|media| AudioStream::open(media, options).and_then(Decoded::drain))
}

#[test]
#[ignore = "needs ffmpeg"]
fn other_formats_go_to_ffmpeg_and_keep_their_times() {
    let folder = tempfile::tempdir().unwrap();
    let late = "-f lavfi -i color=s=16x16:r=5:d=4 -itsoffset 2 -i en.flac";
    for (arguments, name, delay) in [
        ("-i en.flac", "http:%d.au", 0.0),
        ("-i en.flac -profile:a aac_main", "main.m4a", 0.0),
        (&format!("{late} -c:a aac"), "late.ts", 2.0),
        (&format!("{late} -c:v mpeg4 -c:a wavpack"), "late.mkv", 2.0),
    ] {
        ffmpeg(folder.path(), &format!("{arguments} file:{name}"));
        for decoded in each_way(&folder.path().join(name), &Default::default()) {
            let decoded = decoded.unwrap();
            decoded.assert_speech(PLEASE, delay, name);
            assert!(decoded.warnings.is_empty(), "{name}: {:?}", decoded.warnings);
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn what_our_decoder_cannot_decode_goes_to_ffmpeg() {
    for decoded in each_way(&data_path("media/mono-224k.mp2"), &Default::default()) {
        let decoded = decoded.unwrap();
        decoded.assert_speech(HELLO, 481.0 / 32_000.0, "mono MP2 at 224 kbit/s");
        assert_eq!(decoded.warnings, [""; 0]);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_pause_in_amr_is_no_damage_and_keeps_its_length() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.amr"), fixture("pause.amr")).unwrap();
    ffmpeg(folder.path(), "-i a.amr -c copy a.3gp");
    for name in ["a.amr", "a.3gp"] {
        for decoded in each_way(&folder.path().join(name), &Default::default()) {
            let decoded = decoded.unwrap();
            assert_eq!(decoded.warnings, [""; 0], "{name}");
            decoded.assert_seconds(23.0, name);
            assert!(decoded.mono()[..8_000].windows(2).all(|pair| pair != [0.0; 2]), "{name}: no comfort noise");
            assert!(likeness(decoded.mono(), &ENGLISH, PLEASE, 20.005) > 0.5, "{name}");
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn audio_that_starts_late_in_a_file_is_found() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["late.mpg", "late.flv"] {
        let late = "-f lavfi -i color=s=16x16:r=25:d=35 -itsoffset 30 -i en.flac";
        ffmpeg(folder.path(), &format!("{late} -ar 44100 -c:a mp3 {name}"));
        let stream = AudioStream::open(Media::Path(folder.path().join(name)), &Default::default()).unwrap();
        Decoded::drain(stream).unwrap().assert_speech(PLEASE, 30.0, name);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn audio_much_shorter_than_its_container_gets_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    for codec in ["flac", "wavpack"] {
        ffmpeg(folder.path(), &format!("-f lavfi -i color=s=16x16:d=20 -i en.flac -c:v mpeg4 -c:a {codec} a.mkv"));
        for decoded in each_way(&folder.path().join("a.mkv"), &Default::default()) {
            decoded.unwrap().assert_warning("holds 20.0 s, but the decoded audio ends at 4.9 s", codec);
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn bare_frames_that_are_cut_short_get_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    for format in ["adts", "mp2", "mp3"] {
        let whole = ffmpeg(folder.path(), &format!("-i en.flac -f {format} -"));
        let decode = |media| AudioStream::open(media, &Default::default()).and_then(Decoded::drain).unwrap();
        for media in [upload, pipe].map(|open| open(&whole[..whole.len() - 3])) {
            decode(media).assert_warning("cut short", format);
        }
        assert_eq!(decode(upload(&whole)).warnings, [""; 0]);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn an_avi_file_that_is_cut_short_gets_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let streamed = ffmpeg(folder.path(), "-i en.flac a.avi -f avi -");
    let whole = std::fs::read(folder.path().join("a.avi")).unwrap();
    let decode = |bytes| AudioStream::open(upload(bytes), &Default::default()).and_then(Decoded::drain).unwrap();
    decode(&whole[..whole.len() / 2]).assert_warning("cut short", "half");
    for (name, bytes) in [("whole", &whole), ("streamed", &streamed)] {
        // Within a packet's header, and within its data. Without a stated length, a cut between two cannot be seen.
        let packet = (bytes.len() / 2..).find(|&at| bytes[at..].starts_with(b"00wb")).unwrap();
        for cut in [2, 10, 40].map(|offset| &bytes[..packet + offset]) {
            for media in [upload(cut), pipe(cut)] {
                AudioStream::open(media, &Default::default())
                    .and_then(Decoded::drain)
                    .unwrap()
                    .assert_warning("cut short", name);
            }
        }
    }
    for media in [upload(&whole), pipe(&whole), upload(&streamed), pipe(&streamed)] {
        assert_eq!(AudioStream::open(media, &Default::default()).and_then(Decoded::drain).unwrap().warnings, [""; 0]);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn he_aac_matches_ffmpeg() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.aac"), fixture("he-aac.aac")).unwrap();
    let reference = ffmpeg(folder.path(), "-i a.aac -af atrim=start_sample=5058 -f f32le -");
    let reference = decode(&wav_file(3, 2, 44_100, 32, &reference));
    let error = crate::testing::largest_difference(decode(&fixture("he-aac.aac")).mono(), reference.mono());
    assert!(error < 1e-4, "{error}");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_quicktime_codec_that_needs_ffmpeg_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (encoder, code) in [("pcm_mulaw", "ulaw"), ("pcm_alaw", "alaw"), ("adpcm_ima_qt", "ima4")] {
        ffmpeg(folder.path(), &format!("-i en.flac -c:a {encoder} a.mov"));
        let refusal = open_without_ffmpeg(Media::Path(folder.path().join("a.mov")), &Default::default()).err().unwrap();
        assert!(refusal.to_string().contains(&format!("the codec '{code}' needs ffmpeg")), "{refusal}");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn ffmpeg_counts_and_chooses_tracks() {
    let folder = tempfile::tempdir().unwrap();
    ffmpeg(folder.path(), "-i zh.flac -i en.flac -map 0 -map 1 -c:a pcm_s16le two.avi");
    ffmpeg(folder.path(), "-f lavfi -i color=s=16x16:d=1 none.avi");
    let first = |name, options| each_way(&folder.path().join(name), &options).into_iter().next().unwrap();
    assert_eq!(first("two.avi", Default::default()).unwrap().notes.len(), 1);
    assert!(first("two.avi", track(1)).unwrap().mono() == *ENGLISH);
    assert!(first("two.avi", track(2)).unwrap_err().to_string().contains("the tracks are 0 to 1"));
    assert_eq!(first("none.avi", Default::default()).unwrap_err().to_string(), "there is no audio track");
}

#[test]
#[ignore = "needs ffmpeg"]
fn ffmpeg_follows_no_playlist() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("other.aac"), fixture("mono.aac")).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let hls = |target: &str| format!("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n");
    let address = format!("http://{}/other.aac", listener.local_addr().unwrap());
    for playlist in ["ffconcat version 1.0\nfile other.aac\n".to_owned(), hls("other.aac"), hls(&address)] {
        let path = folder.path().join("list.m3u8");
        std::fs::write(&path, playlist).unwrap();
        for result in each_way(&path, &Default::default()) {
            assert!(result.unwrap_err().to_string().starts_with("this is not audio or video in a known format;"));
        }
    }
    assert!(listener.accept().is_err());
}

#[test]
#[ignore = "needs ffmpeg with libopus"]
fn opus_matches_the_reference_decoder_in_every_mode() {
    let folder = tempfile::tempdir().unwrap();
    let layouts = [
        (1, "mono|c0=c0"),
        (2, "stereo|c0=c0|c1=c1"),
        (6, "5.1|c0=c0|c1=c1|c2=0.5*c0|c4=0.5*c1|c5=0.5*c0+0.5*c1"),
        (3, "3.0|c0=c0|c1=c1|c2=0.5*c0"),
    ];
    // SILK, hybrid and CELT, and packets of several frames.
    let modes =
        [(10, "voip -cutoff 8000"), (28, "voip -cutoff 20000"), (48, "lowdelay"), (28, "audio -frame_duration 120")];
    for (channels, layout) in layouts {
        for (kilobits, mode) in modes {
            let source = format!("-i en.flac -i zh.flac -filter_complex amerge,aresample=48000,pan={layout}");
            let encoding = format!("-t 2 -b:a {}k -application {mode}", kilobits * channels);
            ffmpeg(folder.path(), &format!("{source} {encoding} a.opus"));
            let reference = ffmpeg(folder.path(), "-request_sample_fmt flt -c:a libopus -i a.opus -f f32le -");
            let reference = decode_with(&wav_file(3, channels, 48_000, 32, &reference), &split()).channels.concat();
            let ours = decode_with(&std::fs::read(folder.path().join("a.opus")).unwrap(), &split()).channels.concat();
            let error = ours.iter().zip(&reference).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max);
            assert!(ours.len() == reference.len() && error < 1e-4, "{layout}, {mode}: {error}");
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn aac_matches_ffmpeg_in_every_layout() {
    let folder = tempfile::tempdir().unwrap();
    for (channels, layout) in [(3, "3.0"), (4, "quad"), (5, "5.0"), (6, "5.1"), (6, "5.1(side)"), (8, "7.1")] {
        let source = format!("-i en.flac -i zh.flac -filter_complex amerge,pan={layout}|c0=c0|c1=c1|c2=0.5*c0");
        for name in ["a.m4a", "a.mka"] {
            // Substituted noise is random, and so would differ between decoders.
            ffmpeg(folder.path(), &format!("{source} -t 2 -ar 48000 -c:a aac -aac_pns 0 {name}"));
            let reference = ffmpeg(folder.path(), &format!("-i {name} -f f32le -"));
            let reference = decode(&wav_file(3, channels, 48_000, 32, &reference));
            let ours = decode(&std::fs::read(folder.path().join(name)).unwrap());
            let error = crate::testing::largest_difference(&ours.mono()[..30_000], &reference.mono()[..30_000]);
            assert!(error < 1e-4, "{layout}, {name}: {error}");
        }
    }
}

#[test]
#[ignore = "needs ffmpeg and SENSEVOX_SHARED"]
fn other_programs_files_decode_to_their_true_duration() {
    let folder = crate::testing::asset("SENSEVOX_SHARED", "formats");
    for (name, seconds) in [
        ("hound_waveformatextensible-ieeefloat-44100Hz-mono.wav", 0.000_091),
        ("lofty_m4a_codec_alac.m4a", 1.428_042),
        ("media3_sample_ima_adpcm.wav", 1.018_186),
        ("media3_sample_nb.amr", 4.36),
        ("media3_sample_rf64.wav", 0.348_625),
        ("media3_sample_with_odd_metadata_chunk_size.wav", 1.0),
        ("scipy_test-44100Hz-le-1ch-4bytes.wav", 0.1),
        ("scipy_test-48000Hz-2ch-64bit-float-le-wavex.wav", 0.01),
        ("scipy_test-8000Hz-le-2ch-1byteu.wav", 0.1),
    ] {
        for decoded in each_way(&folder.join(name), &Default::default()) {
            assert_eq!(decoded.unwrap().mono().len(), (seconds * RATE).round() as usize, "{name}");
        }
    }
}
