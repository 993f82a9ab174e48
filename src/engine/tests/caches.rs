//! Faults in the middle of a decoder's sequences, whose caches and states are lost with the device.

use std::fmt::Debug;
use std::path::Path;

use super::*;
use crate::backend::vulkan::{DeviceInfo, Driver, Gpu, Settings, Tier};
use crate::model::tests::{parakeet, whisper};
use crate::model::{Probe, Response};
use crate::testing::{Load, load_on_cpu};

/// Goes wrong in one job.
struct Flaky {
    sound: Arc<dyn Backend>,
    slots: usize,
    jobs: AtomicUsize,
    failing_job: usize,
    /// Without one, the job's result is garbled.
    fault: Option<Fault>,
}

impl Backend for Flaky {
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        let mut results = Backend::run(&*self.sound, job, progress)?;
        if self.jobs.fetch_add(1, SeqCst) == self.failing_job {
            self.fault.map_or(Ok(()), Err)?;
            results[0].fill(f32::NAN);
        }
        Ok(results)
    }

    fn profile(&self, job: &Job) -> Result<(Vec<Vec<f32>>, Vec<Duration>)> {
        self.sound.profile(job)
    }

    fn streams(&self) -> usize {
        2
    }

    fn cache_streams(&self) -> usize {
        self.sound.cache_streams()
    }

    fn capacity(&self) -> Capacity {
        Capacity { slots: self.slots, ..self.sound.capacity() }
    }

    fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
        self.sound.tolerance(graph, step)
    }

    fn first_damaged_weight(&self) -> Result<Option<String>> {
        self.sound.first_damaged_weight()
    }
}

/// The device, the slots that each of its streams uses, and how many requests it gets.
type Setup<'a> = (Load<'a>, usize, usize);

/// `tokens` reads a response.
fn assert_requests_start_over<T: PartialEq + Debug>(
    folder: &Path,
    (load, slots, count): Setup,
    failing_job: usize,
    tokens: fn(Response) -> T,
) {
    let (loaded, speech) = (Loaded::on_cpu(folder, Quantization::None), clip("en"));
    let network = &loaded.model.recognizer;
    let request =
        |index: usize| network.probe(&speech[25_000 / count * index..], Probe::Benchmark { tokens: 8 + index % 5 });
    let requests = Vec::from_iter((0..count).map(request));
    let expected = Vec::from_iter(loaded.respond(&requests).into_iter().map(tokens));
    let fresh = || -> Open {
        let weights = network.weights().clone();
        Box::new(move || Ok(vec![load_on_cpu(&weights)]))
    };
    for fault in [Some(Fault::Lost), Some(Fault::OutOfMemory), None] {
        let flaky = Arc::new(Flaky { sound: load(network.weights()), slots, jobs: 0.into(), failing_job, fault });
        let (scheduler, warnings) = scheduler(vec![network.clone()]);
        let tickets = scheduler.submit(scheduler.networks[0].network.id(), Caller::new(), requests.clone());
        let fallbacks = vec![Fallback::new("the CPU", fresh())];
        scheduler.begin(vec![Worker::gpu("Vulkan0".into(), vec![flaky], fresh(), fallbacks)], None);
        let found = Vec::from_iter(tickets.iter().map(|ticket| tokens(ticket.response.recv().unwrap().unwrap())));
        scheduler.stop();
        assert_eq!(found, expected, "{fault:?}");
        assert!(!warnings.lock().unwrap().is_empty(), "{fault:?}");
    }
}

#[test]
fn open_sequences_start_over_and_give_the_same_tokens() {
    assert_requests_start_over(&whisper::seeded_folder(), (&load_on_cpu, 3, 5), 9, whisper::ids);
    assert_requests_start_over(&parakeet::seeded_folder(), (&load_on_cpu, 3, 5), 0, parakeet::emissions);
}

/// The rebuilt device has only one stream.
#[test]
#[ignore = "needs a Vulkan driver"]
fn the_two_decoders_of_a_large_gpu_keep_to_their_own_slots() {
    let driver = Driver::open().unwrap();
    let info = DeviceInfo { cores: 128, ..driver.devices()[0].clone() };
    let gpu = Gpu::untested(&driver, &info, Tier::Portable, &Settings::default(), &[]).unwrap();
    let load = |weights: &_| {
        let (backend, _) = gpu.load(weights, &POOL).unwrap();
        assert_eq!((backend.cache_streams(), backend.capacity().slots), (2, 16));
        backend
    };
    assert_requests_start_over(&whisper::seeded_folder(), (&load, 8, 12), 16, whisper::ids);
}
