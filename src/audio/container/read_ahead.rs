//! Reads a track's packets before their turn, and then gives each with what was found on the way to it.

use std::collections::VecDeque;

use symphonia::core::errors::Result;
use symphonia::core::formats::FormatReader;
use symphonia::core::packet::Packet;

use super::workarounds::findings::{Findings, SharedFindings};
use crate::audio::codec::guarded;

#[derive(Default)]
pub(super) struct ReadAhead {
    /// Without their data, which has gone to the codec.
    packets: VecDeque<Packet>,
    /// The read that gave anything else or found anything new, and the findings after it.
    interruption: Option<(Result<Option<Packet>>, Findings)>,
}

impl ReadAhead {
    /// The track's next packet, as long as nothing unusual happens.
    pub fn plain_packet(
        &mut self,
        reader: &mut dyn FormatReader,
        track: u32,
        findings: &SharedFindings,
    ) -> Option<Packet> {
        let before = findings.with(|found| found.clone());
        let is_pending = before.damaged || before.after_loss.is_some() || !before.fragment_gaps.is_empty();
        while !is_pending && self.interruption.is_none() {
            let read = guarded(|| reader.next_packet());
            match (read, findings.with(|found| std::mem::replace(found, before.clone()))) {
                (Ok(Some(packet)), after) if after == before && packet.track_id != track => {}
                (Ok(Some(mut packet)), after) if after == before => {
                    let data = std::mem::take(&mut packet.data);
                    self.packets.push_back(packet.clone());
                    packet.data = data;
                    return Some(packet);
                }
                interruption => self.interruption = Some(interruption),
            }
        }
        None
    }

    /// What `reader` would give now, had nothing been read ahead.
    pub fn next_packet(&mut self, reader: &mut dyn FormatReader, findings: &SharedFindings) -> Result<Option<Packet>> {
        if let Some(packet) = self.packets.pop_front() {
            return Ok(Some(packet));
        }
        let Some((read, after)) = self.interruption.take() else { return guarded(|| reader.next_packet()) };
        findings.with(|found| *found = after);
        read
    }
}
