//! Device timestamps between the steps of a job.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ash::vk;

use super::commands::Recorder;
use super::device::{Device, Owned};

pub(crate) struct Timestamps {
    queries: Owned<vk::QueryPool>,
    steps: usize,
    nanoseconds_per_tick: f32,
}

impl Timestamps {
    pub fn new(device: &Arc<Device>, steps: usize) -> Result<Self> {
        let nanoseconds_per_tick = device.info.nanoseconds_per_tick.context("the device has no timestamps")?;
        let request =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(steps as u32 + 1);
        // SAFETY: the count is not zero.
        let queries = device.create("vkCreateQueryPool", |raw| unsafe { raw.create_query_pool(&request, None) })?;
        Ok(Self { queries, steps, nanoseconds_per_tick })
    }

    /// Notes when all earlier work is complete, as the end of the first `steps_done` steps.
    pub fn mark(&self, Recorder { raw, buffer }: &Recorder, steps_done: usize) {
        assert!(steps_done <= self.steps);
        // SAFETY: the buffer is recording on a queue with timestamps, and the pool is reset before its first use.
        unsafe {
            if steps_done == 0 {
                raw.cmd_reset_query_pool(*buffer, *self.queries, 0, self.steps as u32 + 1);
            }
            raw.cmd_write_timestamp(*buffer, vk::PipelineStageFlags::BOTTOM_OF_PIPE, *self.queries, steps_done as u32);
        }
    }

    /// The job has been waited for.
    pub fn read(&self) -> Result<Vec<Duration>> {
        let mut ticks = vec![0u64; self.steps + 1];
        // SAFETY: there is one 64-bit place for each query.
        self.queries.device.call("vkGetQueryPoolResults", |raw| unsafe {
            raw.get_query_pool_results(*self.queries, 0, &mut ticks, vk::QueryResultFlags::TYPE_64)
        })?;
        let time = |pair: &[u64]| pair[1].saturating_sub(pair[0]) as f64 * f64::from(self.nanoseconds_per_tick) / 1e9;
        Ok(ticks.windows(2).map(time).map(Duration::from_secs_f64).collect())
    }
}
