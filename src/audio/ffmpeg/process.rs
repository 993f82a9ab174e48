//! Runs ffmpeg, confined to one input.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail};
use symphonia::core::io::MediaSource;

use super::avi;
use super::copy::TemporaryCopy;
use super::log::{StreamInfo, read_log};
use crate::audio::bytes::ByteSource;
use crate::error::{Message, mention, message};

/// Formats that hold their own audio. Playlists and scripts (hls, dash, concat and their like) name other files and
/// addresses, so none is listed. `mov` follows outside references only when told to. `gsm` is left out because
/// ffmpeg takes quiet A-law for it.
const DEMUXERS: &str = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dtshd,dv,eac3,flac,flv,g723_1,g729,ilbc,\
    ircam,loas,matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,\
    w64,wav,wtv,wv,xwma";
/// Some formats announce a track only at its first packet. ffmpeg looks for it this far into a file: 120 s or 64 MB.
const SEARCH_FOR_TRACKS: [&str; 4] = ["-analyzeduration", "120M", "-probesize", "64M"];
/// ffmpeg's exit status when it has read everything, but most packets failed to decode.
const MOSTLY_UNDECODED: i32 = 69;
#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    pub program: &'a OsStr,
    /// Names the format or codec for the user, if it was recognised.
    pub what: Option<&'a str>,
    /// ffmpeg's name for the format, if it must not guess.
    pub demuxer: Option<&'a str>,
}

pub(super) struct Process {
    child: Child,
    /// Yields the first error that ffmpeg logged.
    log: Option<JoinHandle<Option<String>>>,
    feed_error: Receiver<io::Error>,
    pipe_was_cut_short: Arc<AtomicBool>,
    rejects_pauses: bool,
    _copy: Option<TemporaryCopy>,
}

impl Process {
    /// Waits until ffmpeg has described its input. If ffmpeg cannot be started, `input` can still be restarted.
    pub fn start(invocation: Invocation, input: &ByteSource, track: usize) -> Result<(Self, StreamInfo)> {
        let mut input = input.restarted()?;
        // The real path, since `/dev/stdin` would mean something else to ffmpeg.
        let path = input.path().and_then(|path| path.canonicalize().ok());
        let copy = (path.is_none() && input.is_seekable()).then(|| TemporaryCopy::of(&mut input)).transpose()?;
        let file = path.as_deref().or(copy.as_ref().map(TemporaryCopy::path)).map(|path| path.as_os_str());
        let mut command = command(invocation, file, track);
        if let Some(TemporaryCopy::Unnamed(file)) = &copy {
            command.stdin(file.try_clone().context("cannot pass the input to ffmpeg")?);
        }
        let mut child = command.spawn().map_err(|error| match (error.kind(), invocation.what) {
            (ErrorKind::NotFound, Some(what)) => anyhow!("{what} needs ffmpeg, which is not installed or not on PATH"),
            (ErrorKind::NotFound, None) => anyhow!(unknown_format(" (if it is a rare one, install ffmpeg)")),
            _ => anyhow!("cannot start ffmpeg: {error}"),
        })?;
        input.commit();

        let (feed_sender, feed_error) = mpsc::channel();
        let pipe_was_cut_short = Arc::new(AtomicBool::new(false));
        if let Some(mut stdin) = child.stdin.take() {
            let (mut input, was_cut_short) = (avi::Followed::new(input), pipe_was_cut_short.clone());
            // Never joined, as it may be waiting on a live pipe. It ends at its next write.
            thread::spawn(move || match io::copy(&mut input, &mut stdin) {
                Ok(_) => was_cut_short.store(input.is_cut_short(), Ordering::SeqCst),
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                Err(error) => _ = feed_sender.send(error),
            });
        }
        let (info_sender, info) = mpsc::channel::<StreamInfo>();
        let log = child.stderr.take().map(|stderr| thread::spawn(move || read_log(stderr, track, info_sender)));
        let info = info.recv().unwrap_or_default();
        Ok((
            Self { child, log, feed_error, pipe_was_cut_short, rejects_pauses: info.rejects_pauses, _copy: copy },
            info,
        ))
    }

    pub fn take_output(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    /// Returns what ffmpeg complained of, if it succeeded all the same.
    pub fn finish(&mut self) -> Result<Option<String>> {
        match self.wait()? {
            (status, complaint) if status.success() => Ok(complaint),
            (status, complaint) if self.rejects_pauses && status.code() == Some(MOSTLY_UNDECODED) => Ok(complaint),
            (_, Some(complaint)) => bail!("ffmpeg failed: {complaint}"),
            (status, None) => bail!("ffmpeg failed ({status})"),
        }
    }

    /// Known once ffmpeg has finished.
    pub fn pipe_was_cut_short(&self) -> bool {
        self.pipe_was_cut_short.load(Ordering::SeqCst)
    }

    pub fn wait(&mut self) -> Result<(ExitStatus, Option<String>)> {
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
fn command(invocation: Invocation, file: Option<&OsStr>, track: usize) -> Command {
    let protocol = if file.is_some() { "file" } else { "pipe" };
    let url = OsString::from_iter([protocol.as_ref(), ":".as_ref(), file.unwrap_or("0".as_ref())]);
    let audio = format!("0:a:{track}");
    let mut command = Command::new(invocation.program);
    command.args(["-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info"]);
    command.args(["-protocol_whitelist", protocol, "-format_whitelist", invocation.demuxer.unwrap_or(DEMUXERS)]);
    // From a pipe, ffmpeg 5 takes the sparse decoding times of a still picture for a jump in the audio.
    command.args(file.is_none().then_some(["-fflags", "+igndts"]).iter().flatten());
    command.args(file.and(Some(SEARCH_FOR_TRACKS)).iter().flatten());
    command.args(invocation.demuxer.iter().flat_map(|name| ["-f", name]));
    command.arg("-i").arg(url);
    // Matroska carries the timestamps, so late starts and gaps survive.
    command.args(["-map", &audio, "-map_metadata", "-1", "-map_chapters", "-1", "-c:a", "pcm_f32le"]);
    command.args(["-f", "matroska", "-live", "1", "-cluster_time_limit", "40", "-flush_packets", "1", "pipe:1"]);
    // An MPEG stream's clock starts with the earliest track in use, so the picture must be in use too.
    command.args(["-map", &audio, "-map", "0:v:0?", "-c", "copy", "-f", "null", "-"]);
    command.env("AV_LOG_FORCE_NOCOLOR", "1").env_remove("FFREPORT");
    command.stdin(if file.is_some() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // Ctrl-C is for our caller to handle. If it reached ffmpeg too, the input would seem to have failed.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
    command
}

/// `remark` says what else went wrong.
pub(super) fn unknown_format(remark: &str) -> Message {
    let problem = format!("this is not audio or video in a known format{remark}");
    message![problem, "; headerless audio needs ", mention("raw"), " and ", mention("raw_format")]
}
