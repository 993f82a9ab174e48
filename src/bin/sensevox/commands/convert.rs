//! `sensevox convert`: writes saved transcripts in other formats, and loads no model.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use sensevox::Replacements;
use sensevox::output::{Format, Saved, Style, Writer};

use super::setup::read_replacements;
use crate::args::ConvertArgs;
use crate::error;
use crate::error::Usage;
use crate::files::STANDARD_STREAM;
use crate::files::atomic::{AtomicFile, cannot_write};
use crate::files::overwrite::ReadFiles;
use crate::inputs::{Found, Kind};
use crate::log::{Log, printable, shown};
use crate::outputs::naming::Namer;
use crate::outputs::presentation::{Destination, Presentation};

struct Converter<'a> {
    presentation: Presentation,
    replacements: Replacements,
    read_files: ReadFiles,
    skip_existing: bool,
    log: &'a Log,
}

pub fn run(args: &ConvertArgs, style: &Style, log: &Log) -> Result<()> {
    let (presentation, read_files) = (Presentation::new(&args.output, style, log)?, ReadFiles::default());
    args.inputs.iter().chain(&args.replace).for_each(|path| read_files.add(path));
    let (replacements, skip_existing) = (read_replacements(&args.replace)?, args.output.skip_existing);
    let converter = Converter { presentation, replacements, read_files, skip_existing, log };
    let mut all = Vec::new();
    for path in &args.inputs {
        match converter.read(path).with_context(|| shown(path)) {
            Ok(own) => all.extend(own),
            Err(cause) => log.error(error::describe(&cause)),
        }
    }
    if all.is_empty() {
        return Ok(());
    }

    let Presentation { destination, formats, .. } = &converter.presentation;
    if all.len() > 1 && !matches!(destination, Destination::Folder(_)) && !Presentation::can_join(formats[0]) {
        bail!(Usage(format!("{} transcripts do not make one {} file; use --output-dir", all.len(), formats[0])));
    }
    match destination {
        Destination::Stdout | Destination::Stream(_) => {
            converter.write(&all, formats[0], None, &mut destination.stream()?)
        }
        Destination::File(path) => converter.write_file(&all, formats[0], path),
        Destination::Folder(folder) => {
            let mut namer = Namer::new(folder.clone(), formats.clone());
            for one in all.chunks(1) {
                let written = namer.claim_as(&one[0].0, false).and_then(|paths| {
                    formats.iter().zip(paths).try_for_each(|(&format, path)| converter.write_file(one, format, &path))
                });
                written.unwrap_or_else(|cause| log.error(error::describe(&cause)));
            }
            Ok(())
        }
    }
}

impl Converter<'_> {
    /// Each comes with what its outputs are named after: its file, or its recording if the file holds several.
    fn read(&self, path: &Path) -> Result<Vec<(Found, Saved)>> {
        let is_stdin = path == Path::new(STANDARD_STREAM);
        ensure!(is_stdin || !path.is_dir(), "this is a folder; name the JSON files in it");
        let all = if is_stdin { Saved::read_all(io::stdin()) } else { Saved::read_all(File::open(path)?) }?;
        ensure!(!all.is_empty(), "the file is empty");
        let (is_shared, mut usable) = (all.len() > 1 || is_stdin, Vec::new());
        for mut saved in all {
            let name = match saved.input.as_deref().filter(|&input| is_shared && input != STANDARD_STREAM) {
                Some(input) => Found::listed(input.into()),
                None => Found::named(path.to_owned(), Kind::Media),
            };
            saved.notes.iter().for_each(|note| self.log.warn(format_args!("{}: {note}", shown(&name.path))));
            let lacks_turns = saved.transcript.turns.is_empty() && !saved.transcript.segments.is_empty();
            if let Some(error) = &saved.error {
                self.log.error(format_args!("{}: it was never transcribed: {}", shown(&name.path), printable(error)));
            } else if lacks_turns && self.presentation.formats.contains(&Format::Rttm) {
                self.log.error(format_args!("{}: it has no speakers; transcribe it with --diarize", shown(&name.path)));
            } else {
                saved.transcript.segments.iter_mut().for_each(|segment| self.replacements.apply(segment));
                saved.transcript.segments.retain(|segment| !segment.text.is_empty());
                saved.input.get_or_insert_with(|| path.with_extension("").to_string_lossy().into_owned());
                usable.push((name, saved));
            }
        }
        Ok(usable)
    }

    fn write_file(&self, all: &[(Found, Saved)], format: Format, path: &Path) -> Result<()> {
        if self.skip_existing && path.exists() {
            return Ok(());
        }
        self.read_files.check_output(path)?;
        let mut file = AtomicFile::create(path)?;
        self.write(all, format, Some(path), &mut file).with_context(|| cannot_write(path))?;
        file.publish(path)?;
        self.log.info(format_args!("wrote {}", shown(path)));
        Ok(())
    }

    fn write(&self, all: &[(Found, Saved)], format: Format, path: Option<&Path>, out: &mut dyn Write) -> Result<()> {
        for (_, Saved { input, transcript, verbatim, .. }) in all {
            let input = input.as_deref().unwrap_or_default();
            let mut style = self.presentation.style_for(Path::new(input), path);
            style.verbatim = *verbatim;
            Writer::new(&mut *out, format, &style, input).transcript(transcript)?;
        }
        Ok(())
    }
}
