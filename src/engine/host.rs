//! Runs a small network on its callers' own threads, so that it neither waits for the devices to load nor queues behind
//! their graphs. It uses the CPU, and for large requests a discrete GPU once there is one.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use crate::backend::{Backend, cpu};
use crate::error::guarded;
use crate::graph::Weights;
use crate::model::{HostRunner, Network, Request, Response, run_directly};
use crate::pool::Pool;

/// Fewer rows are not worth the trip to a GPU.
const MIN_GPU_ROWS: usize = 2048;

pub(super) type LoadOnGpu = Box<dyn Fn(&Arc<Weights>) -> Result<Arc<dyn Backend>> + Send + Sync>;

/// What the engine shares with such networks.
#[derive(Clone)]
pub(crate) struct Host {
    pub pool: Arc<Pool>,
    pub(super) gpu: Arc<OnceLock<LoadOnGpu>>,
}

struct HostNetwork {
    network: Arc<dyn Network>,
    host: Host,
    on_cpu: Arc<dyn Backend>,
    /// Loaded when it is first wanted, and empty again after any failure.
    on_gpu: OnceLock<Mutex<Option<Arc<dyn Backend>>>>,
}

impl Host {
    pub(crate) fn new(pool: Arc<Pool>) -> Self {
        Self { pool, gpu: Arc::default() }
    }

    pub(crate) fn load(&self, network: Arc<dyn Network>) -> Result<Arc<dyn HostRunner>> {
        assert!(network.weights().caches().is_empty(), "several callers at once would share the caches");
        let on_cpu = cpu::load(network.weights(), cpu::kernel_sets()[0], &self.pool)?;
        Ok(Arc::new(HostNetwork { network, host: self.clone(), on_cpu, on_gpu: OnceLock::new() }))
    }
}

impl HostRunner for HostNetwork {
    fn uses_gpu(&self, rows: usize) -> bool {
        self.gpu_for(rows).is_some_and(|gpu| gpu.lock().unwrap().is_some())
    }

    /// A GPU's fault is left for the recogniser to report.
    fn run(&self, requests: &[Arc<Request>]) -> Result<Option<Vec<Response>>> {
        let run = |backend| Ok(run_directly(&*self.network, backend, requests)?.into_iter().collect());
        let gpu = self.gpu_for(requests.iter().map(|request| request.size.rows).sum());
        let backend = gpu.and_then(|gpu| gpu.lock().unwrap().clone());
        if let Some((gpu, backend)) = gpu.zip(backend.as_ref()) {
            match guarded(|| run(backend)) {
                Ok(Some(response)) => return Ok(Some(response)),
                _ => *gpu.lock().unwrap() = None,
            }
        }
        run(&self.on_cpu)
    }
}

impl HostNetwork {
    fn gpu_for(&self, rows: usize) -> Option<&Mutex<Option<Arc<dyn Backend>>>> {
        let load = self.host.gpu.get().filter(|_| rows >= MIN_GPU_ROWS)?;
        Some(self.on_gpu.get_or_init(|| guarded(|| load(self.network.weights())).ok().into()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;
    use std::time::Duration;

    use super::*;
    use crate::audio::features::SignalKind;
    use crate::backend::Progress;
    use crate::backend::vulkan::{Driver, Gpu, Settings};
    use crate::graph::{Capacity, Graph, Job};
    use crate::model::fsmn_vad::Detector;
    use crate::segment::Limits;
    use crate::segment::tests::{cut, load_fsmn, silence};
    use crate::testing::{POOL, clip, data, largest_difference};

    /// Counts its jobs, and fails from one of them on.
    struct Watched {
        backend: Arc<dyn Backend>,
        jobs: Arc<AtomicUsize>,
        fails_from: usize,
    }

    impl Backend for Watched {
        fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
            anyhow::ensure!(self.jobs.fetch_add(1, SeqCst) < self.fails_from, "the device is lost");
            self.backend.run(job, progress)
        }

        fn profile(&self, job: &Job) -> Result<(Vec<Vec<f32>>, Vec<Duration>)> {
            self.backend.profile(job)
        }

        fn streams(&self) -> usize {
            self.backend.streams()
        }

        fn capacity(&self) -> Capacity {
            self.backend.capacity()
        }

        fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
            self.backend.tolerance(graph, step)
        }

        fn first_damaged_weight(&self) -> Result<Option<String>> {
            self.backend.first_damaged_weight()
        }
    }

    fn vad_with(gpu: Option<LoadOnGpu>, fails_from: usize) -> (Detector, Arc<AtomicUsize>) {
        let (host, jobs) = (Host::new(POOL.clone()), Arc::new(AtomicUsize::new(0)));
        if let Some(load) = gpu {
            let jobs = jobs.clone();
            let watched = move |backend| Arc::new(Watched { backend, jobs: jobs.clone(), fails_from }) as _;
            host.gpu.get_or_init(|| Box::new(move |weights| load(weights).map(&watched)));
        }
        (load_fsmn(&data("seeded/fsmn-vad.gguf"), &host), jobs)
    }

    #[test]
    fn only_long_audio_goes_to_the_gpu_and_the_cpu_takes_over_when_it_fails() {
        let stand_in: LoadOnGpu = Box::new(|weights| cpu::load(weights, cpu::kernel_sets()[0], &POOL));
        let ((vad, jobs), (alone, _)) = (vad_with(Some(stand_in), 1), vad_with(None, 0));
        let segments = |vad: &Detector, samples: &[f32]| cut(vad, Limits::default(), SignalKind::Frames, samples);
        let (short, long) = (clip("en"), clip("en").repeat(20));
        assert!(segments(&vad, &short) == segments(&alone, &short) && jobs.load(SeqCst) == 0);
        for _ in 0..2 {
            assert!(silence(&vad, &long) == silence(&alone, &long));
            assert_eq!(jobs.load(SeqCst), 2);
        }
    }

    #[test]
    #[ignore = "needs a Vulkan driver"]
    fn every_tier_gives_the_probabilities_of_the_cpu() {
        let (driver, samples) = (Driver::open().unwrap(), clip("en").repeat(20));
        let (info, expected) = (&driver.devices()[0], silence(&vad_with(None, 0).0, &samples));
        for &tier in &info.tiers {
            let gpu = Gpu::untested(&driver, info, tier, &Settings::default(), &[]).unwrap();
            let (vad, jobs) = vad_with(Some(Box::new(move |weights| Ok(gpu.load(weights, &POOL)?.0))), usize::MAX);
            let difference = largest_difference(&silence(&vad, &samples), &expected);
            assert!(jobs.load(SeqCst) == 2 && difference < 1e-5, "{}: {difference}", tier.name());
        }
    }
}
