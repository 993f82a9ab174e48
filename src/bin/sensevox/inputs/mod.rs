//! Turns files, folders, lists and manifests into one stream of inputs, in a stable order.

pub mod listed_path;
pub mod manifest;
pub mod microphone;
pub mod shard;
mod wildcards;

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sensevox::Input;
use walkdir::WalkDir;

use crate::files::STANDARD_STREAM;
use crate::files::overwrite::regular_file;
use listed_path::path_in;
use manifest::{Clip, Row};

const FEATURE_COLUMNS: u32 = 560;
/// What results call that input.
const MICROPHONE: &str = "microphone";

/// What the command line names.
#[derive(Clone, Debug)]
pub enum Named {
    File(PathBuf, Kind),
    Folder(PathBuf),
    List(PathBuf),
    Manifest(PathBuf),
    /// Empty for the default one.
    Microphone(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Media,
    /// Media whose text goes on one line.
    OneLine,
    Features,
}

pub struct Found {
    pub path: PathBuf,
    pub kind: Kind,
    pub is_stdin: bool,
    /// Its place below an output folder, still with its own extension.
    pub place: PathBuf,
    /// What decides its shard. It does not depend on where a walked folder is mounted.
    pub key: PathBuf,
    /// Why it cannot be transcribed, if that is known already.
    pub problem: Option<anyhow::Error>,
    /// For a row of a manifest, that row and the seconds that it asks for.
    pub row: Option<Row>,
    pub span: Option<Range<f64>>,
}

pub enum Entry {
    Found(Box<Found>),
    /// A file in a folder that is not media.
    PassedOver,
}

type Entries = Box<dyn Iterator<Item = Entry>>;

impl Named {
    /// Shells on Windows leave wildcards to the program.
    pub fn positional(argument: PathBuf) -> impl Iterator<Item = Self> {
        let paths = if cfg!(windows) { wildcards::expand(argument) } else { vec![argument] };
        paths.into_iter().map(|path| match path != Path::new(STANDARD_STREAM) && path.is_dir() {
            true => Self::Folder(path),
            false => Self::File(path, Kind::Media),
        })
    }

    /// whisper.cpp's `-f` names audio, and llama-funasr-sensevoice's names features.
    pub fn after_f(path: PathBuf) -> Self {
        let has_header = || {
            let mut header = [0; 8];
            File::open(&path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
                && header[4..] == FEATURE_COLUMNS.to_le_bytes()
        };
        let is_media = path.is_file() && !has_header() && Input::is_media(&path);
        Self::File(path, if is_media { Kind::Media } else { Kind::Features })
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::File(path, _) | Self::Folder(path) | Self::List(path) | Self::Manifest(path) => path,
            Self::Microphone(_) => Path::new(MICROPHONE),
        }
    }

    /// Lazy, so that a list is taken as it arrives.
    pub fn entries(self) -> Entries {
        match self {
            Self::File(path, kind) => one(Found::named(path, kind)),
            Self::Folder(folder) => walk(folder, PathBuf::new()),
            Self::List(path) => each_line(path, |_, _, line| match path_in(line) {
                folder if folder.is_dir() => walk_listed(folder),
                path => one(Found::listed(path)),
            }),
            Self::Manifest(path) => {
                each_line(path, |manifest, number, line| one(Found::of_row(manifest, number, line)))
            }
            Self::Microphone(_) => one(Found::listed(MICROPHONE.into())),
        }
    }
}

impl Found {
    /// Its output goes straight into the folder.
    pub fn named(path: PathBuf, kind: Kind) -> Self {
        let is_stdin = path == Path::new(STANDARD_STREAM);
        let place = if is_stdin { "stdin".into() } else { path.file_name().unwrap_or_default().into() };
        Self { kind, is_stdin, place, ..Self::listed(path) }
    }

    /// Its output keeps the folders of its path.
    pub fn listed(path: PathBuf) -> Self {
        let place = confined(&path);
        let (problem, row, span) = Default::default();
        Self { path, kind: Kind::Media, is_stdin: false, key: place.clone(), place, problem, row, span }
    }

    fn of_row(manifest: &Path, number: usize, line: &[u8]) -> Self {
        let (row, clip) = Row::read(line, manifest.parent().unwrap_or(manifest));
        let found = match clip {
            Ok(Clip { path, span, name }) => Self { path, span: Some(span), ..Self::listed(name) },
            Err(cause) => {
                let problem = Some(cause.context(format!("line {number}")));
                Self { problem, key: number.to_string().into(), ..Self::listed(manifest.to_owned()) }
            }
        };
        Self { kind: Kind::OneLine, row: Some(row), ..found }
    }

