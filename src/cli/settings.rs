//! The main command's input and output flags, checked and resolved once.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::CommandFactory;
use sensevox::output::{Format, Style};
use sensevox::{Input, RawFormat};

use super::args::{Arguments, OutputArgs, SourceArgs, TranscribeArgs};
use super::inputs::{Kind, Named, is_pipe};
use super::overwrite::ReadFiles;
use super::shard::Shard;
use super::{STANDARD_STREAM, Usage};
use crate::log::{Log, shown};

const STANDARD_OUTPUT: [&str; 4] = [STANDARD_STREAM, "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

pub struct Settings {
    pub named: Vec<Named>,
    pub shard: Option<Shard>,
    pub destination: Destination,
    /// Exactly one, unless the destination is a folder.
    pub formats: Vec<Format>,
    pub style: Style,
    pub skip_existing: bool,
    pub read_files: ReadFiles,
    track: Option<usize>,
    split_channels: bool,
    raw_rate: Option<u32>,
    raw_format: Option<RawFormat>,
}

pub enum Destination {
    Stdout,
    File(PathBuf),
    Folder(PathBuf),
}

impl Settings {
    pub fn new(args: &TranscribeArgs, log: &Log) -> Result<Self> {
        let named = named_inputs(args)?;
        let destination = match (&args.output.output, &args.output.output_dir) {
            (Some(file), _) if file.is_dir() || file.to_string_lossy().ends_with(path::is_separator) => {
                bail!(Usage(format!("{} is a folder; name it with --output-dir", shown(file))))
            }
            (Some(file), _) if !STANDARD_OUTPUT.iter().any(|name| file == Path::new(name)) => {
                Destination::File(file.clone())
            }
            (_, Some(folder)) => Destination::Folder(folder.clone()),
            _ => Destination::Stdout,
        };
        if args.output.skip_existing && args.output.output.is_some() && !matches!(named[..], [Named::File(..)]) {
            bail!(Usage("one file cannot show which inputs are done; use --skip-existing with --output-dir".into()));
        }
        let mut style = Style::default();
        style.max_line_width = args.output.max_line_width;
        style.max_lines = args.output.max_lines;
        style.max_cue_seconds = args.output.max_cue_seconds;
        style.verbatim = args.upstream.keep_tags || args.upstream.ids;
        let others = args.speech.hotwords.iter().chain(&args.speech.vad).chain(&args.model.model);
        let speakers = &args.speech.speakers;
        let others = others.chain(&speakers.speaker_model).chain(speakers.voice.iter().map(|(_, path)| path));
        let read_files = ReadFiles::default();
        if !matches!(destination, Destination::Stdout) {
            named.iter().map(Named::path).chain(others.map(PathBuf::as_path)).for_each(|path| read_files.add(path));
        }
        let SourceArgs { raw, raw_format, .. } = args.source;
        if let (None, Some(format @ (RawFormat::S16le | RawFormat::F32le))) = (raw, raw_format) {
            bail!(Usage(format!("--raw-format {format} needs the sample rate; add --raw RATE")));
        }
        Ok(Self {
            read_files,
            named,
            shard: args.source.shard,
            destination,
            formats: formats(&args.output, log)?,
            style,
            skip_existing: args.output.skip_existing,
            track: args.source.track,
            split_channels: args.source.split_channels,
            raw_rate: raw,
            raw_format,
        })
    }

    /// The number of inputs, unless a folder or a list leaves it open.
    pub fn input_count(&self) -> Option<usize> {
        self.named.iter().all(|named| matches!(named, Named::File(..))).then_some(self.named.len())
    }

    pub fn has_one_input(&self) -> bool {
        self.input_count() == Some(1)
    }

    /// Whether audio comes through a pipe.
    pub fn reads_a_pipe(&self) -> bool {
        self.named.iter().any(|named| matches!(named, Named::File(path, _) if is_pipe(path)))
    }

    /// A mistyped name or command must not cost a model's download. JSON reports the input in its own way.
    pub fn check_lone_input(&self) -> Result<()> {
        let [Named::File(path, _)] = &self.named[..] else { return Ok(()) };
        let is_missing = path != Path::new(STANDARD_STREAM) && path.try_exists().is_ok_and(|exists| !exists);
        if is_missing && Arguments::command().find_subcommand(path).is_some() {
            bail!(Usage(format!("the command goes before any option: sensevox {} …", shown(path))));
        }
        let is_json = matches!(self.formats[..], [Format::Json | Format::Jsonl]);
        ensure!(!is_missing || is_json, "{}: no such file", shown(path));
        Ok(())
    }

    pub fn configure(&self, mut input: Input) -> Input {
        if let Some(track) = self.track {
            input = input.track(track);
        }
        if let Some(rate) = self.raw_rate {
            input = input.raw(rate);
        }
        if let Some(format) = self.raw_format {
            input = input.raw_format(format);
        }
        if self.split_channels { input.split_channels() } else { input }
    }
}

fn named_inputs(args: &TranscribeArgs) -> Result<Vec<Named>> {
    let audio = args.upstream.audio.iter().map(|path| Named::File(path.clone(), Kind::OneLine));
    let features = args.upstream.features.iter().cloned().map(Named::after_f);
    let positional = args.inputs.iter().cloned().flat_map(Named::positional);
    let list = args.source.files_from.clone();
    let named: Vec<_> = audio.chain(features).chain(positional).chain(list.clone().map(Named::List)).collect();
    if named.is_empty() {
        bail!(Usage("there is nothing to transcribe; name a file, a folder, or - for standard input".into()));
    }
    if named.iter().filter(|named| named.path() == Path::new(STANDARD_STREAM)).count() > 1 {
        bail!(Usage("standard input can be read only once; name - once".into()));
    }
    if let Some(list) = list.filter(|list| list != Path::new(STANDARD_STREAM)) {
        list.metadata().with_context(|| format!("cannot read the list {}", shown(&list)))?;
    }
    Ok(named)
}

fn formats(args: &OutputArgs, log: &Log) -> Result<Vec<Format>> {
    let mut formats = Vec::new();
    for format in args.format.iter().copied().chain(args.srt.then_some(Format::Srt)) {
        if !formats.contains(&format) {
            formats.push(format);
        }
    }
    if formats.len() > 1 && args.output_dir.is_none() {
        bail!(Usage("several formats need --output-dir".into()));
    }
    if formats.is_empty() {
        let extension = args.output.as_deref().and_then(Path::extension).and_then(|extension| extension.to_str());
        let format = extension.map(|extension| {
            let unknown =
                |_: &_| log.warn(format_args!(".{extension} is not one of the formats, so plain text is written"));
            extension.parse().inspect_err(unknown).unwrap_or_default()
        });
        formats.push(format.unwrap_or_default());
    }
    Ok(formats)
}
