//! A few large device-local buffers behind one range of addresses, written and read through staging buffers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use ash::vk;

use crate::backend::vulkan::api::commands::{Commands, Party};
use crate::backend::vulkan::api::device::Device;
use crate::backend::vulkan::api::memory::{Buffer, HostBuffer, carve};
use crate::pool::Pool;

/// Staging memory is slow to allocate, so two small buffers take turns: one is filled while the other is copied.
const STAGING_BYTES: usize = 8 << 20;
const PIECE_ALIGNMENT: usize = 16;

pub(crate) struct Slabs {
    device: Arc<Device>,
    slab_bytes: usize,
    buffers: Vec<Buffer>,
}

impl Slabs {
    pub fn new(device: &Arc<Device>, bytes: usize, slab_bytes: usize) -> Result<Self> {
        let sizes = (0..bytes).step_by(slab_bytes).map(|start| slab_bytes.min(bytes - start));
        let buffers = sizes.map(|size| Buffer::on_device(device, size)).collect::<Result<_>>()?;
        Ok(Self { device: device.clone(), slab_bytes, buffers })
    }

    /// `addresses` lie within one slab.
    pub fn binding(&self, addresses: &Range<usize>) -> vk::DescriptorBufferInfo {
        let start = addresses.start % self.slab_bytes;
        self.buffers[addresses.start / self.slab_bytes].binding(&(start..start + addresses.len()))
    }

    /// Has `fill` produce the bytes of each piece, in parallel. The pieces do not overlap.
    pub fn write<T: Sync, R: Send>(
        &self,
        pieces: &[(Range<usize>, T)],
        pool: &Pool,
        fill: impl Fn(&T, &mut [u8]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let staged = |piece: &(Range<usize>, T)| piece.0.len().next_multiple_of(PIECE_ALIGNMENT);
        let capacity = pieces
            .iter()
            .map(staged)
            .fold(STAGING_BYTES.min(self.device.info.limits.allocation_bytes), usize::max)
            .min(pieces.iter().map(staged).sum());
        let mut staging = [HostBuffer::new(&self.device, capacity)?, HostBuffer::new(&self.device, capacity)?];
        let mut commands = Commands::new(&self.device)?;
        let mut results = Vec::with_capacity(pieces.len());
        while results.len() < pieces.len() {
            let mut used = 0;
            let rest = &pieces[results.len()..];
            let fitting = rest.iter().take_while(|piece| {
                used += staged(piece);
                used <= capacity
            });
            let round = &rest[..fitting.count()];

            staging.swap(0, 1);
            commands.wait(1)?;
            let filled = staging[0].write(|bytes| {
                let spaces = carve(bytes, round.iter().map(|(addresses, _)| addresses.len()), PIECE_ALIGNMENT);
                pool.map(round.iter().zip(spaces), |((_, piece), space)| fill(piece, space))
            })?;
            results.extend(filled.into_iter().collect::<Result<Vec<R>>>()?);
            commands.submit(|recorder| {
                let mut from = 0;
                let adjoin = |left: &(Range<usize>, T), right: &(Range<usize>, T)| {
                    left.0.start + staged(left) == right.0.start && left.0.end == right.0.start
                };
                for run in round.chunk_by(adjoin) {
                    let addresses = run[0].0.start..run[run.len() - 1].0.end;
                    for ((slab, start), skipped, bytes) in self.spans(addresses.clone()) {
                        recorder.copy(&staging[0].buffer, slab, [[from + skipped, start, bytes]]);
                    }
                    from += addresses.len().next_multiple_of(PIECE_ALIGNMENT);
                }
                recorder.hand_over(Party::Copies, Party::Copies);
                recorder.hand_over(Party::Copies, Party::Shaders);
            })?;
        }
        commands.wait(0)?;
        Ok(results)
    }

    pub fn read(&self, addresses: Range<usize>) -> Result<Vec<u8>> {
        let mut staging = HostBuffer::new(&self.device, addresses.len())?;
        let mut commands = Commands::new(&self.device)?;
        commands.submit(|recorder| {
            self.spans(addresses).for_each(|((slab, start), skipped, bytes)| {
                recorder.copy(slab, &staging.buffer, [[start, skipped, bytes]])
            });
            recorder.hand_over(Party::Copies, Party::Host);
        })?;
        commands.wait(0)?;
        Ok(staging.read()?.to_vec())
    }

    /// For each slab that the addresses touch: the place in it, the bytes that come before, and the bytes there.
    fn spans(&self, addresses: Range<usize>) -> impl Iterator<Item = ((&Buffer, usize), usize, usize)> {
        self.buffers.iter().zip((0..).step_by(self.slab_bytes)).filter_map(move |(slab, first)| {
            let (start, end) = (addresses.start.max(first), addresses.end.min(first + slab.bytes));
            (start < end).then(|| ((slab, start - first), start - addresses.start, end - start))
        })
    }
}
