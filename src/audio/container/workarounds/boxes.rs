//! Walks the boxes that an MP4 file is made of.

use crate::audio::bytes::array_at;

/// The name of a box that readers pass over.
pub(crate) const PADDING: [u8; 4] = *b"free";

/// The name, the header's length and the whole box's.
pub(crate) fn box_header(bytes: &[u8]) -> Option<([u8; 4], usize, u64)> {
    let (header_len, len) = match u32::from_be_bytes(array_at(bytes, 0)?) {
        0 => (8, u64::MAX),
        1 => (16, u64::from_be_bytes(array_at(bytes, 8)?)),
        len => (8, len.into()),
    };
    (len >= header_len as u64).then_some((array_at(bytes, 4)?, header_len, len))
}

pub(crate) fn boxes(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (_, header_len, len) = box_header(bytes)?;
        let (whole, rest) = bytes.split_at(len.min(bytes.len() as u64) as usize);
        bytes = rest;
        Some((&whole[4..8], &whole[header_len..]))
    })
}

pub(crate) fn child<'a>(parent: &'a [u8], path: &[&[u8; 4]]) -> Option<&'a [u8]> {
    path.iter().try_fold(parent, |parent, wanted| children(parent, wanted).next())
}

pub(crate) fn children<'a>(parent: &'a [u8], wanted: &[u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    boxes(parent).filter(move |&(name, _)| name == wanted).map(|(_, body)| body)
}

pub(crate) fn word_at(body: &[u8], offset: usize) -> Option<u32> {
    array_at(body, offset).map(u32::from_be_bytes)
}
