//! An open device: its queues, the one gate for calls that can fail, and handles that destroy themselves.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use ash::prelude::VkResult;
use ash::{ext, khr, vk};

use super::driver::Driver;
use super::info::{DeviceInfo, Tier};
use super::probe::MatrixFeatures;
use super::settings::Settings;
use crate::backend::Fault;

/// While one queue's work waits on memory or on a barrier, the other's can use the arithmetic units.
const MAX_QUEUES: usize = 2;

pub(crate) struct Device {
    pub raw: ash::Device,
    pub info: DeviceInfo,
    pub tier: Tier,
    pub settings: Settings,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub queues: Vec<Mutex<vk::Queue>>,
    /// Set once a buffer has had to go to the host's memory.
    pub has_overflowed: AtomicBool,
    /// Set when work has outlasted its time-out. It may still be running, so from then on nothing is destroyed.
    pub hung: AtomicBool,
    driver: Arc<Driver>,
}

impl Device {
    pub fn open(driver: &Arc<Driver>, info: &DeviceInfo, tier: Tier, settings: &Settings) -> Result<Arc<Self>> {
        let physical = driver.physical[info.index];
        let priorities = &[1.0; MAX_QUEUES][..MAX_QUEUES.min(info.queues as usize)];
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(info.queue_family).queue_priorities(priorities)];
        let mut request = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let mut extensions =
            Vec::from_iter(info.is_portability_subset.then_some(khr::portability_subset::NAME.as_ptr()));
        let mut features = MatrixFeatures::wanted();
        let mut features = features.chain();
        if tier == Tier::Coopmat {
            extensions.push(khr::cooperative_matrix::NAME.as_ptr());
            request = request.push_next(&mut features);
        }
        let mut dots = vk::PhysicalDeviceShaderIntegerDotProductFeatures::default().shader_integer_dot_product(true);
        if tier == Tier::Dot {
            extensions.push(khr::shader_integer_dot_product::NAME.as_ptr());
            request = request.push_next(&mut dots);
        }
        let mut robustness = vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default().pipeline_robustness(true);
        if info.habits.checks_bounds_unasked {
            extensions.push(ext::pipeline_robustness::NAME.as_ptr());
            request = request.push_next(&mut robustness);
        }
        #[cfg(test)]
        let mut statistics =
            vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
        #[cfg(test)]
        if settings.sabotage.inspector.is_some() {
            extensions.push(khr::pipeline_executable_properties::NAME.as_ptr());
            request = request.push_next(&mut statistics);
        }
        let request = request.enabled_extension_names(&extensions);
        // SAFETY: the device came from this instance, and offers the queue, the extensions and the tier's features.
        let raw =
            call(settings, "vkCreateDevice", || unsafe { driver.instance.create_device(physical, &request, None) })?;
        // SAFETY: the device was created with these queues.
        let queue = |index| Mutex::new(unsafe { raw.get_device_queue(info.queue_family, index) });
        let queues = (0..priorities.len() as u32).map(queue).collect();
        // SAFETY: the device came from this instance.
        let memory = unsafe { driver.instance.get_physical_device_memory_properties(physical) };
        let (info, settings, driver) = (info.clone(), settings.clone(), driver.clone());
        let (has_overflowed, hung) = Default::default();
        Ok(Arc::new(Self { raw, info, tier, settings, memory, queues, has_overflowed, hung, driver }))
    }

    pub fn call<T>(&self, name: &'static str, action: impl FnOnce(&ash::Device) -> VkResult<T>) -> Result<T> {
        call(&self.settings, name, || action(&self.raw))
    }

    pub fn create<T: Handle>(
        self: &Arc<Self>,
        name: &'static str,
        action: impl FnOnce(&ash::Device) -> VkResult<T>,
    ) -> Result<Owned<T>> {
        Ok(Owned { handle: self.call(name, action)?, device: self.clone() })
    }
}

#[cfg_attr(not(test), expect(unused_variables, reason = "only tests inject failures"))]
fn call<T>(settings: &Settings, name: &'static str, action: impl FnOnce() -> VkResult<T>) -> Result<T> {
    #[cfg(test)]
    let action = || settings.sabotage.intercept(name).and_then(|()| action());
    action().map_err(|code| {
        let cause = match code {
            vk::Result::ERROR_DEVICE_LOST | vk::Result::TIMEOUT => Fault::Lost.into(),
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_MEMORY_MAP_FAILED => Fault::OutOfMemory.into(),
            _ => anyhow!(code),
        };
        cause.context(format!("{name} gave {code:?}"))
    })
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.hung.load(SeqCst) {
            return std::mem::forget(self.driver.clone());
        }
        // SAFETY: every handle and every user of a queue holds the device, so none is left.
        unsafe { self.raw.destroy_device(None) };
    }
}

pub(crate) trait Handle: Copy {
    /// # Safety
    ///
    /// The handle belongs to `device`, and no pending work uses it.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! handles {
    ($($kind:ident: $destroy:ident),* $(,)?) => {$(
        impl Handle for vk::$kind {
            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: as the caller promises.
                unsafe { device.$destroy(self, None) }
            }
        }
    )*};
}

handles! {
    Buffer: destroy_buffer,
    CommandPool: destroy_command_pool,
    DescriptorPool: destroy_descriptor_pool,
    DescriptorSetLayout: destroy_descriptor_set_layout,
    DeviceMemory: free_memory,
    Fence: destroy_fence,
    Pipeline: destroy_pipeline,
    PipelineCache: destroy_pipeline_cache,
    PipelineLayout: destroy_pipeline_layout,
    QueryPool: destroy_query_pool,
    ShaderModule: destroy_shader_module,
}

/// Whoever submits work drops its `Commands`, which wait for that work, before the handles that it uses.
pub(crate) struct Owned<T: Handle> {
    handle: T,
    pub device: Arc<Device>,
}

impl<T: Handle> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.handle
    }
}

impl<T: Handle> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.device.hung.load(SeqCst) {
            // SAFETY: the handle was made by this device, and the work that used it has been waited for.
            unsafe { self.handle.destroy(&self.device.raw) };
        }
    }
}
