//! SubRip. It holds nothing but cues, so its source is written anew, with the counters and blank lines mended.

use anyhow::{Result, bail};

use super::{Cue, Line, Place, lines};

/// Blank lines do not count, since editors add and drop them.
pub(super) fn read(text: &str) -> Result<(String, Vec<Cue>)> {
    let filled = lines(text).map(|line| Line { text: line.text.trim(), ..line }).filter(|line| !line.text.is_empty());
    let filled = Vec::from_iter(filled);
    let is_number = |at: usize| filled[at].text.bytes().all(|byte| byte.is_ascii_digit());
    let is_counter = |at: usize| is_number(at) && filled.get(at + 1).is_some_and(|next| next.times().is_some());
    let mut blocks: Vec<(Line, Vec<&str>)> = Vec::new();
    for (at, line) in filled.iter().enumerate().filter(|&(at, _)| !is_counter(at)) {
        match blocks.last_mut() {
            _ if line.times().is_some() => blocks.push((*line, Vec::new())),
            _ if line.text.contains("->") && (at > 0 && is_number(at - 1) || line.text.starts_with("00:")) => {
                bail!("line {} does not hold a cue's two times", line.number)
            }
            Some((_, written)) => written.push(line.text),
            None => bail!("it has times, but line {} is no part of a cue; give subtitles or plain text", line.number),
        }
    }

    let (mut source, mut cues) = (String::new(), Vec::new());
    for ((line, written), counter) in blocks.into_iter().zip(1..) {
        let (first, written) = (source.len(), written.join("\n"));
        source += &format!("{counter}\n");
        let line = Line { start: source.len(), ..line };
        source += &format!("{}\n{written}\n\n", line.text);
        let [start, end] = line.times().expect("a block opens with them");
        let text = line.end() + 1..line.end() + 1 + written.len();
        cues.push(Cue::new(line, Place { whole: first..source.len(), start, end: Some(end), text, name: None }));
    }
    Ok((source, cues))
}
