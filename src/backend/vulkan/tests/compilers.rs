//! What a driver's compiler makes of every pipeline. Nothing is dispatched, so Mesa's drm-shim can stand in for a GPU.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, ensure};
use ash::{khr, vk};

use super::Sabotage;
use crate::backend::vulkan::api::device::{Device, Owned};
use crate::backend::vulkan::kernels::pipelines::Pipelines;
use crate::backend::vulkan::kernels::set::{Kernels, PipelineSpec};
use crate::backend::vulkan::{Driver, Tier};
use crate::pool::Pool;

/// Each driver names its own statistics. These are RADV's, Honeykrisp's, Turnip's and ANV's.
const REGISTERS: &[&str] = &["VGPRs", "GPRs", "Registers used", "Max live registers"];
/// Scratch memory counts too: an array that stays there costs as much as a spill. AMD's scalars spill only
/// into vector registers, so they are left out.
const SPILLS: &[&str] =
    &["Spilled VGPRs", "Scratch size", "Spills", "Scratch", "STP Count", "LDP Count", "Scratch Memory Size"];

/// The whole-number statistics of all the pipeline's executables.
fn statistics(driver: &Driver, pipeline: &Owned<vk::Pipeline>) -> Result<Vec<(String, u64)>> {
    let extension = khr::pipeline_executable_properties::Device::new(&driver.instance, &pipeline.device.raw);
    let request = vk::PipelineInfoKHR::default().pipeline(**pipeline);
    // SAFETY: the device has the extension and its feature.
    let executables = unsafe { extension.get_pipeline_executable_properties(&request) }?;
    let mut found = Vec::new();
    for index in 0..executables.len() as u32 {
        let request = vk::PipelineExecutableInfoKHR::default().pipeline(**pipeline).executable_index(index);
        // SAFETY: the pipeline has this executable, and was compiled to keep its statistics.
        for statistic in unsafe { extension.get_pipeline_executable_statistics(&request) }? {
            if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                // SAFETY: the format names this member of the union.
                found.push((statistic.name_as_c_str()?.to_str()?.into(), unsafe { statistic.value.u64 }));
            }
        }
    }
    Ok(found)
}

/// Prints the pipeline's registers and spills.
fn check(driver: &Driver, label: &str, pipeline: &Owned<vk::Pipeline>) -> Result<()> {
    let statistics = statistics(driver, pipeline)?;
    let named = |names: &'static [&str]| statistics.iter().filter(|(name, _)| names.contains(&name.as_str()));
    let shown = named(REGISTERS).chain(named(SPILLS)).map(|(name, value)| format!("{name} {value}"));
    println!("{label:<54} {}", Vec::from_iter(shown).join(", "));
    ensure!(named(SPILLS).count() > 0, "no spill statistic among {statistics:?}");
    ensure!(named(SPILLS).all(|&(_, value)| value == 0), "it spills");
    Ok(())
}

/// What is wrong with the tier's pipelines on the first device.
fn failures(driver: &Arc<Driver>, tier: Tier) -> Vec<String> {
    let failures = Arc::new(Mutex::new(Vec::new()));
    let inspector = {
        let (driver, failures) = (driver.clone(), failures.clone());
        move |spec: &PipelineSpec, compiled: &Result<Owned<vk::Pipeline>>| {
            let label = format!("{} {:?} {:?}", tier.name(), spec.kernel, spec.access);
            let compiled = compiled.as_ref().map_err(|cause| anyhow!("it did not compile: {cause:#}"));
            if let Err(cause) = compiled.and_then(|pipeline| check(&driver, &label, pipeline)) {
                failures.lock().unwrap().push(format!("{label}: {cause:#}"));
            }
        }
    };
    let settings = Sabotage { inspector: Some(Box::new(inspector)), ..Sabotage::default() }.settings();
    let device = Device::open(driver, &driver.devices()[0], tier, &settings).unwrap();
    // One thread keeps the lines in order.
    let error = Pipelines::new(&device, Kernels::new(&device.info, tier), &[], &|_| true, &Pool::new(1))
        .err()
        .map(|cause| format!("{}: {cause:#}", tier.name()));
    failures.lock().unwrap().drain(..).chain(error).collect()
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a Mesa driver for a GPU, which may be a drm-shim's"]
    fn every_pipeline_compiles_and_none_spills() {
        let driver = Driver::open().unwrap();
        let info = &driver.devices()[0];
        println!("\n{}, {}: {}", info.name, info.driver, info.limits);
        assert!(!info.tiers.is_empty(), "the device has no tier");
        let failures: Vec<_> = info.tiers.iter().flat_map(|&tier| failures(&driver, tier)).collect();
        assert!(failures.is_empty(), "{}:\n{}", info.name, failures.join("\n"));
    }
}
