//! What a check found, as text and as data for a bug report.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::backends::Target;
use super::file::ModelFile;
use super::finding::{Finding, Status};
use crate::backend::cpu;
use crate::backend::speed::Workload;
use crate::backend::vulkan::DeviceInfo;
use crate::pool::Pool;
use crate::{Config, Mention};

/// The result of [`check`](crate::check). It displays as a report for a bug tracker, and serialises with the same facts.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    version: &'static str,
    os: &'static str,
    arch: &'static str,
    cpu_kernels: Vec<&'static str>,
    devices: Vec<DeviceInfo>,
    pub(super) model: Option<ModelFile>,
    pub(super) findings: Vec<Finding>,
    speeds: Vec<Speed>,
}

#[derive(Clone, Debug, Serialize)]
struct Speed {
    target: String,
    gflops: u32,
}

impl Diagnosis {
    pub(super) fn new(targets: &[Target]) -> Self {
        let device = |target: &Target| match target {
            Target::Gpu { info, .. } => Some(DeviceInfo::clone(info)),
            Target::Cpu { .. } => None,
        };
        let mut devices: Vec<_> = targets.iter().filter_map(device).collect();
        devices.dedup_by_key(|info| info.index);
        let (version, cpu_kernels) = (env!("CARGO_PKG_VERSION"), cpu::kernel_sets());
        Self {
            version,
            os: OS,
            arch: ARCH,
            cpu_kernels,
            devices,
            model: None,
            findings: Vec::new(),
            speeds: Vec::new(),
        }
    }

    /// A target that cannot be timed is no fault: a queue need not have timestamps.
    pub(super) fn time(&mut self, targets: &[Target], config: &Config, pool: &Arc<Pool>) {
        let (workload, cpu) = (Workload::new(), Target::Cpu { kernel_set: config.cpu_kernel_set() });
        for target in targets.iter().filter(|target| matches!(target, Target::Gpu { .. })).chain([&cpu]) {
            match target.gflops(&workload, pool) {
                Ok(gflops) => self.speeds.extend(gflops.map(|gflops| Speed { target: target.to_string(), gflops })),
                Err(cause) => self.findings.push(Finding::info("speed", &cause).on(target)),
            }
        }
    }

    /// The same, with each setting that its findings name [worded](crate::Message::worded).
    #[must_use]
    pub fn worded(mut self, spell: impl Fn(&Mention) -> String) -> Self {
        self.findings.iter_mut().for_each(|finding| finding.detail = finding.detail.worded(&spell).into());
        self
    }

    /// How many tests failed.
    pub fn faults(&self) -> usize {
        self.findings.iter().filter(|finding| finding.is_fault()).count()
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "sensevox {} on {} {}", self.version, self.os, self.arch)?;
        writeln!(out, "CPU kernels: {}", self.cpu_kernels.join(", "))?;
        for DeviceInfo { index, name, kind, driver, api_version, memory_bytes, cores, limits, fragment, .. } in
            &self.devices
        {
            writeln!(out, "Vulkan{index}: {name} ({}, {} MiB, {cores} cores)", kind.name(), memory_bytes >> 20)?;
            writeln!(out, "  driver: {driver}, Vulkan {api_version}\n  limits: {limits}")?;
            if let Some(fragment) = fragment {
                writeln!(out, "  cooperative matrices: {fragment}")?;
            }
        }
        match &self.model {
            Some(ModelFile { name, family, bytes, sha256, .. }) => {
                writeln!(out, "model: {name:?} ({family}, {bytes} bytes)\n  SHA-256: {sha256}\n")?
            }
            None => writeln!(out, "model: none\n")?,
        }
        for Finding { status, test, target, detail, .. } in &self.findings {
            let status = match status {
                Status::Ok => "ok",
                Status::Info => "info",
                Status::Fault => "FAULT",
            };
            let place = target.as_ref().map(|target| format!(" on {target}")).unwrap_or_default();
            writeln!(out, "{status:<5} {test}{place}: {detail}")?;
        }
        let speeds: Vec<_> = self.speeds.iter().map(|Speed { target, gflops }| format!("{target} {gflops}")).collect();
        writeln!(out, "\nGFLOP/s: {}", speeds.join(", "))?;
        write!(out, "faults: {}", self.faults())
    }
}
