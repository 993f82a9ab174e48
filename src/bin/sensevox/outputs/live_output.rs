//! One output of a pipe or a microphone. Its text is on disk at once, and is kept however the run ends.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use sensevox::output::{Format, Style, Writer};
use sensevox::{Summary, Update};

use super::renderer::Renderer;
use crate::error::as_flag;
use crate::files::atomic::AtomicFile;
use crate::files::live_file::LiveFile;
use crate::files::output_file::{OutputFile, keeps_older_text};
use crate::files::overwrite::{ReadFiles, regular_file};
use crate::files::partial::warn_of_partial;
use crate::log::{Log, shown};

pub struct LiveOutput<'a> {
    path: &'a Path,
    renderer: Renderer<'a, Content<'a>>,
    /// Where the output cannot grow by each segment.
    backup: Option<SegmentBackup<'a>>,
    has_text: bool,
    older_length: u64,
    read_files: &'a ReadFiles,
    log: &'a Log,
}

/// The output so far. It is in memory too, since the partial file can be moved, edited or cut short by a full disk.
pub struct Content<'a> {
    bytes: Vec<u8>,
    partial: Option<LiveFile<'a>>,
}

/// A live input's segments as lines of JSON, before any speakers are labelled.
pub struct SegmentBackup<'a> {
    writer: Writer<LiveFile<'a>>,
    has_drafts: bool,
}

impl<'a> LiveOutput<'a> {
    /// Without a `backup`, the renderer must write each segment as soon as it is recognised.
    pub fn create(
        path: &'a Path,
        renderer: impl FnOnce(Content<'a>) -> Renderer<'a, Content<'a>>,
        backup: Option<SegmentBackup<'a>>,
        read_files: &'a ReadFiles,
        log: &'a Log,
    ) -> Result<Self> {
        AtomicFile::create(path)?;
        let partial = backup.is_none().then(|| LiveFile::beside(path, false, log));
        Ok(Self {
            path,
            renderer: renderer(Content { bytes: Vec::new(), partial }),
            backup,
            has_text: false,
            older_length: length_of(path),
            read_files,
            log,
        })
    }

    pub fn update(&mut self, update: &Update) -> io::Result<()> {
        self.has_text |= matches!(update, Update::Segment(_) | Update::Draft(_) | Update::Turn(_));
        self.backup.iter_mut().try_for_each(|backup| backup.update(update))?;
        self.renderer.update(update)
    }

    /// Gives the text the output's name if the audio `is_whole`, and otherwise leaves it in a partial file.
    pub fn finish(self, summary: &Summary, is_whole: bool) -> Result<()> {
        let Self { path, renderer, backup, has_text, older_length, read_files, log } = self;
        let Content { bytes, partial } = renderer.finish(Ok(summary))?;
        let has_grown = partial.is_some();
        let live = partial.map_or_else(|| backup.expect("one of the two is kept").into_file(), Ok)?;
        if !has_text && (!is_whole || keeps_older_text(path, "nothing was heard", log)) {
            live.remove();
            return Ok(());
        }
        if let Some(kept) = live.path().filter(|_| has_grown && !is_whole) {
            warn_of_partial(path, kept, log);
            return Ok(());
        }
        let save = || {
            read_files.check_output(path)?;
            let is_replaceable = !is_whole || [0, older_length].contains(&length_of(path));
            ensure!(is_replaceable, "{} was changed during the run, and is not overwritten", shown(path));
            let mut file = OutputFile::create(path, true, read_files, log)?;
            file.write_all(&bytes).map_err(anyhow::Error::from)?;
            if is_whole { file.commit() } else { file.keep_partial() }
        };
        let saved = save();
        match live.path() {
            _ if saved.is_ok() => live.remove(),
            Some(kept) => warn_of_partial(path, kept, log),
            None if live.has_spilt => {}
            None => {
                log.warn(format_args!("the text of {} goes to standard output", shown(path)));
                io::stdout().write_all(&bytes)?;
            }
        }
        saved
    }
}

fn length_of(path: &Path) -> u64 {
    regular_file(path).map_or(0, |file| file.len())
}

impl Write for Content<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend(bytes);
        self.partial.as_mut().map_or(Ok(bytes.len()), |partial| partial.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> SegmentBackup<'a> {
    pub fn beside(output: &'a Path, style: &Style, input_name: &str, log: &'a Log) -> Self {
        let file = LiveFile::beside(output, true, log);
        Self { writer: Writer::new(file, Format::Segments, style, input_name), has_drafts: false }
    }

    pub fn update(&mut self, update: &Update) -> io::Result<()> {
        self.has_drafts |= matches!(update, Update::Draft(_));
        match update {
            Update::Draft(segment) => self.writer.segment(segment)?,
            Update::Segment(segment) if !self.has_drafts => self.writer.segment(segment)?,
            Update::Warning(warning) => self.writer.warning(warning.worded(as_flag)),
            _ => {}
        }
        Ok(())
    }

    pub fn into_file(self) -> io::Result<LiveFile<'a>> {
        self.writer.finish(&Summary::default())
    }
}