    /// Its path as results show it. A byte that is not UTF-8 becomes `\xE9` or the like, so that names stay distinct.
    pub fn name(&self) -> String {
        let chunks = self.path.as_os_str().as_encoded_bytes().utf8_chunks();
        let escaped = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("\\x{byte:02X}")));
        chunks.map(|chunk| chunk.valid().to_owned() + &escaped(chunk.invalid())).collect()
    }

    pub fn is_pipe(&self) -> bool {
        is_pipe(&self.path)
    }

    pub fn open(&mut self) -> Result<Input> {
        self.problem.take().map_or(Ok(()), Err)?;
        refuse_url(&self.path)?;
        Ok(match (self.kind, self.is_stdin) {
            (Kind::Features, _) => parse_features(&fs::read(&self.path).context("cannot read the features")?)?,
            (_, true) => Input::reader(io::stdin()),
            (_, false) => Input::path(&self.path),
        })
    }
}

pub fn refuse_url(path: &Path) -> Result<()> {
    let is_url = ["http://", "https://"].iter().any(|scheme| path.to_string_lossy().starts_with(scheme));
    anyhow::ensure!(
        !is_url || path.exists(),
        "a URL is not fetched; pipe it in, as in: yt-dlp -q -f ba/b -o - URL | sensevox -"
    );
    Ok(())
}

/// Whether the input can be read only once, and its length is not known.
pub fn is_pipe(path: &Path) -> bool {
    regular_file(path).is_none() && (path == Path::new(STANDARD_STREAM) || path.exists() && !path.is_dir())
}

fn one(found: Found) -> Entries {
    Box::new(std::iter::once(Entry::Found(found.into())))
}

/// The path without its root, drive, `.` and `..`, so that it cannot lead out of an output folder.
fn confined(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

fn walk(folder: PathBuf, prefix: PathBuf) -> Entries {
    let walker = WalkDir::new(&folder).follow_links(true).sort_by_file_name().into_iter();
    Box::new(walker.filter_map(move |entry| {
        let (path, problem) = match entry {
            Ok(entry) if entry.file_type().is_dir() => return None,
            // A named pipe would hold up the whole run.
            Ok(entry) if entry.file_type().is_file() && Input::is_media(entry.path()) => (entry.into_path(), None),
            Ok(_) => return Some(Entry::PassedOver),
            Err(error) => {
                let (path, cause) = (error.path().unwrap_or(&folder), error.io_error()?);
                if !path.is_dir() && !Input::is_media(path) {
                    return Some(Entry::PassedOver);
                }
                (path.to_owned(), Some(anyhow!("cannot read it: {cause}")))
            }
        };
        let place = prefix.join(path.strip_prefix(&folder).unwrap_or(&path));
        Some(Entry::Found(Found { key: place.clone(), place, problem, ..Found::listed(path) }.into()))
    }))
}

/// Every line of a list gets an answer, which a resident worker's client may be waiting for.
fn walk_listed(folder: PathBuf) -> Entries {
    let entries: Vec<_> = walk(folder.clone(), confined(&folder)).collect();
    match entries.iter().any(|entry| matches!(entry, Entry::Found(_))) {
        true => Box::new(entries.into_iter()),
        false => one(Found { problem: Some(anyhow!("the folder holds no audio or video")), ..Found::listed(folder) }),
    }
}

/// `entries` gets the list's path, and each line with its number.
fn each_line(list: PathBuf, entries: fn(&Path, usize, &[u8]) -> Entries) -> Entries {
    let reader: io::Result<Box<dyn Read>> = match list == Path::new(STANDARD_STREAM) {
        true => Ok(Box::new(io::stdin())),
        false => File::open(&list).map(|file| Box::new(file) as _),
    };
    let unreadable = |list: &Path, cause: io::Error| {
        one(Found { problem: Some(anyhow!("cannot read the list: {cause}")), ..Found::listed(list.to_owned()) })
    };
    let lines = match reader {
        Ok(reader) => sensevox::read_list(reader),
        Err(cause) => return unreadable(&list, cause),
    };
    Box::new(lines.flat_map(move |line| match line {
        Ok((number, line)) => entries(&list, number, &line),
        Err(cause) => unreadable(&list, cause),
    }))
}

/// llama-funasr-sensevoice's layout: the counts of rows and columns as i32, then the rows as f32.
fn parse_features(bytes: &[u8]) -> Result<Input> {
    const LAYOUT: &str = "-f takes two little-endian i32, rows and 560, and then the rows as f32";
    let ([rows, columns, values @ ..], []) = bytes.as_chunks::<4>() else {
        anyhow::bail!("this is not a file of features: {LAYOUT}");
    };
    let (rows, columns) = (u32::from_le_bytes(*rows), u32::from_le_bytes(*columns));
    ensure!(
        columns == FEATURE_COLUMNS && values.len() as u64 == u64::from(rows) * u64::from(FEATURE_COLUMNS),
        "the header says {rows} rows of {columns}, and {} values follow: {LAYOUT}",
        values.len()
    );
    Ok(Input::features(values.iter().map(|value| f32::from_le_bytes(*value)).collect::<Vec<_>>()))
}
