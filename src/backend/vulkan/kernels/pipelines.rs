//! Compiles a tier's kernels, in parallel and with the driver's cache.
#![allow(unsafe_code)]

use std::io::Cursor;
use std::sync::Arc;

use anyhow::{Context, Result};
use ash::vk;

use super::dispatch::{Dispatch, MAX_ARGUMENTS};
use super::set::{Access, Kernel, Kernels, PipelineSpec};
use super::spirv::set_defaults;
use crate::backend::vulkan::api::commands::Recorder;
use crate::backend::vulkan::api::descriptors::SetLayout;
use crate::backend::vulkan::api::device::{Device, Owned};
use crate::pool::Pool;

const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(crate) struct Pipelines {
    pub kernels: Kernels,
    pub weight_layout: SetLayout<1>,
    pub arena_layout: SetLayout<4>,
    layout: Owned<vk::PipelineLayout>,
    cache: Owned<vk::PipelineCache>,
    compiled: Vec<((Kernel, Access), Owned<vk::Pipeline>)>,
}

/// What a command buffer has bound so far.
#[derive(Default)]
pub(crate) struct Bound {
    pipeline: vk::Pipeline,
}

impl Pipelines {
    /// `cached` is empty, or what `cache_data` gave on the same device and driver.
    pub fn new(
        device: &Arc<Device>,
        kernels: Kernels,
        cached: &[u8],
        wanted: &dyn Fn(&PipelineSpec) -> bool,
        pool: &Pool,
    ) -> Result<Self> {
        let (weight_layout, arena_layout) = (SetLayout::new(device)?, SetLayout::new(device)?);
        let sets = [*weight_layout.0, *arena_layout.0, *weight_layout.0];
        let constants = [vk::PushConstantRange::default().stage_flags(COMPUTE).size(4 * MAX_ARGUMENTS as u32)];
        let request = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&constants);
        // SAFETY: the set layouts are alive, and the constants are within the 128 bytes that every device has.
        let layout =
            device.create("vkCreatePipelineLayout", |raw| unsafe { raw.create_pipeline_layout(&request, None) })?;
        let request = vk::PipelineCacheCreateInfo::default().initial_data(cached);
        // SAFETY: the data is the driver's own.
        let cache =
            device.create("vkCreatePipelineCache", |raw| unsafe { raw.create_pipeline_cache(&request, None) })?;

        let compiled = pool.map(Vec::from_iter(kernels.specs().into_iter().filter(wanted)), |spec| {
            let pipeline = compile(&layout, *cache, &spec);
            #[cfg(test)]
            device.settings.sabotage.inspector.iter().for_each(|inspect| inspect(&spec, &pipeline));
            Ok((
                (spec.kernel, spec.access),
                pipeline.with_context(|| format!("cannot compile the {} shader", spec.shader.name))?,
            ))
        });
        let compiled = compiled.into_iter().collect::<Result<_>>()?;
        Ok(Self { kernels, weight_layout, arena_layout, layout, cache, compiled })
    }

    pub fn cache_data(&self) -> Result<Vec<u8>> {
        // SAFETY: the cache is alive.
        self.cache.device.call("vkGetPipelineCacheData", |raw| unsafe { raw.get_pipeline_cache_data(*self.cache) })
    }

    /// `sets` bind the dispatch's weight, its windows and its second weight.
    pub fn record(&self, recorder: &Recorder, bound: &mut Bound, dispatch: &Dispatch, sets: [vk::DescriptorSet; 3]) {
        let (Recorder { raw, buffer }, point) = (recorder, vk::PipelineBindPoint::COMPUTE);
        let place = self.compiled.iter().position(|(key, _)| *key == (dispatch.kernel, dispatch.access));
        let place = place.expect("lowering names only the tier's kernels");
        let pipeline = *self.compiled[place].1;
        #[cfg(test)]
        self.layout.device.settings.sabotage.dispatched.lock().unwrap().push(place);
        let [x, y, z] = dispatch.grid.map(|size| size as u32);
        // SAFETY: the buffer is recording, all pipelines share this layout, and lowering has checked the grid and
        // keeps each access within the windows that the sets bind.
        unsafe {
            if std::mem::replace(&mut bound.pipeline, pipeline) != pipeline {
                raw.cmd_bind_pipeline(*buffer, point, pipeline);
            }
            raw.cmd_bind_descriptor_sets(*buffer, point, *self.layout, 0, &sets, &[]);
            raw.cmd_push_constants(*buffer, *self.layout, COMPUTE, 0, bytemuck::cast_slice(&dispatch.arguments));
            raw.cmd_dispatch(*buffer, x, y, z);
        }
    }
}

fn compile(
    layout: &Owned<vk::PipelineLayout>,
    cache: vk::PipelineCache,
    spec: &PipelineSpec,
) -> Result<Owned<vk::Pipeline>> {
    let (device, spirv) = (&layout.device, spec.shader.spirv);
    #[cfg(test)]
    let spirv = device.settings.sabotage.shader(spec.shader.name).unwrap_or(spirv);
    let mut code = ash::util::read_spv(&mut Cursor::new(spirv))?;
    set_defaults(&mut code, &spec.constants);
    let request = vk::ShaderModuleCreateInfo::default().code(&code);
    // SAFETY: the code has passed spirv-val for the tier's version of Vulkan.
    let module = device.create("vkCreateShaderModule", |raw| unsafe { raw.create_shader_module(&request, None) })?;

    let (ids, values): (Vec<u32>, Vec<u32>) = spec.constants.iter().map(|&(id, value)| (id, value as u32)).unzip();
    let entry = |(place, constant_id)| vk::SpecializationMapEntry { constant_id, offset: 4 * place, size: 4 };
    let entries: Vec<_> = (0u32..).zip(ids).map(entry).collect();
    let constants = vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::cast_slice(&values));
    let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(COMPUTE).module(*module).name(c"main");
    let mut subgroup = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    if let Some(lanes) = spec.lanes {
        subgroup.required_subgroup_size = lanes as u32;
        stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS).push_next(&mut subgroup);
    }
    let request =
        vk::ComputePipelineCreateInfo::default().stage(stage.specialization_info(&constants)).layout(**layout);
    #[cfg(test)]
    let request = match device.settings.sabotage.inspector {
        Some(_) => request.flags(request.flags | vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR),
        None => request,
    };
    device.create("vkCreateComputePipelines", |raw| {
        // SAFETY: the constants were chosen within the device's limits, and a cache may be shared between threads.
        let created = unsafe { raw.create_compute_pipelines(cache, &[request], None) };
        created.map(|pipelines| pipelines[0]).map_err(|(_, code)| code)
    })
}
