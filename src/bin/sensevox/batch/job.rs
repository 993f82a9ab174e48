//! Transcribes one input into its own files, or into the output that all inputs share.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sensevox::output::{Format, Writer};
use sensevox::{Input, Summary, Transcriber, Update, Warning, WarningCode};

use super::Outbox;
use super::invocation::Invocation;
use super::languages::ByLanguage;
use super::plan::Job;
use super::progress::Progress;
use super::resume::{EarlierRow, Stamp};
use crate::error::{self, as_flag};
use crate::files::atomic::cannot_write;
use crate::files::output_file::OutputFile;
use crate::files::overwrite::regular_file;
use crate::inputs::microphone::{self, Utterance};
use crate::inputs::{Found, Kind};
use crate::interrupt::{CUT_SHORT, Interrupt};
use crate::log::{Log, shown};
use crate::outputs::live_output::{LiveOutput, SegmentBackup};
use crate::outputs::presentation::Destination;
use crate::outputs::renderer::Renderer;

/// After an interruption, a file's queued segments get this long. A pipe's are all finished, as they cannot be redone.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub enum Message {
    /// For the output that all inputs share.
    Output(Vec<u8>),
    /// The same, from an earlier run.
    Repeat(io::Result<EarlierRow>),
    Transcribed(Option<Stamp>),
    Interrupted(Option<Stamp>),
    Failed(anyhow::Error),
}

pub struct Worker<'a> {
    pub transcriber: &'a Transcriber,
    pub invocation: &'a Invocation,
    pub progress: &'a Progress,
    pub interrupt: &'a Interrupt,
    pub log: &'a Log,
    pub by_language: ByLanguage<'a>,
    /// The backups of pipes whose text is now in the shared output.
    pub backups: Mutex<Vec<PathBuf>>,
    /// Whether any input has given a segment or a turn.
    pub has_heard: AtomicBool,
}

enum Outcome {
    Whole(Summary),
    /// Interrupted, with text to keep.
    Part(Summary),
    /// Interrupted before any text, or in a row of a manifest, which has no place to show that.
    Nothing,
}

