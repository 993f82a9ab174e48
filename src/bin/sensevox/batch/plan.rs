//! Decides, ahead of the workers, which inputs are this run's and where their results go.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, bounded, unbounded};
use sensevox::Input;
use sensevox::output::Format;

use super::invocation::Invocation;
use super::progress::Progress;
use super::resume::{DoneRows, EarlierRow, Stamp};
use crate::files::output_file::warn_if_stale;
use crate::inputs::{Entry, Found, Named};
use crate::log::Log;
use crate::outputs::naming::Namer;
use crate::outputs::presentation::Destination;

/// How far the plan reads ahead in a list, which may be longer than memory allows.
const LIST_AHEAD: usize = 1024;

pub enum Job {
    /// With the input's own files, unless it shares an output, and its stamp if its row can be resumed.
    Transcribe(Box<Found>, Vec<(Format, PathBuf)>, Option<Stamp>),
    Repeat(io::Result<EarlierRow>),
}

/// Through folders the plan runs ahead to the end, and so gives the progress bar its total. The thread is not joined,
/// for it may be waiting for a list's next line.
pub fn start(
    invocation: Arc<Invocation>,
    mut done: Option<DoneRows>,
    stamp: Option<Stamp>,
    progress: Arc<Progress>,
    log: Log,
) -> Result<Receiver<Job>> {
    let is_list = |named: &&Named| matches!(named, Named::List(_) | Named::Manifest(_));
    let (sender, jobs) =
        if invocation.named.iter().any(|named| is_list(&named)) { bounded(LIST_AHEAD) } else { unbounded() };
    let plan = move || {
        let mut namer = match &invocation.presentation.destination {
            Destination::Folder(folder) => Some(Namer::new(folder.clone(), invocation.presentation.formats.clone())),
            _ => None,
        };
        let lists = invocation
            .named
            .iter()
            .filter(is_list)
            .map(Named::path)
            .filter(|list| list.is_file() && progress.is_shown());
        let lines = lists.flat_map(File::open).flat_map(sensevox::read_list);
        let mut foreseen = 0..lines.inspect(|_| progress.add_input()).count();
        for entry in invocation.named.iter().cloned().flat_map(Named::entries) {
            foreseen.next().inspect(|_| progress.remove_input());
            if let Some(job) = job_for(entry, &invocation, namer.as_mut(), done.as_mut(), stamp, &progress, &log) {
                sender.send(job).ok()?;
            }
        }
        let mut rest = done?.rest();
        if rest.len() > 0 {
            log.warn(format_args!(
                "{} earlier rows belong to no input of this run; they are kept, at the end",
                rest.len()
            ));
        }
        rest.try_for_each(|row| sender.send(Job::Repeat(row)).ok())
    };
    thread::Builder::new().name("plan".into()).spawn(plan).context("cannot start a thread")?;
    Ok(jobs)
}

fn job_for(
    entry: Entry,
    invocation: &Invocation,
    namer: Option<&mut Namer>,
    done: Option<&mut DoneRows>,
    stamp: Option<Stamp>,
    progress: &Progress,
    log: &Log,
) -> Option<Job> {
    let Entry::Found(mut input) = entry else {
        progress.passed_over.fetch_add(1, Relaxed);
        return None;
    };
    match invocation.presentation.destination {
        Destination::Stdout => {}
        // A recording is never overwritten anyway, and a data set has too many to remember.
        _ if invocation.file_of_rows().is_some() && Input::is_media(&input.path) => {}
        _ => invocation.read_files.add(&input.path),
    }
    let live_file = Vec::from_iter(invocation.live_file().map(PathBuf::from));
    // Every shard names every input, so that all agree on which of two namesakes has an output.
    let claim = namer.filter(|_| input.problem.is_none()).map_or(Ok(live_file), |namer| namer.claim(&input));
    if invocation.shard.is_some_and(|shard| !shard.includes(&input.key)) {
        return None;
    }
    let stamp = stamp.map(|stamp| stamp.on(&input.path));
    if let Some(row) = done.zip(stamp).and_then(|(done, stamp)| done.take(&input, stamp).transpose()) {
        progress.skipped.fetch_add(1, Relaxed);
        return Some(Job::Repeat(row));
    }
    let checked = claim.and_then(|outputs| {
        outputs.iter().try_for_each(|output| invocation.read_files.check_output(output))?;
        Ok(outputs)
    });
    let outputs = checked.unwrap_or_else(|cause| {
        input.problem = Some(cause);
        Vec::new()
    });
    // An output that exists may hold corrections, so it stays even when another format is missing.
    let outputs = invocation.presentation.formats.iter().copied().zip(outputs);
    let (kept, outputs): (Vec<_>, Vec<_>) = outputs.partition(|(_, path)| invocation.skip_existing && path.is_file());
    if let Some((_, first)) = kept.first() {
        warn_if_stale(&input.path, first, log);
        if outputs.is_empty() {
            progress.skipped.fetch_add(1, Relaxed);
            return None;
        }
    }
    progress.add_input();
    Some(Job::Transcribe(input, outputs, stamp))
}
