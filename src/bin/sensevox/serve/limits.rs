//! What the server accepts at most.

use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, value_parser};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The largest upload, in MiB
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count())]
    pub max_upload_mb: usize,
    /// The longest audio in an upload, or in one live turn
    #[arg(long, value_name = "S", default_value_t = 14_400, value_parser = value_parser!(u32).range(1..))]
    pub max_audio_seconds: u32,
    /// Uploads accepted and not yet answered
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count())]
    pub max_queue: usize,
    /// Open connections, WebSockets included
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = count())]
    pub max_connections: usize,
    /// How long a client may keep the server waiting
    #[arg(long, value_name = "S", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    pub idle_seconds: u32,
}

impl Limits {
    pub fn upload_bytes(&self) -> usize {
        self.max_upload_mb.saturating_mul(1 << 20)
    }

    pub fn idle(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.into())
    }
}

fn count() -> RangedU64ValueParser<usize> {
    (1..=1_000_000).into()
}
