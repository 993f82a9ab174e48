//! The output flags, checked and resolved once: where results go, in which formats and in what style.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use sensevox::Input;
use sensevox::output::{Breach, CueReport, Format, Style, SubtitleFile};
use sensevox::settings::Setting;

use crate::args::OutputArgs;
use crate::error::Usage;
use crate::files::STANDARD_STREAM;
use crate::files::atomic::cannot_write;
use crate::log::{Log, printable, shown};

const STANDARD_OUTPUT: [&str; 4] = [STANDARD_STREAM, "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];
/// Extensions by which other programs would expect what we do not write: documents, data, subtitles, pictures, archives.
const OTHER_FORMATS: &str = "doc dot epub key odp ods odt pages pdf ppt pptx ps rtf tex xls xlsx xps \
    arrow db htm js markdown mht ndjson npy npz numbers parquet pkl sqlite toml xhtml xml yaml yml \
    cap ctm dfxp eaf edl fcpxml idx itt mcc sami sbv scc smi ssa stl stm sub sup textgrid trs ttml usf webvtt \
    bmp gif jpeg jpg png svg tif tiff webp 7z br bz2 gz lz4 rar tar tgz xz zip zst";

pub struct Presentation {
    pub destination: Destination,
    /// Exactly one, unless the destination is a folder.
    pub formats: Vec<Format>,
    pub style: Style,
}

pub enum Destination {
    Stdout,
    /// A pipe, a device or a descriptor that the shell opened, none of which may be replaced.
    Stream(PathBuf),
    File(PathBuf),
    Folder(PathBuf),
}

impl Presentation {
    pub fn new(args: &OutputArgs, style: &Style, log: &Log) -> Result<Self> {
        let destination = match (&args.output, &args.output_dir) {
            (Some(file), _) if file.is_dir() || file.to_string_lossy().ends_with(path::is_separator) => {
                bail!(Usage(format!("{} is a folder; name it with --output-dir", shown(file))))
            }
            (Some(file), _) if STANDARD_OUTPUT.iter().any(|name| file == Path::new(name)) => Destination::Stdout,
            (Some(file), _) if is_stream(file) => Destination::Stream(file.clone()),
            (Some(file), _) => Destination::File(file.clone()),
            (_, Some(folder)) => Destination::Folder(folder.clone()),
            _ if args.skip_existing => bail!(Usage("--skip-existing needs --output or --output-dir".into())),
            _ => Destination::Stdout,
        };
        let formats = formats(args, style.original.as_ref().map_or(Format::Txt, SubtitleFile::format), log)?;
        if formats == [Format::Docx] && matches!(destination, Destination::Stdout) && io::stdout().is_terminal() {
            bail!(Usage("docx is not text, so it cannot be shown here; add -o FILE.docx".into()));
        }
        if style.highlight_words
            && !formats.iter().any(|format| matches!(format, Format::Srt | Format::Vtt | Format::Ass))
        {
            log.warn("--highlight-words changes only srt, vtt and ass");
        }
        Ok(Self { destination, formats, style: style.clone() })
    }

    /// Whether the outputs of several inputs, end to end, are one of the same format.
    pub fn can_join(format: Format) -> bool {
        matches!(format, Format::Txt | Format::Jsonl | Format::Rttm | Format::Segments)
    }

    /// Counts the cues that break each limit. All formats have the same cues, so only the first that has any reports.
    pub fn report(&self, CueReport { cues, breaches, .. }: &CueReport, format: Format, name: &str, log: &Log) {
        if breaches.is_empty() || self.formats.iter().find(|own| own.has_cues()) != Some(&format) {
            return;
        }
        let flag = |limit| Setting::of_field(limit).map_or(limit, |setting| &setting.flag);
        let mut counts = BTreeMap::<_, usize>::new();
        breaches.iter().for_each(|breach| *counts.entry(flag(breach.limit)).or_default() += 1);
        let counts = Vec::from_iter(counts.iter().map(|(flag, count)| format!("{count} for --{flag}")));
        log.warn(format_args!("{name}: of {cues} cues, some break a limit: {}; -v lists them", counts.join(", ")));
        for Breach { limit, value, start, text, .. } in breaches {
            let value = (value * 100.0).round() / 100.0;
            log.detail(format_args!("the cue at {start:.3} s has {value} for --{}: {}", flag(limit), printable(text)));
        }
    }

    /// With the way from the output to the recording. Standard output is taken to be saved in the working folder.
    pub fn style_for(&self, recording: &Path, output: Option<&Path>) -> Style {
        let mut style = self.style.clone();
        if self.formats.contains(&Format::Html) {
            let real = |path: &Path| path.canonicalize().or_else(|_| path::absolute(path)).ok();
            let folder = |file: &Path| real(Path::new(".").join(file).parent()?);
            let places = folder(recording).zip(folder(output.unwrap_or(Path::new("page"))));
            let way = places
                .and_then(|(target, page)| Some(pathdiff::diff_paths(target, page)?.join(recording.file_name()?)));
            style.recording = way.map(|way| way.to_string_lossy().replace(path::MAIN_SEPARATOR, "/"));
        }
        style
    }
}

impl Destination {
    /// Standard output, unless it is another stream.
    pub fn stream(&self) -> Result<Box<dyn Write>> {
        let Self::Stream(path) = self else { return Ok(Box::new(io::stdout())) };
        Ok(Box::new(File::options().append(true).open(path).with_context(|| cannot_write(path))?))
    }
}

fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
    is_descriptor || path.exists() && !path.is_file()
}

fn formats(args: &OutputArgs, usual: Format, log: &Log) -> Result<Vec<Format>> {
    let mut formats = Vec::new();
    for format in args.named_formats() {
        if !formats.contains(&format) {
            formats.push(format);
        }
    }
    if formats.len() > 1 && args.output_dir.is_none() {
        bail!(Usage("several formats need --output-dir".into()));
    }
    if formats.is_empty() {
        formats.push(args.output.as_deref().map_or(Ok(usual), |path| format_by_name(path, usual, log))?);
    }
    Ok(formats)
}

fn format_by_name(path: &Path, usual: Format, log: &Log) -> Result<Format> {
    let Some(extension) = path.extension().map(|extension| extension.to_string_lossy()) else { return Ok(usual) };
    let is_other_format = OTHER_FORMATS.split(' ').any(|other| extension.eq_ignore_ascii_case(other));
    match extension.parse() {
        Ok(format) => Ok(format),
        // A recording that exists is refused as such, whatever the format.
        Err(_) if path.is_file() && Input::is_media(path) => Ok(Format::Txt),
        Err(cause) if is_other_format || Input::is_media(&Path::new("name").with_extension(&*extension)) => {
            bail!(Usage(format!(
                "{} cannot be written: {cause}; choose one by its extension, or with --format",
                shown(path)
            )))
        }
        Err(_) => {
            log.warn(format_args!(
                ".{extension} is not one of the formats, so {} is written",
                if usual == Format::Txt { "plain text" } else { usual.extension() }
            ));
            Ok(usual)
        }
    }
}
