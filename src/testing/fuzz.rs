//! Feeds a parser damaged copies of sound files. It may refuse them, but must not panic or allocate absurdly.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::allocation::largest_during;

/// Far above what any of the small originals needs.
const MAX_ALLOCATION: usize = 256 << 20;
const EDGES: [u64; 12] = [0, 1, 2, 7, 0x7F, 0x80, 0xFFFF, 0x7FFF_FFFF, 1 << 31, 0xFFFF_FFFF, 1 << 62, u64::MAX];

#[derive(Clone, Copy)]
pub(crate) enum Effort {
    /// The same cases on every run.
    Cases(u64),
    /// For `SENSEVOX_FUZZ_SECONDS` (default 10), starting at the case `SENSEVOX_FUZZ_FROM` (default 0).
    Environment,
}

/// Damage falls mostly near the ends of an original's first `reach` bytes, where headers and indexes lie.
pub(crate) fn fuzz(originals: &[Vec<u8>], reach: usize, effort: Effort, parse: impl Fn(&[u8])) {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().expect(name));
    let (cases, seconds) = match effort {
        Effort::Cases(count) => (0..count, u64::MAX),
        Effort::Environment => (setting("SENSEVOX_FUZZ_FROM", 0)..u64::MAX, setting("SENSEVOX_FUZZ_SECONDS", 10)),
    };
    let (started, mut count, mut faults) = (Instant::now(), 0, Vec::new());
    for case in cases.take_while(|_| started.elapsed().as_secs() < seconds) {
        let mut random = Random(case);
        let mut bytes = originals[random.below(originals.len())].clone();
        (0..=random.below(4)).for_each(|_| damage(&mut bytes, reach, &mut random));
        match catch_unwind(AssertUnwindSafe(|| largest_during(|| parse(&bytes)))) {
            Ok(largest) if largest <= MAX_ALLOCATION => {}
            Ok(largest) => faults.push(format!("case {case} allocates {largest} bytes")),
            Err(_) => faults.push(format!("case {case} panics")),
        }
        count += 1;
    }
    println!("{count} cases");
    assert!(count > 0 && faults.is_empty(), "{} faults: {:?}", faults.len(), &faults[..faults.len().min(10)]);
}

fn damage(bytes: &mut Vec<u8>, reach: usize, random: &mut Random) {
    let reach = reach.min(bytes.len());
    if reach == 0 {
        return;
    }
    let near = reach.min(64 << random.below(8));
    let at = match random.below(4) {
        0 => random.below(reach),
        1 => reach - 1 - random.below(near),
        _ => random.below(near),
    };
    let run = at..bytes.len().min(at + 1 + random.below(64));
    match random.below(12) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(run)),
        2 => drop(bytes.splice(at..at, bytes[run].to_vec())),
        3..=4 => bytes[at] ^= 1 << random.below(8),
        5 => bytes[at] = random.below(256) as u8,
        // Keeps numbers in text, and numbered names, well formed.
        6..=7 => bytes[run].iter_mut().filter(|byte| byte.is_ascii_digit()).take(1).for_each(|digit| {
            *digit = b'0' + random.below(10) as u8;
        }),
        _ => {
            let mut number = EDGES[random.below(EDGES.len())].to_le_bytes()[..1 << random.below(4)].to_vec();
            if random.below(2) == 0 {
                number.reverse();
            }
            bytes[at..].iter_mut().zip(number).for_each(|(byte, new)| *byte = new);
        }
    }
}

/// SplitMix64, whose neighbouring seeds give unrelated numbers.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }
}
