//! `--mic`: records a sound input as a pipe of samples, which ends at Ctrl-C.
//!
//! Linux and the BSDs speak PulseAudio's protocol, which needs no library there. Windows and macOS use their own APIs.

#[cfg_attr(any(windows, target_os = "macos"), path = "native.rs")]
#[cfg_attr(not(any(windows, target_os = "macos")), path = "pulse.rs")]
mod host;
mod once;
mod preview;

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::Scope;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
pub use host::list;
pub use once::Utterance;
use sensevox::{Input, RawFormat, Transcriber};

use crate::log::{Log, printable};

/// A device that gives nothing for this long has gone.
const STALL: Duration = Duration::from_secs(5);

pub struct Microphone {
    pub name: String,
    pub description: String,
    pub is_default: bool,
}

/// By its name, by a part of its name or description, or the default for none.
pub fn find(wanted: &str) -> Result<Microphone> {
    let mut all = list()?;
    let is_named = |own: &Microphone| if wanted.is_empty() { own.is_default } else { own.name == wanted };
    if let Some(exact) = all.iter().position(is_named) {
        return Ok(all.swap_remove(exact));
    }
    ensure!(!all.is_empty(), "this machine has no sound input");
    let has_part = |text: &String| text.to_lowercase().contains(&wanted.to_lowercase());
    all.retain(|own| has_part(&own.name) || has_part(&own.description));
    let (wanted, names) = (printable(wanted), Vec::from_iter(all.iter().map(|own| printable(&own.name))));
    match all.len() {
        0 => bail!("no sound input is called \"{wanted}\"; `sensevox devices` lists them"),
        1 => Ok(all.remove(0)),
        _ => bail!("name one sound input with --mic=NAME: {}", names.join(", ")),
    }
}

/// Records until `stop` is set or the input is dropped. Meanwhile a terminal shows the open segment.
pub fn record<'scope>(
    scope: &'scope Scope<'scope, '_>,
    wanted: &str,
    transcriber: &'scope Transcriber,
    stop: &'scope AtomicBool,
    log: &'scope Log,
) -> Result<Input> {
    let (microphone, (reader, mut writer), (opened, opening)) = (find(wanted)?, io::pipe()?, bounded(1));
    let (copies, copied) = unbounded();
    // Some systems keep a stream to the thread that opened it.
    scope.spawn(move || {
        let (sender, blocks) = unbounded();
        let (stream, rate) = match host::open(&microphone.name, sender) {
            Ok(open) => open,
            Err(cause) => return drop(opened.send(Err(cause))),
        };
        log.info(format_args!("listening to {}; press Ctrl-C to finish", printable(&microphone.description)));
        opened.send(Ok(rate)).ok();
        forward(stream, &blocks, &mut writer, &copies, stop, log).ok();
    });
    let rate = opening.recv()?.context("cannot record")?;
    let words = log.bar(0, "{msg}");
    if !words.is_hidden() {
        scope.spawn(move || preview::show(transcriber, rate, &copied, &words));
    }
    Ok(Input::reader(reader).raw(rate).raw_format(RawFormat::F32le))
}

/// The blocks queue up while the model is behind, so none is lost. A device that fails ends the audio as a stop does.
fn forward(
    stream: impl Sized,
    blocks: &Receiver<Vec<f32>>,
    pipe: &mut impl Write,
    copies: &Sender<Vec<f32>>,
    stop: &AtomicBool,
    log: &Log,
) -> io::Result<()> {
    let mut has_sound = false;
    let mut send = |block: &[f32]| {
        has_sound |= block.iter().any(|&sample| sample != 0.0);
        pipe.write_all(&Vec::from_iter(block.iter().flat_map(|sample| sample.to_le_bytes())))
    };
    while !stop.load(SeqCst) {
        let Ok(block) = blocks.recv_timeout(STALL) else {
            log.error("the sound input has stopped; the text ends here");
            break;
        };
        send(&block)?;
        copies.send(block).ok();
    }
    drop(stream);
    blocks.try_iter().take(blocks.len()).try_for_each(|block| send(&block))?;
    if !has_sound {
        log.warn("the sound input gave only silence; see whether it is muted, and whether this program may use it");
    }
    Ok(())
}
