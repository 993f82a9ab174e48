//! Shows a model's download in the log, with a progress bar.

use indicatif::ProgressBar;
use sensevox::hub::{Cache, Entry};

use crate::log::{Log, shown};

/// An observer for any number of downloads, one after another.
pub fn observer(log: &Log) -> impl FnMut(&Entry, u64, u64) + Send + 'static {
    let log = log.clone();
    let mut current: Option<(String, ProgressBar)> = None;
    move |entry, done, total| {
        current.take_if(|(name, _)| name != entry.name());
        let (_, bar) = current.get_or_insert_with(|| {
            let (name, megabytes, licence) = (entry.name(), total as f64 / 1e6, entry.licence());
            let folder = Cache::from_env().map(|cache| shown(cache.dir())).unwrap_or_default();
            log.info(format_args!("downloading {name} ({megabytes:.0} MB; {licence}) to {folder}"));
            let bar = log.bar(total, "{wide_bar} {decimal_bytes}, {decimal_bytes_per_sec}, {eta} left");
            (name.to_owned(), bar.with_position(done))
        });
        bar.set_position(done);
        if done == total {
            bar.finish_and_clear();
        }
    }
}
