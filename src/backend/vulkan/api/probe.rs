//! Asks the driver what a device is and can do.
#![allow(unsafe_code)]

use std::ffi::{CStr, FromBytesUntilNulError};

use ash::{amd, arm, ext, khr, nv, vk};

use super::descriptors::binds_enough;
use super::info::{Card, DeviceInfo, DeviceKind, Fragment, Habits, Limits, Tier};

const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10DE;

pub(crate) fn has_extension(offered: &[vk::ExtensionProperties], name: &CStr) -> bool {
    offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// What the cooperative-matrix tier needs switched on.
#[derive(Default)]
pub(crate) struct MatrixFeatures {
    core_1_2: vk::PhysicalDeviceVulkan12Features<'static>,
    core_1_3: vk::PhysicalDeviceVulkan13Features<'static>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
}

impl MatrixFeatures {
    pub(crate) fn wanted() -> Self {
        let mut features = Self::default();
        features.switches().into_iter().for_each(|switch| *switch = vk::TRUE);
        features
    }

    pub(crate) fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let head = vk::PhysicalDeviceFeatures2::default();
        head.push_next(&mut self.core_1_2).push_next(&mut self.core_1_3).push_next(&mut self.matrices)
    }

    fn switches(&mut self) -> [&mut vk::Bool32; 6] {
        [
            &mut self.core_1_2.shader_float16,
            &mut self.core_1_2.vulkan_memory_model,
            &mut self.core_1_3.subgroup_size_control,
            &mut self.core_1_3.compute_full_subgroups,
            &mut self.core_1_3.maintenance4,
            &mut self.matrices.cooperative_matrix,
        ]
    }
}

struct Probe<'a> {
    entry: &'a ash::Entry,
    instance: &'a ash::Instance,
    physical: vk::PhysicalDevice,
    base: vk::PhysicalDeviceProperties,
    extensions: Vec<vk::ExtensionProperties>,
}

pub(crate) fn probe(
    entry: &ash::Entry,
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    index: usize,
) -> DeviceInfo {
    // SAFETY: the device came from this instance.
    let (base, extensions, memory, families) = unsafe {
        (
            instance.get_physical_device_properties(physical),
            instance.enumerate_device_extension_properties(physical).unwrap_or_default(),
            instance.get_physical_device_memory_properties(physical),
            instance.get_physical_device_queue_family_properties(physical),
        )
    };
    let probe = Probe { entry, instance, physical, base, extensions };
    let is_recent = base.api_version >= vk::API_VERSION_1_1;
    // A queue without graphics leaves the desktop responsive.
    let family = (0..).zip(families).filter(|(_, family)| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
    let family = family.min_by_key(|(_, family)| family.queue_flags.contains(vk::QueueFlags::GRAPHICS));
    let maker: vk::PhysicalDeviceDriverProperties =
        probe.properties(base.api_version >= vk::API_VERSION_1_2 || probe.has(khr::driver_properties::NAME));
    let allocations: vk::PhysicalDeviceMaintenance3Properties = probe.properties(is_recent);
    let heaps = memory.memory_heaps_as_slice().iter();
    let heaps = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));

    let fragment = probe.fragment();
    let mut tiers = [
        (Tier::Coopmat, fragment.map(|_| !probe.matrices_are_slow(maker.driver_id))),
        (Tier::Dot, probe.dot_products_are_fast()),
        (Tier::Portable, Some(true)),
    ];
    tiers.sort_by_key(|&(_, is_fast)| is_fast != Some(true));
    let is_usable = is_recent && family.is_some() && binds_enough(&base.limits);
    let tiers = tiers.into_iter().filter(|(_, is_fast)| is_fast.is_some() && is_usable);
    let driver = match text(maker.driver_name_as_c_str()) {
        name if name.is_empty() => format!("version {:#x}", base.driver_version),
        name => format!("{name} {}", text(maker.driver_info_as_c_str())),
    };
    let version = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    DeviceInfo {
        index,
        name: text(base.device_name_as_c_str()),
        kind: probe.kind(),
        vendor_id: base.vendor_id,
        api_version: version.map(|part| part(base.api_version).to_string()).join("."),
        memory_bytes: heaps.map(|heap| heap.size).max().unwrap_or(0),
        tiers: tiers.map(|(tier, _)| tier).collect(),
        limits: Limits {
            binding_bytes: base.limits.max_storage_buffer_range as usize,
            allocation_bytes: allocations.max_memory_allocation_size.min(u32::MAX.into()) as usize,
            shared_bytes: base.limits.max_compute_shared_memory_size as usize,
            threads: base.limits.max_compute_work_group_invocations.min(base.limits.max_compute_work_group_size[0])
                as usize,
            grid: base.limits.max_compute_work_group_count.into_iter().fold(u32::MAX, u32::min) as usize,
            registers: match base.vendor_id {
                NVIDIA => 255,
                INTEL => 60,
                AMD => 128,
                _ if probe.kind() == DeviceKind::Software => 128,
                _ => Limits::GUARANTEED.registers,
            },
        },
        fragment,
        cores: probe.cores(),
        identity: format!(
            "{:?}",
            (base.vendor_id, base.device_id, base.driver_version, &driver, base.pipeline_cache_uuid)
        ),
        driver,
        card: probe.card(maker.driver_id),
        queue_family: family.map_or(0, |(index, _)| index),
        queues: family.map_or(0, |(_, family)| family.queue_count),
        habits: probe.habits(maker.driver_id),
        nanoseconds_per_tick: family
            .and_then(|(_, family)| (family.timestamp_valid_bits > 0).then_some(base.limits.timestamp_period)),
        is_portability_subset: probe.has(khr::portability_subset::NAME),
    }
}

