//! Lets many inputs in one file of JSON lines survive a kill. Each row also goes to a `journal` as soon as it is
//! finished, and `--skip-existing` takes it from the `done` rows if its `stamp` shows that it still holds.

mod done;
mod journal;
mod stamp;

pub use done::{DoneRows, EarlierRow};
pub use journal::Journal;
pub use stamp::Stamp;

use sha2::{Digest as _, Sha256};

/// Short, since a run keeps a few for each of its rows.
type Digest = [u8; 12];

fn digest(bytes: impl AsRef<[u8]>) -> Digest {
    Sha256::digest(bytes)[..size_of::<Digest>()].try_into().expect("SHA-256 is longer")
}
