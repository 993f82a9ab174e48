//! Follows 16 kHz mono samples on standard input, and shows the text while it is being spoken.
//!
//!     arecord -f S16_LE -r 16000 -t raw | cargo run --release --example live -- MODEL

use std::io::{Read, stdin};

use anyhow::{Context, Result};
use sensevox::{Config, Opener, Options, RawFormat, Update};

const HALF_SECOND_BYTES: u64 = 16_000;

fn main() -> Result<()> {
    let model = std::env::args().nth(1).context("usage: live MODEL")?;
    let mut live = Opener::new().model(model).open(&Config::default(), &Options::default())?.live(16_000)?;
    let print = |update| {
        if let Update::Segment(segment) = update {
            println!("{:7.2} {}", segment.start, segment.text);
        }
    };

    let mut bytes = Vec::new();
    while stdin().take(HALF_SECOND_BYTES).read_to_end(&mut bytes)? > 0 {
        live.push(&RawFormat::S16le.decode(&bytes).context("the samples cannot be decoded")?, print)?;
        if let Some(so_far) = live.partial()? {
            eprintln!("      … {}", so_far.text);
        }
        bytes.clear();
    }
    Ok(live.commit(print)?)
}
