//! Opens a device with the fastest tier that passes its self-test.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail, ensure};

use super::api::descriptors::STORAGE_BUFFERS;
use super::api::device::Device;
use super::cache::SelfTestCache;
use super::kernels::pipelines::Pipelines;
use super::kernels::set::{Kernels, PipelineSpec};
use super::kernels::tiles;
use super::run::backend::VulkanBackend;
use super::run::budget::SubmissionBudget;
use super::run::context::DeviceContext;
use super::speeds::{all_threads, is_timed};
use super::{DeviceInfo, DeviceKind, Driver, Settings, Speeds, Tier};
use crate::backend::speed::Workload;
use crate::backend::verify::{Divergence, Samples};
use crate::backend::{Backend, Fault};
use crate::error::{Message, mention, message};
use crate::graph::Weights;
use crate::pool::Pool;

/// An open device, on which any number of models can be loaded.
pub(crate) struct Gpu {
    pub(super) context: Arc<DeviceContext>,
    /// Empty if the device has not been timed.
    pub speeds: Speeds,
}

impl Gpu {
    pub(crate) fn open(
        driver: &Arc<Driver>,
        index: usize,
        settings: &Settings,
        warn: &dyn Fn(Message),
    ) -> Result<Self> {
        let info = &driver.devices()[index];
        match Speeds::cached(info, settings) {
            None if settings.tier.is_none() && !settings.serial && info.kind != DeviceKind::Software => {
                Self::timed(driver, info, settings, warn)
            }
            speeds => Self::fastest(driver, info, speeds.unwrap_or_default(), settings, warn),
        }
    }

    /// Opens the usual tier, and times it beside those that might beat it.
    pub(super) fn timed(
        driver: &Arc<Driver>,
        info: &DeviceInfo,
        settings: &Settings,
        warn: &dyn Fn(Message),
    ) -> Result<Self> {
        let workload = std::thread::spawn(Workload::new);
        let usual = Self::fastest(driver, info, Speeds::default(), settings, warn)?;
        let mut trial = Speeds::trial(info, settings);
        let speeds = match Speeds::cached(info, settings) {
            None if settings.avoid_crashed && trial.earlier_failure().is_some() => return Ok(usual),
            None => {
                trial.begin();
                let speeds = usual.race(driver, settings, &joined(workload.join()));
                trial.end(&lasting_failure(&speeds));
                speeds.inspect(|speeds| speeds.save(info, settings))
            }
            Some(speeds) => Ok(speeds),
        };
        // A device that cannot be timed can still be used.
        match speeds.unwrap_or_default() {
            speeds if speeds.tiers.first().is_none_or(|best| best.tier == usual.tier()) => Ok(Self { speeds, ..usual }),
            speeds => Self::fastest(driver, info, speeds, settings, warn),
        }
    }

    pub(crate) fn measure(&self, workload: &Workload) -> Result<Speeds> {
        Speeds::measure(&[&self.context], workload)
    }

    /// Times this tier, and the later ones too unless it is out of their reach.
    fn race(&self, driver: &Arc<Driver>, settings: &Settings, workload: &Workload) -> Result<Speeds> {
        let info = self.info();
        if self.tier() == Tier::Coopmat && info.kind == DeviceKind::Discrete {
            let alone = self.measure(workload)?;
            if alone.needs_matrix_units(info) {
                return Ok(alone);
            }
        }
        let later = info.tiers.iter().skip_while(|&&tier| tier != self.tier()).skip(1);
        let others: Vec<_> = std::thread::scope(|scope| {
            let opening =
                Vec::from_iter(later.map(|&tier| scope.spawn(move || Self::for_timing(driver, info, tier, settings))));
            opening.into_iter().flat_map(|other| joined(other.join())).collect()
        });
        let contexts = Vec::from_iter([self].into_iter().chain(&others).map(|gpu| &gpu.context));
        let speeds = Speeds::measure(&contexts, workload)?;
        if info.kind == DeviceKind::Integrated { speeds.beside_cpu(workload) } else { Ok(speeds) }
    }

    fn fastest(
        driver: &Arc<Driver>,
        info: &DeviceInfo,
        speeds: Speeds,
        settings: &Settings,
        warn: &dyn Fn(Message),
    ) -> Result<Self> {
        ensure!(!info.tiers.is_empty(), "it lacks Vulkan 1.1, a compute queue, or {STORAGE_BUFFERS} storage buffers");
        let mut tiers = speeds.order(info);
        tiers.retain(|&tier| settings.tier.is_none_or(|only| only == tier));
        let open = |tier: Tier| {
            Self::tested(driver, info, tier, settings)
                .map(|gpu| Self { speeds: speeds.clone(), ..gpu })
                .with_context(|| format!("the {} kernels are not used", tier.name()))
        };
        for pair in tiers.windows(2) {
            match open(pair[0]) {
                Ok(gpu) => return Ok(gpu),
                Err(cause) => warn(message![
                    format!("Vulkan{}: ", info.index),
                    &cause,
                    "; trying the ",
                    pair[1].name(),
                    " kernels"
                ]),
            }
        }
        open(*tiers.last().context("the device can run none of the kernels asked for")?)
    }

