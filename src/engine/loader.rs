//! Brings up the workers: first the devices, which need no model, and then the weights on them.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::choice::{candidates, open_driver};
use super::event::{Event, Reporter};
use super::host::Host;
use super::worker::{Backends, Fallback, Open, Worker};
use crate::backend::cpu;
use crate::backend::vulkan::{DeviceInfo, DeviceKind, Driver, Gpu, Settings, Tier};
use crate::error::{mention, message};
use crate::graph::Weights;
use crate::pool::Pool;
use crate::settings::{Backend, Config};
use crate::weights::{Element, NotFinite};

pub(super) struct Loader {
    pub config: Config,
    pub host: Host,
    pub reporter: Arc<Reporter>,
}

pub(super) struct OpenGpu {
    driver: Arc<Driver>,
    gpu: Gpu,
}

impl Loader {
    /// None means that the CPU does the work.
    pub fn open_gpus(&self) -> Result<Vec<OpenGpu>> {
        let Some(driver) = open_driver(&self.config, &|event| self.reporter.send(event))? else {
            return Ok(Vec::new());
        };
        let candidates = candidates(driver.devices(), &self.config, &|text| self.reporter.warn(text))?;
        let attempts = candidates.into_iter().map(|info| self.open_gpu(&driver, info));
        self.survivors(attempts, self.config.devices.len().max(1))
    }

    /// The speeds are for Q8 weights. With floats a CPU loses much more of its speed than a GPU does.
    fn yields_to_cpu(&self, gpu: &Gpu, weights: &[Arc<Weights>]) -> bool {
        let (info, speeds) = (gpu.info(), &gpu.speeds);
        let is_q8 = weights.iter().flat_map(|weights| weights.denses()).any(|dense| dense.element == Element::Q8);
        let Config { backend, devices, kernels, .. } = &self.config;
        let is_free = *backend == Backend::Auto && devices.is_empty() && kernels.is_none() && is_q8;
        let Some([gpu, cpu]) = speeds.cpu_lead(self.host.pool.threads()).filter(|_| is_free) else { return false };
        let line =
            format!("{} ({}) is passed over: it measured {gpu} GFLOP/s, and the CPU {cpu}", label(info), info.name);
        self.reporter.send(Event::Loading(line));
        true
    }

    fn open_gpu(&self, driver: &Arc<Driver>, info: &DeviceInfo) -> Result<OpenGpu> {
        let step = |line: String| self.reporter.send(Event::Loading(line));
        let label = label(info);
        step(format!("initializing vulkan backend on {label} ({})", info.name));
        step(format!("driver: {}, Vulkan {}", info.driver, info.api_version));
        if info.kind == DeviceKind::Software {
            let cpu = mention("backend").set_to(Backend::Cpu);
            self.reporter.send(Event::Note(message![&*label, " is a software device; ", cpu, " is much faster"]));
        }
        let gpu = Gpu::open(driver, info.index, &self.settings(), &|text| self.reporter.warn(text))
            .with_context(|| format!("{label} cannot be used"))?;
        step(format!("initialized vulkan backend on {label}; resolving buffer type"));
        step(format!("kernels: {}", gpu.tier().name()));
        step(format!("vulkan backend ready on {label}"));
        Ok(OpenGpu { driver: driver.clone(), gpu })
    }

    fn settings(&self) -> Settings {
        Settings {
            tier: self.config.kernels.map(|kernels| kernels.tier()),
            serial: self.config.serial,
            avoid_crashed: self.config.backend == Backend::Auto,
            ..Settings::default()
        }
    }

    /// The workers, and the CPU if it may take over from them.
    pub fn load(
        &self,
        mut gpus: Vec<OpenGpu>,
        weights: &[Arc<Weights>],
    ) -> Result<(Vec<Worker>, Option<Arc<Fallback>>)> {
        gpus.retain(|open| !self.yields_to_cpu(&open.gpu, weights));
        let standby = (self.config.backend == Backend::Auto).then(|| Fallback::new("the CPU", self.open_cpu(weights)));
        let workers = self.survivors(gpus.into_iter().map(|gpu| self.upload(gpu, weights, &standby)), usize::MAX)?;
        if workers.is_empty() {
            return Ok((vec![Worker::cpu(self.open_cpu(weights)()?)], None));
        }
        Ok((workers, standby))
    }

