//! Reads and writes the tables that list a transport stream's programs (PAT) and each program's streams (PMT).

use std::collections::HashMap;

use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use super::packets::{PACKET_BYTES, Packet, SYNC, pid_at};
use crate::audio::bytes::array_at;

const PAT_PID: u16 = 0;
const PAT: u8 = 0;
const PMT: u8 = 2;
/// MPEG audio, AAC in three framings, AC-3 and E-AC-3.
const AUDIO_TYPES: [u8; 7] = [0x03, 0x04, 0x0F, 0x11, 0x1C, 0x81, 0x87];
/// PCM, DTS, TrueHD, E-AC-3 and secondary audio. Broadcasts use these numbers for other things.
const BLU_RAY_AUDIO_TYPES: [u8; 8] = [0x80, 0x82, 0x83, 0x84, 0x85, 0x86, 0xA1, 0xA2];
const PRIVATE_TYPE: u8 = 0x06;
const REGISTRATION: u8 = 0x05;
const LANGUAGE: u8 = 0x0A;
/// DVB's descriptors for AC-3, E-AC-3, DTS and AAC.
const AUDIO_DESCRIPTORS: [u8; 4] = [0x6A, 0x7A, 0x7B, 0x7C];
const AUDIO_REGISTRATIONS: [[u8; 4]; 7] = [*b"AC-3", *b"EAC3", *b"DTS1", *b"DTS2", *b"DTS3", *b"Opus", *b"BSSD"];

#[derive(Clone)]
pub(super) struct Program {
    pub number: u16,
    descriptors: Vec<u8>,
    pub streams: Vec<Stream>,
}

#[derive(Clone)]
pub(super) struct Stream {
    pub pid: u16,
    stream_type: u8,
    descriptors: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Tables {
    /// Each program's number and the PID of its PMT.
    pub programs: Vec<(u16, u16)>,
    /// The start of a section that goes on in a later packet, for each PID.
    partial: HashMap<u16, Vec<u8>>,
}

impl Tables {
    /// Returns the programs whose PMT this packet completes.
    pub fn push(&mut self, packet: &Packet) -> Vec<Program> {
        let pid = packet.pid();
        if pid != PAT_PID && !self.programs.iter().any(|&(_, pmt)| pmt == pid) {
            return Vec::new();
        }
        let mut programs = Vec::new();
        for section in self.sections(packet) {
            // The last bit of the sixth byte says that the table is in force.
            let Some([table, _, _, high, low, flags, _, _]) = array_at(&section, 0) else { continue };
            let body = section.get(8..section.len() - 4).filter(|_| flags & 1 != 0 && checksum(&section) == 0);
            match (table, body) {
                (PAT, Some(body)) if pid == PAT_PID => {
                    let entry = |entry: &[u8]| Some((u16::from_be_bytes(array_at(entry, 0)?), pid_at(entry, 2)?));
                    self.programs = body.chunks(4).filter_map(entry).filter(|&(number, _)| number != 0).collect();
                }
                (PMT, Some(body)) => programs.extend(Program::parse(u16::from_be_bytes([high, low]), body)),
                _ => {}
            }
        }
        programs
    }

    fn sections(&mut self, packet: &Packet) -> Vec<Vec<u8>> {
        let partial = self.partial.entry(packet.pid()).or_default();
        let (rest, fresh) = match packet.payload() {
            [pointer, bytes @ ..] if packet.starts_unit() => bytes.split_at(bytes.len().min(usize::from(*pointer))),
            bytes => (bytes, &[][..]),
        };
        let mut sections = Vec::new();
        if !partial.is_empty() {
            partial.extend(rest);
            sections.extend(take_section(partial));
        }
        if !fresh.is_empty() {
            *partial = fresh.to_vec();
            sections.extend(std::iter::from_fn(|| take_section(partial)));
        }
        sections
    }
}

fn take_section(bytes: &mut Vec<u8>) -> Option<Vec<u8>> {
    let len = 3 + length_at(bytes, 1)?;
    (len <= bytes.len()).then(|| bytes.drain(..len).collect())
}

impl Program {
    fn parse(number: u16, body: &[u8]) -> Option<Self> {
        let (descriptors, mut rest) = body.get(4..)?.split_at_checked(length_at(body, 2)?)?;
        let mut streams = Vec::new();
        while let Some((descriptors, after)) = length_at(rest, 3).and_then(|len| rest[5..].split_at_checked(len)) {
            streams.push(Stream { pid: pid_at(rest, 1)?, stream_type: rest[0], descriptors: descriptors.to_vec() });
            rest = after;
        }
        Some(Self { number, descriptors: descriptors.to_vec(), streams })
    }

