//! The groups of flags that the help shows under a heading each, and that several commands share.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use sensevox::hub::Hub;
use sensevox::output::{Format, Style};
use sensevox::{Options, RawFormat};

use crate::cli::shard::Shard;
use crate::cli::values::{beam_size, count, rate, sample_rate, seconds, speaker_count, threads, time, voice};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// txt, md, html, srt, vtt, ass, lrc, tsv, json, jsonl, segments or rttm; several need --output-dir [default: txt]
    #[arg(long, value_name = "FORMAT,…", value_delimiter = ',', value_hint = ValueHint::Other)]
    pub format: Vec<Format>,
    /// The same as --format srt
    #[arg(long)]
    pub srt: bool,
    /// Write to this file, in the format of its extension
    #[arg(short, long, value_name = "FILE", group = "destination")]
    pub output: Option<PathBuf>,
    /// Write a file for each input and format into this folder
    #[arg(long, value_name = "DIR", group = "destination")]
    pub output_dir: Option<PathBuf>,
    /// Keep the outputs that exist, to resume a run
    #[arg(long, requires = "destination")]
    pub skip_existing: bool,
    /// Columns in a subtitle line; CJK counts two
    #[arg(long, value_name = "N", default_value_t = Style::default().max_line_width, value_parser = count)]
    pub max_line_width: usize,
    /// Lines in a subtitle
    #[arg(long, value_name = "N", default_value_t = Style::default().max_lines, value_parser = count)]
    pub max_lines: usize,
    /// The longest that a subtitle is shown
    #[arg(long, value_name = "S", default_value_t = Style::default().max_cue_seconds, value_parser = seconds)]
    pub max_cue_seconds: f64,
    /// Show a subtitle longer if it has more characters a second
    #[arg(long, value_name = "N", value_parser = rate)]
    pub max_cps: Option<f64>,
    /// Mark each word as it is spoken, in srt, vtt and ass
    #[arg(long)]
    pub highlight_words: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Recognition")]
