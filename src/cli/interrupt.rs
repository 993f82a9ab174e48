//! Signals: the first Ctrl-C or SIGTERM asks a run to stop and keep its work, and a second one ends it at once.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{fmt, io};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// The default is never set.
#[derive(Default)]
pub struct Interrupt {
    pub flag: Arc<AtomicBool>,
    exit_status: Arc<AtomicUsize>,
}

/// The outcome of a run that a signal stopped, with its exit status.
#[derive(Debug)]
pub struct Interrupted(pub u8);

impl Interrupt {
    pub fn on_signals() -> io::Result<Self> {
        let interrupt = Self::default();
        for signal in [SIGINT, SIGTERM] {
            // The handlers run in this order, so only a second signal finds the flag set.
            flag::register_conditional_shutdown(signal, 128 + signal, interrupt.flag.clone())?;
            flag::register_usize(signal, interrupt.exit_status.clone(), 128 + signal as usize)?;
            flag::register(signal, interrupt.flag.clone())?;
        }
        Ok(interrupt)
    }

    pub fn is_set(&self) -> bool {
        self.flag.load(SeqCst)
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        if self.is_set() { Err(Interrupted(self.exit_status.load(SeqCst) as u8)) } else { Ok(()) }
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the run was interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// A write beyond `ulimit -f` then fails with an error, where it would have killed the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::<AtomicBool>::default()).ok();
}
