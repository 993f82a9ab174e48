//! The main command: inputs in, text and subtitles out.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use crossbeam::channel::Receiver;
use sensevox::VadModel;
use sensevox::output::Format;

use super::args::TranscribeArgs;
use super::atomic::prepare_folder;
use super::batch;
use super::inputs::{Kind, Named};
use super::interrupt::Interrupt;
use super::job::{Message, Worker};
use super::output_file::{OutputFile, warn_if_stale, warn_of_partial};
use super::plan::{self, Job};
use super::presentation::{Destination, Presentation};
use super::progress::Progress;
use super::resume::{DoneRows, Journal};
use super::settings::Settings;
use super::setup::{Setup, read_known_text};
use crate::log::{Log, shown};
use crate::message;

pub fn run(args: TranscribeArgs, serial: bool, log: &Log) -> Result<()> {
    let settings = Arc::new(Settings::new(&args, log)?);
    let mut setup = Setup::new(&args.speech, log)?;
    settings.check_lone_input()?;
    setup.options.known_text = args.known_text.as_deref().map(read_known_text).transpose()?;
    setup.options.keep_tags = args.upstream.keep_tags;
    setup.options.diarize |= settings.presentation.formats.contains(&Format::Rttm);
    setup.options.ids = args.upstream.ids;
    if settings.named.iter().all(|named| matches!(named, Named::File(_, Kind::Features))) {
        (setup.vad, setup.vad_file) = (VadModel::Energy, None);
    }
    let (mut stream, mut file) = (settings.presentation.destination.stream()?, None);
    match &settings.presentation.destination {
        Destination::Stdout | Destination::Stream(_) => {}
        Destination::Folder(folder) => prepare_folder(folder)?,
        Destination::File(path) => {
            settings.read_files.check_output(path)?;
            if settings.skip_existing && settings.has_one_input() && path.exists() {
                warn_if_stale(settings.named[0].path(), path, log);
                log.note(format_args!("{} exists, so there is nothing to do", shown(path)));
                return Ok(());
            }
            file = Some(OutputFile::create(path, settings.reads_a_pipe(), &settings.read_files, log)?);
        }
    }

    let (mut journal, done) = open_journal(&settings, log)?;

    let transcriber = setup.start(&args.model, serial, log)?;
    // Only now, so that Ctrl-C ends a download at once.
    let interrupt = Interrupt::on_signals().context("cannot handle signals")?;
    let progress = Arc::new(Progress::new(log, settings.reads_a_pipe()));
    let worker =
        Worker { transcriber: &transcriber, settings: &settings, progress: &progress, interrupt: &interrupt, log };
    let jobs = plan::start(settings.clone(), done, progress.clone(), log.clone())?;
    let outcome = run_jobs(&worker, jobs, file.as_mut().map_or(&mut *stream, |file| file), journal.as_mut());
    progress.clear();

    let (transcribed, failed) = (progress.transcribed.load(Relaxed), progress.failed.load(Relaxed));
    let has_output = transcribed + progress.interrupted.load(Relaxed) > 0;
    let is_whole = Some(transcribed + failed) == settings.input_count();
    let stop = if is_whole { Ok(()) } else { interrupt.check() };
    // After a failed write there is nothing well formed to keep.
    let is_sound = !outcome.as_ref().is_err_and(|error| error.is::<io::Error>());
    match journal.zip(settings.file_of_rows()) {
        _ if stop.is_ok() && outcome.is_ok() => {}
        Some((journal, output)) if journal.is_open() => warn_of_partial(output, &journal.path, log),
        None if has_output && is_sound => _ = file.take().map(OutputFile::keep_partial).transpose()?,
        _ => {}
    }
    outcome?;
    if stop.is_ok() {
        warn_of_surprises(&settings, &progress, log);
        if transcribed + progress.skipped.load(Relaxed) > 0 || failed == 0 {
            file.map(OutputFile::commit).transpose()?;
            log.info(format_args!("[{}] output written", transcriber.family()));
        }
    }
    if !settings.has_one_input() {
        log.info(progress.summary());
    }
    // Even with all its work done, an interrupted run tells the script that started it.
    if settings.microphone().is_none() {
        interrupt.check()?;
    }
    log.info(format_args!("[{}] done {:.2}s", transcriber.family(), log.elapsed_seconds()));
    super::release(transcriber, log);
    Ok(())
}

/// A partial file that is not to be resumed is left as it is, until this run has got further.
fn open_journal(settings: &Settings, log: &Log) -> Result<(Option<Journal>, Option<DoneRows>)> {
    let Some(output) = settings.file_of_rows() else { return Ok((None, None)) };
    let mut journal = Journal::beside(output);
    if settings.skip_existing {
        settings.read_files.check_output(&journal.path)?;
        let done = journal.resume(output)?;
        return Ok((Some(journal), Some(done)));
    }
    if journal.path.exists() {
        log.note(format_args!("all inputs are done anew; --skip-existing would resume from {}", shown(&journal.path)));
        return Ok((None, None));
    }
    Ok((Some(journal), None))
}

fn run_jobs(
    worker: &Worker,
    jobs: Receiver<Job>,
    out: &mut dyn Write,
    mut journal: Option<&mut Journal>,
) -> Result<()> {
    let Worker { transcriber, settings, progress, interrupt, log } = worker;
    let most_workers = settings.input_count().unwrap_or(usize::MAX);
    let mut write = |bytes: &[u8]| {
        log.without_bars(|| out.write_all(bytes).and_then(|()| out.flush())).context("cannot write the output")
    };
    let mut row = Vec::new();
    let take = |message| {
        match (&mut journal, &message) {
            (Some(_), Message::Output(bytes)) => row.extend(bytes),
            (Some(_), Message::Failed(_)) => row.clear(),
            (Some(journal), _) if !row.is_empty() => journal.append(&std::mem::take(&mut row))?,
            _ => {}
        }
        match message {
            Message::Output(bytes) => write(&bytes)?,
            Message::Repeat(row) => write(&row.context("cannot read an earlier row")?)?,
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
