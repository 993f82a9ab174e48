//! `sensevox convert`: writes saved transcripts and subtitles in other formats, and loads no model.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Write};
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
use crate::files::text_file;
use crate::inputs::{Found, Kind};
use crate::log::{Log, printable, shown};
use crate::outputs::naming::Namer;
use crate::outputs::presentation::{Destination, Presentation};

struct Converter<'a> {
    presentation: Presentation,
    args: &'a ConvertArgs,
    replacements: Replacements,
    read_files: ReadFiles,
    log: &'a Log,
}

pub fn run(args: &ConvertArgs, style: &Style, log: &Log) -> Result<()> {
    let (presentation, read_files) = (Presentation::new(&args.output, style, log)?, ReadFiles::default());
    args.inputs.iter().chain(&args.replace).for_each(|path| read_files.add(path));
    let replacements = read_replacements(&args.replace, args.encoding)?;
    let converter = Converter { presentation, args, replacements, read_files, log };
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
    rename(&mut all, &args.rename)?;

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

/// All at once, so that two speakers can swap names.
fn rename(all: &mut [(Found, Saved)], renamings: &[(String, String)]) -> Result<()> {
    let transcripts = || all.iter().map(|(_, saved)| &saved.transcript);
    let of_segments = transcripts().flat_map(|own| &own.segments).filter_map(|segment| segment.speaker.as_deref());
    let names =
        BTreeSet::from_iter(of_segments.chain(transcripts().flat_map(|own| &own.turns).map(|turn| &*turn.speaker)));
    for (index, (old, new)) in renamings.iter().enumerate() {
        let is_repeated = renamings[..index].iter().any(|earlier| earlier.0 == *old && earlier.1 != *new);
        ensure!(!is_repeated, Usage(format!("--rename gives \"{}\" two names", printable(old))));
        if !names.contains(&**old) {
            let known = if names.is_empty() {
                "none is labelled".into()
            } else {
                format!("there are {}", Vec::from_iter(names).join(", "))
            };
            bail!("no speaker is called \"{}\"; {}", printable(old), printable(&known));
        }
    }
    for (_, saved) in all.iter_mut().filter(|_| !renamings.is_empty()) {
        saved.transcript.rename_speakers(|name| renamings.iter().find(|(old, _)| old == name).map(|(_, new)| &**new));
    }
    Ok(())
}

impl Converter<'_> {
    /// Each comes with what its outputs are named after: its file, or its recording if the file holds several.
    fn read(&self, path: &Path) -> Result<Vec<(Found, Saved)>> {
        let is_stdin = path == Path::new(STANDARD_STREAM);
        ensure!(is_stdin || !path.is_dir(), "this is a folder; name the files in it");
        let mut content = if is_stdin { Vec::new() } else { fs::read(path)? };
        if is_stdin {
            io::stdin().read_to_end(&mut content)?;
        }
        let all = text_file::parse(&content, self.args.encoding, |content| Saved::read_all(content))?;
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
                // A subtitle file's segments must stay one for one with its cues.
                saved.transcript.segments.retain(|segment| !segment.text.is_empty() || saved.original.is_some());
                saved.input.get_or_insert_with(|| path.with_extension("").to_string_lossy().into_owned());
                usable.push((name, saved));
            }
        }
        Ok(usable)
    }

    fn write_file(&self, all: &[(Found, Saved)], format: Format, path: &Path) -> Result<()> {
        if self.args.output.skip_existing && path.exists() {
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
        for (found, Saved { input, transcript, verbatim, original, .. }) in all {
            let input = input.as_deref().unwrap_or_default();
            let mut style = self.presentation.style_for(Path::new(input), path);
            (style.verbatim, style.original) = (*verbatim, original.clone());
            let mut writer = Writer::new(&mut *out, format, &style, input);
            writer.add(transcript)?;
            let (_, report) = writer.finish_with_report(&transcript.summary)?;
            self.presentation.report(&report, format, &shown(&found.path), self.log);
        }
        Ok(())
    }
}
