//! Reads ffmpeg's log: what it says of its input, and what it complains of.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::Sender;

/// What ffmpeg logs about its input before it starts to decode.
#[derive(Clone, Copy, Default)]
pub(super) struct StreamInfo {
    pub opened: bool,
    /// ffmpeg's probe gave the format a low score.
    pub is_guess: bool,
    pub audio_tracks: usize,
    pub seconds: Option<f64>,
    /// The track is AMR, whose frames of silence and comfort noise ffmpeg's decoders reject as errors. The frames of
    /// speech keep their times.
    pub rejects_pauses: bool,
    length_is_estimate: bool,
    start: f64,
}

/// Sends the description as soon as it is complete, drains the rest, and returns the first error.
pub(super) fn read_log(log: impl Read, track: usize, sender: Sender<StreamInfo>) -> Option<String> {
    let (mut info, mut sender) = (StreamInfo::default(), Some(sender));
    let mut first_error = None;
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if let Some(sender) = sender.take_if(|_| ends_description(&line)) {
            sender.send(info).ok();
        } else if sender.is_some() {
            info.read_line(&line, track);
        }
        // The second output is thrown away, so its complaints say nothing of the audio.
        let is_harmless = line.starts_with("[null @")
            || line.starts_with("[amrnb @")
            || line.starts_with("[amrwb @")
            || (info.rejects_pauses && line.to_ascii_lowercase().contains("decod"));
        if first_error.is_none() && !is_harmless {
            first_error = error_in(&line);
        }
    }
    sender.map(|sender| sender.send(info));
    first_error
}

fn without_level(line: &str) -> &str {
    line.strip_prefix("[info]").unwrap_or(line).trim()
}

fn ends_description(line: &str) -> bool {
    let text = without_level(line);
    text == "Stream mapping:" || text.starts_with("Output #")
}

fn error_in(line: &str) -> Option<String> {
    let (_, message) = line.split_once("[error] ").or_else(|| line.split_once("[fatal] "))?;
    // The input's URL is a path on this machine, which a server must not pass on.
    let names_url = message.starts_with("file:") || message.starts_with("pipe:");
    let message = message.rsplit_once(": ").filter(|_| names_url).map_or(message, |(_, cause)| cause);
    Some(message.trim().replace(char::is_control, " "))
}

impl StreamInfo {
    /// A pause at the end of AMR yields no audio. Some formats count the time before their start, and some do not.
    pub fn stated_seconds(&self) -> Option<f64> {
        let seconds = self.seconds.filter(|_| !self.length_is_estimate && !self.rejects_pauses)?;
        Some(seconds - self.start.max(0.0))
    }

    fn read_line(&mut self, line: &str, track: usize) {
        let text = without_level(line);
        self.opened |= text.starts_with("Input #0");
        // ffmpeg scales an AVI's length by the file's size, which goes wrong for one that was written to a pipe.
        self.length_is_estimate |= text.starts_with("Input #0, avi,");
        if let Some((_, warning)) = line.split_once("[warning] ").filter(|_| !self.opened) {
            self.is_guess |= warning.contains("detected only with low score");
            self.length_is_estimate |= warning.starts_with("Estimating duration from bitrate");
        }
        if let Some((_, codec)) = text.split_once(": Audio: ").filter(|_| text.starts_with("Stream #0:")) {
            self.rejects_pauses |= self.audio_tracks == track && codec.starts_with("amr_");
            self.audio_tracks += 1;
        }
        if let Some((clock, rest)) = text.strip_prefix("Duration: ").and_then(|rest| rest.split_once(',')) {
            self.seconds = clock.split(':').try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?));
            let start = rest.strip_prefix(" start: ").and_then(|rest| rest.split(',').next()?.parse().ok());
            self.start = start.unwrap_or(0.0);
        }
    }
}
