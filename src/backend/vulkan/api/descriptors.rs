//! Descriptor sets. Set 0 binds a weight or a cache, set 1 a dispatch's source, target and side table in the arena, and
//! set 2 the table of a norm that a matmul applies.
#![allow(unsafe_code)]

use std::sync::Arc;

use anyhow::Result;
use ash::vk;

use super::device::{Device, Owned};

const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

/// Those of all three sets. Vulkan promises only four.
pub(crate) const STORAGE_BUFFERS: u32 = 6;

pub(super) fn binds_enough(limits: &vk::PhysicalDeviceLimits) -> bool {
    limits.max_per_stage_descriptor_storage_buffers.min(limits.max_descriptor_set_storage_buffers) >= STORAGE_BUFFERS
}

/// The layout of a set of N buffers.
pub(crate) struct SetLayout<const N: usize>(pub Owned<vk::DescriptorSetLayout>);

pub(crate) struct Sets {
    pub sets: Vec<vk::DescriptorSet>,
    capacity: usize,
    pool: Owned<vk::DescriptorPool>,
}

impl<const N: usize> SetLayout<N> {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(STORAGE).descriptor_count(1);
        let bindings: [_; N] =
            std::array::from_fn(|index| binding.binding(index as u32).stage_flags(vk::ShaderStageFlags::COMPUTE));
        let request = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings are distinct, and within the limit that the probe checked.
        let create = |raw: &ash::Device| unsafe { raw.create_descriptor_set_layout(&request, None) };
        Ok(Self(device.create("vkCreateDescriptorSetLayout", create)?))
    }

    /// One set for each entry, in the pool of `spent` if that has the capacity. No pending work uses `spent`.
    pub fn sets(&self, entries: &[[vk::DescriptorBufferInfo; N]], spent: Option<Sets>) -> Result<Sets> {
        let device = &self.0.device;
        let (pool, capacity) = match spent.filter(|spent| spent.capacity >= entries.len()) {
            Some(Sets { pool, capacity, .. }) => {
                // SAFETY: no pending work uses the pool's sets.
                device.call("vkResetDescriptorPool", |raw| unsafe {
                    raw.reset_descriptor_pool(*pool, Default::default())
                })?;
                (pool, capacity)
            }
            None => {
                let capacity = entries.len().next_power_of_two();
                let sizes = [vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: (N * capacity) as u32 }];
                let request = vk::DescriptorPoolCreateInfo::default().max_sets(capacity as u32).pool_sizes(&sizes);
                // SAFETY: no count is zero.
                (
                    device.create("vkCreateDescriptorPool", |raw| unsafe {
                        raw.create_descriptor_pool(&request, None)
                    })?,
                    capacity,
                )
            }
        };
        let layouts = vec![*self.0; entries.len()];
        let request = vk::DescriptorSetAllocateInfo::default().descriptor_pool(*pool).set_layouts(&layouts);
        // SAFETY: the pool is empty and has the capacity for these sets.
        let sets = device.call("vkAllocateDescriptorSets", |raw| unsafe { raw.allocate_descriptor_sets(&request) })?;
        let write = vk::WriteDescriptorSet::default().descriptor_type(STORAGE);
        let writes: Vec<_> =
            sets.iter().zip(entries).map(|(&set, entry)| write.dst_set(set).buffer_info(entry)).collect();
        // SAFETY: the sets are new, and each write runs over consecutive bindings of one type.
        unsafe { device.raw.update_descriptor_sets(&writes, &[]) };
        Ok(Sets { sets, capacity, pool })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_needs_more_storage_buffers_than_vulkan_promises() {
        let limits = |count| {
            let limits = vk::PhysicalDeviceLimits::default().max_descriptor_set_storage_buffers(24);
            limits.max_per_stage_descriptor_storage_buffers(count)
        };
        assert_eq!([4, 5, 6].map(|count| binds_enough(&limits(count))), [false, false, true]);
    }
}
