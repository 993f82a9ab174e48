//! Transcribes one input into its own files, or into the output that all inputs share.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sensevox::output::{Format, Writer};
use sensevox::{Summary, Transcriber, Update};

use super::atomic::cannot_write;
use super::batch::Outbox;
use super::inputs::{Found, Kind};
use super::interrupt::Interrupt;
use super::output_file::OutputFile;
use super::overwrite::regular_file;
use super::plan::Job;
use super::presentation::Destination;
use super::progress::Progress;
use super::settings::Settings;
use crate::log::{Log, shown};
use crate::message::{self, with_flags};

/// After an interruption, a file's queued segments get this long. A pipe's are all finished, as they cannot be redone.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub enum Message {
    /// For the output that all inputs share.
    Output(Vec<u8>),
    Transcribed,
    Interrupted,
    Failed(anyhow::Error),
}

pub struct Worker<'a> {
    pub transcriber: &'a Transcriber,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
    pub interrupt: &'a Interrupt,
    pub log: &'a Log,
}

enum Outcome {
    Whole(Summary),
    /// Interrupted, with text to keep.
    Part(Summary),
    /// Interrupted before any text.
    Nothing,
}

impl Worker<'_> {
    pub fn work(&self, job: Job, outbox: &Outbox<Message>) {
        let name = shown(&job.input.path);
        let outcome = match self.settings.presentation.destination {
            Destination::Folder(_) => self.write_files(job, outbox),
            _ => self.write_shared(job.input, outbox),
        };
        outbox.send(match outcome.context(name) {
            Ok(Outcome::Whole(_)) => Message::Transcribed,
            Ok(_) => Message::Interrupted,
            Err(cause) => Message::Failed(cause),
        });
    }

    fn write_shared(&self, mut input: Found, outbox: &Outbox<Message>) -> Result<Outcome> {
        let presentation = &self.settings.presentation;
        let path = if let Destination::File(path) = &presentation.destination { Some(path.as_path()) } else { None };
        let mut writer = self.writer(SharedOutput(outbox), presentation.formats[0], &input, path);
        let outcome = self.recognise(&mut input, outbox, |update| Ok(write(&mut writer, update)?));
        match &outcome {
            Ok(Outcome::Whole(summary) | Outcome::Part(summary)) => _ = writer.finish(summary)?,
            Ok(Outcome::Nothing) => {}
            Err(cause) => _ = writer.fail(&message::of_error(cause))?,
        }
        outcome
    }

    fn write_files(&self, Job { mut input, outputs }: Job, outbox: &Outbox<Message>) -> Result<Outcome> {
        let mut writers = Vec::new();
        for (format, path) in &outputs {
            let file = OutputFile::create(path, input.is_pipe(), &self.settings.read_files, self.log)?;
            writers.push((path, self.writer(file, *format, &input, Some(path))));
        }
        let outcome = self.recognise(&mut input, outbox, |update| {
            writers.iter_mut().try_for_each(|(path, writer)| write(writer, update).with_context(|| cannot_write(path)))
        })?;
        if let Outcome::Whole(summary) | Outcome::Part(summary) = &outcome {
            for (path, writer) in writers {
                let file = writer.finish(summary).with_context(|| cannot_write(path))?;
                if matches!(outcome, Outcome::Whole(_)) { file.commit() } else { file.keep_partial() }?;
            }
        }
        Ok(outcome)
    }

    fn writer<W: Write>(&self, out: W, format: Format, input: &Found, path: Option<&Path>) -> Writer<W> {
        let mut style = self.settings.presentation.style_for(&input.path, path);
        style.one_line = input.kind != Kind::Media;
        Writer::new(out, format, &style, &input.path.to_string_lossy())
    }

    fn recognise(
        &self,
        input: &mut Found,
        outbox: &Outbox<Message>,
        mut write: impl FnMut(&Update) -> Result<()>,
    ) -> Result<Outcome> {
        let version = |input: &Found| regular_file(&input.path).map(|file| (file.len(), file.modified().ok()));
        let (name, is_pipe, version_before) = (shown(&input.path), input.is_pipe(), version(input));
        let audio = self.settings.configure(input.open()?).stop_when(self.interrupt.flag.clone());
        // The log has these already, once for the whole run.
        self.transcriber.warnings().iter().try_for_each(|text| write(&Update::Warning(text.clone())))?;
        let (mut share, start) = (self.progress.share(), self.settings.span.start);
        let (mut written, mut has_text, mut reached, mut interrupted_at) = (Ok(()), false, 0.0_f64, None);
        let streamed = self.transcriber.stream(audio, |update| {
            if written.is_ok() {
                written = self.write_and_log(&update, &name, &mut write);
            }
            match update {
                Update::Segment(segment) => (has_text, reached) = (true, reached.max(segment.end)),
                Update::Progress { done, total, .. } => {
                    reached = reached.max(done);
                    share.advance(done - start, total.map(|total| total - start));
                }
                _ => {}
            }
            let is_overdue = !is_pipe
                && self.interrupt.is_set()
                && interrupted_at.get_or_insert_with(Instant::now).elapsed() > TIME_TO_FINISH;
            if written.is_err() || is_overdue { ControlFlow::Break(()) } else { outbox.flow() }
        });
        written?;

        // Ctrl-C also reaches ffmpeg and a pipe's writer, so neither an error nor a pipe's end tells anything then.
        if self.interrupt.is_set() && (is_pipe || streamed.is_err()) {
            if !has_text && !self.settings.has_one_input() {
                return Ok(Outcome::Nothing);
            }
            let mut summary = Summary::default();
            (summary.duration, summary.model) = (reached, self.transcriber.family().to_owned());
            summary.backend = self.transcriber.ready()?.to_string();
            let warning = format!("the run was interrupted, and the transcript ends at {reached:.1} s");
            self.write_and_log(&Update::Warning(warning), &name, &mut write)?;
            return Ok(Outcome::Part(summary));
        }
        ensure!(
            version(input).is_none_or(|after| Some(after) == version_before),
            "the file changed while it was read; try again once it is complete"
        );
        let summary = streamed?;
        share.advance(summary.duration - start, Some(summary.duration - start));
        Ok(Outcome::Whole(summary))
    }

    fn write_and_log(&self, update: &Update, name: &str, write: &mut impl FnMut(&Update) -> Result<()>) -> Result<()> {
        write(update)?;
        let family = self.transcriber.family();
        match update {
            Update::Segment(segment) => {
                let (start, end, text) = (segment.start, segment.end, &segment.text);
                self.log.detail(format_args!("[{family}] segment {start:.2} to {end:.2} s of {name}: {text}"));
                self.log.detail(format_args!("[{family}] output written"));
            }
            Update::Note(text) => self.log.note(format_args!("{name}: {text}")),
            Update::Warning(text) => self.log.warn(format_args!("{name}: {text}")),
            _ => {}
        }
        Ok(())
    }
}

fn write(writer: &mut Writer<impl Write>, update: &Update) -> io::Result<()> {
    match update {
        Update::Segment(segment) => writer.segment(segment)?,
        Update::Turn(turn) => writer.turn(turn)?,
        Update::Warning(text) => writer.warning(&with_flags(text)),
        _ => {}
    }
    Ok(())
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
