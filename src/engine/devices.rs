//! Lists what a model can run on.

use std::fmt;

use crate::backend::cpu;
use crate::backend::vulkan::{DeviceInfo, Driver, Settings, Speeds, Tier};
use crate::error::{Error, ErrorKind, OfKind};
use crate::settings::Kernels;

/// A Vulkan device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// What [`Config::devices`](crate::Config::devices) knows it by.
    pub index: usize,
    /// The name that its driver gives it.
    pub name: String,
    /// `discrete`, `integrated`, `virtual` or `software`.
    pub kind: &'static str,
    /// Its maker's PCI or Khronos id.
    pub vendor_id: u32,
    /// The driver's name and version.
    pub driver: String,
    /// The version of Vulkan that it supports.
    pub api_version: String,
    /// The size of its own memory, or of the host's that it shares.
    pub memory_bytes: u64,
    /// The tiers that it can run, best first. None if it cannot be used.
    pub kernels: Vec<Kernels>,
    /// The GFLOP/s of each tier's matmuls, as measured on first use. None before that.
    pub gflops: Vec<(Kernels, u32)>,
    /// The CPU's figure to compare with those, if this is an integrated GPU that has been measured.
    pub cpu_gflops: Option<u32>,
    /// The index of the same card under a better driver. This entry is then used only if it is asked for.
    pub same_as: Option<usize>,
}

/// Every Vulkan device of this machine.
///
/// # Errors
///
/// When there is no Vulkan loader or driver.
pub fn devices() -> Result<Vec<Device>, Error> {
    let driver = Driver::open().of_kind(ErrorKind::Backend)?;
    let describe = |info: &DeviceInfo| {
        let speeds = Speeds::cached(info, &Settings::default()).unwrap_or_default();
        Device {
            index: info.index,
            name: info.name.clone(),
            kind: info.kind.name(),
            vendor_id: info.vendor_id,
            driver: info.driver.clone(),
            api_version: info.api_version.clone(),
            memory_bytes: info.memory_bytes,
            kernels: speeds.order(info).into_iter().map(Kernels::of).collect(),
            gflops: speeds.tiers.iter().map(|speed| (Kernels::of(speed.tier), speed.gflops)).collect(),
            cpu_gflops: speeds.cpu_gflops,
            same_as: info.twin(driver.devices()).map(|twin| twin.index),
        }
    };
    Ok(driver.devices().iter().map(describe).collect())
}

/// The names of the kernel sets that this CPU can run, fastest first.
pub fn cpu_kernels() -> Vec<&'static str> {
    cpu::kernel_sets()
}

impl Kernels {
    fn of(tier: Tier) -> Self {
        match tier {
            Tier::Portable => Self::Portable,
            Tier::Coopmat => Self::Coopmat,
            Tier::Dot => Self::Dot,
        }
    }

    pub(crate) fn tier(self) -> Tier {
        match self {
            Self::Portable => Tier::Portable,
            Self::Coopmat => Tier::Coopmat,
            Self::Dot => Tier::Dot,
        }
    }
}

impl fmt::Display for Kernels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.tier().name())
    }
}
