//! Tells media formats apart by their first bytes.

use std::io;

use super::frame_header::starts_run;
use crate::audio::bytes::Lookahead;

/// A capture of an MP3 or AAC broadcast starts in mid-frame, and tags are padded beyond their stated size.
const FRAME_SEARCH_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Wav,
    Aiff,
    Caf,
    Flac,
    Ogg,
    Matroska,
    Mp4,
    /// MP4's forerunner, without the `ftyp` box that symphonia requires.
    QuickTime,
    /// MP3, MP2 or AAC frames without a container.
    Elementary,
    TransportStream,
    /// GSM 6.10 frames without a container.
    Gsm,
    /// The voice messages of WeChat and QQ.
    Silk,
    /// Media that only ffmpeg reads, by name.
    Foreign(&'static str),
}

/// Leaves `reader` where the format begins. With `search`, frames may begin after other bytes.
pub(crate) fn probe(reader: &mut Lookahead, search: bool) -> io::Result<Option<Format>> {
    while skip_id3v2(reader)? {}
    // WeChat puts one byte before the signature, and some exports put AMR's signature before that.
    if reader.peek(16)?.windows(9).any(|word| word == b"#!SILK_V3") {
        return Ok(Some(Format::Silk));
    }
    match by_signature(reader.peek(12)?) {
        Some(Format::Ogg) if reader.peek_at(28)? == Some(*b"Speex") => return Ok(Some(Format::Foreign("Speex"))),
        Some(format) => return Ok(Some(format)),
        None => {}
    }
    if starts_run(reader, 0)? {
        return Ok(Some(Format::Elementary));
    }
    if is_transport_stream(reader)? {
        return Ok(Some(Format::TransportStream));
    }
    for offset in (1..FRAME_SEARCH_BYTES).take_while(|_| search) {
        if reader.peek_at(offset)? == Some([0xFF]) && starts_run(reader, offset)? {
            reader.skip(offset as u64)?;
            return Ok(Some(Format::Elementary));
        }
    }
    Ok(is_gsm(reader)?.then_some(Format::Gsm))
}

/// Whether the input begins with a signature that bare samples would not have by chance.
pub(crate) fn has_clear_header(reader: &mut Lookahead) -> io::Result<bool> {
    let head = reader.peek(12)?;
    // AC-3's has only two bytes.
    let is_signed = by_signature(head).is_some_and(|format| format != Format::Foreign("AC-3"));
    Ok(is_signed || matches!(head, [b'I', b'D', b'3', 2..=4, 0, ..]))
}

/// Returns whether there was a tag.
pub(crate) fn skip_id3v2(reader: &mut Lookahead) -> io::Result<bool> {
    let Some([b'I', b'D', b'3', 2..=4, _, flags, size @ ..]) = reader.peek_at::<10>(0)? else { return Ok(false) };
    let size = size.iter().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7F));
    let footer = if flags & 0x10 == 0 { 0 } else { 10 };
    reader.skip(10 + size + footer)?;
    Ok(true)
}

fn by_signature(head: &[u8]) -> Option<Format> {
    use Format::*;
    let word = |index: usize| head.chunks(4).nth(index).unwrap_or_default();
    Some(match (word(0), word(1), word(2)) {
        (b"RIFF" | b"RIFX" | b"RF64" | b"BW64", _, b"WAVE") => Wav,
        (b"FORM", _, b"AIFF" | b"AIFC") => Aiff,
        (b"caff", [0, 1, ..], _) => Caf,
        (b"fLaC", ..) => Flac,
        (b"OggS", ..) => Ogg,
        (b"\x1A\x45\xDF\xA3", ..) => Matroska,
        // Photographs share MP4's box structure.
        (_, b"ftyp", b"heic" | b"heix" | b"mif1" | b"avif" | b"crx ") => return None,
        (_, b"ftyp", _) => Mp4,
        ([0, ..], b"moov" | b"mdat" | b"wide" | b"free", _) => QuickTime,
        (b"RIFF", _, b"AVI ") => Foreign("AVI"),
        (b"riff", b"\x2E\x91\xCF\x11", _) => Foreign("Wave64"),
        (b"#!AM", [b'R', ..], _) => Foreign("AMR"),
        (b"\x30\x26\xB2\x75", ..) => Foreign("Windows Media (WMA, WMV)"),
        (b"FLV\x01", ..) => Foreign("FLV"),
        (b"\0\0\x01\xBA", ..) => Foreign("MPEG-PS"),
        (b"\x06\x0E\x2B\x34", ..) => Foreign("MXF"),
        (b".RMF" | b".ra\xFD", ..) => Foreign("RealMedia"),
        (b".snd", ..) => Foreign("Sun AU"),
        (b"NIST", b"_1A\n", _) => Foreign("NIST SPHERE"),
        (b"nut/", ..) => Foreign("NUT"),
        (b"wvpk", ..) => Foreign("WavPack"),
        (b"MAC ", [_, 0x0F, ..], _) => Foreign("Monkey's Audio"),
        (b"TTA1", ..) => Foreign("True Audio"),
        (b"\x7F\xFE\x80\x01", ..) => Foreign("DTS"),
        ([0x0B, 0x77, ..], ..) => Foreign("AC-3"),
        _ => return None,
    })
}

/// Packets of 188 bytes, or 192 from cameras and discs, each with a sync byte. A capture may start in mid-packet.
fn is_transport_stream(reader: &mut Lookahead) -> io::Result<bool> {
    const PACKETS: usize = 5;
    let head = reader.peek(192 * (PACKETS + 1))?;
    let synced = |start: usize, size: usize| (0..PACKETS).all(|packet| head.get(start + packet * size) == Some(&b'G'));
    let is_text = head.is_ascii();
    Ok(!is_text && [188, 192].into_iter().any(|size| (0..size).any(|start| synced(start, size))))
}

/// Each frame of 33 bytes begins with the four bits 0xD. So does half of quiet A-law, but at every offset alike.
fn is_gsm(reader: &mut Lookahead) -> io::Result<bool> {
    const FRAME_BYTES: usize = 33;
    const MIN_FRAMES: usize = 16;
    let head = reader.peek(4 * MIN_FRAMES * FRAME_BYTES)?;
    let is_marked = |byte: &&u8| **byte >> 4 == 0xD;
    Ok(head.len() >= MIN_FRAMES * FRAME_BYTES
        && head.iter().step_by(FRAME_BYTES).all(|byte| is_marked(&byte))
        && head.iter().filter(is_marked).count() < head.len() / 3)
}
