//! `sensevox eval`: transcribes recordings, and scores their `words` or `speakers` against their `references`.

mod der;
mod diff;
mod hypotheses;
mod references;
mod report;
mod speakers;
mod words;

use anyhow::{Context, Result};
use sensevox::settings::Settings;
use sensevox::{Transcriber, Transcript, Update};

use crate::args::EvalArgs;
use crate::batch::progress::Progress;
use crate::batch::{self, Outbox};
use crate::commands::setup::Setup;
use crate::error::as_flag;
use crate::inputs::Found;
use crate::interrupt::Interrupt;
use crate::log::{Log, shown};

pub fn run(args: EvalArgs, settings: Settings, log: &Log) -> Result<()> {
    let evaluation = Evaluation { args: &args, settings: &settings, log };
    match &args.rttm {
        Some(folder) => speakers::run(&evaluation, folder),
        None => words::run(&evaluation),
    }
}

struct Evaluation<'a> {
    args: &'a EvalArgs,
    settings: &'a Settings,
    log: &'a Log,
}

impl Evaluation<'_> {
    /// `score` gets each recording's name, reference and transcript. The results keep the recordings' order.
    fn score_all<Reference: Send, Scored: Send>(
        &self,
        pairs: Vec<(Found, Reference)>,
        score: impl Fn(String, Reference, Transcript) -> Scored + Sync,
    ) -> Result<Vec<Scored>> {
        let &Self { args, settings, log } = self;
        let mut setup = Setup::new(settings.clone(), &args.speech, log)?;
        setup.settings.options.diarize |= args.rttm.is_some();
        let transcriber = setup.start(log)?;

        let (progress, count) = (Progress::new(log, false), pairs.len());
        let (sender, jobs) = crossbeam::channel::unbounded();
        for pair in pairs {
            progress.add_input();
            sender.send(pair).ok();
        }
        drop(sender);
        let work = |(mut input, reference): (Found, Reference), outbox: &Outbox<_>| {
            let transcript = recognise(&transcriber, &mut input, &progress, outbox, log).context(shown(&input.path));
            outbox.send(transcript.map(|transcript| score(input.path.to_string_lossy().into(), reference, transcript)));
        };
        let mut recordings = Vec::new();
        // A rate over only the recordings that could be read would mislead, so any failure ends the run.
        let take = |scored: Result<Scored>| scored.map(|scored| recordings.push(scored));
        batch::run(&transcriber, jobs, count, &Interrupt::default(), work, take)?;
        progress.clear();
        crate::commands::release(transcriber, log);
        Ok(recordings)
    }
}

fn recognise<M>(
    transcriber: &Transcriber,
    input: &mut Found,
    progress: &Progress,
    outbox: &Outbox<M>,
    log: &Log,
) -> Result<Transcript> {
    let (mut share, mut transcript) = (progress.share(), Transcript::default());
    let summary = transcriber.stream(input.open()?, |update| {
        match update {
            Update::Segment(segment) => transcript.segments.push(segment),
            Update::Turn(turn) => transcript.turns.push(turn),
            Update::Warning(warning) => log.warn(format_args!("{}: {}", shown(&input.path), warning.worded(as_flag))),
            _ => {}
        }
        outbox.flow()
    })?;
    share.advance(summary.duration, Some(summary.duration));
    Ok(transcript)
}
