//! An integrated GPU, as the software driver plays it: timed on first use, and short of memory of its own.

use ash::vk;

use super::{Sabotage, Validated};
use crate::backend::Fault;
use crate::backend::verify::Samples;
use crate::backend::vulkan::api::memory::Buffer;
use crate::backend::vulkan::{DeviceInfo, DeviceKind, Gpu, Settings, Speeds, Tier};
use crate::testing::POOL;

fn of_kind(validated: &Validated, kind: DeviceKind) -> DeviceInfo {
    DeviceInfo { kind, tiers: vec![Tier::Dot, Tier::Portable], ..validated.info().clone() }
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn only_an_integrated_gpu_overflows_into_the_hosts_memory() {
    let (validated, samples) = (Validated::new(), Samples::new());
    let open = |kind, failure| {
        let sabotage = Sabotage { failure, ..Sabotage::default() };
        validated.gpu_with(&of_kind(&validated, kind), Tier::Portable, sabotage)
    };
    let sound = open(DeviceKind::Integrated, None);
    Buffer::on_device(&sound.context.device, 1).unwrap();
    assert!(!sound.uses_host_memory());
    let calls = sound.context.device.settings.sabotage.calls.lock().unwrap();
    let failure =
        calls.iter().position(|&call| call == "vkAllocateMemory").zip(Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));

    let refusal = open(DeviceKind::Discrete, failure).load(&samples.weights, &POOL).err().unwrap();
    assert_eq!(Fault::of(&refusal), Some(Fault::OutOfMemory));
    let gpu = open(DeviceKind::Integrated, failure);
    assert_eq!(gpu.load(&samples.weights, &POOL).unwrap().0.first_damaged_weight().unwrap(), None);
    assert!(gpu.uses_host_memory());
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a Vulkan driver and the validation layer"]
    fn the_tiers_are_timed_once_and_the_fastest_is_used() {
        let (validated, folder) = (Validated::new(), tempfile::tempdir().unwrap());
        let info = of_kind(&validated, DeviceKind::Integrated);
        let settings = Settings { cache: Some(folder.path().into()), ..Sabotage::default().settings() };
        let open = || Gpu::timed(&validated.driver, &info, &settings, &|warning| panic!("{warning}")).unwrap();
        let first = open();
        assert!(first.speeds.tiers.len() == 2 && first.tier() == first.speeds.tiers[0].tier);
        assert!(first.speeds.cpu_lead(usize::MAX).is_some(), "the CPU's own kernels beat a software driver");
        assert_eq!(Speeds::cached(&info, &settings).as_ref(), Some(&first.speeds));

        let mut reversed = first.speeds.clone();
        reversed.tiers.reverse();
        reversed.save(&info, &settings);
        assert_eq!(open().tier(), reversed.tiers[0].tier);
    }
}
