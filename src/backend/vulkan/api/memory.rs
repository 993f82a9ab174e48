//! Buffers in the device's memory, and in host memory that the device can copy to and from.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Flags};

use super::device::{Device, Owned};
use super::info::DeviceKind;
use crate::backend::Fault;

pub(crate) struct Buffer {
    pub handle: Owned<vk::Buffer>,
    pub bytes: usize,
    memory: Owned<vk::DeviceMemory>,
}

impl Buffer {
    /// An integrated GPU may have as little as 512 MB set aside, and reads the rest of the host's memory nearly as fast.
    pub fn on_device(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        // Where the host can see only some of the device's memory, that part is small.
        let local = Self::new(device, bytes, Usage::STORAGE_BUFFER, Flags::DEVICE_LOCAL, |flags| {
            u8::from(flags.contains(Flags::HOST_VISIBLE))
        });
        match local {
            Err(cause)
                if Fault::of(&cause) == Some(Fault::OutOfMemory) && device.info.kind == DeviceKind::Integrated =>
            {
                // Uncached memory spares the device from watching the CPU's caches.
                let buffer = Self::new(device, bytes, Usage::STORAGE_BUFFER, Flags::HOST_VISIBLE, |flags| {
                    2 * u8::from(flags.contains(Flags::DEVICE_LOCAL)) + u8::from(flags.contains(Flags::HOST_CACHED))
                })?;
                device.has_overflowed.store(true, Relaxed);
                Ok(buffer)
            }
            local => local,
        }
    }

    /// Takes the memory type with the `required` flags that has the lowest `cost`.
    fn new(device: &Arc<Device>, bytes: usize, usage: Usage, required: Flags, cost: fn(Flags) -> u8) -> Result<Self> {
        if bytes > device.info.limits.allocation_bytes {
            return Err(Fault::OutOfMemory).context(format!("{bytes} bytes are more than one allocation may hold"));
        }
        let usage = usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let request = vk::BufferCreateInfo::default().size(bytes.max(1) as u64).usage(usage);
        // SAFETY: the request is complete and its size is not zero.
        let handle = device.create("vkCreateBuffer", |raw| unsafe { raw.create_buffer(&request, None) })?;
        // SAFETY: the buffer is alive.
        let needs = unsafe { device.raw.get_buffer_memory_requirements(*handle) };
        let types = (0..).zip(device.memory.memory_types_as_slice().iter().map(|kind| kind.property_flags));
        let types = types.filter(|(index, flags)| {
            needs.memory_type_bits >> index & 1 == 1
                && flags.contains(required)
                && !flags.intersects(Flags::PROTECTED | Flags::DEVICE_COHERENT_AMD)
        });
        let (index, _) = types.min_by_key(|&(_, flags)| cost(flags)).context("the device has no fitting memory")?;
        let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the type is one of the device's.
        let memory = device.create("vkAllocateMemory", |raw| unsafe { raw.allocate_memory(&request, None) })?;
        // SAFETY: the memory has the size and a type that the buffer asked for.
        device.call("vkBindBufferMemory", |raw| unsafe { raw.bind_buffer_memory(*handle, *memory, 0) })?;
        Ok(Self { handle, bytes, memory })
    }

    pub fn binding(&self, bytes: &Range<usize>) -> vk::DescriptorBufferInfo {
        assert!(bytes.end <= self.bytes);
        vk::DescriptorBufferInfo { buffer: *self.handle, offset: bytes.start as u64, range: bytes.len() as u64 }
    }
}

/// Always flushed and invalidated, so that coherent memory and the other kind take the same path.
pub(crate) struct HostBuffer {
    pub buffer: Buffer,
    mapped: *mut u8,
}

// SAFETY: the mapping belongs to this value alone and is not tied to a thread.
unsafe impl Send for HostBuffer {}

impl HostBuffer {
    pub fn new(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        // Reading uncached memory is very slow, and so is writing it out of order.
        let buffer = Buffer::new(device, bytes, Usage::empty(), Flags::HOST_VISIBLE, |flags| {
            2 * u8::from(!flags.contains(Flags::HOST_CACHED)) + u8::from(flags.contains(Flags::DEVICE_LOCAL))
        })?;
        // SAFETY: the memory is visible to the host and not yet mapped.
        let mapped = device.call("vkMapMemory", |raw| unsafe {
            raw.map_memory(*buffer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
        })?;
        Ok(Self { buffer, mapped: mapped.cast() })
    }

    /// No submitted work may be using the buffer, here or in `read`.
    pub fn write<R>(&mut self, fill: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        // SAFETY: the mapping is this long and lives as long as the memory; `&mut self` keeps other views away.
        let result = fill(unsafe { std::slice::from_raw_parts_mut(self.mapped, self.buffer.bytes) });
        let device = &self.buffer.memory.device;
        // SAFETY: the whole memory is mapped.
        device.call("vkFlushMappedMemoryRanges", |raw| unsafe { raw.flush_mapped_memory_ranges(&self.whole()) })?;
        Ok(result)
    }

    pub fn read(&mut self) -> Result<&[u8]> {
        // SAFETY: the whole memory is mapped.
        self.buffer.memory.device.call("vkInvalidateMappedMemoryRanges", |raw| unsafe {
            raw.invalidate_mapped_memory_ranges(&self.whole())
        })?;
        // SAFETY: as in `write`.
        Ok(unsafe { std::slice::from_raw_parts(self.mapped, self.buffer.bytes) })
    }

    fn whole(&self) -> [vk::MappedMemoryRange<'static>; 1] {
        [vk::MappedMemoryRange::default().memory(*self.buffer.memory).size(vk::WHOLE_SIZE)]
    }
}

/// Cuts consecutive pieces of the given lengths off `bytes`, each starting on a multiple of `alignment`.
pub(crate) fn carve(
    mut bytes: &mut [u8],
    lengths: impl IntoIterator<Item = usize>,
    alignment: usize,
) -> impl Iterator<Item = &mut [u8]> {
    lengths.into_iter().map(move |length| {
        let piece = bytes.split_off_mut(..length.next_multiple_of(alignment)).expect("the buffer holds its pieces");
        &mut piece[..length]
    })
}
