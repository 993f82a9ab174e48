//! Records and submits command buffers, and waits for them with a time-out.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::Result;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};

use super::device::{Device, Owned};
use super::info::DeviceKind;
use super::memory::Buffer;

/// Waking a thread that slept adds a fifth to a decoder's step on a fast device, so work this short is polled for.
const POLLING: Duration = Duration::from_millis(6);

struct Submission {
    buffer: vk::CommandBuffer,
    fence: Owned<vk::Fence>,
}

/// Commands that can be submitted again, by the `Commands` that recorded them.
pub(crate) struct Recording {
    buffer: vk::CommandBuffer,
    was_quick: bool,
}

/// Dropping this waits for what it has submitted.
pub(crate) struct Commands {
    pending: VecDeque<Submission>,
    idle: Vec<Submission>,
    pool: Owned<vk::CommandPool>,
    /// Which of the device's queues it submits to. Work on the others is ordered only by the host's waits.
    pub queue: usize,
}

impl Commands {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER | vk::CommandPoolCreateFlags::TRANSIENT;
        let request = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(device.info.queue_family);
        // SAFETY: the family is that of the device's queues.
        let pool = device.create("vkCreateCommandPool", |raw| unsafe { raw.create_command_pool(&request, None) })?;
        Ok(Self { pending: VecDeque::new(), idle: Vec::new(), pool, queue: 0 })
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// What `record` names must outlive the wait for this submission.
    pub fn submit(&mut self, record: impl FnOnce(&Recorder)) -> Result<()> {
        let submission = self.idle.pop().map_or_else(|| self.allocate(), Ok)?;
        self.record(submission.buffer, vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, record)?;
        self.enqueue(submission.buffer, submission)
    }

    /// Records commands to `replay` any number of times, in the buffer of `spent` if there is one.
    pub fn keep(&mut self, spent: Option<Recording>, record: impl FnOnce(&Recorder)) -> Result<Recording> {
        let buffer = spent.map_or_else(|| self.allocate_buffer(), |spent| Ok(spent.buffer))?;
        self.record(buffer, vk::CommandBufferUsageFlags::empty(), record)?;
        Ok(Recording { buffer, was_quick: true })
    }

    /// Submits, calls `meanwhile` and waits. All that the recording names must still be alive and bound as it was.
    pub fn replay(&mut self, recording: &mut Recording, meanwhile: impl FnOnce()) -> Result<()> {
        let submission = self.idle.pop().map_or_else(|| self.allocate(), Ok)?;
        let (fence, started) = (*submission.fence, Instant::now());
        self.enqueue(recording.buffer, submission)?;
        meanwhile();
        // SAFETY: the fence was submitted to this device.
        let is_running = || unsafe { self.pool.device.raw.get_fence_status(fence) } == Ok(false);
        while recording.was_quick && started.elapsed() < POLLING && is_running() {
            std::hint::spin_loop();
        }
        self.wait(0)?;
        recording.was_quick = started.elapsed() < POLLING;
        Ok(())
    }

    fn record(
        &self,
        buffer: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
        record: impl FnOnce(&Recorder),
    ) -> Result<()> {
        let (device, request) = (&self.pool.device, vk::CommandBufferBeginInfo::default().flags(usage));
        // SAFETY: the buffer is not pending, and its pool lets it be reset.
        device.call("vkBeginCommandBuffer", |raw| unsafe { raw.begin_command_buffer(buffer, &request) })?;
        record(&Recorder { raw: &device.raw, buffer });
        // SAFETY: the buffer is recording.
        device.call("vkEndCommandBuffer", |raw| unsafe { raw.end_command_buffer(buffer) })
    }

    fn enqueue(&mut self, buffer: vk::CommandBuffer, submission: Submission) -> Result<()> {
        let (device, fence) = (&self.pool.device, *submission.fence);
        // SAFETY: the fence is not pending.
        device.call("vkResetFences", |raw| unsafe { raw.reset_fences(&[fence]) })?;
        let (queue, buffers) = (device.queues[self.queue % device.queues.len()].lock().unwrap(), [buffer]);
        let batch = vk::SubmitInfo::default().command_buffers(&buffers);
        // SAFETY: the queue is locked, the buffer is complete and the fence is reset.
        device.call("vkQueueSubmit", |raw| unsafe { raw.queue_submit(*queue, &[batch], fence) })?;
        self.pending.push_back(submission);
        Ok(())
    }

