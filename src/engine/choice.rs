//! Decides which Vulkan devices to try.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::event::Event;
use crate::backend::vulkan::{DeviceInfo, DeviceKind, Driver, ranked};
use crate::error::{Message, mention, message};
use crate::settings::{Backend, Config};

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
            observer(event(message!["using the CPU: ", &cause]));
            Ok(None)
        }
        opened => opened.map(Some),
    }
}

/// The devices that the user named, or else all that may be used, best first. Empty only for `auto`.
pub(crate) fn candidates<'a>(
    devices: &'a [DeviceInfo],
    config: &Config,
    warn: &dyn Fn(Message),
) -> Result<Vec<&'a DeviceInfo>> {
    let allowed = |info: &DeviceInfo| config.backend == Backend::Vulkan || info.kind != DeviceKind::Software;
    let mut chosen = Vec::new();
    for &index in &config.devices {
        let info = devices.iter().find(|info| info.index == index);
        let info = info.with_context(|| format!("there is no Vulkan device {index}; `sensevox devices` lists them"))?;
        if allowed(info) {
            chosen.push(info);
        } else {
            let vulkan = mention("backend").set_to(Backend::Vulkan);
            warn(message![format!("Vulkan{index} is a software device, which only "), vulkan, " uses"]);
        }
    }
    if config.devices.is_empty() {
        chosen = ranked(devices);
        chosen.retain(|info| allowed(info) && config.vendor_id.is_none_or(|vendor| info.vendor_id == vendor));
        ensure!(
            !chosen.is_empty() || config.backend == Backend::Auto,
            message![
                "no usable Vulkan device",
                config.vendor_id.map_or("", |_| " of that maker"),
                " was found; see `sensevox devices`, and install the GPU's driver or use ",
                mention("backend").set_to(Backend::Cpu)
            ]
        );
    }
    if let Some(tier) = config.kernels.map(|kernels| kernels.tier()) {
        if chosen.is_empty() {
            warn(message!["using the CPU, since there is no GPU to run those ", mention("kernels"), " on"]);
        }
        for info in chosen.iter().take(config.devices.len().max(1)) {
            ensure!(
                info.tiers.contains(&tier),
                message![
                    format!("Vulkan{} ({}) cannot run the {} kernels; leave out ", info.index, info.name, tier.name()),
                    mention("kernels"),
                    ", or see `sensevox devices`"
                ]
            );
        }
    }
    Ok(chosen)
}
