//! The main command's input and output flags, checked and resolved once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sensevox::RawFormat;
use sensevox::output::Format;
use sensevox::settings::{Reading, Settings};

use crate::args::is_command;
use crate::args::{OtherInputArgs, TranscribeArgs};
use crate::error::Usage;
use crate::files::STANDARD_STREAM;
use crate::files::overwrite::ReadFiles;
use crate::inputs::microphone;
use crate::inputs::shard::Shard;
use crate::inputs::{Kind, Named, is_pipe, refuse_url};
use crate::log::{Log, shown};
use crate::outputs::presentation::{Destination, Presentation};

pub struct Invocation {
    pub named: Vec<Named>,
    pub shard: Option<Shard>,
    pub presentation: Presentation,
    pub skip_existing: bool,
    /// Whether the microphone ends after one utterance.
    pub once: bool,
    pub read_files: ReadFiles,
    pub reading: Reading,
}

impl Invocation {
    pub fn new(args: &TranscribeArgs, settings: &Settings, log: &Log) -> Result<Self> {
        let named = named_inputs(args)?;
        let mut presentation = Presentation::new(&args.output, &settings.style, log)?;
        if args.other.manifest.is_some() && args.output.named_formats().is_empty() {
            // NeMo's manifests are JSON lines, and are named .json.
            let extension = args.output.output.as_deref().and_then(Path::extension);
            if extension.is_none() || presentation.formats == [Format::Json] {
                presentation.formats = vec![Format::Jsonl];
            }
        }
        let models = [&settings.models.model, &settings.config.vad_model, &settings.config.speaker_model];
        let others = args.speech.hotwords.iter().chain(&args.speech.replace).chain(models.into_iter().flatten());
        let others = others.chain(args.speech.voice.iter().map(|(_, path)| path)).chain(&args.known_text);
        let read_files = ReadFiles::default();
        if !matches!(presentation.destination, Destination::Stdout) {
            named.iter().map(Named::path).chain(others.map(PathBuf::as_path)).for_each(|path| read_files.add(path));
        }
        let reading = settings.reading.clone();
        if let (None, Some(format @ (RawFormat::S16le | RawFormat::F32le))) = (reading.raw, reading.raw_format) {
            bail!(Usage(format!("--raw-format {format} needs the sample rate; add --raw RATE")));
        }
        let has_features = named.iter().any(|named| matches!(named, Named::File(_, Kind::Features)));
        ensure!(
            reading.span() == (0.0..f64::INFINITY) || !has_features,
            Usage("--start and --end need audio, not features".into())
        );
        let invocation = Self {
            reading,
            read_files,
            named,
            shard: args.other.shard,
            presentation,
            skip_existing: args.output.skip_existing,
            once: args.other.once,
        };
        let Presentation { formats, destination, .. } = &invocation.presentation;
        if *formats == [Format::Docx] && !matches!(destination, Destination::Folder(_)) && !invocation.has_one_input() {
            bail!(Usage("several inputs do not make one docx file; use --output-dir".into()));
        }
        if args.output.skip_existing && args.output.output.is_some() && !invocation.has_one_input() {
            let advice = "this file cannot show which inputs are done; use --skip-existing with jsonl or --output-dir";
            ensure!(invocation.file_of_rows().is_some(), Usage(advice.into()));
        }
        Ok(invocation)
    }

    /// The output, if it is one file with a line for each of several inputs that can be read again.
    pub fn file_of_rows(&self) -> Option<&Path> {
        let Destination::File(path) = &self.presentation.destination else { return None };
        (self.presentation.formats == [Format::Jsonl] && !self.has_one_input() && !self.reads_a_pipe()).then_some(path)
    }

    /// The output, if it is a file for one input that cannot be read again.
    pub fn live_file(&self) -> Option<&Path> {
        let Destination::File(path) = &self.presentation.destination else { return None };
        (self.has_one_input() && self.reads_a_pipe()).then_some(path)
    }

    /// Whether a file in this format is well formed after each segment, and holds all those that have been recognised.
    pub fn can_grow(&self, format: Format) -> bool {
        let holds_cues_back = self.reading.split_channels || self.presentation.style.paces_cues();
        matches!(format, Format::Txt | Format::Md | Format::Csv | Format::Segments)
            || format.has_cues() && !holds_cues_back
    }

    /// It is the only input.
    pub fn microphone(&self) -> Option<&str> {
        if let [Named::Microphone(name)] = &self.named[..] { Some(name) } else { None }
    }

    /// The number of inputs, unless a folder or a list leaves it open.
    pub fn input_count(&self) -> Option<usize> {
        self.named
            .iter()
            .all(|named| matches!(named, Named::File(..) | Named::Microphone(_)))
            .then_some(self.named.len())
    }

    pub fn has_one_input(&self) -> bool {
        self.input_count() == Some(1)
    }

    /// Whether audio comes through a pipe.
    pub fn reads_a_pipe(&self) -> bool {
        let is_piped = |named: &Named| matches!(named, Named::File(path, _) if is_pipe(path));
        self.microphone().is_some() || self.named.iter().any(is_piped)
    }

    /// A mistyped name must not cost a model's download. JSON reports the input in its own way.
    pub fn check_lone_input(&self) -> Result<()> {
        self.microphone().map(microphone::find).transpose()?;
        let [Named::File(path, _)] = &self.named[..] else { return Ok(()) };
        let is_missing = path != Path::new(STANDARD_STREAM) && path.try_exists().is_ok_and(|exists| !exists);
        let is_json = matches!(self.presentation.formats[..], [Format::Json | Format::Jsonl | Format::Segments]);
        if !is_json {
            refuse_url(path).with_context(|| shown(path))?;
        }
        ensure!(!is_missing || is_json, "{}: no such file", shown(path));
        Ok(())
    }
}

fn named_inputs(args: &TranscribeArgs) -> Result<Vec<Named>> {
    if let Some(word) = args.inputs.first().filter(|word| is_command(word)) {
        bail!(Usage(format!("the command goes before any option: sensevox {} …", shown(word))));
    }
    let audio = args.upstream.audio.iter().map(|path| Named::File(path.clone(), Kind::OneLine));
    let features = args.upstream.features.iter().cloned().map(Named::after_f);
    let positional = args.inputs.iter().cloned().flat_map(Named::positional);
    let OtherInputArgs { mic, manifest, files_from, .. } = &args.other;
    let others = [
        files_from.clone().map(Named::List),
        manifest.clone().map(Named::Manifest),
        mic.clone().map(Named::Microphone),
    ];
    let named: Vec<_> = audio.chain(features).chain(positional).chain(others.into_iter().flatten()).collect();
    if args.known_text.is_some() && matches!(named[..], [Named::Folder(_)] | [_, _, ..]) {
        bail!(Usage("a text is aligned with one recording; name its file".into()));
    }
    if named.is_empty() {
        bail!(Usage("there is nothing to transcribe; name a file, a folder, or - for standard input".into()));
    }
    if named.iter().filter(|named| named.path() == Path::new(STANDARD_STREAM)).count() > 1 {
        bail!(Usage("standard input can be read only once; name - once".into()));
    }
    for list in files_from.iter().chain(manifest).filter(|list| *list != Path::new(STANDARD_STREAM)) {
        list.metadata().with_context(|| format!("cannot read the list {}", shown(list)))?;
    }
    Ok(named)
}
