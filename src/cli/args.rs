//! The flags as they are typed. `settings` and `setup` resolve them.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

#[cfg(feature = "serve")]
use axum::http::HeaderValue;
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use sensevox::hub::Hub;
use sensevox::output::{Format, Style};
use sensevox::{Options, RawFormat};

use super::shard::Shard;
use super::values::{beam_size, count, rate, sample_rate, seconds, speaker_count, threads, time, voice};
use crate::log::Verbosity;
#[cfg(feature = "serve")]
use crate::serve::Limits;

const EXAMPLES: &str = "\
Examples:
  sensevox talk.mp3                                     print the text
  sensevox film.mkv -l ja -o film.srt                   write Japanese subtitles
  sensevox calls/ --output-dir out --skip-existing      transcribe a folder, or resume that
  arecord -f S16_LE -r 16000 | sensevox -               follow a microphone
  sensevox --files-from - --format jsonl                answer paths as they arrive

Exit status: 0 for success, 1 if an input or the run failed, 2 for wrong usage, 130 after Ctrl-C.";

/// Speech to text with SenseVoice, Whisper and wav2vec2, on any GPU or the CPU
#[derive(Parser)]
#[command(name = "sensevox", version, after_help = EXAMPLES, max_term_width = 120)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
#[command(args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub transcribe: TranscribeArgs,
    #[command(flatten)]
    pub verbosity: Verbosity,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write saved JSON in another format, without a model
    Convert(ConvertArgs),
    /// List the GPUs and the CPU, with their kernels
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List, download and remove models
    Models {
        #[command(subcommand)]
        action: Option<ModelsAction>,
    },
    /// Test this machine and a model, and print a report for a bug tracker
    Check(CheckArgs),
    /// Time the model on generated audio
    Bench(BenchArgs),
    /// Measure the errors of words, characters or speakers against references
    Eval(EvalArgs),
    /// Serve OpenAI's transcription API, live audio and a page
    #[cfg(feature = "serve")]
    Serve(ServeArgs),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, as roff
    Man {
        /// Write it into this folder instead, with a page for each command
        folder: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum ModelsAction {
    /// Show the catalogue and what is cached (the default)
    List,
    /// Download or repair models, and print where they are
    Pull {
        /// Names from the catalogue, or hf:OWNER/NAME
        #[arg(required = true)]
        names: Vec<String>,
        /// Where to download from
        #[arg(long, default_value = "huggingface")]
        hub: HubName,
    },
    /// Delete models from the cache
    #[command(alias = "rm")]
    Remove {
        /// Names from `sensevox models`
        #[arg(required = true)]
        names: Vec<String>,
    },
}

#[derive(Args)]
pub struct TranscribeArgs {
    /// Audio or video files, folders, or - for standard input
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub speech: SpeechArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
}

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

#[derive(Args)]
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

#[derive(Args)]
pub struct ConvertArgs {
    /// JSON or JSON lines from sensevox, Whisper or whisper.cpp; - is standard input
    #[arg(value_name = "JSON", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Corrections, as lines of `wrong => right`
    #[arg(long, value_name = "FILE")]
    pub replace: Vec<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub model: ModelArgs,
}

#[derive(Args)]
pub struct BenchArgs {
    /// The length of each segment
    #[arg(long, value_name = "S", default_value_t = 5.0, value_parser = seconds)]
    pub seconds: f64,
    /// How many different segments to run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count)]
    pub batch: usize,
    /// The tokens that Whisper decodes for each segment [default: 100 for 30 s]
    #[arg(long, value_name = "N", value_parser = count)]
    pub tokens: Option<usize>,
    /// How many runs to time [default: at least 3, for at least a second]
    #[arg(long, value_name = "N", value_parser = count)]
    pub runs: Option<usize>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub model: ModelArgs,
}

#[derive(Args)]
pub struct EvalArgs {
    /// Audio files or folders [default: the folder of the references]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// A line for each recording: its name or path, a tab, and what is said
    #[arg(long, alias = "refs", value_name = "TSV", required_unless_present = "rttm")]
    pub references: Option<PathBuf>,
    /// Score the speakers instead, against the RTTM file of each recording's name in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["references", "normalize"])]
    pub rttm: Option<PathBuf>,
    /// Score these results and load no model: our JSON lines, or a table like the references
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rttm", "inputs"])]
    pub hypotheses: Option<PathBuf>,
    /// Show the ten recordings with the most errors, word under word
    #[arg(long, conflicts_with_all = ["rttm", "json"])]
    pub diff: bool,
    /// Also disregard how numbers, spellings and contractions are written, by Whisper's rules
    #[arg(long, value_name = "LANGUAGE", value_parser = ["english"])]
    pub normalize: Option<String>,
    /// Print JSON, with each recording's text and errors
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub speech: SpeechArgs,
    #[command(flatten)]
    pub model: ModelArgs,
}

#[cfg(feature = "serve")]
#[derive(Args)]
pub struct ServeArgs {
    /// The address to listen on; 0.0.0.0 is every interface
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub host: String,
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 8040)]
    pub port: u16,
    /// Require this key on every route but /health and the page
    #[arg(long, value_name = "KEY", env = "SENSEVOX_API_KEY", hide_env_values = true)]
    pub api_key: Option<String>,
    /// Sites whose pages may call the server, as https://example.org, or * for any
    #[arg(long, value_name = "ORIGIN,…", value_delimiter = ',', value_parser = super::values::origin)]
    pub allow_origin: Vec<HeaderValue>,
    /// The least live audio between two partial results; 0 turns them off
    #[arg(long, value_name = "MS", default_value_t = 400)]
    pub partial_ms: u32,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub speech: SpeechArgs,
    #[command(flatten)]
    pub model: ModelArgs,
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
