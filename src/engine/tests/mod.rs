//! The scheduler against backends that fail on cue.

mod caches;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};

use super::queue::{Queue, Task};
use super::worker::{Fallback, Open, Worker};
use super::{Caller, Event, Reporter, Scheduler};
use crate::Quantization;
use crate::backend::{Backend, Fault, Progress, cpu};
use crate::graph::{Capacity, Graph, Job};
use crate::model::{Network, Request};
use crate::testing::{Loaded, POOL, clip, data, scores};
use crate::{Error, ErrorKind};

static TINY: LazyLock<Loaded> = LazyLock::new(Loaded::tiny);

/// What a mock is asked to run.
struct Call {
    /// How many calls came before it.
    number: usize,
    segments: usize,
    rows: Vec<usize>,
}

enum Cue {
    Compute,
    Garble,
    Fail(Fault),
    Refuse,
}

struct Mock {
    script: Box<dyn Fn(&Call) -> Cue + Send + Sync>,
    calls: AtomicUsize,
    computed: AtomicUsize,
}

fn mock(script: impl Fn(&Call) -> Cue + Send + Sync + 'static) -> Arc<Mock> {
    Arc::new(Mock { script: Box::new(script), calls: 0.into(), computed: 0.into() })
}

fn sound() -> Arc<Mock> {
    mock(|_| Cue::Compute)
}

fn lost_after(calls: usize) -> Arc<Mock> {
    mock(move |call| if call.number < calls { Cue::Compute } else { Cue::Fail(Fault::Lost) })
}

impl Backend for Mock {
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        let rows: Vec<_> = job.graph.segments(job.graph.inputs[0]).iter().map(|rows| rows.len()).collect();
        let call = Call { number: self.calls.fetch_add(1, SeqCst), segments: rows.len(), rows };
        let mut results = Backend::run(&*TINY.backend, job, progress)?;
        match (self.script)(&call) {
            Cue::Compute => _ = self.computed.fetch_add(call.segments, SeqCst),
            Cue::Garble => results[0].fill(f32::NAN),
            Cue::Fail(fault) => return Err(fault.into()),
            Cue::Refuse => bail!("the graph is refused"),
        }
        Ok(results)
    }

    fn profile(&self, job: &Job) -> Result<(Vec<Vec<f32>>, Vec<Duration>)> {
        TINY.backend.profile(job)
    }

    fn streams(&self) -> usize {
        2
    }

    fn capacity(&self) -> Capacity {
        Capacity { rows: 200, value_bytes: usize::MAX, slots: 1 }
    }

    fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
        TINY.backend.tolerance(graph, step)
    }

    fn first_damaged_weight(&self) -> Result<Option<String>> {
        TINY.backend.first_damaged_weight()
    }
}

fn opens(backend: &Arc<Mock>) -> Open {
    let backend = backend.clone();
    Box::new(move || Ok(vec![backend.clone()]))
}

fn gpu(first: &Arc<Mock>, rebuilt: &Arc<Mock>) -> Worker {
    Worker::gpu("Vulkan0".into(), vec![first.clone()], opens(rebuilt), Vec::new())
}

fn standby(cpu: &Arc<Mock>) -> Option<Arc<Fallback>> {
    Some(Fallback::new("the CPU", opens(cpu)))
}

const SEGMENTS: usize = 12;

/// Ever longer beginnings of a clip, so that no two have the same result.
fn segments() -> Vec<Arc<Request>> {
    let samples = clip("en");
    (0..SEGMENTS).map(|index| TINY.request(&samples[..16_000 + 4_000 * index])).collect()
}

struct Outcome {
    /// The segments that failed. The others gave the right ids.
    errors: Vec<(usize, Error)>,
    warnings: Vec<String>,
    gpus_left: Result<usize, Error>,
}

fn scheduler(networks: Vec<Arc<dyn Network>>) -> (Arc<Scheduler>, Arc<Mutex<Vec<String>>>) {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let log = warnings.clone();
    let observer = move |event| {
        if let Event::Warning(text) = event {
            log.lock().unwrap().push(text.into());
        }
    };
    (
        Scheduler::new(networks, Arc::new(Reporter::new("sensevoice", Box::new(observer))), super::executor::serve),
        warnings,
    )
}

fn run(workers: Vec<Worker>, standby: Option<Arc<Fallback>>) -> Outcome {
    let ((scheduler, warnings), segments) = (scheduler(vec![TINY.model.recognizer.clone()]), segments());
    let tickets = scheduler.submit(scheduler.networks[0].network.id(), Caller::new(), segments.clone());
    scheduler.begin(workers, standby);
    let mut errors = Vec::new();
    for (index, (ticket, segment)) in tickets.iter().zip(&segments).enumerate() {
        match ticket.response.recv().unwrap() {
            Ok(response) => {
                assert_eq!(scores(response).best_ids(), TINY.scores(std::slice::from_ref(segment))[0].best_ids())
            }
            Err(error) => errors.push((index, error)),
        }
        assert!(ticket.response.recv().is_err(), "segment {index} was answered twice");
    }
    let gpus_left = scheduler.ready().map(|()| scheduler.gpus());
    scheduler.stop();
    Outcome { errors, warnings: warnings.lock().unwrap().clone(), gpus_left }
}

