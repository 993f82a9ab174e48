//! The main command: inputs in, text and subtitles out.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use crossbeam::channel::Receiver;
use sensevox::VadModel;
use sensevox::output::Format;

use super::args::TranscribeArgs;
use super::atomic::{AtomicFile, prepare_folder};
use super::batch;
use super::inputs::{Kind, Named};
use super::interrupt::Interrupt;
use super::job::{Message, Worker};
use super::languages::ByLanguage;
use super::output_file::{OutputFile, keeps_older_text, warn_if_stale};
use super::partial::warn_of_partial;
use super::plan::{self, Job};
use super::presentation::{Destination, Presentation};
use super::progress::Progress;
use super::resume::{DoneRows, EarlierRow, Journal, Stamp};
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
            match settings.live_file() {
                Some(_) => _ = AtomicFile::create(path)?,
                None => file = Some(OutputFile::create(path, settings.reads_a_pipe(), &settings.read_files, log)?),
            }
        }
    }

    let (mut journal, done) = open_journal(&settings, log)?;

    let transcriber = setup.start(&args.model, serial, log)?;
    // Only now, so that Ctrl-C ends a download at once.
    let interrupt = Interrupt::on_signals().context("cannot handle signals")?;
    let progress = Arc::new(Progress::new(log, settings.reads_a_pipe()));
    let worker = Worker {
        transcriber: &transcriber,
        settings: &settings,
        progress: &progress,
        interrupt: &interrupt,
        log,
        by_language: ByLanguage::new(&setup.options),
        backups: Default::default(),
    };
    let stamp = journal.as_ref().map(|_| Stamp::of_settings(&args, &setup.options, transcriber.family()));
    let jobs = plan::start(settings.clone(), done, stamp, progress.clone(), log.clone())?;
    let outcome = run_jobs(&worker, jobs, file.as_mut().map_or(&mut *stream, |file| file), journal.as_mut());
    progress.clear();

    let (transcribed, failed) = (progress.transcribed.load(Relaxed), progress.failed.load(Relaxed));
    let has_output = transcribed + progress.interrupted.load(Relaxed) > 0;
    let is_whole = Some(transcribed + failed) == settings.input_count();
    let stop = if is_whole { Ok(()) } else { interrupt.check() };
    // After a failed write there is nothing well formed to keep.
    let is_sound = !outcome.as_ref().is_err_and(|error| error.is::<io::Error>());
    match journal.as_ref().zip(settings.file_of_rows()) {
        _ if stop.is_ok() && outcome.is_ok() => {}
        Some((journal, output)) if journal.is_open() => warn_of_partial(output, &journal.path, log),
        None if has_output && is_sound => _ = file.take().map(OutputFile::keep_partial).transpose()?,
        _ => {}
    }
    outcome?;
    if stop.is_ok() {
        warn_of_surprises(&settings, &progress, log);
        let has_results = transcribed + progress.skipped.load(Relaxed) > 0;
        let keeps_output =
            || file.as_ref().is_some_and(|file| keeps_older_text(file.path, "there was nothing to transcribe", log));
        if has_results || failed == 0 && !keeps_output() {
            file.map(OutputFile::commit).transpose()?;
            journal.into_iter().for_each(Journal::remove);
            worker.backups.lock().unwrap().drain(..).for_each(|backup| _ = std::fs::remove_file(backup));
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
    drop(worker);
    super::release(transcriber, log);
    Ok(())
}

fn open_journal(settings: &Settings, log: &Log) -> Result<(Option<Journal>, Option<DoneRows>)> {
    let Some(output) = settings.file_of_rows() else { return Ok((None, None)) };
    let mut journal = Journal::beside(output, settings.skip_existing, &settings.read_files)?;
    let done = settings.skip_existing.then(|| DoneRows::read(&mut journal, output)).transpose()?;
    if done.is_none() && journal.is_open() {
        log.note(format_args!("all inputs are done anew; --skip-existing would resume from {}", shown(&journal.path)));
    }
    Ok((Some(journal), done))
}

fn run_jobs(
    worker: &Worker,
    jobs: Receiver<Job>,
    out: &mut dyn Write,
    mut journal: Option<&mut Journal>,
) -> Result<()> {
    let Worker { transcriber, settings, progress, interrupt, log, .. } = worker;
    let most_workers = settings.input_count().unwrap_or(usize::MAX);
    let mut write = |bytes: &[u8]| {
        log.without_bars(|| out.write_all(bytes).and_then(|()| out.flush())).context("cannot write the output")
    };
    let mut row = Vec::new();
    let take = |message| {
        match (&mut journal, &message) {
            (Some(_), Message::Output(bytes)) => row.extend(bytes),
            (Some(_), Message::Failed(_)) => row.clear(),
            (Some(journal), Message::Transcribed(Some(stamp)) | Message::Interrupted(Some(stamp)))
                if !row.is_empty() =>
            {
                journal.append(&std::mem::take(&mut row), *stamp)?;
            }
            (Some(journal), Message::Repeat(Ok(EarlierRow { line, new_stamp: Some(stamp) }))) => {
                journal.stamp(line, *stamp)?
            }
            _ => {}
        }
        match message {
            Message::Output(bytes) => write(&bytes)?,
            Message::Repeat(row) => write(&row.context("cannot read an earlier row")?.line)?,
            Message::Transcribed(_) => _ = progress.transcribed.fetch_add(1, Relaxed),
            Message::Interrupted(_) => _ = progress.interrupted.fetch_add(1, Relaxed),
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
