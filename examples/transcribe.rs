//! Loads a model once and transcribes files on several threads.
//!
//!     cargo run --release --example transcribe -- MODEL FILE...
//!
//! MODEL is a name, such as `sensevoice`, or a path.

use anyhow::{Context, Result};
use sensevox::{Config, Input, Opener, Options};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let model = arguments.next().context("usage: transcribe MODEL FILE...")?;
    let transcriber = &Opener::new().model(model).open(&Config::default(), &Options::default())?;

    std::thread::scope(|scope| {
        let start = |file: String| (file.clone(), scope.spawn(move || transcriber.transcribe(Input::path(file))));
        for (file, thread) in arguments.map(start).collect::<Vec<_>>() {
            let transcript = thread.join().expect("the thread does not panic").with_context(|| file.clone())?;
            for segment in transcript.segments {
                println!("{file} {:7.2} {:7.2} {}", segment.start, segment.end, segment.text);
            }
        }
        Ok(())
    })
}
