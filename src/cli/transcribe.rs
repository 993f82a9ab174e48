//! The main command: inputs in, text and subtitles out.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use crossbeam::channel::Receiver;
use sensevox::VadModel;
use sensevox::output::Format;

use super::args::TranscribeArgs;
use super::atomic::{cannot_write, prepare_folder};
use super::batch;
use super::inputs::{Kind, Named};
use super::interrupt::Interrupt;
use super::job::{Message, Worker};
use super::output_file::{OutputFile, warn_if_stale};
use super::plan::{self, Job};
use super::presentation::{Destination, Presentation, is_stream};
use super::progress::Progress;
use super::settings::Settings;
use super::setup::Setup;
use crate::log::{Log, shown};
use crate::message;

pub fn run(args: TranscribeArgs, serial: bool, log: &Log) -> Result<()> {
    let settings = Arc::new(Settings::new(&args, log)?);
    let mut setup = Setup::new(&args.speech, log)?;
    settings.check_lone_input()?;
    setup.options.keep_tags = args.upstream.keep_tags;
    setup.options.diarize |= settings.presentation.formats.contains(&Format::Rttm);
    setup.options.ids = args.upstream.ids;
    if settings.named.iter().all(|named| matches!(named, Named::File(_, Kind::Features))) {
        (setup.vad, setup.vad_file) = (VadModel::Energy, None);
    }
    let (mut stream, mut file): (Box<dyn Write>, _) = (Box::new(io::stdout()), None);
    match &settings.presentation.destination {
        Destination::Stdout => {}
        Destination::Folder(folder) => prepare_folder(folder)?,
        Destination::File(path) if is_stream(path) => {
            stream = Box::new(File::options().append(true).open(path).with_context(|| cannot_write(path))?);
        }
        Destination::File(path) => {
            settings.read_files.check_output(path)?;
            if settings.skip_existing && path.exists() {
                warn_if_stale(settings.named[0].path(), path, log);
                log.note(format_args!("{} exists, so there is nothing to do", shown(path)));
                return Ok(());
            }
            file = Some(OutputFile::create(path, settings.reads_a_pipe(), &settings.read_files, log)?);
        }
    }

    let transcriber = setup.start(&args.model, serial, log)?;
    // Only now, so that Ctrl-C ends a download at once.
    let interrupt = Interrupt::on_signals().context("cannot handle signals")?;
    let progress = Arc::new(Progress::new(log, settings.reads_a_pipe()));
    let worker =
        Worker { transcriber: &transcriber, settings: &settings, progress: &progress, interrupt: &interrupt, log };
    let jobs = plan::start(settings.clone(), progress.clone(), log.clone())?;
    let outcome = run_jobs(&worker, jobs, file.as_mut().map_or(&mut *stream, |file| file));
    progress.clear();

    let (transcribed, failed) = (progress.transcribed.load(Relaxed), progress.failed.load(Relaxed));
    let has_output = transcribed + progress.interrupted.load(Relaxed) > 0;
    let is_whole = Some(transcribed + failed) == settings.input_count();
    let stop = if is_whole { Ok(()) } else { interrupt.check() };
    // After a failed write there is nothing well formed to keep.
    let is_sound = !outcome.as_ref().is_err_and(|error| error.is::<io::Error>());
    if (stop.is_err() || outcome.is_err()) && has_output && is_sound {
        file.take().map(OutputFile::keep_partial).transpose()?;
    }
    outcome?;
    if stop.is_ok() {
        warn_of_surprises(&settings, &progress, log);
        if transcribed > 0 || failed == 0 {
            file.map(OutputFile::commit).transpose()?;
            log.info(format_args!("[{}] output written", transcriber.family()));
        }
    }
    if !settings.has_one_input() {
        log.info(progress.summary());
    }
    // Even with all its work done, an interrupted run tells the script that started it.
    interrupt.check()?;
    log.info(format_args!("[{}] done {:.2}s", transcriber.family(), log.elapsed_seconds()));
    super::release(transcriber, log);
    Ok(())
}

fn run_jobs(worker: &Worker, jobs: Receiver<Job>, out: &mut dyn Write) -> Result<()> {
    let Worker { transcriber, settings, progress, interrupt, log } = worker;
    let most_workers = settings.input_count().unwrap_or(usize::MAX);
    let take = |message| {
        match message {
            Message::Output(bytes) => {
                log.without_bars(|| out.write_all(&bytes).and_then(|()| out.flush()))
                    .context("cannot write the output")?;
            }
            Message::Transcribed => _ = progress.transcribed.fetch_add(1, Relaxed),
            Message::Interrupted => _ = progress.interrupted.fetch_add(1, Relaxed),
            Message::Failed(cause) => {
                // With no device left, every other input would fail in the same way.
                transcriber.ready()?;
                log.error(message::of_error(&cause));
                progress.failed.fetch_add(1, Relaxed);
            }
        }
        Ok(())
    };
    batch::run(transcriber, jobs, most_workers, interrupt, |job, outbox| worker.work(job, outbox), take)
}

fn warn_of_surprises(settings: &Settings, progress: &Progress, log: &Log) {
    let (transcribed, format) = (progress.transcribed.load(Relaxed), settings.presentation.formats[0]);
    let is_joined = transcribed > 1 && !matches!(settings.presentation.destination, Destination::Folder(_));
    if is_joined && !Presentation::can_join(format) {
        log.warn(format_args!(
            "the output is {transcribed} {format} files end to end; use --output-dir, or --format jsonl"
        ));
    }
    let has_folder = settings.named.iter().any(|named| matches!(named, Named::Folder(_)));
    let found = transcribed + progress.failed.load(Relaxed) + progress.skipped.load(Relaxed);
    if has_folder && settings.shard.is_none() && found == 0 {
        log.warn("no audio or video was found");
    }
}
