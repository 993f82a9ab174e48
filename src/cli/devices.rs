//! `sensevox devices`.

use std::io::{self, Write};

use anyhow::Result;
use sensevox::Device;
use serde_json::json;

use crate::log::{Log, printable};

pub fn run(as_json: bool, log: &Log) -> Result<()> {
    let devices = sensevox::devices().unwrap_or_else(|cause| {
        log.warn(cause);
        Vec::new()
    });
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let cpu_kernels = sensevox::cpu_kernels();
    let tiers = |device: &Device| device.kernels.iter().map(ToString::to_string).collect::<Vec<_>>();
    let mut out = io::stdout();
    if as_json {
        let describe = |device: &Device| {
            json!({
                "index": device.index, "name": device.name, "kind": device.kind, "vendor_id": device.vendor_id,
                "driver": device.driver, "api_version": device.api_version, "memory_bytes": device.memory_bytes,
                "kernels": tiers(device),
            })
        };
        let vulkan: Vec<_> = devices.iter().map(describe).collect();
        let listing = json!({"vulkan": vulkan, "cpu": {"threads": threads, "kernels": cpu_kernels}});
        return Ok(writeln!(out, "{listing:#}")?);
    }
    for device in &devices {
        let kernels =
            if device.kernels.is_empty() { "none, so it cannot be used".into() } else { tiers(device).join(", ") };
        let gibibytes = device.memory_bytes as f64 / f64::from(1 << 30);
        writeln!(out, "Vulkan{}: {} ({}, {gibibytes:.1} GiB)", device.index, printable(&device.name), device.kind)?;
        writeln!(out, "  driver: {}, Vulkan {}\n  kernels: {kernels}", printable(&device.driver), device.api_version)?;
    }
    Ok(writeln!(out, "CPU: {threads} threads\n  kernels: {}", cpu_kernels.join(", "))?)
}
