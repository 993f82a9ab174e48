//! The commands, with the flags that only one of them has.

use std::path::PathBuf;

#[cfg(feature = "serve")]
use axum::http::HeaderValue;
use clap::{Arg, Args, Parser, Subcommand};
use encoding_rs::Encoding;
use sensevox::settings::{Group, Setting};

use super::flags::{flag, flags};
use super::groups::{ConfigArgs, OtherInputArgs, OutputArgs, SpeechArgs, UpstreamArgs};
use super::values::{count, encoding, renaming, seconds};
use crate::log::Verbosity;
#[cfg(feature = "serve")]
use crate::serve::Limits;

const EXAMPLES: &str = "\
Examples:
  sensevox talk.mp3                                     print the text
  sensevox transcribe film.mkv -l ja -o film.srt        write Japanese subtitles
  sensevox calls/ --output-dir out --skip-existing      transcribe a folder, or resume that
  sensevox --mic -o notes.md                            dictate until Ctrl-C

Exit status: 0 for success, 1 if an input or the run failed, 2 for wrong usage, 130 after Ctrl-C.";

/// Speech to text with SenseVoice, Parakeet, Whisper and wav2vec2, on any GPU or the CPU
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
    pub config: ConfigArgs,
    #[command(flatten)]
    pub verbosity: Verbosity,
    /// What `--backend cuda` becomes, with `--backend vulkan`
    #[arg(long, global = true, hide = true)]
    pub only_nvidia: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Time the lines of a known text, or retime subtitles
    Align(AlignArgs),
    /// Write saved JSON or subtitles in another format, without a model
    Convert(ConvertArgs),
    /// List the GPUs and the CPU, with their kernels, and the microphones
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
    #[command(args = ["hub", "quantize"].into_iter().filter_map(Setting::of_field).map(flag))]
    Pull {
        /// Names from the catalogue, or hf:OWNER/NAME
        #[arg(required = true)]
        names: Vec<String>,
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
#[command(args = flags(&[Group::Input]))]
pub struct TranscribeArgs {
    /// Audio or video files, folders, or - for standard input
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub speech: SpeechArgs,
    #[command(flatten)]
    pub other: OtherInputArgs,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
    #[arg(skip)]
    pub known_text: Option<PathBuf>,
}

#[derive(Args)]
#[command(args = flags(&[Group::Input]), mut_args(hide_unless_aligning))]
pub struct AlignArgs {
    /// An audio or video file, or - for standard input
    pub audio: PathBuf,
    /// What is said in it: plain text with a segment on each line, or subtitles, which are written again in their format
    pub text: PathBuf,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub speech: SpeechArgs,
}

/// These flags shape the model's own text, which `align` never writes.
fn hide_unless_aligning(flag: Arg) -> Arg {
    let is_idle = ["chinese", "hotword", "hotwords", "replace", "split-channels"].contains(&flag.get_id().as_str());
    if is_idle { flag.hide(true) } else { flag }
}

impl From<AlignArgs> for TranscribeArgs {
    fn from(AlignArgs { audio, text, output, speech }: AlignArgs) -> Self {
        let (other, upstream) = Default::default();
        Self { inputs: vec![audio], output, speech, other, upstream, known_text: Some(text) }
    }
}

#[derive(Args)]
pub struct ConvertArgs {
    /// SRT, WebVTT, ASS or LRC, or JSON from sensevox, Whisper or whisper.cpp; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Corrections, as lines of `wrong => right`
    #[arg(long, value_name = "FILE")]
    pub replace: Vec<PathBuf>,
    /// Give a speaker another name; may be repeated, and speakers of one name are merged
    #[arg(long, value_name = "OLD=NEW", value_parser = renaming)]
    pub rename: Vec<(String, String)>,
    /// The encoding of the text files that are read, such as windows-1252 [default: UTF-8 or UTF-16]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args)]
#[command(args = flags(&[Group::Model]))]
pub struct CheckArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(args = flags(&[Group::Model]))]
pub struct BenchArgs {
    /// The length of each segment
    #[arg(long, value_name = "S", default_value_t = 5.0, value_parser = seconds)]
    pub seconds: f64,
    /// How many different segments to run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count)]
    pub batch: usize,
    /// The tokens that Whisper or Parakeet decodes for each segment [default: 100 for 30 s]
    #[arg(long, value_name = "N", value_parser = count)]
    pub tokens: Option<usize>,
    /// How many runs to time [default: at least 3, for at least a second]
    #[arg(long, value_name = "N", value_parser = count)]
    pub runs: Option<usize>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct EvalArgs {
    /// Audio files or folders [default: the folder of the references]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// A line for each recording: its name or path, a tab, and what is said; repeat it for a row for each set
    #[arg(long, alias = "refs", value_name = "TSV", required_unless_present_any = ["rttm", "hypotheses"])]
    pub references: Vec<PathBuf>,
    /// Score the speakers instead, against the RTTM file of each recording's name in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["references", "normalize"])]
    pub rttm: Option<PathBuf>,
    /// Score these results and load no model: our JSON lines, the output of --manifest, or a table like the references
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
    /// Also serve Home Assistant's Wyoming protocol on this port of --host; it has no key
    #[arg(long, value_name = "PORT")]
    pub wyoming: Option<u16>,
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
}
