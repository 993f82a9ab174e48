//! A scratch folder in which to run the executable, and assertions on what it prints.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::time::Duration;

use crossbeam::channel::{Receiver, unbounded};
use serde_json::Value;
use tempfile::TempDir;

/// What `a.wav` says, from 0.5 s on.
pub const A: &str = "Hello world, please open the kitchen window.";
/// What `b.wav` says.
pub const B: &str = "Good morning, thank you very much.";
pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_sensevox");
/// Only a run that hangs takes this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn checkout(name: &str) -> PathBuf {
    // Built on Linux and run under Wine, the folder lacks a drive.
    std::path::absolute(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

pub fn data(name: &str) -> PathBuf {
    checkout("tests/data").join(name)
}

/// The path in an environment variable, joined with `name`.
pub fn asset(variable: &str, name: &str) -> PathBuf {
    Path::new(&std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"))).join(name)
}

/// Starts with `a.wav`, `b.wav` and `mixed.flac`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (source, name) in [("cases/a.wav", "a.wav"), ("cases/b.wav", "b.wav"), ("clips/mixed.flac", "mixed.flac")] {
            sandbox.copy(data(source), name);
        }
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn cache_speaker_models(&self) {
        for file in ["campplus_cn_en_common.pt", "pyannote-segmentation-3.0.onnx"] {
            self.copy(asset("SENSEVOX_SPEAKER_MODELS", file), format!("models/{file}"));
        }
    }

    pub fn copy(&self, source: impl AsRef<Path>, name: impl AsRef<Path>) {
        self.write(name, fs::read(self.path(source)).unwrap());
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The files below a folder, in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let folder = self.path(folder);
        let entries = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten();
        let name = |path: &Path| path.strip_prefix(&folder).unwrap().to_string_lossy().replace('\\', "/");
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| name(entry.path())).collect()
    }

    /// Any program, with the caches in the sandbox.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        command.env("SENSEVOX_MODELS", self.path("models")).env("SENSEVOX_CACHE", self.path("cache"));
        command.env("XDG_CONFIG_HOME", self.path("config"));
        command.env("HF_HUB_CACHE", self.path("huggingface")).env_remove("HF_TOKEN");
        command
    }

    /// The executable, out of reach of ffmpeg, with the words of `line` as its arguments.
    pub fn bare(&self, line: &str) -> Command {
        let mut command = self.program(EXECUTABLE);
        command.env("PATH", "").args(line.split_whitespace());
        command
    }

    /// As `bare`, with the tiny model on the CPU and the energy segmenter, unless `line` says otherwise.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.bare("");
        command.args(defaults()).args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.command(line).finish()
    }
}

pub fn defaults() -> Vec<String> {
    let model = data("standin-tiny-q8.gguf");
    ["-m", model.to_str().unwrap(), "--backend", "cpu", "--vad", "energy"].map(String::from).into()
}

/// The same command under `ulimit -f`.
#[cfg(unix)]
pub fn with_file_size_limit(command: &Command, blocks: u32) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!(r#"ulimit -f {blocks}; exec "$@""#), "sh"]);
    shell.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

pub trait Launch {
    /// Runs to the end, with nothing on standard input.
    fn finish(&mut self) -> Run {
        self.feed(&[])
    }
    fn feed(&mut self, input: &[u8]) -> Run;
    fn start(&mut self) -> Resident;
}

impl Launch for Command {
    fn feed(&mut self, input: &[u8]) -> Run {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    fn start(&mut self) -> Resident {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (lines_of(child.stdout.take().unwrap()), lines_of(child.stderr.take().unwrap()));
        Resident { stdin: child.stdin.take(), child, stdout, stderr }
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self
    }

    /// Succeeds with just these lines on standard output.
    #[track_caller]
    pub fn prints(self, lines: &[&str]) -> Self {
        assert_eq!(self.stdout.lines().collect::<Vec<_>>(), lines, "{}", self.stderr);
        self.exits(0)
    }

    /// Has a line on standard error that starts with `prefix` and holds `text`.
    #[track_caller]
    pub fn says(self, prefix: &str, text: &str) -> Self {
        let found = self.stderr.lines().any(|line| line.starts_with(prefix) && line.contains(text));
        assert!(found, "no `{prefix} … {text}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) -> Self {
        self.exits(code).says("error:", cause)
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.exits(0).stdout).unwrap()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A run that is talked to while it goes on. It is killed when dropped.
pub struct Resident {
    pub child: Child,
    stdin: Option<ChildStdin>,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

impl Resident {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.stdout.recv_timeout(PATIENCE).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        std::iter::repeat_with(|| self.stderr.recv_timeout(PATIENCE).unwrap()).find(|line| line.contains(text)).unwrap()
    }

    /// Takes a name such as `INT`.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).finish().exits(0);
    }

    /// Sends a signal, and waits for the end with standard input still open.
    #[cfg(unix)]
    pub fn stop(mut self, signal: &str) -> Run {
        let _open = self.stdin.take();
        self.signal(signal);
        self.close()
    }

    /// Closes standard input, and gives what has not been read.
    pub fn close(mut self) -> Run {
        self.stdin = None;
        let rest = |lines: &Receiver<String>| lines.iter().map(|line| line + "\n").collect();
        Run { stdout: rest(&self.stdout), stderr: rest(&self.stderr), code: self.child.wait().unwrap().code() }
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = unbounded();
    std::thread::spawn(move || {
        BufReader::new(stream).lines().map_while(Result::ok).all(|line| sender.send(line).is_ok())
    });
    lines
}

pub fn segments(result: &Value) -> &[Value] {
    result["segments"].as_array().unwrap()
}

pub fn words(result: &Value) -> Vec<&Value> {
    segments(result).iter().flat_map(|segment| segment["words"].as_array().unwrap()).collect()
}

/// The start and end of each cue of a TSV output, in milliseconds.
pub fn cue_times(tsv: &str) -> Vec<(u64, u64)> {
    let rows = tsv.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>());
    rows.map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap())).collect()
}