impl Outcome {
    #[track_caller]
    fn assert_whole(&self, warning: &str) {
        assert!(self.errors.is_empty(), "{:?}", self.errors);
        assert!(self.warnings.iter().any(|text| text.contains(warning)), "{:?}", self.warnings);
    }
}

#[test]
fn waiting_segments_share_graphs_within_the_capacity() {
    let device = mock(|call| if call.rows.iter().sum::<usize>() <= 200 { Cue::Compute } else { Cue::Refuse });
    let outcome = run(vec![gpu(&device, &sound())], None);
    assert!(outcome.errors.is_empty() && outcome.warnings.is_empty());
    assert!(device.calls.load(SeqCst) <= SEGMENTS / 2);
}

#[test]
fn callers_take_turns_and_a_newcomer_goes_first_in_its_round() {
    let (queue, segments, callers) = (Queue::default(), segments(), [(); 3].map(|()| Caller::new()));
    let push = |caller: usize, range: Range<usize>| {
        queue.push(segments[range].iter().map(|segment| Task::new(callers[caller], segment.clone()).0).collect());
    };
    let take = |count| {
        let tasks = queue.take(Capacity { rows: 10_000, value_bytes: usize::MAX, slots: 1 }, 1, count);
        Vec::from_iter(tasks.iter().filter_map(|task| segments.iter().position(|own| Arc::ptr_eq(own, &task.request))))
    };
    push(0, 0..5);
    assert_eq!(take(1), [0]);
    push(1, 5..7);
    assert_eq!(take(1), [5]);
    // A stream of newcomers cannot keep the others waiting.
    push(2, 7..8);
    assert_eq!(take(9), [1, 7, 2, 6, 3, 4]);
}

#[test]
fn a_segment_that_nobody_waits_for_is_not_computed() {
    let ((scheduler, _), device) = (scheduler(vec![TINY.model.recognizer.clone()]), sound());
    let mut tickets = scheduler.submit(scheduler.networks[0].network.id(), Caller::new(), segments());
    tickets.drain(..SEGMENTS - 1);
    scheduler.begin(vec![gpu(&device, &sound())], None);
    tickets[0].response.recv().unwrap().unwrap();
    scheduler.stop();
    assert_eq!(device.computed.load(SeqCst), 1);
}

#[test]
fn a_lack_of_memory_halves_the_batch() {
    let device = mock(|call| if call.segments > 1 { Cue::Fail(Fault::OutOfMemory) } else { Cue::Compute });
    let outcome = run(vec![gpu(&device, &sound())], standby(&sound()));
    outcome.assert_whole("Vulkan0 is short of memory");
    assert_eq!((device.computed.load(SeqCst), outcome.gpus_left.unwrap()), (SEGMENTS, 1));
}

#[test]
fn a_segment_too_large_for_the_device_goes_to_the_cpu_or_fails_alone() {
    let longest = segments()[SEGMENTS - 1].size.rows;
    let small =
        || mock(move |call| if call.rows.contains(&longest) { Cue::Fail(Fault::OutOfMemory) } else { Cue::Compute });
    run(vec![gpu(&small(), &sound())], standby(&sound())).assert_whole("its work goes to the CPU");

    let outcome = run(vec![gpu(&small(), &sound())], None);
    let [(index, error)] = &outcome.errors[..] else { panic!("{:?}", outcome.errors) };
    assert!(*index == SEGMENTS - 1 && error.to_string().contains("max_segment_ms"), "{error}");
    assert_eq!(outcome.gpus_left.unwrap(), 1);
}

#[test]
fn a_lost_device_is_rebuilt_whenever_it_is_lost() {
    for calls in 0..3 {
        let (first, rebuilt, cpu) = (lost_after(calls), sound(), sound());
        let outcome = run(vec![gpu(&first, &rebuilt)], standby(&cpu));
        outcome.assert_whole("rebuilding it");
        assert_eq!((outcome.warnings.len(), cpu.calls.load(SeqCst)), (1, 0));
        assert_eq!(first.computed.load(SeqCst) + rebuilt.computed.load(SeqCst), SEGMENTS);
    }
}

#[test]
fn after_a_second_loss_the_cpu_takes_over() {
    let backends = [lost_after(1), lost_after(1), sound()];
    let outcome = run(vec![gpu(&backends[0], &backends[1])], standby(&backends[2]));
    outcome.assert_whole("its work goes to the CPU");
    assert_eq!(backends.iter().map(|backend| backend.computed.load(SeqCst)).sum::<usize>(), SEGMENTS);
    assert_eq!(outcome.gpus_left.unwrap(), 0);
}