    pub fn audio_streams(&self) -> Vec<&Stream> {
        let is_blu_ray = matches!(registration(&self.descriptors).as_ref(), Some(b"HDMV" | b"HDPR"));
        let is_audio = |stream: &&Stream| {
            AUDIO_TYPES.contains(&stream.stream_type)
                || (is_blu_ray && BLU_RAY_AUDIO_TYPES.contains(&stream.stream_type))
                || stream.codec_descriptor().is_some()
        };
        let declared: Vec<_> = self.streams.iter().filter(is_audio).collect();
        // ffmpeg writes a codec that has no type of its own as private data, and finds it again by its content.
        let is_bare = |stream: &&Stream| {
            stream.stream_type == PRIVATE_TYPE && descriptors(&stream.descriptors).all(|(tag, _)| tag == LANGUAGE)
        };
        if declared.is_empty() { self.streams.iter().filter(is_bare).collect() } else { declared }
    }

    /// The packets of a PAT and a PMT that list `stream` alone.
    pub fn tables_for(&self, stream: &Stream) -> Vec<u8> {
        let pmt_pid: u16 = if stream.pid == 0x20 { 0x21 } else { 0x20 };
        let pid = |pid: u16| (0xE000 | pid).to_be_bytes();
        let counted = |bytes: &[u8]| [&(0xF000 | bytes.len() as u16).to_be_bytes(), bytes].concat();
        let entry = [&[stream.stream_type][..], &pid(stream.pid), &counted(&stream.descriptors)].concat();
        let pmt = [&pid(stream.pid)[..], &counted(&self.descriptors), &entry].concat();
        [table(PAT_PID, PAT, &[[0, 1], pid(pmt_pid)].concat()), table(pmt_pid, PMT, &pmt)].concat()
    }
}

impl Stream {
    /// Whether one decoder can go on from this stream to `other`.
    pub fn continues_as(&self, other: &Self) -> bool {
        (self.pid, self.stream_type, self.codec_descriptor())
            == (other.pid, other.stream_type, other.codec_descriptor())
    }

    /// What names an audio codec where the stream's type does not.
    fn codec_descriptor(&self) -> Option<[u8; 4]> {
        let tag = descriptors(&self.descriptors).map(|(tag, _)| tag).find(|tag| AUDIO_DESCRIPTORS.contains(tag));
        let registered = registration(&self.descriptors).filter(|name| AUDIO_REGISTRATIONS.contains(name));
        registered.or(tag.map(|tag| [tag; 4]))
    }
}

/// Each one's tag and body.
fn descriptors(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let [tag, len, rest @ ..] = bytes else { return None };
        let (body, rest) = rest.split_at_checked(usize::from(*len))?;
        bytes = rest;
        Some((*tag, body))
    })
}

fn registration(bytes: &[u8]) -> Option<[u8; 4]> {
    descriptors(bytes).find(|&(tag, _)| tag == REGISTRATION).and_then(|(_, body)| array_at(body, 0))
}

/// The packets of a table of one section, for program 1.
fn table(pid: u16, id: u8, body: &[u8]) -> Vec<u8> {
    let [high, low] = (0xB000 | (body.len() as u16 + 9)).to_be_bytes();
    let section = [&[id, high, low, 0, 1, 0xC1, 0, 0], body].concat();
    let payload = [&[0][..], &section, &checksum(&section).to_be_bytes()].concat();
    let mut packets = Vec::new();
    for (index, piece) in payload.chunks(PACKET_BYTES - 4).enumerate() {
        let [high, low] = (if index == 0 { 0x4000 | pid } else { pid }).to_be_bytes();
        packets.extend([SYNC, high, low, 0x10 | (index as u8 & 0xF)].iter().chain(piece));
        packets.resize((index + 1) * PACKET_BYTES, 0xFF);
    }
    packets
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(usize::from(u16::from_be_bytes(array_at(bytes, offset)?) & 0xFFF))
}

/// Zero for a section that ends with its own checksum.
fn checksum(bytes: &[u8]) -> u32 {
    let mut checksum = Crc32::new(u32::MAX);
    checksum.process_buf_bytes(bytes);
    checksum.crc()
}
