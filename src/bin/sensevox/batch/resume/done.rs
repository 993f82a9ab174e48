//! The rows that earlier runs finished, and which of them an input can have.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{self, Path};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::journal::{Journal, each_row, input_of, recording_of, was_cut_short};
use super::stamp::{Stamp, Stamps};
use super::{Digest, digest};
use crate::files::overwrite::regular_file;
use crate::inputs::Found;
use crate::inputs::manifest::{Row, TEXT_KEY};
use crate::log::shown;

pub struct DoneRows {
    /// In a file without a name: the journal's, and from `output_start` on the finished output's.
    rows: BufReader<File>,
    output_start: u64,
    /// When each of those two was last written.
    written: [Option<SystemTime>; 2],
    /// Sorted by key and then by place.
    index: Vec<Entry>,
    stamps: Stamps,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    key: Digest,
    state: State,
    start: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Taken,
    /// An input of this run has its key, and has or gets another row.
    Superseded,
    Unclaimed,
}

pub struct EarlierRow {
    pub line: Vec<u8>,
    /// For a row that had none, so that later changes are noticed.
    pub new_stamp: Option<Stamp>,
}

impl DoneRows {
    /// Reads the journal and the finished `output`, where they exist. Rows that failed or were cut short are left out.
    pub fn read(journal: &mut Journal, output: &Path) -> Result<Self> {
        let folder = path::absolute(output)?.parent().map(Path::to_owned).unwrap_or_default();
        let (mut rows, mut index, mut length) = (BufWriter::new(tempfile::tempfile_in(folder)?), Vec::new(), 0);
        let written = [&journal.path, output].map(|path| regular_file(path)?.modified().ok());
        let mut copy = |file: &File| {
            each_row(file, |row, line| {
                if let Some(key) = key_of_row(row).filter(|_| row.get("error").is_none() && !was_cut_short(row)) {
                    index.push(Entry { key, state: State::Unclaimed, start: length });
                    length += line.len() as u64 + 1;
                    rows.write_all(line).and_then(|()| rows.write_all(b"\n"))?;
                }
                Ok(())
            })?;
            anyhow::Ok(length)
        };
        let output_start = journal.reader()?.map_or(Ok(0), &mut copy)?;
        match File::open(output) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            opened => _ = copy(&opened?).context(shown(output))?,
        }
        index.sort_unstable();
        let (rows, stamps) = (BufReader::new(rows.into_inner()?), Stamps::read(output));
        Ok(Self { rows, output_start, written, index, stamps })
    }

    /// Each row is given once, so an input that is listed twice has two.
    pub fn take(&mut self, input: &Found, stamp: Stamp) -> io::Result<Option<EarlierRow>> {
        if input.is_pipe() {
            // Its audio is new, and an earlier row of that name holds other speech.
            return Ok(None);
        }
        let (name, lossy_name) = (input.name(), input.path.to_string_lossy());
        if input.row.is_none() && name != lossy_name {
            // Earlier releases wrote such names so that they could not be told apart.
            self.claim(key_of_path(&lossy_name));
        }
        let recording = regular_file(&input.path);
        let key = input.row.as_ref().map_or_else(|| key_of_path(&name), |row| digest(row.key()));
        for at in self.claim(key) {
            let start = self.index[at].start;
            let line = read_row(&mut self.rows, start)?;
            let fits = self.stamps.fits(&line, stamp);
            // A recording that has gone cannot be transcribed again.
            if recording.as_ref().is_none_or(|file| fits.unwrap_or(self.is_newer_than(start, file))) {
                self.index[at].state = State::Taken;
                return Ok(Some(EarlierRow {
                    line,
                    new_stamp: (fits.is_none() && recording.is_some()).then_some(stamp),
                }));
            }
        }
        Ok(None)
    }

    fn is_newer_than(&self, row_start: u64, recording: &Metadata) -> bool {
        recording.modified().ok() <= self.written[usize::from(row_start >= self.output_start)]
    }

    /// The places of a key's rows that have not been taken.
    fn claim(&mut self, key: Digest) -> Vec<usize> {
        let first = self.index.partition_point(|entry| entry.key < key);
        let own = self.index[first..].iter_mut().zip(first..).take_while(|(entry, _)| entry.key == key);
        let free = own.filter(|(entry, _)| entry.state != State::Taken);
        free.map(|(entry, at)| (entry.state = State::Superseded, at).1).collect()
    }

    /// Those of inputs that this run does not have, in their order. The journal's replace the output's.
    pub fn rest(mut self) -> impl ExactSizeIterator<Item = io::Result<EarlierRow>> {
        let is_journalled = |entry: &Entry| entry.start < self.output_start;
        let newest = self.index.chunk_by(|one, other| one.key == other.key).flat_map(|same| {
            same.iter()
                .filter(|entry| entry.state == State::Unclaimed && is_journalled(entry) == is_journalled(&same[0]))
        });
        let mut starts = Vec::from_iter(newest.map(|entry| entry.start));
        starts.sort_unstable();
        starts.into_iter().map(move |start| {
            let line = read_row(&mut self.rows, start)?;
            // In the new output, a row without a stamp would seem newer than a recording that has changed.
            let recording = Row::parse(&line).ok().and_then(|row| regular_file(&recording_of(&row)?));
            let is_outdated = recording.is_some_and(|file| !self.is_newer_than(start, &file));
            Ok(EarlierRow { line, new_stamp: is_outdated.then_some(Stamp::OUTDATED) })
        })
    }
}

fn key_of_row(row: &Row) -> Option<Digest> {
    row.get(TEXT_KEY).map(|_| digest(row.key())).or_else(|| input_of(row).map(|name| key_of_path(&name)))
}

/// The same however the way to a file is written. Two links to one file stay two inputs.
fn key_of_path(name: &str) -> Digest {
    let path = path::absolute(name).unwrap_or_else(|_| name.into());
    let real = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    digest(real().unwrap_or(path.clone()).as_os_str().as_encoded_bytes())
}

fn read_row(rows: &mut BufReader<File>, start: u64) -> io::Result<Vec<u8>> {
    let mut row = Vec::new();
    rows.seek(SeekFrom::Start(start))?;
    rows.read_until(b'\n', &mut row)?;
    Ok(row)
}
