//! The groups of flags that the help shows under a heading each, and that several commands share.
//! Each also brings the `flags` of the library's settings that belong with it.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use encoding_rs::Encoding;
use sensevox::output::Format;
use sensevox::settings::Group;

use super::flags::{LAST_PLACE, flags};
use super::values::{encoding, voice};
use crate::inputs::shard::Shard;

#[derive(Args)]
#[command(next_help_heading = "Output", args = flags(&[Group::Subtitles]))]
pub struct OutputArgs {
    /// txt, md, html, docx, srt, vtt, ass, lrc, csv, tsv, json, jsonl, segments or rttm; several need --output-dir [default: txt]
    #[arg(long, value_name = "FORMAT,…", value_delimiter = ',', value_hint = ValueHint::Other)]
    pub format: Vec<Format>,
    /// The same as --format srt
    #[arg(long)]
    pub srt: bool,
    /// The same as --format vtt
    #[arg(long)]
    pub vtt: bool,
    /// The same as --format json
    #[arg(long)]
    pub json: bool,
    /// Write to this file, in the format of its extension
    #[arg(short, long, value_name = "FILE", group = "destination")]
    pub output: Option<PathBuf>,
    /// Write a file for each input and format into this folder
    #[arg(long, value_name = "DIR", group = "destination")]
    pub output_dir: Option<PathBuf>,
    /// Keep the outputs that exist, to resume a run
    #[arg(long)]
    pub skip_existing: bool,
}

impl OutputArgs {
    /// In the order given, and perhaps repeated.
    pub fn named_formats(&self) -> Vec<Format> {
        let shorthands = [(self.srt, Format::Srt), (self.vtt, Format::Vtt), (self.json, Format::Json)];
        self.format
            .iter()
            .copied()
            .chain(shorthands.into_iter().filter_map(|(is_on, own)| is_on.then_some(own)))
            .collect()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Recognition")]
#[command(args = flags(&[Group::Recognition, Group::Segments, Group::Speakers, Group::Model, Group::OtherModels]))]
pub struct SpeechArgs {
    /// Phrases to favour, one a line
    #[arg(long, value_name = "FILE", display_order = LAST_PLACE)]
    pub hotwords: Vec<PathBuf>,
    /// Corrections, as lines of `wrong => right`
    #[arg(long, value_name = "FILE", display_order = LAST_PLACE)]
    pub replace: Vec<PathBuf>,
    /// The encoding of the text files that are read, such as windows-1252 [default: UTF-8 or UTF-16]
    #[arg(long, value_name = "NAME", value_parser = encoding, display_order = LAST_PLACE)]
    pub encoding: Option<&'static Encoding>,
    /// Label by name the voice that is heard in a file; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = voice, help_heading = "Speakers", display_order = LAST_PLACE)]
    pub voice: Vec<(String, PathBuf)>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct OtherInputArgs {
    /// Record until Ctrl-C; `sensevox devices` gives the names
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(conflicts_with_all = ["inputs", "audio", "features", "files_from", "manifest", "shard", "skip_existing"])]
    #[arg(conflicts_with_all = ["raw", "raw-format", "track", "split-channels"])]
    pub mic: Option<String>,
    /// With --mic, end after one utterance
    #[arg(long, requires = "mic", conflicts_with_all = ["inputs", "audio", "features", "files_from", "manifest"])]
    pub once: bool,
    /// Add pred_text to the rows of NeMo's JSON lines or Kaldi's wav.scp
    #[arg(long, value_name = "FILE|-", conflicts_with_all = ["start", "end"])]
    pub manifest: Option<PathBuf>,
    /// Take paths, one a line, as they arrive
    #[arg(long, value_name = "FILE|-")]
    pub files_from: Option<PathBuf>,
    /// Do only part I of N, with I from 0
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "As in llama-funasr-sensevoice", args = flags(&[Group::Tokens]))]
pub struct UpstreamArgs {
    /// An input whose text goes on one line
    #[arg(short = 'a', value_name = "FILE")]
    pub audio: Vec<PathBuf>,
    /// An input of stacked filterbank features, or audio as in whisper.cpp
    #[arg(short = 'f', value_name = "FILE")]
    pub features: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Defaults")]
pub struct ConfigArgs {
    /// Take defaults from this file, in place of your sensevox/config.toml
    #[arg(long, value_name = "FILE", global = true, overrides_with = "no_config")]
    pub config: Option<PathBuf>,
    /// Take defaults from no file
    #[arg(long, global = true)]
    pub no_config: bool,
}
