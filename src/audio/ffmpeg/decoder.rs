//! Hands what the built-in readers cannot decode to an installed ffmpeg, confined to that one input.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail, ensure};
use symphonia::core::io::MediaSource;
use tempfile::{NamedTempFile, TempPath};

use crate::audio::block::{Block, Source};
use crate::audio::bytes::{ByteSource, Media};
use crate::audio::container::Container;
use crate::audio::notices::Notices;
use crate::audio::probe::Format;
use crate::audio::tracks;

/// Formats that hold their own audio. Playlists and scripts (hls, dash, concat and their like) name other files and
/// addresses, so none is listed. `mov` follows outside references only when told to.
const DEMUXERS: &str = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dtshd,dv,eac3,flac,flv,g722,g723_1,g729,gsm,\
    ilbc,ircam,loas,matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,\
    tta,voc,w64,wav,wtv,wv,xwma";

const NOT_MEDIA: &str = "this is not audio or video in a known format";

pub(crate) struct Ffmpeg {
    output: Container,
    process: Process,
    expected_seconds: Option<f64>,
}

struct Process {
    child: Child,
    /// Yields the first error that ffmpeg logged.
    log: Option<JoinHandle<Option<String>>>,
    feed_error: Receiver<io::Error>,
    _copy: Option<TempPath>,
}

/// What ffmpeg logs about its input before it starts to decode.
#[derive(Default)]
struct StreamInfo {
    opened: bool,
    audio_tracks: usize,
    seconds: Option<f64>,
}

impl Ffmpeg {
    /// `what` names the format or codec, if it was recognised.
    pub fn open(
        program: &OsStr,
        input: ByteSource,
        what: Option<&str>,
        demuxer: Option<&str>,
        wanted: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Self> {
        let (mut process, info) = Process::start(program, input, what, demuxer, wanted.unwrap_or(0))?;
        if info.opened {
            tracks::choose(info.audio_tracks, wanted, notices)?;
        } else if what.is_none() {
            // A complaint means that ffmpeg ran and did not know the format either.
            let (status, complaint) = process.wait()?;
            ensure!(complaint.is_none(), NOT_MEDIA);
            bail!("{NOT_MEDIA}, and ffmpeg failed ({status})");
        }
        let stdout = process.child.stdout.take().context("ffmpeg has no output")?;
        let mut pipe = ByteSource::open(Media::Stream(Box::new(stdout)))?;
        if pipe.read(&mut [0])? == 0 {
            process.finish()?;
            bail!("ffmpeg found no audio");
        }
        let output = Container::open(Format::Matroska, &mut pipe, 0, None, notices)?;
        pipe.commit();
        Ok(Self { output, process, expected_seconds: info.seconds })
    }
}

impl Source for Ffmpeg {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        let block = self.output.next_block(notices)?;
        if block.is_none()
            && let Some(complaint) = self.process.finish()?
        {
            notices.warn(format!("some audio may be damaged or missing; ffmpeg says: {complaint}"));
        }
        Ok(block)
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }
}

impl Process {
    fn start(
        program: &OsStr,
        input: ByteSource,
        what: Option<&str>,
        demuxer: Option<&str>,
        track: usize,
    ) -> Result<(Self, StreamInfo)> {
        let mut input = input.restarted()?;
        input.commit();
        // The real path, since `/dev/stdin` would mean something else to ffmpeg.
        let path = input.path().and_then(|path| path.canonicalize().ok());
        let copy = (path.is_none() && input.is_seekable()).then(|| copy_to_file(&mut input)).transpose()?;
        let file = path.as_deref().or(copy.as_deref()).map(|path| path.as_os_str());
        let mut child = command(program, file, demuxer, track).spawn().map_err(|error| match (error.kind(), what) {
            (ErrorKind::NotFound, Some(what)) => anyhow!("{what} needs ffmpeg, which is not installed or not on PATH"),
            (ErrorKind::NotFound, None) => anyhow!("{NOT_MEDIA}; if it is a rare one, install ffmpeg"),
            _ => anyhow!("cannot start ffmpeg: {error}"),
        })?;

        let (feed_sender, feed_error) = mpsc::channel();
        if let Some(mut stdin) = child.stdin.take() {
            // Never joined, as it may be waiting on a live pipe. It ends at its next write.
            thread::spawn(move || {
                if let Err(error) = io::copy(&mut input, &mut stdin)
                    && error.kind() != ErrorKind::BrokenPipe
                {
                    feed_sender.send(error).ok();
                }
            });
        }
        let (info_sender, info) = mpsc::channel();
        let log = child.stderr.take().map(|stderr| thread::spawn(move || read_log(stderr, info_sender)));
        let process = Self { child, log, feed_error, _copy: copy };
        Ok((process, info.recv().unwrap_or_default()))
    }

