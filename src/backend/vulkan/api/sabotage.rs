//! Faults for a device to meet in tests. Release builds have nothing of the kind.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::Result;
use ash::vk;

use super::device::Owned;
use crate::backend::vulkan::kernels::set::PipelineSpec;

pub(crate) type Inspector = Box<dyn Fn(&PipelineSpec, &Result<Owned<vk::Pipeline>>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Sabotage {
    /// SPIR-V to use in place of a shader's.
    pub shaders: HashMap<&'static str, Vec<u8>>,
    /// Every call that could have failed, in order.
    pub calls: Mutex<Vec<&'static str>>,
    /// The place of each dispatch's pipeline among the tier's.
    pub dispatched: Mutex<Vec<usize>>,
    /// The index of the call that fails, and how.
    pub failure: Option<(usize, vk::Result)>,
    /// Sees each pipeline as it is compiled. The driver then keeps its compiler's statistics.
    pub inspector: Option<Inspector>,
}

impl Sabotage {
    pub fn shader(&self, name: &str) -> Option<&[u8]> {
        self.shaders.get(name).map(Vec::as_slice)
    }

    pub fn intercept(&self, call: &'static str) -> Result<(), vk::Result> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(call);
        self.failure.filter(|(index, _)| index + 1 == calls.len()).map_or(Ok(()), |(_, code)| Err(code))
    }
}
