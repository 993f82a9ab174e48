//! `sensevox devices`.

use std::io::{self, Write};

use anyhow::Result;
use sensevox::Device;
use serde_json::{Map, json};

use crate::error::as_flag;
use crate::inputs::microphone::{self, Microphone};
use crate::log::{Log, printable};

fn gflops(device: &Device) -> impl Iterator<Item = (String, u32)> {
    let tiers = device.gflops.iter().map(|(kernels, figure)| (kernels.to_string(), *figure));
    tiers.chain(device.cpu_gflops.map(|figure| ("cpu".into(), figure)))
}

pub fn run(as_json: bool, log: &Log) -> Result<()> {
    let devices = sensevox::devices().unwrap_or_else(|cause| {
        log.warn(cause.message().worded(as_flag));
        Vec::new()
    });
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let cpu_kernels = sensevox::cpu_kernels();
    let tiers = |device: &Device| device.kernels.iter().map(ToString::to_string).collect::<Vec<_>>();
    // A server has no sound, and needs no warning of that.
    let microphones = microphone::list().inspect_err(|cause| log.detail(format_args!("{cause:#}"))).unwrap_or_default();
    let mut out = io::stdout();
    if as_json {
        let describe = |device: &Device| {
            json!({
                "index": device.index, "name": device.name, "kind": device.kind, "vendor_id": device.vendor_id,
                "driver": device.driver, "api_version": device.api_version, "memory_bytes": device.memory_bytes,
                "kernels": tiers(device), "same_as": device.same_as,
                "gflops": Map::from_iter(gflops(device).map(|(name, figure)| (name, figure.into()))),
            })
        };
        let vulkan: Vec<_> = devices.iter().map(describe).collect();
        let describe =
            |own: &Microphone| json!({"name": own.name, "description": own.description, "default": own.is_default});
        let microphones = Vec::from_iter(microphones.iter().map(describe));
        let listing =
            json!({"vulkan": vulkan, "cpu": {"threads": threads, "kernels": cpu_kernels}, "microphones": microphones});
        return Ok(writeln!(out, "{listing:#}")?);
    }
    for device in &devices {
        let kernels =
            if device.kernels.is_empty() { "none, so it cannot be used".into() } else { tiers(device).join(", ") };
        let gibibytes = device.memory_bytes as f64 / f64::from(1 << 30);
        writeln!(out, "Vulkan{}: {} ({}, {gibibytes:.1} GiB)", device.index, printable(&device.name), device.kind)?;
        writeln!(out, "  driver: {}, Vulkan {}\n  kernels: {kernels}", printable(&device.driver), device.api_version)?;
        let figures: Vec<_> = gflops(device).map(|(name, figure)| format!("{name} {figure}")).collect();
        if !figures.is_empty() {
            writeln!(out, "  GFLOP/s on first use: {}", figures.join(", "))?;
        }
        if let Some(twin) = device.same_as {
            writeln!(out, "  the same card as Vulkan{twin}, which is used instead")?;
        }
    }
    writeln!(out, "CPU: {threads} threads\n  kernels: {}", cpu_kernels.join(", "))?;
    for Microphone { name, description, is_default } in microphones {
        writeln!(out, "Microphone: {}{}", printable(&name), if is_default { " (default)" } else { "" })?;
        if description != name {
            writeln!(out, "  {}", printable(&description))?;
        }
    }
    Ok(())
}