    /// Returns what ffmpeg complained of, if it succeeded all the same.
    fn finish(&mut self) -> Result<Option<String>> {
        match self.wait()? {
            (status, complaint) if status.success() => Ok(complaint),
            (_, Some(complaint)) => bail!("ffmpeg failed: {complaint}"),
            (status, None) => bail!("ffmpeg failed ({status})"),
        }
    }

    fn wait(&mut self) -> Result<(ExitStatus, Option<String>)> {
        let status = self.child.wait().context("cannot wait for ffmpeg")?;
        if let Ok(error) = self.feed_error.try_recv() {
            return Err(error).context("cannot read the input");
        }
        Ok((status, self.log.take().and_then(|log| log.join().ok()?)))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Reads standard input if there is no `file`.
fn command(program: &OsStr, file: Option<&OsStr>, demuxer: Option<&str>, track: usize) -> Command {
    let protocol = if file.is_some() { "file" } else { "pipe" };
    let url = OsString::from_iter([protocol.as_ref(), ":".as_ref(), file.unwrap_or("0".as_ref())]);
    let audio = format!("0:a:{track}");
    let mut command = Command::new(program);
    command.args(["-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info"]);
    command.args(["-protocol_whitelist", protocol, "-format_whitelist", DEMUXERS]);
    // From a pipe, ffmpeg 5 takes the sparse decoding times of a still picture for a jump in the audio.
    command.args(file.is_none().then_some(["-fflags", "+igndts"]).iter().flatten());
    command.args(demuxer.iter().flat_map(|name| ["-f", name]));
    command.arg("-i").arg(url);
    // Matroska carries the timestamps, so late starts and gaps survive.
    command.args(["-map", &audio, "-map_metadata", "-1", "-map_chapters", "-1", "-c:a", "pcm_f32le"]);
    command.args(["-f", "matroska", "-live", "1", "-cluster_time_limit", "40", "-flush_packets", "1", "pipe:1"]);
    // A transport stream's clock starts with the earliest track in use, so the picture must be in use too.
    command.args(["-map", &audio, "-map", "0:v:0?", "-c", "copy", "-f", "null", "-"]);
    command.env("AV_LOG_FORCE_NOCOLOR", "1").env_remove("FFREPORT");
    command.stdin(if file.is_some() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn copy_to_file(input: &mut ByteSource) -> Result<TempPath> {
    let mut file = NamedTempFile::new().context("cannot create a temporary file for ffmpeg")?;
    io::copy(input, &mut file).context("cannot copy the input to a temporary file for ffmpeg")?;
    Ok(file.into_temp_path())
}

/// Sends the info as soon as it is complete, drains the rest, and returns the first error.
fn read_log(log: impl Read, sender: Sender<StreamInfo>) -> Option<String> {
    let mut info = Some(StreamInfo::default());
    let mut first_error = None;
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        // The second output is thrown away, so its complaints say nothing of the audio.
        if line.starts_with("[null @") {
            continue;
        }
        if let Some((_, message)) = line.split_once("[error] ").or_else(|| line.split_once("[fatal] ")) {
            // The input's URL is a path on this machine, which a server must not pass on.
            let names_url = message.starts_with("file:") || message.starts_with("pipe:");
            let message = message.rsplit_once(": ").filter(|_| names_url).map_or(message, |(_, cause)| cause);
            first_error.get_or_insert_with(|| message.trim().replace(char::is_control, " "));
        }
        let text = line.strip_prefix("[info]").unwrap_or(&line).trim();
        if let Some(complete) = info.take_if(|_| text == "Stream mapping:" || text.starts_with("Output #")) {
            sender.send(complete).ok();
        } else if let Some(info) = &mut info {
            info.read_line(text);
        }
    }
    info.map(|info| sender.send(info));
    first_error
}

impl StreamInfo {
    fn read_line(&mut self, text: &str) {
        self.opened |= text.starts_with("Input #0");
        self.audio_tracks += usize::from(text.starts_with("Stream #0:") && text.contains(": Audio: "));
        if let Some((clock, _)) = text.strip_prefix("Duration: ").and_then(|rest| rest.split_once(',')) {
            self.seconds = clock.split(':').try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?));
        }
    }
}