    /// Waits for the oldest submissions until no more than `left` are pending.
    pub fn wait(&mut self, left: usize) -> Result<()> {
        while self.pending.len() > left {
            self.pool.device.call("vkWaitForFences", |_| self.wait_for(&self.pending[0]))?;
            self.idle.extend(self.pending.pop_front());
        }
        Ok(())
    }

    fn wait_for(&self, submission: &Submission) -> Result<(), vk::Result> {
        let device = &self.pool.device;
        if device.hung.load(SeqCst) {
            return Err(vk::Result::TIMEOUT);
        }
        // A software driver compiles its shaders as it first runs them, on cores that may be busy.
        let patience = Duration::from_secs(if device.info.kind == DeviceKind::Software { 600 } else { 20 });
        // SAFETY: the fence was submitted to this device.
        let outcome = unsafe { device.raw.wait_for_fences(&[*submission.fence], true, patience.as_nanos() as u64) };
        // After any failure but a lost device, the work may still be running.
        device.hung.fetch_or(outcome.is_err_and(|code| code != vk::Result::ERROR_DEVICE_LOST), SeqCst);
        outcome
    }

    fn allocate(&self) -> Result<Submission> {
        let (device, buffer) = (&self.pool.device, self.allocate_buffer()?);
        // SAFETY: the default request is valid.
        let fence = device.create("vkCreateFence", |raw| unsafe { raw.create_fence(&Default::default(), None) })?;
        Ok(Submission { buffer, fence })
    }

    fn allocate_buffer(&self) -> Result<vk::CommandBuffer> {
        let request = vk::CommandBufferAllocateInfo::default().command_pool(*self.pool).command_buffer_count(1);
        // SAFETY: the pool is this value's alone, and frees its buffers.
        let allocate = |raw: &ash::Device| unsafe { raw.allocate_command_buffers(&request) };
        Ok(self.pool.device.call("vkAllocateCommandBuffers", allocate)?[0])
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        for submission in &self.pending {
            let _ = self.wait_for(submission);
        }
    }
}

/// Who touches memory.
#[derive(Clone, Copy)]
pub(crate) enum Party {
    Copies,
    Shaders,
    Host,
}

impl Party {
    /// Its stage, its reads and its writes.
    fn scope(self) -> (Stages, Access, Access) {
        match self {
            Self::Copies => (Stages::TRANSFER, Access::TRANSFER_READ, Access::TRANSFER_WRITE),
            Self::Shaders => (Stages::COMPUTE_SHADER, Access::SHADER_READ, Access::SHADER_WRITE),
            Self::Host => (Stages::HOST, Access::HOST_READ, Access::HOST_WRITE),
        }
    }
}

/// A command buffer that is recording.
pub(crate) struct Recorder<'a> {
    pub raw: &'a ash::Device,
    pub buffer: vk::CommandBuffer,
}

impl Recorder<'_> {
    /// Covers earlier submissions too.
    pub fn hand_over(&self, from: Party, to: Party) {
        let ((before, _, written), (after, reads, writes)) = (from.scope(), to.scope());
        let barrier = [vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(reads | writes)];
        // SAFETY: the buffer is recording, and each access belongs to its stage.
        unsafe { self.raw.cmd_pipeline_barrier(self.buffer, before, after, Default::default(), &barrier, &[], &[]) };
    }

    /// Each region is its start in the source, its start in the target, and its bytes.
    pub fn copy(&self, source: &Buffer, target: &Buffer, regions: impl IntoIterator<Item = [usize; 3]>) {
        let region = |[from, to, bytes]: [usize; 3]| {
            assert!(bytes > 0 && from + bytes <= source.bytes && to + bytes <= target.bytes);
            vk::BufferCopy { src_offset: from as u64, dst_offset: to as u64, size: bytes as u64 }
        };
        let regions = Vec::from_iter(regions.into_iter().map(region));
        if !regions.is_empty() {
            // SAFETY: the buffer is recording, and the regions lie within both buffers.
            unsafe { self.raw.cmd_copy_buffer(self.buffer, *source.handle, *target.handle, &regions) };
        }
    }
}
