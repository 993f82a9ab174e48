//! The kernels against the reference, within the device's limits and far smaller ones.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Sabotage, TIERS, Validated};
use crate::backend::verify::Samples;
use crate::backend::vulkan::api::info::{Habits, Limits};
use crate::backend::vulkan::{DeviceInfo, Tier};
use crate::testing::POOL;

#[test]
fn the_committed_spirv_was_compiled_from_the_committed_sources() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders");
    let manifest = std::fs::read_to_string(folder.join("manifest.sha256")).unwrap();
    for (hash, name) in manifest.lines().map(|line| line.split_once("  ").unwrap()) {
        let found = format!("{:x}", Sha256::digest(std::fs::read(folder.join(name)).unwrap()));
        assert_eq!(found, hash, "{name} has changed: run shaders/compile.sh");
    }
    for entry in std::fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(!name.ends_with(".comp") && !name.ends_with(".glsl") || manifest.contains(&format!("  {name}\n")));
    }
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn every_tier_passes_the_self_test_and_it_runs_every_pipeline() {
    let validated = Validated::new();
    for tier in TIERS {
        let gpu = validated.gpu(tier);
        assert!(gpu.context.pipelines.kernels.coopmat.iter().all(|tiles| tiles.expanded.is_some()));
        assert_eq!(gpu.self_test(&Samples::new()).unwrap(), None, "{tier:?}");
        let dispatched = gpu.context.device.settings.sabotage.dispatched.lock().unwrap();
        for (place, spec) in gpu.context.pipelines.kernels.specs().into_iter().enumerate() {
            assert!(dispatched.contains(&place), "{:?} {:?}", spec.kernel, spec.access);
        }
    }
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn the_portable_tier_passes_within_the_guaranteed_limits() {
    let validated = Validated::new();
    let info = DeviceInfo { limits: Limits::GUARANTEED, ..validated.info().clone() };
    assert_eq!(
        validated.gpu_with(&info, Tier::Portable, Sabotage::default()).self_test(&Samples::new()).unwrap(),
        None
    );
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn values_larger_than_a_binding_are_divided() {
    let (validated, samples) = (Validated::new(), Samples::new());
    let real = validated.info();
    // Space for the cache and the longest segment, but not for a whole value, the largest matrix or all the weights.
    let limits = Limits { binding_bytes: 384 << 10, allocation_bytes: 1 << 20, ..real.limits };
    for tier in TIERS {
        let gpu = validated.gpu_with(&DeviceInfo { limits, ..real.clone() }, tier, Sabotage::default());
        let (backend, _) = gpu.load(&samples.weights, &POOL).unwrap();
        assert_eq!(samples.first_divergence(&*backend).unwrap(), None, "{tier:?}");
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
    fn the_kernels_for_a_driver_whose_habits_are_unknown_pass() {
        let validated = Validated::new();
        let info = DeviceInfo { habits: Habits::default(), ..validated.info().clone() };
        let gpu = validated.gpu_with(&info, Tier::Coopmat, Sabotage::default());
        assert_eq!(gpu.self_test(&Samples::new()).unwrap(), None);
    }

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
    fn the_tiles_for_few_registers_pass() {
        let validated = Validated::new();
        let limits = Limits { registers: Limits::GUARANTEED.registers, ..validated.info().limits };
        for tier in TIERS {
            let gpu = validated.gpu_with(&DeviceInfo { limits, ..validated.info().clone() }, tier, Sabotage::default());
            assert_eq!(gpu.self_test(&Samples::new()).unwrap(), None, "{tier:?}");
        }
    }
}
