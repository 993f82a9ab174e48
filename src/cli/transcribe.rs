//! The main command: inputs in, text and subtitles out.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use sensevox::output::{Format, Writer};
use sensevox::{Segment, Summary, Transcriber, Update, VadModel};

use super::args::TranscribeArgs;
use super::atomic::{AtomicFile, cannot_write, prepare_folder};
use super::batch::{self, Outbox};
use super::inputs::{Found, Kind, Named};
use super::naming::check_harmless;
use super::plan::{self, Job};
use super::progress::Progress;
use super::settings::{Destination, Settings};
use super::setup::Setup;
use crate::log::{Log, shown};
use crate::message;

enum Message {
    /// For the output that all inputs share.
    Output(Vec<u8>),
    Transcribed,
    Failed(anyhow::Error),
}

struct Run<'a> {
    transcriber: &'a Transcriber,
    settings: &'a Settings,
    progress: &'a Progress,
    log: &'a Log,
}

pub fn run(args: TranscribeArgs, serial: bool, log: &Log) -> Result<()> {
    let settings = Settings::new(&args, log)?;
    let mut setup = Setup::new(&args.speech)?;
    settings.check_lone_input()?;
    setup.options.keep_tags = args.upstream.keep_tags;
    setup.options.ids = args.upstream.ids;
    if settings.named.iter().all(|named| matches!(named, Named::File(_, Kind::Features))) {
        (setup.vad, setup.vad_file) = (VadModel::Energy, None);
    }
    let (mut stream, mut file): (Box<dyn Write>, _) = (Box::new(io::stdout()), None);
    match &settings.destination {
        Destination::Stdout => {}
        Destination::Folder(folder) => prepare_folder(folder)?,
        Destination::File(path) if is_stream(path) => {
            stream = Box::new(File::options().append(true).open(path).with_context(|| cannot_write(path))?);
        }
        Destination::File(path) => {
            check_harmless(path, &settings.read_by_run)?;
            if settings.skip_existing && path.exists() {
                log.note(format_args!("{} exists, so there is nothing to do", shown(path)));
                return Ok(());
            }
            file = Some(AtomicFile::create(path)?);
        }
    }

    let transcriber = setup.start(&args.model, serial, log)?;
    let progress = Arc::new(Progress::new(log));
    let run = Run { transcriber: &transcriber, settings: &settings, progress: &progress, log };
    let outcome =
        run.all(plan::start(settings.clone(), progress.clone())?, file.as_mut().map_or(&mut *stream, |file| file));
    progress.clear();
    outcome?;

    let (transcribed, failed) = (progress.transcribed.load(Relaxed), progress.failed.load(Relaxed));
    let format = settings.formats[0];
    let is_joined = transcribed > 1 && !matches!(settings.destination, Destination::Folder(_));
    if is_joined && !matches!(format, Format::Txt | Format::Jsonl) {
        log.warn(format_args!(
            "the output is {transcribed} {format} files end to end; use --output-dir, or --format jsonl"
        ));
    }
    let has_folder = settings.named.iter().any(|named| matches!(named, Named::Folder(_)));
    if has_folder && settings.shard.is_none() && transcribed + failed + progress.skipped.load(Relaxed) == 0 {
        log.warn("no audio or video was found");
    }
    if transcribed > 0 || failed == 0 {
        file.map(AtomicFile::commit).transpose()?;
        log.info(format_args!("[{}] output written", transcriber.family()));
    }
    if !matches!(settings.named[..], [Named::File(..)]) {
        log.info(progress.summary());
    }
    log.info(format_args!("[{}] done {:.2}s", transcriber.family(), log.elapsed_seconds()));
    super::release(transcriber, log);
    Ok(())
}

/// A pipe, a device or a descriptor that the shell opened, none of which may be replaced.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
    is_descriptor || path.exists() && !path.is_file()
}