fn text(name: Result<&CStr, FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl Probe<'_> {
    fn has(&self, extension: &CStr) -> bool {
        has_extension(&self.extensions, extension)
    }

    /// All zeros unless the device `knows` this structure.
    fn properties<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self, knows: bool) -> T {
        let mut properties = T::default();
        if knows && self.base.api_version >= vk::API_VERSION_1_1 {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut properties);
            // SAFETY: the device came from this instance and supports the structure.
            unsafe { self.instance.get_physical_device_properties2(self.physical, &mut chain) };
        }
        properties
    }

    fn kind(&self) -> DeviceKind {
        match self.base.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
            vk::PhysicalDeviceType::CPU => DeviceKind::Software,
            _ => DeviceKind::Virtual,
        }
    }

    fn card(&self, driver: vk::DriverId) -> Card {
        let (ids, has_bus): (vk::PhysicalDeviceIDProperties, _) =
            (self.properties(true), self.has(ext::pci_bus_info::NAME));
        let bus: vk::PhysicalDevicePCIBusInfoPropertiesEXT = self.properties(has_bus);
        let address = [bus.pci_domain, bus.pci_bus, bus.pci_device, bus.pci_function];
        Card {
            device_id: self.base.device_id,
            addresses: [
                has_bus.then(|| bytemuck::cast_slice(&address).to_vec()),
                (ids.device_uuid != [0; 16]).then(|| ids.device_uuid.to_vec()),
                (ids.device_luid_valid == vk::TRUE).then(|| ids.device_luid.to_vec()),
            ],
            driver_id: driver.as_raw(),
            // Dozen translates to Direct3D, and AMD has given up its own driver for Linux in favour of RADV.
            driver_rank: match driver {
                vk::DriverId::MESA_DOZEN => 2,
                vk::DriverId::AMD_OPEN_SOURCE | vk::DriverId::AMD_PROPRIETARY => 1,
                _ => 0,
            },
        }
    }

    fn habits(&self, driver: vk::DriverId) -> Habits {
        let [is_nvidias, is_lavapipe] =
            [vk::DriverId::NVIDIA_PROPRIETARY, vk::DriverId::MESA_LLVMPIPE].map(|known| driver == known);
        Habits {
            packs_to_nearest: is_nvidias,
            shares_fragments_evenly: self.base.vendor_id == NVIDIA || is_lavapipe,
            holds_sums_as_operands: is_nvidias || is_lavapipe,
            checks_bounds_unasked: is_nvidias && self.has(ext::pipeline_robustness::NAME),
        }
    }

    /// `None` if it has none, or only makes them of other instructions. A software driver may, for tests.
    fn dot_products_are_fast(&self) -> Option<bool> {
        let is_known = self.has(khr::shader_integer_dot_product::NAME);
        let dots: vk::PhysicalDeviceShaderIntegerDotProductProperties = self.properties(is_known);
        let is_fast = dots.integer_dot_product4x8_bit_packed_signed_accelerated == vk::TRUE;
        (is_fast || (is_known && self.kind() == DeviceKind::Software)).then_some(is_fast)
    }

    fn cores(&self) -> usize {
        let nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV =
            self.properties(self.has(nv::shader_sm_builtins::NAME));
        let amd: vk::PhysicalDeviceShaderCoreProperties2AMD =
            self.properties(self.has(amd::shader_core_properties2::NAME));
        let arm: vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM =
            self.properties(self.has(arm::shader_core_builtins::NAME));
        match nvidia.shader_sm_count.max(amd.active_compute_unit_count).max(arm.shader_core_count) {
            0 if self.kind() == DeviceKind::Discrete => 32,
            0 => 8,
            stated => stated as usize,
        }
    }

    fn subgroups(&self) -> vk::PhysicalDeviceSubgroupSizeControlProperties<'static> {
        self.properties(self.base.api_version >= vk::API_VERSION_1_3)
    }

    /// The largest cooperative matrix that the shaders can use.
    fn fragment(&self) -> Option<Fragment> {
        let (subgroups, limits) = (self.subgroups(), &self.base.limits);
        let basics: vk::PhysicalDeviceSubgroupProperties = self.properties(true);
        // Intel's threads share their subgroup's registers, and its matrix units are as wide as the narrowest.
        let lanes = if self.base.vendor_id == INTEL {
            subgroups.min_subgroup_size
        } else {
            subgroups.max_subgroup_size.min(32)
        };
        let suits = self.has(khr::cooperative_matrix::NAME)
            && basics.supported_operations.contains(vk::SubgroupFeatureFlags::VOTE | vk::SubgroupFeatureFlags::SHUFFLE)
            && subgroups.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && lanes >= subgroups.min_subgroup_size.max(8)
            && limits.max_compute_shared_memory_size >= 32 << 10
            && limits.max_compute_work_group_invocations >= 256;
        if !suits {
            return None;
        }
        let Self { entry, instance, .. } = self;
        let mut features = MatrixFeatures::default();
        let extension = khr::cooperative_matrix::Instance::new(entry, instance);
        // SAFETY: the device came from this instance, and has Vulkan 1.3 and the extension.
        let listed = unsafe {
            instance.get_physical_device_features2(self.physical, &mut features.chain());
            extension.get_physical_device_cooperative_matrix_properties(self.physical).ok()?
        };
        let enabled = features.switches().into_iter().all(|switch| *switch == vk::TRUE);
        largest_fragment(&listed, lanes as usize).filter(|_| enabled)
    }

    /// Both quirks are recorded in llama.cpp's `ggml_vk_khr_cooperative_matrix_support`.
    fn matrices_are_slow(&self, driver: vk::DriverId) -> bool {
        if [vk::DriverId::AMD_PROPRIETARY, vk::DriverId::AMD_OPEN_SOURCE].contains(&driver) {
            // These drivers emulate matrices before RDNA3, which is also the first with mixed-sign dot products.
            let dots: vk::PhysicalDeviceShaderIntegerDotProductProperties = self.properties(true);
            return dots.integer_dot_product4x8_bit_packed_mixed_signedness_accelerated == vk::FALSE;
        }
        // The first Arc, which Xe2 follows with subgroups of at least 16.
        self.base.vendor_id == INTEL && self.subgroups().min_subgroup_size < 16
    }
}

