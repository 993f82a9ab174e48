//! The requests to stop: Ctrl-C, SIGTERM and SIGHUP.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

pub struct Signals {
    #[cfg(unix)]
    deliberate: (Signal, Signal),
    #[cfg(windows)]
    deliberate: (CtrlBreak, CtrlC),
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        #[cfg(unix)]
        let deliberate = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        #[cfg(windows)]
        let deliberate = (ctrl_break()?, ctrl_c()?);
        Ok(Self { deliberate })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.deliberate.0.recv() => {}
            _ = self.deliberate.1.recv() => {}
        }
    }
}

/// Ends at the first SIGHUP. A terminal that closes may send two, so one never counts as a second signal.
#[cfg(unix)]
pub fn hangup() -> io::Result<impl Future<Output = ()>> {
    let stream = (!crate::interrupt::ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        match stream {
            Some(mut stream) => _ = stream.recv().await,
            None => std::future::pending().await,
        }
    })
}

#[cfg(windows)]
pub fn hangup() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
