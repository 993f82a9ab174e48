//! Divides any list of inputs among workers that never talk to each other.

use std::path::Path;
use std::str::FromStr;

use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Goes by the name alone, so that an input keeps its shard when the list is reordered, grows or shrinks.
    pub fn includes(self, name: &Path) -> bool {
        let mut hash = Sha256::new();
        name.iter().for_each(|part| hash.update([part.as_encoded_bytes(), b"/"].concat()));
        let number = hash.finalize().iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte));
        number % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse =
            |(index, count): (&str, &str)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? });
        let shard = text.split_once('/').and_then(parse).filter(|shard| shard.index < shard.count);
        shard.ok_or("give I/N with I from 0 to N - 1, such as 0/4")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_is_in_one_shard_and_the_shards_are_even() {
        let shards: Vec<Shard> = (0..4).map(|index| format!("{index}/4").parse().unwrap()).collect();
        let mut sizes = [0; 4];
        for name in (0..4_000).map(|number| format!("calls/{number}.wav")) {
            let owners: Vec<_> = (0..4).filter(|&index| shards[index].includes(name.as_ref())).collect();
            assert_eq!(owners.len(), 1);
            sizes[owners[0]] += 1;
        }
        assert!(sizes.iter().all(|size| (900..1_100).contains(size)), "{sizes:?}");
    }

    #[test]
    fn impossible_parts_are_refused() {
        for text in ["4/4", "0/0", "-1/2", "1", "a/b"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
