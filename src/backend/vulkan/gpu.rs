//! Opens a device with the best tier that passes its self-test.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::api::device::Device;
use super::kernels::pipelines::Pipelines;
use super::kernels::tiles;
use super::run::backend::VulkanBackend;
use super::run::budget::SubmissionBudget;
use super::run::context::DeviceContext;
use super::self_test_cache::SelfTestCache;
use super::{DeviceInfo, Driver, Settings, Tier};
use crate::backend::verify::{Divergence, Samples};
use crate::backend::{Backend, Fault};
use crate::graph::Weights;
use crate::pool::Pool;

/// An open device, on which any number of models can be loaded.
pub(crate) struct Gpu(pub(super) Arc<DeviceContext>);

impl Gpu {
    pub(crate) fn open(driver: &Arc<Driver>, index: usize, settings: &Settings, warn: &dyn Fn(String)) -> Result<Self> {
        let info = &driver.devices()[index];
        let tiers: Vec<_> = info.tiers.iter().filter(|&&tier| settings.tier.is_none_or(|only| only == tier)).collect();
        let open = |tier: Tier| {
            Self::tested(driver, info, tier, settings)
                .with_context(|| format!("the {} kernels are not used", tier.name()))
        };
        for pair in tiers.windows(2) {
            match open(*pair[0]) {
                Ok(gpu) => return Ok(gpu),
                Err(cause) => warn(format!("Vulkan{index}: {cause:#}; trying the {} kernels", pair[1].name())),
            }
        }
        open(**tiers.last().context("the device can run none of the kernels asked for")?)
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
            bail!("{failure} (to try again, run once with `Backend::Vulkan` `Kernels::{tier:?}`)");
        }
        trial.begin();
        // The reference works while the driver compiles.
        let samples = std::thread::spawn(Samples::new);
        let outcome = Self::untested(driver, info, tier, settings, &[]).and_then(|gpu| {
            let samples = samples.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if let Some(divergence) = gpu.self_test(&samples)? {
                bail!("they failed the self-test: {divergence}");
            }
            cache.pass(&gpu.0.pipelines.cache_data()?);
            Ok(gpu)
        });
        // Memory may be free again next time.
        let lasting = outcome.as_ref().err().filter(|cause| Fault::of(cause) != Some(Fault::OutOfMemory));
        trial.end(&lasting.map(|cause| format!("{cause:#}")).unwrap_or_default());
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
        ensure!(info.tiers.contains(&tier), "the device cannot run the {} kernels", tier.name());
        let device = Device::open(driver, info, tier, settings)?;
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let pipelines =
            Pipelines::new(&device, cached_pipelines, &Pool::new(if settings.serial { 1 } else { threads }))?;
        Ok(Self(Arc::new(DeviceContext { pipelines, budget: SubmissionBudget::new(settings.cautious), device })))
    }

    /// Runs every pipeline on awkward shapes beside the reference.
    pub(crate) fn self_test(&self, samples: &Samples) -> Result<Option<Divergence>> {
        let mut backend = VulkanBackend::new(&self.0, &samples.weights, &Arc::new(Pool::new(1)))?;
        for size in 0..tiles::SIZES {
            backend.forced_tile = Some(size);
            if let Some(divergence) = samples.first_divergence(&backend)? {
                return Ok(Some(divergence));
            }
        }
        Ok(None)
    }

    pub(crate) fn tier(&self) -> Tier {
        self.0.device.tier
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.0.device.info
    }

    /// Gives the backend and the bytes that its weights take on the device.
    pub(crate) fn load(&self, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<(Arc<dyn Backend>, u64)> {
        let backend = VulkanBackend::new(&self.0, weights, pool)?;
        let bytes = backend.weights.bytes as u64;
        Ok((Arc::new(backend), bytes))
    }
}