    fn tested(driver: &Arc<Driver>, info: &DeviceInfo, tier: Tier, settings: &Settings) -> Result<Self> {
        let cache = SelfTestCache::new(settings.cache.as_deref(), info, tier);
        if let Some(cached) = cache.passed() {
            return Self::untested(driver, info, tier, settings, &cached);
        }
        let mut trial = cache.trial();
        if let Some(cached) = cache.passed() {
            return Self::untested(driver, info, tier, settings, &cached);
        }
        if let Some(failure) = trial.earlier_failure().filter(|_| settings.avoid_crashed) {
            let (backend, kernels) = (mention("backend").set_to("vulkan"), mention("kernels").set_to(tier.name()));
            bail!(message![format!("{failure} (to try again, run once with "), backend, " ", kernels, ")"]);
        }
        trial.begin();
        // The reference works while the driver compiles.
        let samples = std::thread::spawn(Samples::new);
        let outcome = Self::untested(driver, info, tier, settings, &[]).and_then(|gpu| {
            if let Some(divergence) = gpu.self_test(&joined(samples.join()))? {
                bail!("they failed the self-test: {divergence}");
            }
            cache.pass(&gpu.context.pipelines.cache_data()?);
            Ok(gpu)
        });
        trial.end(&lasting_failure(&outcome));
        outcome
    }

    /// For diagnosis, which must be able to run kernels that are wrong.
    pub(crate) fn untested(
        driver: &Arc<Driver>,
        info: &DeviceInfo,
        tier: Tier,
        settings: &Settings,
        cached_pipelines: &[u8],
    ) -> Result<Self> {
        Self::compiled(driver, info, tier, settings, cached_pipelines, &|_| true)
    }

    /// It can run only the [`Workload`].
    pub(crate) fn for_timing(driver: &Arc<Driver>, info: &DeviceInfo, tier: Tier, settings: &Settings) -> Result<Self> {
        Self::compiled(driver, info, tier, settings, &[], &|spec| is_timed(spec, tier))
    }

    fn compiled(
        driver: &Arc<Driver>,
        info: &DeviceInfo,
        tier: Tier,
        settings: &Settings,
        cached_pipelines: &[u8],
        wanted: &dyn Fn(&PipelineSpec) -> bool,
    ) -> Result<Self> {
        ensure!(info.tiers.contains(&tier), "the device cannot run the {} kernels", tier.name());
        let device = Device::open(driver, info, tier, settings)?;
        let pool = Pool::new(if settings.serial { 1 } else { all_threads() });
        let pipelines = Pipelines::new(&device, Kernels::new(info, tier), cached_pipelines, wanted, &pool)?;
        let context = DeviceContext::new(device, pipelines, SubmissionBudget::new(settings.cautious));
        Ok(Self { context: Arc::new(context), speeds: Speeds::default() })
    }

    /// Runs every pipeline on awkward shapes beside the reference.
    pub(crate) fn self_test(&self, samples: &Samples) -> Result<Option<Divergence>> {
        let mut backend = VulkanBackend::new(&self.context, &samples.weights, &Arc::new(Pool::new(1)))?;
        for size in 0..tiles::SIZES {
            backend.forced_tile = Some(size);
            if let Some(divergence) = samples.first_divergence(&backend)? {
                return Ok(Some(divergence));
            }
        }
        Ok(None)
    }

    pub(crate) fn tier(&self) -> Tier {
        self.context.device.tier
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.context.device.info
    }

    /// Whether the device's own memory has been too small for something.
    pub(crate) fn uses_host_memory(&self) -> bool {
        self.context.device.has_overflowed.load(Relaxed)
    }

    /// Gives the backend and the bytes that its weights take on the device.
    pub(crate) fn load(&self, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<(Arc<dyn Backend>, u64)> {
        let mut backend = VulkanBackend::new(&self.context, weights, pool)?;
        backend.largest_tile = self.speeds.largest_tile(self.tier());
        let bytes = backend.weights.bytes as u64;
        Ok((Arc::new(backend), bytes))
    }
}

/// Empty after a success, or a lack of memory, which may be free again next time.
fn lasting_failure<T>(outcome: &Result<T>) -> String {
    let lasting = outcome.as_ref().err().filter(|cause| Fault::of(cause) != Some(Fault::OutOfMemory));
    lasting.map(|cause| format!("{cause:#}")).unwrap_or_default()
}

fn joined<T>(outcome: std::thread::Result<T>) -> T {
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
