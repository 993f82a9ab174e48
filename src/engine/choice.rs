//! Decides which Vulkan devices to try.

use anyhow::{Context, Result, ensure};

use super::{Backend, Config};
use crate::backend::vulkan::{DeviceInfo, DeviceKind, ranked};

/// The devices that the user named, or else all that may be used, best first. Empty only for `auto`.
pub(super) fn candidates<'a>(
    devices: &'a [DeviceInfo],
    config: &Config,
    warn: &dyn Fn(String),
) -> Result<Vec<&'a DeviceInfo>> {
    let allowed = |info: &DeviceInfo| config.backend == Backend::Vulkan || info.kind != DeviceKind::Software;
    let mut chosen = Vec::new();
    for &index in &config.devices {
        let info = devices.iter().find(|info| info.index == index);
        let info = info.with_context(|| format!("there is no Vulkan device {index}; `sensevox devices` lists them"))?;
        if allowed(info) {
            chosen.push(info);
        } else {
            warn(format!("Vulkan{index} is a software device, which only --backend vulkan uses"));
        }
    }
    if config.devices.is_empty() {
        chosen = ranked(devices);
        chosen.retain(|info| allowed(info) && config.vendor_id.is_none_or(|vendor| info.vendor_id == vendor));
        ensure!(
            !chosen.is_empty() || config.backend == Backend::Auto,
            "no usable Vulkan device{} was found; see `sensevox devices`, and install the GPU's driver or use --backend cpu",
            config.vendor_id.map_or("", |_| " of that maker"),
        );
    }
    if let Some(tier) = config.kernels.map(|kernels| kernels.tier()) {
        for info in chosen.iter().take(config.devices.len().max(1)) {
            ensure!(
                info.tiers.contains(&tier),
                "Vulkan{} ({}) cannot run the {} kernels; leave out --kernels, or see `sensevox devices`",
                info.index,
                info.name,
                tier.name()
            );
        }
    }
    Ok(chosen)
}
