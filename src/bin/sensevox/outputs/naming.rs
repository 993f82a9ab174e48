//! Names the files under `--output-dir`, so that none takes the place of another or of an input.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sensevox::Input;
use sensevox::output::Format;

use crate::files::overwrite::FileId;
use crate::files::partial::PARTIAL;
use crate::inputs::Found;
use crate::log::shown;

/// A large folder is read again only when one in this many of its files is new, so that each costs the same.
const FILES_PER_NEW_ONE: usize = 100;

#[derive(Default)]
struct Listing {
    names_by_stem: HashMap<OsString, Vec<OsString>>,
    /// The inputs that were not there when the folder was read.
    new_files: usize,
}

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

    /// An input's outputs, one for each format. The same file may claim them again.
    pub fn claim(&mut self, input: &Found) -> Result<Vec<PathBuf>> {
        // The output of `a.partial.wav` would pass for the unfinished one of `a.wav`.
        let looks_partial = input.place.with_extension("").extension().is_some_and(|inner| inner == PARTIAL);
        let has_own_name = input.place.file_name() == input.path.file_name();
        let keeps_extension = looks_partial || has_own_name && self.has_namesake(&input.path);
        self.claim_as(input, keeps_extension)
    }

    pub fn claim_as(&mut self, input: &Found, keeps_extension: bool) -> Result<Vec<PathBuf>> {
        let place = if keeps_extension { input.place.clone() } else { input.place.with_extension("") };
        ensure!(place.file_name().is_some(), "this is not the name of a file");
        let base = self.folder.join(place).into_os_string();
        let with_extension = |format: &Format| {
            let mut path = base.clone();
            path.push(format!(".{format}"));
            PathBuf::from(path)
        };
        let outputs: Vec<_> = self.formats.iter().map(with_extension).collect();
        let first = self.claimed.entry(folded(&base)).or_insert_with(|| input.path.clone());
        ensure!(
            *first == input.path || FileId::of(first).is_some_and(|id| Some(id) == FileId::of(&input.path)),
            "its output {} is also that of {}; name files of one name by a folder that holds them all",
            shown(&outputs[0]),
            shown(first)
        );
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
        if !listing.names_by_stem.get(&stem).is_some_and(|names| names.iter().any(is_self)) && path.exists() {
            listing.add(name.to_owned());
            listing.new_files += 1;
            if listing.new_files * FILES_PER_NEW_ONE >= listing.names_by_stem.len() {
                *listing = Listing::of(&Path::new(".").join(folder));
            }
        }
        listing.names_by_stem.get(&stem).into_iter().flatten().any(|other| {
            let other_path = folder.join(other);
            !is_self(other) && other_path.is_file() && Input::is_media(&other_path)
        })
    }
}

impl Listing {
    fn of(folder: &Path) -> Self {
        let mut listing = Self::default();
        fs::read_dir(folder).into_iter().flatten().flatten().for_each(|entry| listing.add(entry.file_name()));
        listing
    }

    fn add(&mut self, name: OsString) {
        self.names_by_stem.entry(folded(Path::new(&name).file_stem().unwrap_or_default())).or_default().push(name);
    }
}

/// The same for all names that the system's usual file system takes for one.
fn folded(name: &OsStr) -> OsString {
    if cfg!(any(windows, target_os = "macos")) { name.to_string_lossy().to_lowercase().into() } else { name.to_owned() }
}