impl Worker<'_> {
    pub fn work(&self, job: Job, outbox: &Outbox<Message>) {
        let (input, outputs, stamp) = match job {
            Job::Transcribe(input, outputs, stamp) => (*input, outputs, stamp),
            Job::Repeat(row) => return outbox.send(Message::Repeat(row)),
        };
        let name = shown(&input.path);
        let outcome = match self.invocation.presentation.destination {
            _ if !outputs.is_empty() && self.is_pipe(&input) => self.write_live(input, &outputs, outbox),
            Destination::Folder(_) => self.write_files(input, &outputs, outbox),
            _ => self.write_shared(input, outbox),
        };
        outbox.send(match outcome.context(name) {
            Ok(Outcome::Whole(_)) => Message::Transcribed(stamp),
            Ok(_) => Message::Interrupted(stamp),
            Err(cause) => Message::Failed(cause),
        });
    }

    fn write_shared(&self, mut input: Found, outbox: &Outbox<Message>) -> Result<Outcome> {
        let presentation = &self.invocation.presentation;
        let path = if let Destination::File(path) = &presentation.destination { Some(path.as_path()) } else { None };
        let mut writer = self.writer(SharedOutput(outbox), presentation.formats[0], &input, path);
        let mut backup = path.filter(|_| self.is_pipe(&input)).map(|path| self.backup(&input, path));
        let outcome = self.recognise(&mut input, outbox, |update| {
            backup.iter_mut().try_for_each(|backup| backup.update(update))?;
            Ok(writer.update(update)?)
        });
        if let Some(backup) = backup.filter(|_| outcome.is_ok()) {
            self.backups.lock().unwrap().extend(backup.into_file()?.disposable_path().map(PathBuf::from));
        }
        match &outcome {
            Ok(Outcome::Whole(summary) | Outcome::Part(summary)) => _ = writer.finish(Ok(summary))?,
            Ok(Outcome::Nothing) => {}
            Err(cause) => _ = writer.finish(Err(&error::describe(cause)))?,
        }
        outcome
    }

    fn write_files(
        &self,
        mut input: Found,
        outputs: &[(Format, PathBuf)],
        outbox: &Outbox<Message>,
    ) -> Result<Outcome> {
        let mut writers = Vec::new();
        for (format, path) in outputs {
            let file = OutputFile::create(path, false, &self.invocation.read_files, self.log)?;
            writers.push((path, self.writer(file, *format, &input, Some(path))));
        }
        let outcome = self.recognise(&mut input, outbox, |update| {
            writers.iter_mut().try_for_each(|(path, writer)| writer.update(update).with_context(|| cannot_write(path)))
        })?;
        if let Outcome::Whole(summary) | Outcome::Part(summary) = &outcome {
            for (path, writer) in writers {
                let file = writer.finish(Ok(summary)).with_context(|| cannot_write(path))?;
                if matches!(outcome, Outcome::Whole(_)) { file.commit() } else { file.keep_partial() }?;
            }
        }
        Ok(outcome)
    }

    fn write_live(&self, mut input: Found, outputs: &[(Format, PathBuf)], outbox: &Outbox<Message>) -> Result<Outcome> {
        let options = self.by_language.options;
        let holds_segments = options.diarize || options.known_text.is_some();
        let mut files = Vec::new();
        for (format, path) in outputs {
            let backup = (holds_segments || !self.invocation.can_grow(*format)).then(|| self.backup(&input, path));
            let renderer = |content| self.writer(content, *format, &input, Some(path));
            files.push(LiveOutput::create(path, renderer, backup, &self.invocation.read_files, self.log)?);
        }
        let (mut reached, mut family) = (0.0_f64, self.transcriber.family());
        let mut write = |update: &Update| files.iter_mut().try_for_each(|file| file.update(update));
        let outcome = self.recognise(&mut input, outbox, |update| {
            match update {
                Update::Segment(segment) => reached = reached.max(segment.end),
                Update::Model(chosen) => family = chosen,
                _ => {}
            }
            Ok(write(update)?)
        });
        let summary = match &outcome {
            Ok(Outcome::Whole(summary) | Outcome::Part(summary)) => summary.clone(),
            _ => {
                write(&Update::Warning(cut_short(" by an error", reached)))?;
                self.summary(reached, family)
            }
        };
        let is_whole = matches!(outcome, Ok(Outcome::Whole(_)));
        // One output's failure must not cost the others their text.
        let finished = Vec::from_iter(files.into_iter().map(|file| file.finish(&summary, is_whole)));
        let outcome = outcome?;
        finished.into_iter().collect::<Result<()>>().map(|()| outcome)
    }

    fn backup<'a>(&'a self, input: &Found, output: &'a Path) -> SegmentBackup<'a> {
        SegmentBackup::beside(output, &self.invocation.presentation.style, &input.name(), self.log)
    }

    /// Of an input that was not read to its end.
    fn summary(&self, reached: f64, family: &str) -> Summary {
        let mut summary = Summary::default();
        (summary.duration, summary.model) = (reached, family.to_owned());
        summary.backend = self.transcriber.ready().map(|backend| backend.to_string()).unwrap_or_default();
        summary
    }

    fn writer<W: Write>(&self, out: W, format: Format, input: &Found, path: Option<&Path>) -> Renderer<'_, W> {
        if let (Some(row), Format::Jsonl) = (&input.row, format) {
            return Renderer::of_row(out, row.clone());
        }
        let mut style = self.invocation.presentation.style_for(&input.path, path);
        style.one_line = input.kind != Kind::Media;
        let name = shown(&input.path);
        let on_report = move |report: &_| self.invocation.presentation.report(report, format, &name, self.log);
        Renderer::Format(Writer::new(out, format, &style, &input.name()).into(), Box::new(on_report))
    }

    fn is_pipe(&self, input: &Found) -> bool {
        input.is_pipe() || self.invocation.microphone().is_some()
    }

    fn recognise(
        &self,
        input: &mut Found,
        outbox: &Outbox<Message>,
        mut write: impl FnMut(&Update) -> Result<()>,
    ) -> Result<Outcome> {
        let Some(name) = self.invocation.microphone() else {
            let audio = input.open()?;
            return self.stream(audio, input, self.interrupt, outbox, write);
        };
        // Ctrl-C is this audio's own end, and interrupts nothing.
        thread::scope(|scope| {
            let audio = microphone::record(scope, name, self.transcriber, &self.interrupt.flag, self.log)?;
            let mut utterance = self.invocation.once.then(|| Utterance::ending(&self.interrupt.flag));
            self.stream(audio, input, &Interrupt::default(), outbox, |update| {
                if utterance.as_mut().is_none_or(|utterance| utterance.admits(update)) { write(update) } else { Ok(()) }
            })
        })
    }

    fn stream(
        &self,
        audio: Input,
        input: &Found,
        interrupt: &Interrupt,
        outbox: &Outbox<Message>,
        mut write: impl FnMut(&Update) -> Result<()>,
    ) -> Result<Outcome> {
        let version = |input: &Found| regular_file(&input.path).map(|file| (file.len(), file.modified().ok()));
        let (name, is_pipe, version_before) = (shown(&input.path), input.is_pipe(), version(input));
        let span = input.span.clone().unwrap_or(self.invocation.reading.span());
        let audio =
            audio.reading(&self.invocation.reading).start(span.start).end(span.end).stop_when(interrupt.flag.clone());
        let transcriber = self.by_language.for_input(self.transcriber, input)?;
        // The log has these already, once for the whole run.
        for text in transcriber.warnings() {
            write(&Update::Warning(Warning::new(WarningCode::Options, text.clone())))?;
        }
        let (mut share, start) = (self.progress.share(), span.start);
        let (mut written, mut has_text, mut reached, mut interrupted_at) = (Ok(()), false, 0.0_f64, None);
        let mut family = transcriber.family();
        let streamed = transcriber.stream(audio, |update| {
            // Only live audio has a use for drafts.
            if written.is_ok() && (self.is_pipe(input) || !matches!(update, Update::Draft(_))) {
                written = self.write_and_log(&update, (&name, family), &mut write);
            }
            match update {
                Update::Segment(segment) => (has_text, reached) = (true, reached.max(segment.end)),
                Update::Model(chosen) => family = chosen,
                Update::Progress { done, worked, total, .. } => {
                    reached = reached.max(done);
                    share.advance(worked - start, total.map(|total| total - start));
                }
                _ => {}
            }
            let is_overdue = !is_pipe
                && interrupt.is_set()
                && interrupted_at.get_or_insert_with(Instant::now).elapsed() > TIME_TO_FINISH;
            if written.is_err() || is_overdue { ControlFlow::Break(()) } else { outbox.flow() }
        });
        written?;

        // Ctrl-C also reaches ffmpeg and a pipe's writer, so neither an error nor a pipe's end tells anything then.
        if interrupt.is_set() && (is_pipe || streamed.is_err()) {
            if !has_text && !self.invocation.has_one_input() || input.row.is_some() {
                return Ok(Outcome::Nothing);
            }
            self.transcriber.ready()?;
            self.write_and_log(&Update::Warning(cut_short("", reached)), (&name, family), &mut write)?;
            return Ok(Outcome::Part(self.summary(reached, family)));
        }
        ensure!(
            self.is_pipe(input) || version(input).is_none_or(|after| Some(after) == version_before),
            "the file changed while it was read; try again once it is complete"
        );
        let summary = streamed?;
        share.advance(summary.duration - start, Some(summary.duration - start));
        Ok(Outcome::Whole(summary))
    }

    fn write_and_log(
        &self,
        update: &Update,
        (name, family): (&str, &str),
        write: &mut impl FnMut(&Update) -> Result<()>,
    ) -> Result<()> {
        write(update)?;
        self.has_heard.fetch_or(matches!(update, Update::Segment(_) | Update::Turn(_)), Relaxed);
        match update {
            Update::Segment(segment) | Update::Draft(segment) => {
                let (start, end, text) = (segment.start, segment.end, &segment.text);
                self.log.detail(format_args!("[{family}] segment {start:.2} to {end:.2} s of {name}: {text}"));
                self.log.detail(format_args!("[{family}] output written"));
            }
            Update::Note(text) => self.log.note(format_args!("{name}: {}", text.worded(as_flag))),
            Update::Warning(warning) => self.log.warn(format_args!("{name}: {}", warning.worded(as_flag))),
            _ => {}
        }
        Ok(())
    }
}

fn cut_short(cause: &str, reached: f64) -> Warning {
    Warning::new(WarningCode::Interrupted, format!("{CUT_SHORT}{cause}, and the transcript ends at {reached:.1} s"))
        .at(reached)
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
