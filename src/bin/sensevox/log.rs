//! Standard error: stage lines, warnings and errors, kept clear of the progress bars.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use clap::Args;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use sensevox::Event;

use crate::error::as_flag;

#[derive(Args)]
#[command(next_help_heading = "Log")]
pub struct Verbosity {
    /// Errors only
    #[arg(short, long, global = true, conflicts_with_all = ["verbose", "serial"])]
    pub quiet: bool,
    /// Every segment and GPU submission
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// As -v, with one step at a time: the last line says where a crash was
    #[arg(long, global = true)]
    pub serial: bool,
}

#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    quiet: bool,
    verbose: bool,
    started: Instant,
    /// Hidden unless standard error is a terminal.
    bars: MultiProgress,
    stages_seen: Mutex<HashSet<&'static str>>,
    has_errors: AtomicBool,
}

impl Log {
    pub fn new(verbosity: &Verbosity) -> Self {
        // A bar would hide the last line of a serial run's crash.
        let hidden = verbosity.quiet || verbosity.serial;
        let target = if hidden { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        Self(Arc::new(Shared {
            quiet: verbosity.quiet,
            verbose: verbosity.verbose || verbosity.serial,
            started: Instant::now(),
            bars: MultiProgress::with_draw_target(target),
            stages_seen: Mutex::default(),
            has_errors: false.into(),
        }))
    }

    /// The library turns symphonia's panics on damaged media into warnings, so only `-v` shows their own messages.
    pub fn mute_decoder_panics(&self) {
        let (report, verbose) = (std::panic::take_hook(), self.0.verbose);
        std::panic::set_hook(Box::new(move |panic| {
            if verbose || !panic.location().is_some_and(|place| place.file().contains("symphonia")) {
                report(panic);
            }
        }));
    }

    pub fn event(&self, event: Event) {
        match event {
            Event::Stage { name, line, .. } => {
                // Held while writing, so that no other thread gets a later stage in first.
                let mut seen = self.0.stages_seen.lock().unwrap();
                if seen.insert(name) || self.0.verbose {
                    self.info(line);
                }
            }
            Event::Loading(line) => self.info(line),
            Event::Detail(line) => self.detail(line.worded(as_flag)),
            Event::Note(text) => self.note(text.worded(as_flag)),
            Event::Warning(text) => self.warn(text.worded(as_flag)),
            _ => {}
        }
    }

    pub fn detail(&self, line: impl Display) {
        if self.0.verbose {
            self.write(line);
        }
    }

    pub fn info(&self, line: impl Display) {
        if !self.0.quiet {
            self.write(line);
        }
    }

    pub fn note(&self, text: impl Display) {
        self.info(format_args!("note: {text}"));
    }

    pub fn warn(&self, text: impl Display) {
        self.info(format_args!("warning: {text}"));
    }

    /// Also makes the exit status 1.
    pub fn error(&self, text: impl Display) {
        self.0.has_errors.store(true, Relaxed);
        self.write(format_args!("error: {text}"));
    }

    pub fn has_errors(&self) -> bool {
        self.0.has_errors.load(Relaxed)
    }

    pub fn elapsed_seconds(&self) -> f64 {
        self.0.started.elapsed().as_secs_f64()
    }

    /// A bar that leaves nothing behind when it is dropped.
    pub fn bar(&self, length: u64, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        self.0.bars.add(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// For output that may go to the same terminal as the bars.
    pub fn without_bars<T>(&self, write: impl FnOnce() -> T) -> T {
        if self.0.bars.is_hidden() { write() } else { self.0.bars.suspend(write) }
    }

    /// One write a line, so that lines stay whole beside other processes'. A log that nobody reads stops nothing.
    fn write(&self, line: impl Display) {
        let line: String = line.to_string().split('\n').map(|part| printable(part) + "\n").collect();
        self.without_bars(|| io::stderr().write_all(line.as_bytes())).ok();
    }
}

/// Spells out control characters, which could otherwise steer a terminal or forge a line of the log.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