pub struct SpeechArgs {
    /// A code such as en, zh or de; or several to choose from [default: auto]
    #[arg(short, long, value_name = "CODE,…", value_delimiter = ',')]
    pub language: Vec<String>,
    /// Write English, whatever is spoken (Whisper)
    #[arg(long)]
    pub translate: bool,
    /// Text taken as spoken before, for its spellings and style (Whisper)
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Hypotheses to keep, up to 8; 1 is greedy (Whisper)
    #[arg(long, value_name = "N", default_value_t = Options::default().beam_size, value_parser = beam_size)]
    pub beam_size: usize,
    /// Write Chinese as simplified or traditional
    #[arg(long, value_name = "SCRIPT", hide_possible_values = true)]
    pub chinese: Option<ScriptName>,
    /// A phrase to favour; may be repeated
    #[arg(long, value_name = "PHRASE")]
    pub hotword: Vec<String>,
    /// Phrases to favour, one a line; `phrase :2.5` gives one a weight
    #[arg(long, value_name = "FILE")]
    pub hotwords: Vec<PathBuf>,
    /// Corrections, as lines of `wrong => right`
    #[arg(long, value_name = "FILE")]
    pub replace: Vec<PathBuf>,
    /// Spoken form: no punctuation, capitals or digits
    #[arg(long)]
    pub no_itn: bool,
    /// Skip feature normalisation, as llama-funasr-sensevoice does
    #[arg(long)]
    pub no_cmvn: bool,
    /// What finds speech: fsmn (the default), energy, none or a file
    #[arg(long, value_name = "MODE|PATH")]
    pub vad: Option<PathBuf>,
    /// The longest segment; 0 means 60000
    #[arg(long, value_name = "MS", default_value_t = Options::default().max_segment_ms)]
    pub vad_maxseg: u32,
    /// The silence that ends a segment
    #[arg(long, value_name = "MS", default_value_t = Options::default().silence_ms)]
    pub vad_silence: u32,
    #[command(flatten)]
    pub speakers: SpeakerArgs,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Speakers")]
pub struct SpeakerArgs {
    /// Label the speakers, and find their number
    #[arg(long)]
    pub diarize: bool,
    /// Label this many speakers
    #[arg(long, value_name = "N|MIN-MAX", value_parser = speaker_count)]
    pub speakers: Option<RangeInclusive<usize>>,
    /// Label by name the voice that is heard in a file; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = voice)]
    pub voice: Vec<(String, PathBuf)>,
    /// What tells voices apart [default: campplus]
    #[arg(long, value_name = "NAME|PATH")]
    pub speaker_model: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct SourceArgs {
    /// Begin here: seconds, MM:SS or HH:MM:SS.mmm
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub start: Option<f64>,
    /// Stop here
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub end: Option<f64>,
    /// The audio track, from 0
    #[arg(long, value_name = "N")]
    pub track: Option<usize>,
    /// Transcribe each channel by itself
    #[arg(long)]
    pub split_channels: bool,
    /// Read headerless mono audio at this rate, in hertz
    #[arg(long, value_name = "RATE", value_parser = sample_rate)]
    pub raw: Option<u32>,
    /// s16le, f32le, mulaw, alaw or g722 [default: by extension, or s16le]
    #[arg(long, value_name = "FORMAT", value_hint = ValueHint::Other)]
    pub raw_format: Option<RawFormat>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct OtherInputArgs {
    /// Record until Ctrl-C; `sensevox devices` gives the names
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(conflicts_with_all = ["inputs", "audio", "features", "files_from", "manifest", "shard", "skip_existing"])]
    #[arg(conflicts_with_all = ["raw", "raw_format", "track", "split_channels"])]
    pub mic: Option<String>,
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

#[derive(Args)]
#[command(next_help_heading = "Model and hardware")]
pub struct ModelArgs {
    /// A name from `sensevox models`, hf:OWNER/NAME, a file or a folder [default: sensevoice]
    #[arg(short, long, value_name = "NAME|PATH")]
    pub model: Option<PathBuf>,
    /// Download from huggingface or modelscope
    #[arg(long, default_value = "huggingface", hide_possible_values = true)]
    pub hub: HubName,
    /// q8, or none for the file's own precision [default: q8 for Whisper]
    #[arg(long, value_name = "TYPE", hide_possible_values = true)]
    pub quantize: Option<QuantizationName>,
    /// auto, cpu or vulkan
    #[arg(long, default_value = "auto", hide_possible_values = true)]
    pub backend: BackendName,
    /// GPUs by their numbers in `sensevox devices`
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    pub device: Vec<usize>,
    /// Vulkan kernels: auto, portable, dot or coopmat
    #[arg(long, value_name = "TIER", default_value = "auto", hide_possible_values = true)]
    pub kernels: KernelsName,
    /// CPU kernels, from `sensevox devices` [default: the fastest]
    #[arg(long, value_name = "SET", value_parser = sensevox::cpu_kernels(), hide_possible_values = true)]
    pub cpu_kernels: Option<String>,
    /// CPU threads [default: all that the process may use]
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "As in llama-funasr-sensevoice")]
pub struct UpstreamArgs {
    /// An input whose text goes on one line
    #[arg(short = 'a', value_name = "FILE")]
    pub audio: Vec<PathBuf>,
    /// An input of stacked filterbank features, or audio as in whisper.cpp
    #[arg(short = 'f', value_name = "FILE")]
    pub features: Vec<PathBuf>,
    /// Keep the model's <|…|> tags in the text
    #[arg(long)]
    pub keep_tags: bool,
    /// Print token ids in place of text
    #[arg(long)]
    pub ids: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum HubName {
    Huggingface,
    Modelscope,
}

impl From<HubName> for Hub {
    fn from(name: HubName) -> Self {
        match name {
            HubName::Huggingface => Self::HuggingFace,
            HubName::Modelscope => Self::ModelScope,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum BackendName {
    Auto,
    Cpu,
    Vulkan,
    #[value(hide = true)]
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KernelsName {
    Auto,
    Portable,
    Dot,
    Coopmat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum QuantizationName {
    None,
    Q8,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ScriptName {
    Simplified,
    Traditional,
}
