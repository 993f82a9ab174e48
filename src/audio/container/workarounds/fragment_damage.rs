//! Tells a damaged MP4 fragment from a sound one, and finds the next fragment after bytes that are no box.

use std::io;

use super::boxes::{box_header, child, children, word_at};
use crate::audio::bytes::Lookahead;

/// Hours of samples, at 16 bytes each at most.
pub(crate) const MAX_INDEX: u64 = 16 << 20;
/// For a fragment whose data has no trustworthy length. PCM counts each frame, and this is 20 minutes of them.
const MAX_SAMPLES: u64 = 1 << 26;
/// A run with any of these flags lists its samples, so its own length bounds their number.
pub(super) const LISTS_SAMPLES: u32 = 0xF00;
/// What follows the length of every fragment's first box.
const FRAGMENT_START: [u8; 12] = *b"moof\0\0\0\x10mfhd";

/// The bytes of the optional fields that `mask` chooses. Each is a word, which is there if its flag is set.
pub(super) fn field_bytes(flags: u32, mask: u32) -> usize {
    4 * (flags & mask).count_ones() as usize
}

/// `bytes` hold a `moof` box and the header of the box after it. A box that is cut short is not judged.
pub(super) fn is_damaged(bytes: &[u8], track_ids: &[u32]) -> bool {
    let Some((_, header_len, len)) = box_header(bytes) else { return false };
    let (whole, rest) = bytes.split_at(len.min(bytes.len() as u64) as usize);
    let moof = whole.get(header_len..).unwrap_or_default();
    let runs = || children(moof, b"traf").flat_map(|traf| children(traf, b"trun"));
    let data_len = box_header(rest).filter(|(name, ..)| name == b"mdat").map(|(_, header, len)| len - header as u64);
    if runs().filter_map(unlisted_samples).sum::<u64>() > data_len.unwrap_or(MAX_SAMPLES).min(MAX_SAMPLES) {
        return true;
    }
    let names_a_track =
        |traf| child(traf, &[b"tfhd"]).and_then(|tfhd| word_at(tfhd, 4)).is_some_and(|id| track_ids.contains(&id));
    let is_well_formed = child(moof, &[b"mfhd"]).is_some()
        && children(moof, b"traf").all(names_a_track)
        && runs().all(|run| stated_len(run).is_some_and(|len| len <= run.len() as u64));
    let disowns_its_data = data_len.is_some_and(|len| len > 0) && runs().all(|run| word_at(run, 4) == Some(0));
    whole.len() as u64 == len && (!is_well_formed || disowns_its_data)
}

fn unlisted_samples(run: &[u8]) -> Option<u64> {
    let (flags, count) = (word_at(run, 0)?, word_at(run, 4)?);
    (flags & LISTS_SAMPLES == 0).then_some(count.into())
}

fn stated_len(run: &[u8]) -> Option<u64> {
    let (flags, count) = (word_at(run, 0)?, word_at(run, 4)?);
    Some(8 + field_bytes(flags, 5) as u64 + u64::from(count) * field_bytes(flags, LISTS_SAMPLES) as u64)
}

/// Whether 16 bytes cannot begin a box at the top of a file. Fewer are the end of a file that was cut short.
pub(super) fn is_rubble(head: &[u8]) -> bool {
    let is_box = box_header(head).is_some_and(|(name, _, len)| {
        let may_be_large = matches!(&name, b"mdat" | b"moov" | b"free" | b"skip");
        name.iter().all(|byte| (b' '..=b'~').contains(byte)) && (len <= MAX_INDEX || may_be_large)
    });
    head.len() >= 16 && !is_box
}

/// How far it is to the next fragment or the end, but at least a box's header and at most [`MAX_INDEX`].
pub(super) fn rubble_len(reader: &mut Lookahead) -> io::Result<u32> {
    for offset in 8..MAX_INDEX as usize {
        match reader.peek_at(offset + 4)? {
            Some(FRAGMENT_START) => return Ok(offset as u32),
            Some(_) => {}
            None => return Ok(reader.fill(0)?.len() as u32),
        }
    }
    Ok(MAX_INDEX as u32)
}
