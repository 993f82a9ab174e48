//! Decides which Vulkan devices to try.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::config::{Backend, Config};
use super::event::Event;
use crate::backend::vulkan::{DeviceInfo, DeviceKind, Driver, ranked};

/// `None` means that the CPU does the work.
pub(crate) fn open_driver(config: &Config, observer: &dyn Fn(Event)) -> Result<Option<Arc<Driver>>> {
    if config.backend == Backend::Cpu {
        return Ok(None);
    }
    observer(Event::Detail("looking for Vulkan devices".into()));
    match Driver::open() {
        Err(cause) if config.backend == Backend::Auto => {
            let event =
                if config.devices.is_empty() && config.kernels.is_none() { Event::Detail } else { Event::Warning };
            observer(event(format!("using the CPU: {cause:#}")));
            Ok(None)
        }
        opened => opened.map(Some),
    }
}

/// The devices that the user named, or else all that may be used, best first. Empty only for `auto`.
pub(crate) fn candidates<'a>(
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
            warn(format!("Vulkan{index} is a software device, which only `Backend::Vulkan` uses"));
        }
    }
    if config.devices.is_empty() {
        chosen = ranked(devices);
        chosen.retain(|info| allowed(info) && config.vendor_id.is_none_or(|vendor| info.vendor_id == vendor));
        ensure!(
            !chosen.is_empty() || config.backend == Backend::Auto,
            "no usable Vulkan device{} was found; see `sensevox devices`, and install the GPU's driver or use `Backend::Cpu`",
            config.vendor_id.map_or("", |_| " of that maker"),
        );
    }
    if let Some(tier) = config.kernels.map(|kernels| kernels.tier()) {
        if chosen.is_empty() {
            warn("using the CPU, since there is no GPU to run those `Config::kernels` on".into());
        }
        for info in chosen.iter().take(config.devices.len().max(1)) {
            ensure!(
                info.tiers.contains(&tier),
                "Vulkan{} ({}) cannot run the {} kernels; leave out `Config::kernels`, or see `sensevox devices`",
                info.index,
                info.name,
                tier.name()
            );
        }
    }
    Ok(chosen)
}
