//! MPEG transport streams.

use super::external::{each_way, ffmpeg};
use super::*;

/// The clip must be at each of these delays, however the file is read.
#[track_caller]
fn assert_clips(path: &Path, options: &DecodeOptions, delays: &[f64], name: &str) {
    for decoded in each_way(path, options) {
        let decoded = decoded.unwrap();
        delays.iter().for_each(|&delay| decoded.assert_speech(PLEASE, delay, name));
        assert_eq!(decoded.warnings, [""; 0], "{name}");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_change_of_codec_or_stream_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("joined.ts");
    let part = |options: &str| ffmpeg(folder.path(), &format!("-i en.flac -ar 48000 {options} -f mpegts -"));
    for options in ["-c:a aac", "-c:a ac3 -mpegts_start_pid 512", "-c:a mp2 -mpegts_service_id 7"] {
        let parts = [part("-c:a ac3 -output_ts_offset 1"), part(&format!("{options} -output_ts_offset 7"))];
        std::fs::write(&path, parts.concat()).unwrap();
        // The timeline starts with AC-3's 256 samples of delay.
        let delay = 256.0 / 48_000.0;
        assert_clips(&path, &Default::default(), &[delay, 6.0 + delay], options);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn audio_may_start_at_any_time_in_any_codec() {
    let folder = tempfile::tempdir().unwrap();
    for (options, delay) in [
        ("-c:a aac", 8.0),
        ("-c:a mp2", 300.0),
        // The 33-bit clock wraps four seconds in.
        ("-c:a aac -output_ts_offset 95438", 8.0),
        ("-c:a eac3 -mpegts_flags system_b", 8.0),
        ("-c:a aac -mpegts_flags latm", 8.0),
        ("-c:a s302m -ac 2 -strict -2", 8.0),
        ("-c:a ac3 -mpegts_m2ts_mode 1", 8.0),
        ("-c:a aac -mpegts_m2ts_mode 1", 8.0),
    ] {
        let late = format!("-f lavfi -i color=s=16x16:r=5:d={} -itsoffset {delay} -i en.flac", delay + 5.0);
        ffmpeg(folder.path(), &format!("{late} -ar 48000 {options} late.ts"));
        assert_clips(&folder.path().join("late.ts"), &Default::default(), &[delay], options);
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn tracks_are_counted_across_programs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("two.ts");
    for programs in ["", " -program st=0 -program st=1"] {
        ffmpeg(folder.path(), &format!("-i zh.flac -i en.flac -map 0 -map 1 -c:a aac{programs} two.ts"));
        assert_clips(&path, &track(1), &[0.064], programs);
        let [first, ..] = each_way(&path, &Default::default());
        assert!(first.unwrap().notes[0].contains("track 0 of 2"));
        let [third, ..] = each_way(&path, &track(2));
        assert!(third.unwrap_err().to_string().contains("the tracks are 0 to 1"));
    }
    ffmpeg(folder.path(), "-f lavfi -i color=s=16x16:d=2 two.ts");
    for result in each_way(&path, &Default::default()) {
        assert_eq!(result.unwrap_err().to_string(), "there is no audio track");
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_file_has_an_expected_length() {
    let stream = AudioStream::open(upload(&fixture("two-codecs.ts")), &Default::default()).unwrap();
    assert!((stream.expected_seconds().unwrap() - 8.0).abs() < 0.5, "{:?}", stream.expected_seconds());
}
