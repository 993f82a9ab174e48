//! Names the files under `--output-dir`, so that none takes the place of another or of an input.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use sensevox::Input;
use sensevox::output::Format;

use super::inputs::Found;
use crate::log::shown;

/// A folder's file names by their stems.
type Listing = HashMap<OsString, Vec<OsString>>;

pub struct Namer {
    folder: PathBuf,
    formats: Vec<Format>,
    listings: HashMap<PathBuf, Listing>,
    /// The input that has each output, less the format's extension.
    claimed: HashMap<OsString, PathBuf>,
}

impl Namer {
    pub fn new(folder: PathBuf, formats: Vec<Format>) -> Self {
        Self { folder, formats, listings: HashMap::new(), claimed: HashMap::new() }
    }

    /// An input's outputs, one for each format.
    pub fn claim(&mut self, input: &Found) -> Result<Vec<PathBuf>> {
        let keeps_extension = !input.is_stdin && self.has_namesake(&input.path);
        let place = if keeps_extension { input.place.clone() } else { input.place.with_extension("") };
        ensure!(place.file_name().is_some(), "this is not the name of a file");
        let base = self.folder.join(place).into_os_string();
        let with_extension = |format: &Format| {
            let mut path = base.clone();
            path.push(format!(".{format}"));
            PathBuf::from(path)
        };
        let outputs: Vec<_> = self.formats.iter().map(with_extension).collect();
        match self.claimed.entry(folded(&base)) {
            Entry::Occupied(first) => bail!(
                "its output {} is also that of {}; name each input once, and files of one name by a folder that holds them all",
                shown(&outputs[0]),
                shown(first.get())
            ),
            Entry::Vacant(free) => free.insert(input.path.clone()),
        };
        Ok(outputs)
    }

    /// Whether the file's folder holds other media of the same stem.
    fn has_namesake(&mut self, path: &Path) -> bool {
        let (Some(folder), Some(name), Some(stem)) = (path.parent(), path.file_name(), path.file_stem()) else {
            return false;
        };
        let (listing, stem) = (self.listings.entry(folder.to_owned()).or_default(), folded(stem));
        let is_self = |other: &OsString| folded(other) == folded(name);
        // A resident worker is given files that were not there when it last looked.
        if !listing.get(&stem).is_some_and(|names| names.iter().any(is_self)) && path.exists() {
            *listing = list(&Path::new(".").join(folder));
        }
        listing.get(&stem).into_iter().flatten().any(|other| {
            let other_path = folder.join(other);
            !is_self(other) && other_path.is_file() && Input::is_media(&other_path)
        })
    }
}

fn list(folder: &Path) -> Listing {
    let mut listing = Listing::new();
    for name in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()) {
        listing.entry(folded(Path::new(&name).file_stem().unwrap_or_default())).or_default().push(name);
    }
    listing
}

/// The same for all names that the system's usual file system takes for one.
fn folded(name: &OsStr) -> OsString {
    if cfg!(any(windows, target_os = "macos")) { name.to_string_lossy().to_lowercase().into() } else { name.to_owned() }
}

/// Refuses an output that is a recording, or one of the files that this run reads, as `fs::canonicalize` gives them.
pub fn check_harmless(output: &Path, read_by_run: &HashSet<PathBuf>) -> Result<()> {
    if let Ok(existing) = fs::canonicalize(output) {
        let precious = existing.is_file() && (read_by_run.contains(&existing) || Input::is_media(&existing));
        ensure!(
            !precious,
            "{} is an input or a recording, and is not overwritten; choose another output",
            shown(output)
        );
    }
    Ok(())
}
