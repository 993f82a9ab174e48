//! Opens a device with the best tier that passes its self-test.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::device::Device;
use super::pace::Pace;
use super::pipelines::Pipelines;
use super::resident::Resident;
use super::verdict::Verdict;
use super::{DeviceInfo, Driver, Fault, Tier, tiles};
use crate::backend::Backend;
use crate::backend::cpu::Pool;
use crate::backend::verify::{Divergence, Samples};
use crate::graph::Weights;

#[derive(Clone)]
pub(crate) struct Settings {
    /// `None` takes the best that works.
    pub tier: Option<Tier>,
    /// Waits for each submission, and compiles one pipeline at a time.
    pub serial: bool,
    /// Keeps submissions short, after a lost device.
    pub cautious: bool,
    /// Passes over a tier whose last self-test failed or crashed, rather than testing it again.
    pub avoid_crashed: bool,
    /// Where self-tests and compiled pipelines are remembered.
    pub cache: Option<PathBuf>,
    #[cfg(test)]
    pub sabotage: Arc<super::tests::Sabotage>,
}

impl Default for Settings {
    fn default() -> Self {
        let chosen = std::env::var_os("SENSEVOX_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Self {
            tier: None,
            serial: false,
            cautious: false,
            avoid_crashed: false,
            cache: chosen.or_else(|| Some(dirs::cache_dir()?.join("sensevox").join("vulkan"))),
            #[cfg(test)]
            sabotage: Arc::default(),
        }
    }
}

pub(crate) struct Gpu {
    pub(super) pipelines: Pipelines,
    pub(super) pace: Pace,
    pub(super) device: Arc<Device>,
}

impl Gpu {
    pub(crate) fn open(
        driver: &Arc<Driver>,
        index: usize,
        settings: &Settings,
        warn: &dyn Fn(String),
    ) -> Result<Arc<Self>> {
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

    fn tested(driver: &Arc<Driver>, info: &DeviceInfo, tier: Tier, settings: &Settings) -> Result<Arc<Self>> {
        let verdict = Verdict::new(settings.cache.as_deref(), info, tier);
        if let Some(cached) = verdict.passed() {
            return Self::untested(driver, info, tier, settings, &cached);
        }
        let mut trial = verdict.trial();
        if let Some(cached) = verdict.passed() {
            return Self::untested(driver, info, tier, settings, &cached);
        }
        if let Some(failure) = trial.earlier_failure().filter(|_| settings.avoid_crashed) {
            bail!("{failure} (to try again, run once with --backend vulkan --kernels {})", tier.name());
        }
        trial.begin();
        // The reference works while the driver compiles.
        let samples = std::thread::spawn(Samples::new);
        let outcome = Self::untested(driver, info, tier, settings, &[]).and_then(|gpu| {
            let samples = samples.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if let Some(divergence) = gpu.self_test(&samples)? {
                bail!("they failed the self-test: {divergence}");
            }
            verdict.pass(&gpu.pipelines.cache_data()?);
            Ok(gpu)
        });
        // Memory may be free again next time.
        let lasting = outcome.as_ref().err().filter(|cause| cause.downcast_ref() != Some(&Fault::OutOfMemory));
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
    ) -> Result<Arc<Self>> {
        ensure!(info.tiers.contains(&tier), "the device cannot run the {} kernels", tier.name());
        let device = Device::open(driver, info, tier, settings)?;
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let pipelines =
            Pipelines::new(&device, cached_pipelines, &Pool::new(if settings.serial { 1 } else { threads }))?;
        Ok(Arc::new(Self { pipelines, pace: Pace::new(settings.cautious), device }))
    }

    /// Runs every pipeline on awkward shapes beside the reference.
    pub(crate) fn self_test(self: &Arc<Self>, samples: &Samples) -> Result<Option<Divergence>> {
        let mut resident = Resident::new(self, &samples.weights, &Arc::new(Pool::new(1)))?;
        for size in 0..tiles::SIZES {
            resident.forced_tile = Some(size);
            if let Some(divergence) = samples.first_divergence(&resident)? {
                return Ok(Some(divergence));
            }
        }
        Ok(None)
    }

    pub(crate) fn tier(&self) -> Tier {
        self.device.tier
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.device.info
    }

    /// Gives the backend and the bytes that its weights take on the device.
    pub(crate) fn load(self: &Arc<Self>, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<(Arc<dyn Backend>, u64)> {
        let resident = Resident::new(self, weights, pool)?;
        let bytes = resident.store.bytes as u64;
        Ok((Arc::new(resident), bytes))
    }
}