#[test]
fn a_device_that_cannot_be_rebuilt_hands_over_too() {
    let worker = Worker::gpu("Vulkan0".into(), vec![lost_after(0)], Box::new(|| bail!("it is unplugged")), Vec::new());
    run(vec![worker], standby(&sound())).assert_whole("it is unplugged");
}

#[test]
fn after_a_second_loss_without_the_cpu_the_rest_fails_clearly() {
    let first = lost_after(1);
    let outcome = run(vec![gpu(&first, &lost_after(0))], None);
    assert_eq!(outcome.errors.len() + first.computed.load(SeqCst), SEGMENTS);
    let error = outcome.gpus_left.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Backend);
    assert!(error.to_string().contains("Vulkan0") && error.to_string().contains("`backend = cpu`"), "{error}");
}

#[test]
fn a_failing_device_hands_its_work_to_the_other() {
    // The sound device holds back until the other has failed twice, or it could finish the work alone.
    let meeting = Arc::new(Barrier::new(2));
    let meets = |cue: fn() -> Cue| {
        let (meeting, met) = (meeting.clone(), std::sync::Once::new());
        mock(move |_| {
            met.call_once(|| _ = meeting.wait());
            cue()
        })
    };
    let (healthy, rebuilt, cpu) = (meets(|| Cue::Compute), meets(|| Cue::Fail(Fault::Lost)), sound());
    let outcome = run(vec![gpu(&lost_after(0), &rebuilt), gpu(&healthy, &sound())], standby(&cpu));
    outcome.assert_whole("its work goes to the other devices");
    assert_eq!((healthy.computed.load(SeqCst), cpu.calls.load(SeqCst)), (SEGMENTS, 0));
}

#[test]
fn a_result_that_is_not_finite_is_redone_on_the_fallbacks() {
    let (garbling, cpu) = (mock(|_| Cue::Garble), sound());
    let fallbacks =
        vec![Fallback::new("the portable kernels", opens(&garbling)), Fallback::new("the CPU", opens(&cpu))];
    let outcome = run(vec![Worker::gpu("Vulkan0".into(), vec![garbling.clone()], opens(&sound()), fallbacks)], None);
    outcome.assert_whole("from the portable kernels is not finite; redoing the segment on the CPU");
    assert_eq!(cpu.computed.load(SeqCst), SEGMENTS);
}

#[test]
fn a_result_that_stays_not_finite_is_an_error() {
    let outcome = run(vec![Worker::cpu(vec![mock(|_| Cue::Garble)])], None);
    assert_eq!(outcome.errors.len(), SEGMENTS);
    assert!(outcome.errors.iter().all(|(_, error)| error.to_string().contains("a NaN or an infinity")));
}

#[test]
fn a_segment_that_fails_does_not_take_its_neighbours_along() {
    let third = segments()[2].size.rows;
    let cpu = mock(move |call| if call.rows.contains(&third) { Cue::Refuse } else { Cue::Compute });
    let outcome = run(vec![Worker::cpu(vec![cpu])], None);
    assert_eq!(outcome.errors.iter().map(|(index, _)| *index).collect::<Vec<_>>(), [2]);
}

#[test]
fn a_panic_in_a_backend_leaves_nobody_waiting() {
    let cpu = mock(|call| if call.number == 0 { panic!("on cue") } else { Cue::Compute });
    let outcome = run(vec![Worker::cpu(vec![cpu])], None);
    assert!((1..SEGMENTS).contains(&outcome.errors.len()));
    assert!(outcome.errors[0].1.to_string().contains("a bug of its own"));
}

#[test]
fn two_networks_share_a_device_and_its_rebuilding() {
    let other = Loaded::on_cpu(&data("seeded/wav2vec2-base"), Quantization::None);
    let (scheduler, warnings) = scheduler(vec![TINY.model.recognizer.clone(), other.model.recognizer.clone()]);
    let weights = other.model.recognizer.weights().clone();
    let rebuild = Box::new(move || Ok(vec![sound() as _, cpu::load(&weights, cpu::kernel_sets()[0], &POOL)?]));
    scheduler.begin(
        vec![Worker::gpu("Vulkan0".into(), vec![lost_after(0), other.backend.clone()], rebuild, Vec::new())],
        None,
    );
    for loaded in [&other, &*TINY, &other] {
        let requests = [loaded.request(&clip("en")[..20_000])];
        let response = scheduler.submit(loaded.model.recognizer.id(), Caller::new(), requests.clone())[0]
            .response
            .recv()
            .unwrap()
            .unwrap();
        assert_eq!(response.into_outputs(), loaded.respond(&requests).remove(0).into_outputs());
    }
    scheduler.stop();
    assert_eq!(warnings.lock().unwrap().len(), 1);
}
