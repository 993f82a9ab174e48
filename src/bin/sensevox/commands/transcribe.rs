//! The main command: inputs in, text and subtitles out.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use crossbeam::channel::Receiver;
use sensevox::VadModel;
use sensevox::output::Format;
use sensevox::settings::Settings;

use super::setup::{Setup, read_known_text};
use crate::args::TranscribeArgs;
use crate::batch;
use crate::batch::invocation::Invocation;
use crate::batch::job::{Message, Worker};
use crate::batch::languages::ByLanguage;
use crate::batch::plan::{self, Job};
use crate::batch::progress::Progress;
use crate::batch::resume::{DoneRows, EarlierRow, Journal, Stamp};
use crate::error;
use crate::files::atomic::{AtomicFile, prepare_folder};
use crate::files::output_file::{OutputFile, keeps_older_text, warn_if_stale};
use crate::files::partial::warn_of_partial;
use crate::inputs::{Kind, Named};
use crate::interrupt::Interrupt;
use crate::log::{Log, shown};
use crate::outputs::presentation::{Destination, Presentation};

pub fn run(args: TranscribeArgs, mut settings: Settings, log: &Log) -> Result<()> {
    settings.options.known_text =
        args.known_text.as_deref().map(|path| read_known_text(path, args.speech.encoding)).transpose()?;
    settings.style.original = settings.options.known_text.as_ref().and_then(|text| text.subtitles().cloned());
    let invocation = Arc::new(Invocation::new(&args, &settings, log)?);
    let mut setup = Setup::new(settings, &args.speech, log)?;
    invocation.check_lone_input()?;
    let Settings { options, models, config, .. } = &mut setup.settings;
    options.diarize |= invocation.presentation.formats.contains(&Format::Rttm);
    if invocation.named.iter().all(|named| matches!(named, Named::File(_, Kind::Features))) {
        (models.vad_model, config.vad_model) = (VadModel::Energy, None);
    }
    let (mut stream, mut file) = (invocation.presentation.destination.stream()?, None);
    match &invocation.presentation.destination {
        Destination::Stdout | Destination::Stream(_) => {}
        Destination::Folder(folder) => prepare_folder(folder)?,
        Destination::File(path) => {
            invocation.read_files.check_output(path)?;
            if invocation.skip_existing && invocation.has_one_input() && path.exists() {
                warn_if_stale(invocation.named[0].path(), path, log);
                log.note(format_args!("{} exists, so there is nothing to do", shown(path)));
                return Ok(());
            }
            match invocation.live_file() {
                Some(_) => _ = AtomicFile::create(path)?,
                None => file = Some(OutputFile::create(path, invocation.reads_a_pipe(), &invocation.read_files, log)?),
            }
        }
    }

    let (mut journal, done) = open_journal(&invocation, log)?;

    let transcriber = setup.start(log)?;
    // Only now, so that Ctrl-C ends a download at once.
    let interrupt = Interrupt::on_signals().context("cannot handle signals")?;
    let progress = Arc::new(Progress::new(log, invocation.reads_a_pipe()));
    let worker = Worker {
        transcriber: &transcriber,
        invocation: &invocation,
        progress: &progress,
        interrupt: &interrupt,
        log,
        by_language: ByLanguage::new(&setup.settings.options),
        backups: Default::default(),
        has_heard: false.into(),
    };
    let stamp = journal.as_ref().map(|_| Stamp::of_settings(&args.speech, &setup.settings, transcriber.family()));
    let jobs = plan::start(invocation.clone(), done, stamp, progress.clone(), log.clone())?;
    let outcome = run_jobs(&worker, jobs, file.as_mut().map_or(&mut *stream, |file| file), journal.as_mut());
    progress.clear();

    let (transcribed, failed) = (progress.transcribed.load(Relaxed), progress.failed.load(Relaxed));
    let has_output = transcribed + progress.interrupted.load(Relaxed) > 0;
    let is_whole = Some(transcribed + failed) == invocation.input_count();
    let stop = if is_whole { Ok(()) } else { interrupt.check() };
    // After a failed write there is nothing well formed to keep.
    let is_sound = !outcome.as_ref().is_err_and(|error| error.is::<io::Error>());
    match journal.as_ref().zip(invocation.file_of_rows()) {
        _ if stop.is_ok() && outcome.is_ok() => {}
        Some((journal, output)) if journal.is_open() => warn_of_partial(output, &journal.path, log),
        None if has_output && is_sound => _ = file.take().map(OutputFile::keep_partial).transpose()?,
        _ => {}
    }
    outcome?;
    if stop.is_ok() {
        warn_of_surprises(&invocation, &progress, log);
        let skipped = progress.skipped.load(Relaxed);
        let keeps_output = |why| file.as_ref().is_some_and(|file| keeps_older_text(file.path, why, log));
        let remove_backups =
            || worker.backups.lock().unwrap().drain(..).for_each(|backup| _ = std::fs::remove_file(backup));
        let is_silent = transcribed > 0 && skipped == 0 && !worker.has_heard.load(Relaxed);
        if is_silent && invocation.reads_a_pipe() && keeps_output("nothing was heard") {
            remove_backups();
        } else if transcribed + skipped > 0 || failed == 0 && !keeps_output("there was nothing to transcribe") {
            file.map(OutputFile::commit).transpose()?;
            journal.into_iter().for_each(Journal::remove);
            remove_backups();
            log.info(format_args!("[{}] output written", transcriber.family()));
        }
    }
    if !invocation.has_one_input() {
        log.info(progress.summary());
    }
    // Even with all its work done, an interrupted run tells the script that started it.
    if invocation.microphone().is_none() {
        interrupt.check()?;
    }
    log.info(format_args!("[{}] done {:.2}s", transcriber.family(), log.elapsed_seconds()));
    drop(worker);
    super::release(transcriber, log);
    Ok(())
}

fn open_journal(invocation: &Invocation, log: &Log) -> Result<(Option<Journal>, Option<DoneRows>)> {
    let Some(output) = invocation.file_of_rows() else { return Ok((None, None)) };
    let mut journal = Journal::beside(output, invocation.skip_existing, &invocation.read_files)?;
    let done = invocation.skip_existing.then(|| DoneRows::read(&mut journal, output)).transpose()?;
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
    let Worker { transcriber, invocation, progress, interrupt, log, .. } = worker;
    let max_workers = invocation.input_count().unwrap_or(usize::MAX);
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
                log.error(error::describe(&cause));
                progress.failed.fetch_add(1, Relaxed);
            }
        }
        Ok(())
    };
    batch::run(transcriber, jobs, max_workers, interrupt, |job, outbox| worker.work(job, outbox), take)
}

fn warn_of_surprises(invocation: &Invocation, progress: &Progress, log: &Log) {
    let (transcribed, format) = (progress.transcribed.load(Relaxed), invocation.presentation.formats[0]);
    let is_joined = transcribed > 1 && !matches!(invocation.presentation.destination, Destination::Folder(_));
    if is_joined && !Presentation::can_join(format) {
        log.warn(format_args!(
            "the output is {transcribed} {format} files end to end; use --output-dir, or --format jsonl"
        ));
    }
    let has_folder = invocation.named.iter().any(|named| matches!(named, Named::Folder(_)));
    let found = transcribed + progress.failed.load(Relaxed) + progress.skipped.load(Relaxed);
    if has_folder && invocation.shard.is_none() && found == 0 {
        log.warn("no audio or video was found");
    }
}
