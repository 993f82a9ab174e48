//! Decides, ahead of the workers, which inputs are this run's and where their results go.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, unbounded};
use sensevox::output::Format;

use super::inputs::{Entry, Found, Named};
use super::naming::Namer;
use super::output_file::warn_if_stale;
use super::presentation::Destination;
use super::progress::Progress;
use super::settings::Settings;
use crate::log::Log;

pub struct Job {
    pub input: Found,
    /// The files to write under `--output-dir`, and otherwise none.
    pub outputs: Vec<(Format, PathBuf)>,
}

/// Only paths are queued, so the plan may run ahead to the end and give the progress bar its total. The thread is not
/// joined, for it may be waiting for a list's next line.
pub fn start(settings: Arc<Settings>, progress: Arc<Progress>, log: Log) -> Result<Receiver<Job>> {
    let (sender, jobs) = unbounded();
    let plan = move || {
        let mut namer = match &settings.presentation.destination {
            Destination::Folder(folder) => Some(Namer::new(folder.clone(), settings.presentation.formats.clone())),
            _ => None,
        };
        let entries = settings.named.iter().cloned().flat_map(Named::entries);
        entries
            .filter_map(|entry| job_for(entry, &settings, namer.as_mut(), &progress, &log))
            .all(|job| sender.send(job).is_ok())
    };
    thread::Builder::new().name("plan".into()).spawn(plan).context("cannot start a thread")?;
    Ok(jobs)
}

fn job_for(
    entry: Entry,
    settings: &Settings,
    namer: Option<&mut Namer>,
    progress: &Progress,
    log: &Log,
) -> Option<Job> {
    let Entry::Found(mut input) = entry else {
        progress.passed_over.fetch_add(1, Relaxed);
        return None;
    };
    if !matches!(settings.presentation.destination, Destination::Stdout) {
        settings.read_files.add(&input.path);
    }
    // Every shard names every input, so that all agree on which of two rivals has an output.
    let claim = namer.filter(|_| input.problem.is_none()).map_or(Ok(Vec::new()), |namer| namer.claim(&input));
    if settings.shard.is_some_and(|shard| !shard.includes(&input.key)) {
        return None;
    }
    let checked = claim.and_then(|outputs| {
        outputs.iter().try_for_each(|output| settings.read_files.check_output(output))?;
        Ok(outputs)
    });
    let outputs = checked.unwrap_or_else(|cause| {
        input.problem = Some(cause);
        Vec::new()
    });
    // An output that exists may hold corrections, so it stays even when another format is missing.
    let outputs = settings.presentation.formats.iter().copied().zip(outputs);
    let (kept, outputs): (Vec<_>, Vec<_>) = outputs.partition(|(_, path)| settings.skip_existing && path.is_file());
    if let Some((_, first)) = kept.first() {
        warn_if_stale(&input.path, first, log);
        if outputs.is_empty() {
            progress.skipped.fetch_add(1, Relaxed);
            return None;
        }
    }
    progress.add_input();
    Some(Job { input, outputs })
}
