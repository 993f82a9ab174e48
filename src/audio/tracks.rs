//! Chooses among a file's audio tracks.

use anyhow::{Result, bail};

use super::notices::Notices;
use crate::error::{mention, message};

/// Returns the index to read, with a note if the user may not know of the others.
pub(super) fn choose(count: usize, wanted: Option<usize>, notices: &mut Notices) -> Result<usize> {
    match (count, wanted) {
        (0, _) => bail!("there is no audio track"),
        (1, Some(index @ 1..)) => bail!("there is no audio track {index}: the only one is track 0"),
        (_, Some(index)) if index >= count => {
            bail!("there is no audio track {index}: the tracks are 0 to {}", count - 1)
        }
        (2.., None) => notices.note(message![
            format!("reading track 0 of {count} audio tracks; "),
            mention("track"),
            " chooses another"
        ]),
        _ => {}
    }
    Ok(wanted.unwrap_or(0))
}