/// Of those that multiply halves into f32 sums.
fn largest_fragment(listed: &[vk::CooperativeMatrixPropertiesKHR], lanes: usize) -> Option<Fragment> {
    let [half, float] = [vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32];
    let listed = listed.iter().filter(|matrix| {
        [matrix.a_type, matrix.b_type, matrix.c_type, matrix.result_type] == [half, half, float, float]
            && matrix.scope == vk::ScopeKHR::SUBGROUP
    });
    let shapes = listed.map(|matrix| [matrix.m_size, matrix.n_size, matrix.k_size].map(|size| size as usize));
    let usable = shapes.map(|[m, n, k]| Fragment { lanes, m, n, k }).filter(Fragment::is_usable);
    usable.max_by_key(|fragment| fragment.m * fragment.n * fragment.k)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_needs_only_f32_accumulators() {
        let listed = |n, sums| {
            let halves = vk::CooperativeMatrixPropertiesKHR::default().a_type(vk::ComponentTypeKHR::FLOAT16);
            let shaped = halves.b_type(vk::ComponentTypeKHR::FLOAT16).m_size(8).n_size(n).k_size(16);
            shaped.c_type(sums).result_type(sums).scope(vk::ScopeKHR::SUBGROUP)
        };
        let [half, float] = [vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32];
        assert_eq!(
            largest_fragment(&[8, 16, 64].map(|n| listed(n, float)), 16),
            Some(Fragment { lanes: 16, m: 8, n: 16, k: 16 })
        );
        assert_eq!(largest_fragment(&[listed(16, half)], 16), None);
    }
}
