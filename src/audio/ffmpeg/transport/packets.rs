//! Splits a transport stream into its packets, past damage.

use std::io;

use crate::audio::bytes::{ByteSource, Lookahead, array_at};

pub(super) const PACKET_BYTES: usize = 188;
pub(super) const SYNC: u8 = b'G';
/// Cameras and discs put four bytes of time before each packet.
const STAMP_BYTES: usize = 4;
/// Enough sync bytes in a row to rule out chance.
const RUN_PACKETS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Packet(pub [u8; PACKET_BYTES]);

impl Packet {
    /// The packet identifier (PID), which names the stream or table that the packet belongs to.
    pub fn pid(&self) -> u16 {
        pid_at(&self.0, 1).unwrap_or(0)
    }

    /// Whether a section of a table, or a packet of an elementary stream (PES), begins here.
    pub fn starts_unit(&self) -> bool {
        self.0[1] & 0x40 != 0
    }

    pub fn payload(&self) -> &[u8] {
        match self.0[3] >> 4 & 3 {
            1 => &self.0[4..],
            3 => self.0.get(5 + usize::from(self.0[4])..).unwrap_or_default(),
            _ => &[],
        }
    }

    pub fn starts_picture(&self) -> bool {
        self.starts_unit() && matches!(self.payload(), [0, 0, 1, 0xE0..=0xEF, ..])
    }

    /// The presentation timestamp (PTS) of a PES that begins here: 33 bits, at 90 kHz.
    pub fn pts(&self) -> Option<i64> {
        let [0, 0, 1, _, _, _, 0x80..=0xBF, 0x80..=0xFF, _, stamp @ ..] = array_at::<14>(self.payload(), 0)? else {
            return None;
        };
        let [a, b, c, d, e] = stamp.map(i64::from);
        self.starts_unit().then_some((a >> 1 & 7) << 30 | b << 22 | (c >> 1) << 15 | d << 7 | e >> 1)
    }
}

pub(super) fn pid_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_be_bytes(array_at(bytes, offset)?) & 0x1FFF)
}

pub(super) struct Packets {
    reader: Lookahead,
    /// From one sync byte to the next, while they keep coming.
    stride: Option<usize>,
}

impl Packets {
    pub fn new(input: ByteSource) -> Self {
        Self { reader: Lookahead::new(input), stride: None }
    }

    pub fn read(&mut self) -> io::Result<Option<Packet>> {
        while let Some(bytes) = self.reader.peek_at::<PACKET_BYTES>(0)? {
            self.stride = match self.stride {
                _ if bytes[0] != SYNC => None,
                None => self.find_stride()?,
                known => known,
            };
            self.reader.skip(self.stride.unwrap_or(1) as u64)?;
            if self.stride.is_some() {
                return Ok(Some(Packet(bytes)));
            }
        }
        Ok(None)
    }

    fn find_stride(&mut self) -> io::Result<Option<usize>> {
        const STAMPED: usize = PACKET_BYTES + STAMP_BYTES;
        let ahead = self.reader.peek(RUN_PACKETS * STAMPED)?;
        let runs = |start, stride| ahead[start..].iter().step_by(stride).take(RUN_PACKETS).all(|&byte| byte == SYNC);
        // The upper bytes of a time change slowly, and so can pass for sync bytes.
        let is_stamped = runs(0, STAMPED) && !(STAMP_BYTES - 1..=STAMP_BYTES).any(|start| runs(start, STAMPED));
        Ok(if runs(0, PACKET_BYTES) { Some(PACKET_BYTES) } else { is_stamped.then_some(STAMPED) })
    }
}