    fn open_cpu(&self, weights: &[Arc<Weights>]) -> Open {
        let (weights, pool, reporter) = (weights.to_vec(), self.host.pool.clone(), self.reporter.clone());
        let kernel_set = self.config.cpu_kernel_set();
        Box::new(move || {
            reporter.send(Event::Loading(format!("cpu backend: {} threads; kernels: {kernel_set}", pool.threads())));
            weights.iter().map(|weights| cpu::load(weights, &kernel_set, &pool)).collect()
        })
    }

    fn upload(&self, open: OpenGpu, weights: &[Arc<Weights>], standby: &Option<Arc<Fallback>>) -> Result<Worker> {
        let OpenGpu { driver, gpu } = open;
        let label = label(gpu.info());
        let (backends, bytes) =
            load_all(&gpu, weights, &self.host.pool).with_context(|| format!("cannot load the model on {label}"))?;
        self.reporter.model_step(format_args!("uploaded {:.0} MB to device-local memory", bytes as f64 / 1e6));
        if gpu.uses_host_memory() {
            self.reporter.send(Event::Note(
                format!("{label}'s own memory is too small, so the rest is in the host's, which can be slower").into(),
            ));
        }

        let reopen = |tier: Tier, cautious: bool| -> Open {
            let (driver, index) = (driver.clone(), gpu.info().index);
            let (weights, pool, reporter) = (weights.to_vec(), self.host.pool.clone(), self.reporter.clone());
            let settings = Settings { tier: Some(tier), cautious, ..self.settings() };
            Box::new(move || {
                Ok(load_all(&Gpu::open(&driver, index, &settings, &|text| reporter.warn(text))?, &weights, &pool)?.0)
            })
        };
        let portable = (gpu.tier() == Tier::Coopmat)
            .then(|| Fallback::new(format!("{label}'s portable kernels"), reopen(Tier::Portable, false)));
        let fallbacks = portable.into_iter().chain(standby.clone()).collect();
        let worker = Worker::gpu(label, backends, reopen(gpu.tier(), true), fallbacks);
        // A weaker GPU is what a run waits for, while the CPU has time to spare.
        if gpu.info().kind == DeviceKind::Discrete && !self.config.serial {
            let pool = self.host.pool.clone();
            self.host.gpu.get_or_init(|| Box::new(move |weights| Ok(gpu.load(weights, &pool)?.0)));
        }
        Ok(worker)
    }

    /// The first `wanted` devices that pass a step. A failure is a warning as long as something else can do the work.
    fn survivors<T>(&self, mut attempts: impl ExactSizeIterator<Item = Result<T>>, wanted: usize) -> Result<Vec<T>> {
        let mut passed = Vec::new();
        while passed.len() < wanted
            && let Some(attempt) = attempts.next()
        {
            match attempt {
                Ok(device) => passed.push(device),
                Err(cause) if cause.is::<NotFinite>() => return Err(cause),
                Err(cause) if !passed.is_empty() || attempts.len() > 0 => self.reporter.warn(&cause),
                Err(cause) if self.config.backend == Backend::Auto => {
                    self.reporter.warn(message![&cause, "; using the CPU"])
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(passed)
    }
}

/// Also gives the bytes that the weights take on the device.
fn load_all(gpu: &Gpu, weights: &[Arc<Weights>], pool: &Arc<Pool>) -> Result<(Backends, u64)> {
    let (backends, sizes): (_, Vec<u64>) =
        weights.iter().map(|weights| gpu.load(weights, pool)).collect::<Result<_>>()?;
    Ok((backends, sizes.into_iter().sum()))
}

fn label(info: &DeviceInfo) -> String {
    format!("Vulkan{}", info.index)
}