impl Run<'_> {
    fn all(&self, jobs: crossbeam::channel::Receiver<Job>, out: &mut dyn Write) -> Result<()> {
        let named = &self.settings.named;
        let most_workers =
            if named.iter().all(|named| matches!(named, Named::File(..))) { named.len() } else { usize::MAX };
        let work = |job: Job, outbox: &Outbox<Message>| {
            let name = shown(&job.input.path);
            outbox.send(self.one(job, outbox).context(name).map_or_else(Message::Failed, |()| Message::Transcribed));
        };
        batch::run(self.transcriber, jobs, most_workers, work, |message| {
            match message {
                Message::Output(bytes) => self
                    .log
                    .without_bars(|| out.write_all(&bytes).and_then(|()| out.flush()))
                    .context("cannot write the output")?,
                Message::Transcribed => _ = self.progress.transcribed.fetch_add(1, Relaxed),
                Message::Failed(cause) => {
                    // With no device left, every other input would fail in the same way.
                    self.transcriber.ready()?;
                    self.log.error(message::of_error(&cause));
                    self.progress.failed.fetch_add(1, Relaxed);
                }
            }
            Ok(())
        })
    }

    fn one(&self, Job { mut input, outputs }: Job, outbox: &Outbox<Message>) -> Result<()> {
        let mut style = self.settings.style.clone();
        style.one_line = input.kind != Kind::Media;
        let name = input.path.to_string_lossy().into_owned();
        let formats = &self.settings.formats;

        if !matches!(self.settings.destination, Destination::Folder(_)) {
            let mut writer = Writer::new(SharedOutput(outbox), formats[0], &style, &name);
            let outcome = self.recognise(&mut input, outbox, |segment| Ok(writer.segment(segment)?));
            match &outcome {
                Ok(summary) => writer.finish(summary)?,
                Err(cause) => writer.fail(&message::of_error(cause))?,
            };
            return outcome.map(drop);
        }

        let mut writers = Vec::new();
        for (path, &format) in outputs.iter().zip(formats) {
            writers.push((path, Writer::new(AtomicFile::create(path)?, format, &style, &name)));
        }
        let summary = self.recognise(&mut input, outbox, |segment| {
            writers
                .iter_mut()
                .try_for_each(|(path, writer)| writer.segment(segment).with_context(|| cannot_write(path)))
        })?;
        writers
            .into_iter()
            .try_for_each(|(path, writer)| writer.finish(&summary).with_context(|| cannot_write(path))?.commit())
    }

    fn recognise(
        &self,
        input: &mut Found,
        outbox: &Outbox<Message>,
        mut write: impl FnMut(&Segment) -> Result<()>,
    ) -> Result<Summary> {
        let (name, family) = (shown(&input.path), self.transcriber.family());
        let mut share = self.progress.share();
        let mut written = Ok(());
        let outcome = self.transcriber.stream(self.settings.configure(input.open()?), |update| {
            match update {
                Update::Segment(segment) => {
                    let Segment { start, end, text, .. } = &segment;
                    self.log.detail(format_args!("[{family}] segment {start:.2} to {end:.2} s of {name}: {text}"));
                    written = write(&segment);
                    if written.is_err() {
                        return ControlFlow::Break(());
                    }
                    self.log.detail(format_args!("[{family}] output written"));
                }
                Update::Progress { done, total, .. } => share.advance(done, total),
                Update::Note(text) => self.log.note(format_args!("{name}: {text}")),
                Update::Warning(text) => self.log.warn(format_args!("{name}: {text}")),
                _ => {}
            }
            outbox.flow()
        });
        written?;
        Ok(outcome.inspect(|summary| share.advance(summary.duration, Some(summary.duration)))?)
    }
}

/// Hands bytes to the thread that writes them in the order of the inputs.
struct SharedOutput<'a>(&'a Outbox<'a, Message>);

impl Write for SharedOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(Message::Output(bytes.to_vec()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
