//! What a row was made from: a version of its recording, and the settings that shape its text.
//!
//! A row has no place for that, so `.NAME.jsonl.stamps` lists it: the digest of a row, and then its stamp.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sensevox::settings::{self, Group, Setting, Settings};

use super::{Digest, digest};
use crate::args::SpeechArgs;
use crate::files::overwrite::regular_file;

#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(Digest);

impl Stamp {
    /// It fits no recording.
    pub const OUTDATED: Self = Self([0; size_of::<Digest>()]);

    /// Only what differs from the defaults counts, so that a release with a further option redoes nothing.
    pub fn of_settings(speech: &SpeechArgs, settings: &Settings, family: &str) -> Self {
        let (usual, mut text) = (Settings::default(), family.to_owned());
        let mut add = |name: &str, value: &dyn Debug, is_usual: bool| {
            text.extend((!is_usual).then(|| format!("\n{name} {value:?}")));
        };
        for setting in settings::all(&Group::OF_A_RECORDING).chain(Setting::of_field("quantize")) {
            let value = setting.value_in(settings);
            add(setting.name, &value, value == setting.value_in(&usual));
        }
        let contents =
            |paths: Vec<&PathBuf>| Vec::from_iter(paths.into_iter().map(|path| fs::read(path).map(digest).ok()));
        add("replace", &contents(speech.replace.iter().collect()), speech.replace.is_empty());
        add("encoding", &speech.encoding.map(|own| own.name()), speech.encoding.is_none());
        let (names, recordings): (Vec<_>, _) = speech.voice.iter().map(|(name, path)| (name, path)).unzip();
        add("voices", &(&names, contents(recordings)), names.is_empty());
        for (name, path) in [
            ("model", &settings.models.model),
            ("vad", &settings.models.vad),
            ("speaker_model", &settings.config.speaker_model),
        ] {
            add(name, &path.as_deref().map(model_version), path.is_none());
        }
        Self(digest(text))
    }

    /// These settings on the recording as it is now.
    pub fn on(self, recording: &Path) -> Self {
        Self(digest(format!("{:?} {:?}", self.0, version(recording))))
    }
}

fn version(path: &Path) -> Option<(u64, u128)> {
    let file = regular_file(path)?;
    Some((file.len(), file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()))
}

/// A name as it is. A file or a folder's weights by their versions, wherever they lie.
fn model_version(path: &Path) -> String {
    let files = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).chain([path.to_owned()]);
    let mut versions = Vec::from_iter(files.filter_map(|file| version(&file)));
    versions.sort_unstable();
    if versions.is_empty() { path.to_string_lossy().into() } else { format!("{versions:?}") }
}

fn list_beside(output: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.extend([output.file_name().unwrap_or_default(), ".stamps".as_ref()]);
    output.with_file_name(name)
}

/// Appends to an output's list of stamps.
pub struct StampWriter(File);

impl StampWriter {
    pub fn open(output: &Path) -> io::Result<Self> {
        let mut file = File::options().write(true).create(true).truncate(false).open(list_beside(output))?;
        // A full disk may have left a part of an entry.
        let length = file.metadata()?.len();
        io::Seek::seek(&mut file, io::SeekFrom::Start(length - length % size_of::<[Digest; 2]>() as u64))?;
        Ok(Self(file))
    }

    pub fn add(&mut self, row: &[u8], stamp: Stamp) -> io::Result<()> {
        self.0.write_all([digest(row.trim_ascii()), stamp.0].as_flattened())
    }
}

/// An output's list of stamps, sorted. The same row can come from several recordings or settings.
pub struct Stamps(Vec<[Digest; 2]>);

impl Stamps {
    pub fn read(output: &Path) -> Self {
        let bytes = fs::read(list_beside(output)).unwrap_or_default();
        let mut entries = bytes.as_chunks().0.as_chunks().0.to_vec();
        entries.sort_unstable();
        Self(entries)
    }

    /// `None` for a row that has no stamp: one from an earlier release, or one that was corrected by hand.
    pub fn fits(&self, row: &[u8], stamp: Stamp) -> Option<bool> {
        let row = digest(row.trim_ascii());
        let first = self.0.partition_point(|entry| entry[0] < row);
        let is_listed = self.0.get(first).is_some_and(|entry| entry[0] == row);
        is_listed.then(|| self.0.binary_search(&[row, stamp.0]).is_ok())
    }
}
