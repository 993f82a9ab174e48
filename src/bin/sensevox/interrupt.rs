//! Signals: the first Ctrl-C, SIGTERM or SIGHUP asks a run to stop and keep its work, and a second one ends it at once.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// How the warning in an unfinished result begins.
pub const CUT_SHORT: &str = "the run was interrupted";

/// The default is never set.
#[derive(Default)]
pub struct Interrupt {
    pub flag: Arc<AtomicBool>,
    exit_status: Arc<AtomicUsize>,
}

/// The outcome of a run that a signal stopped, with its exit status.
#[derive(Debug, thiserror::Error)]
#[error("{CUT_SHORT}")]
pub struct Interrupted(pub u8);

impl Interrupt {
    pub fn on_signals() -> io::Result<Self> {
        let interrupt = Self::default();
        for signal in [SIGINT, SIGTERM] {
            // The handlers run in this order, so only a second signal finds the flag set.
            flag::register_conditional_shutdown(signal, 128 + signal, interrupt.flag.clone())?;
            interrupt.set_on(signal)?;
        }
        // A terminal that closes may send this twice, through the shell and the kernel, so it never ends a run at once.
        #[cfg(unix)]
        if !ignores_hangup() {
            interrupt.set_on(signal_hook::consts::SIGHUP)?;
        }
        Ok(interrupt)
    }

    fn set_on(&self, signal: i32) -> io::Result<()> {
        flag::register_usize(signal, self.exit_status.clone(), 128 + signal as usize)?;
        flag::register(signal, self.flag.clone()).map(drop)
    }

    pub fn is_set(&self) -> bool {
        self.flag.load(SeqCst)
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        if self.is_set() { Err(Interrupted(self.exit_status.load(SeqCst) as u8)) } else { Ok(()) }
    }
}

/// As under `nohup`. Only Linux tells without `unsafe`; elsewhere the sign is that `nohup` takes the terminal away.
#[cfg(unix)]
pub fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let hangup = 1 << (signal_hook::consts::SIGHUP - 1);
    mask.map_or_else(|| !io::IsTerminal::is_terminal(&io::stderr()), |ignored| ignored & hangup != 0)
}

/// A write beyond `ulimit -f` then fails with an error, where it would have killed the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::<AtomicBool>::default()).ok();
}
