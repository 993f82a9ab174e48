//! Reads the references of `sensevox eval`, and pairs them with their recordings.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use unicode_normalization::UnicodeNormalization;

use crate::files::overwrite::FileId;
use crate::files::text_file;
use crate::inputs::listed_path::path_in;
use crate::inputs::manifest::Row;
use crate::inputs::{Entry, Found, Named};
use crate::log::{Log, printable, shown};

/// A path's parts, the same however its system writes separators and accents.
type Name = Vec<String>;

/// The truth of each recording, by its name.
#[derive(Default)]
pub struct References<T>(HashMap<Name, T>);

/// A text comes with its table's place in the list.
impl References<(usize, String)> {
    pub fn read(tables: &[PathBuf], encoding: Option<&'static Encoding>) -> Result<Self> {
        let (mut rows, mut sets_with) = (Vec::new(), HashMap::<Name, HashSet<usize>>::new());
        for (set, table) in tables.iter().enumerate() {
            let read =
                || text_file::parse(&fs::read(table).context("cannot read the references")?, encoding, read_table);
            for (cell, text) in read().with_context(|| shown(table))? {
                let name = name_in_reference(&cell, &folder_of(table));
                sets_with.entry(name.clone()).or_default().insert(set);
                rows.push((cell, name, set, text));
            }
        }
        let mut references = HashMap::new();
        for (cell, name, set, text) in rows {
            // A name that several tables use means the recording in each one's own folder.
            let name = match sets_with[&name].len() {
                1 => name,
                _ => parts(&path::absolute(folder_of(&tables[set]).join(name.join("/")))?),
            };
            let repeated = references.insert(name, (set, text)).is_some();
            ensure!(!repeated, "{}: {} has two references; keep one", shown(&tables[set]), printable(&cell));
        }
        Ok(Self(references))
    }
}

pub fn folder_of(table: &Path) -> PathBuf {
    Path::new(".").join(table).with_file_name("")
}

impl<T: Clone> References<T> {
    pub fn insert(&mut self, name: &Path, truth: T) {
        self.0.insert(parts(name), truth);
    }

    pub fn has(&self, name: &Path) -> bool {
        self.0.contains_key(&parts(name))
    }

    /// Without `inputs`, the recordings are looked for in the `folders`.
    pub fn pair_up(
        self,
        inputs: &[PathBuf],
        mut folders: Vec<PathBuf>,
        advice: &str,
        log: &Log,
    ) -> Result<Vec<(Found, T)>> {
        folders.dedup();
        let inputs = if inputs.is_empty() { folders } else { inputs.to_vec() };
        let entries = inputs.into_iter().flat_map(Named::positional).flat_map(Named::entries);
        let found = entries.filter_map(|entry| if let Entry::Found(input) = entry { Some(*input) } else { None });
        let is_same = |one: &Found, other: &Found| FileId::of(&one.path) == FileId::of(&other.path);
        self.pair_with(found, |input| &input.path, is_same, advice, log)
    }

    /// A reference names its recording by any tail of its path, with or without the extension. The longest tail wins.
    pub fn pair_with<R>(
        self,
        recordings: impl IntoIterator<Item = R>,
        path_of: impl Fn(&R) -> &PathBuf,
        is_same: impl Fn(&R, &R) -> bool,
        advice: &str,
        log: &Log,
    ) -> Result<Vec<(R, T)>> {
        let (mut pairs, mut taken, mut unmatched) = (Vec::<(R, T)>::new(), HashMap::new(), 0);
        for input in recordings {
            let path = path::absolute(path_of(&input)).with_context(|| shown(path_of(&input)))?;
            let (whole, bare) = (parts(&path), parts(&path.with_extension("")));
            let mut tails = (0..whole.len()).flat_map(|skipped| [whole.get(skipped..), bare.get(skipped..)]).flatten();
            let Some((name, truth)) = tails.find_map(|tail| self.0.get_key_value(tail)) else {
                unmatched += 1;
                continue;
            };
            match *taken.entry(name).or_insert(pairs.len()) {
                index if index == pairs.len() => pairs.push((input, truth.clone())),
                index => ensure!(
                    is_same(&pairs[index].0, &input),
                    "the reference {} fits both {} and {}; give more of the path in it, or name the inputs",
                    printable(&name.join("/")),
                    shown(path_of(&pairs[index].0)),
                    shown(path_of(&input))
                ),
            }
        }
        ensure!(!pairs.is_empty(), "no recording has a reference; {advice}");
        if unmatched > 0 {
            log.warn(format_args!("recordings left out for want of a reference: {unmatched}"));
        }
        if let Some(example) = self.0.keys().filter(|name| !taken.contains_key(name)).min() {
            let (count, example) = (self.0.len() - taken.len(), printable(&example.join("/")));
            log.warn(format_args!("references left out for want of a recording: {count}, such as {example}"));
        }
        Ok(pairs)
    }
}

/// Each line's name and text.
pub fn read_table(file: &[u8]) -> Result<Vec<(String, String)>> {
    let row = |line: io::Result<(usize, Vec<u8>)>| {
        let (number, line) = line?;
        let line = String::from_utf8(line).map_err(|_| anyhow!("line {number} is not UTF-8; save the file as that"))?;
        // Spreadsheets leave empty cells at the end of a row.
        match line.trim_end().split('\t').collect::<Vec<_>>()[..] {
            [name, text] => Ok((name.into(), text.into())),
            [name] if line.contains('\t') => Ok((name.into(), String::new())),
            [_] if Row::is_one(line.as_bytes()) => {
                bail!("this is a manifest: run --manifest on it, and give the result to --hypotheses alone")
            }
            [_] => bail!("line {number} has no tab between a recording's name and its text: {}", printable(&line)),
            _ => bail!("line {number} has more than two columns; keep only the name and the text"),
        }
    };
    sensevox::read_list(file).map(row).collect()
}

/// Names that start with `./` or `../` are tried from `folder`, and then from the working folder.
fn name_in_reference(cell: &str, folder: &Path) -> Name {
    let written = PathBuf::from(path_in(cell.as_bytes()).to_string_lossy().replace('\\', "/"));
    let is_anchored = written.starts_with(".") || written.starts_with("..");
    let exact = [folder.join(&written), written.clone()].into_iter().find(|path| is_anchored && path.exists());
    parts(&exact.and_then(|path| path::absolute(path).ok()).unwrap_or(written))
}

fn parts(path: &Path) -> Name {
    let mut parts = Name::new();
    for part in path.to_string_lossy().split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part.nfc().collect()),
        }
    }
    parts
}
