//! Compares backends with the reference: on generated graphs, and on a model's.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;

use super::finding::Finding;
use crate::audio::SAMPLE_RATE;
use crate::backend::Backend;
use crate::backend::cpu;
use crate::backend::speed::Workload;
use crate::backend::verify::{Agreement, Samples, Trace, Tracer, compare};
use crate::backend::vulkan::{DeviceInfo, DeviceKind, Driver, Gpu, Settings, Tier};
use crate::engine::{candidates, open_driver};
use crate::error::guarded;
use crate::graph::Weights;
use crate::model::{Model, Probe, run_directly};
use crate::pool::Pool;
use crate::{Config, Event, Kernels};

/// Two segments, so that their border is tested, and short ones, because the reference is slow.
const SEGMENT_SECONDS: [f32; 2] = [2.5, 0.7];

/// One set of kernels on one processor.
pub(crate) enum Target {
    Cpu { kernel_set: String },
    Gpu { driver: Arc<Driver>, info: Box<DeviceInfo>, tier: Tier, settings: Settings },
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu { kernel_set } => write!(formatter, "CPU {kernel_set}"),
            Self::Gpu { info, tier, .. } => write!(formatter, "Vulkan{} {}", info.index, tier.name()),
        }
    }
}

impl Target {
    /// On the matmuls that take most of a model's time. A software device would take minutes, and is never chosen.
    pub(super) fn gflops(&self, workload: &Workload, pool: &Arc<Pool>) -> Result<Option<u32>> {
        guarded(|| match self {
            Self::Cpu { kernel_set } => workload.cpu_gflops(kernel_set, pool).map(Some),
            Self::Gpu { info, .. } if info.kind == DeviceKind::Software => Ok(None),
            Self::Gpu { driver, info, tier, settings } => {
                let gpu = Gpu::for_timing(driver, info, *tier, settings)?;
                Ok(Some(gpu.measure(workload)?.tiers[0].gflops))
            }
        })
    }
}

/// What a run with this config would use, with every tier that it could fall back to.
pub(super) fn targets(config: &Config, observer: &dyn Fn(Event)) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    if let Some(driver) = open_driver(config, observer)? {
        let devices = candidates(driver.devices(), config, &|text| observer(Event::Warning(text)))?;
        for info in devices.into_iter().take(config.devices.len().max(1)) {
            observer(Event::Loading(format!("Vulkan{} is {}; driver: {}", info.index, info.name, info.driver)));
            let is_chosen = |tier: &&Tier| config.kernels.map(Kernels::tier).is_none_or(|only| only == **tier);
            targets.extend(info.tiers.iter().filter(is_chosen).map(|&tier| Target::Gpu {
                driver: driver.clone(),
                info: Box::new(info.clone()),
                tier,
                settings: Settings { serial: config.serial, ..Settings::default() },
            }));
        }
    }
    if targets.is_empty() {
        targets.push(Target::Cpu { kernel_set: config.cpu_kernel_set() });
    }
    Ok(targets)
}

/// A model's graphs on some speech, as the reference computes it.
pub(crate) struct ModelTrace {
    weights: Arc<Weights>,
    traces: Vec<Trace>,
}

impl ModelTrace {
    pub(crate) fn new(model: &Model, speech: &[f32], pool: &Pool) -> Result<Self> {
        let (mut rest, recognizer, tracer) = (speech, &*model.recognizer, Tracer::default());
        let requests = SEGMENT_SECONDS.map(|seconds| {
            let samples = rest.split_off(..(seconds * SAMPLE_RATE as f32) as usize).expect("the speech is long enough");
            recognizer.probe(&recognizer.signal_kind().of(samples, pool), Probe::Check)
        });
        run_directly(recognizer, &tracer, &requests)?;
        Ok(Self { weights: recognizer.weights().clone(), traces: tracer.into_traces() })
    }
}

pub(crate) struct Checker<'a> {
    model_trace: Option<ModelTrace>,
    pool: &'a Arc<Pool>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(model_trace: Option<ModelTrace>, pool: &'a Arc<Pool>) -> Self {
        Self { model_trace, pool }
    }

    /// A test that cannot be run is a fault too, and the target's last.
    pub(crate) fn check(&self, target: &Target, announce: &dyn Fn(String)) -> Vec<Finding> {
        let (mut findings, mut current) = (Vec::new(), "kernels");
        let mut begin = |test| {
            announce(format!("checking {test} on {target}"));
            current = test;
        };
        if let Err(cause) = guarded(|| self.run_tests(target, &mut begin, &mut findings)) {
            findings.push(Finding::fault(current, &cause));
        }
        findings.into_iter().map(|finding| finding.on(target)).collect()
    }

    fn run_tests(&self, target: &Target, begin: &mut dyn FnMut(&'static str), found: &mut Vec<Finding>) -> Result<()> {
        begin("kernels");
        let samples = Samples::new();
        type Load<'a> = Box<dyn Fn(&Arc<Weights>) -> Result<Arc<dyn Backend>> + 'a>;
        let (divergence, load): (_, Load) = match target {
            Target::Cpu { kernel_set } => {
                let load = |weights: &_| cpu::load(weights, kernel_set, self.pool);
                (samples.first_divergence(&*load(&samples.weights)?)?, Box::new(load))
            }
            Target::Gpu { driver, info, tier, settings } => {
                let gpu = Gpu::untested(driver, info, *tier, settings, &[])?;
                (gpu.self_test(&samples)?, Box::new(move |weights| Ok(gpu.load(weights, self.pool)?.0)))
            }
        };
        found.push(match divergence {
            Some(divergence) => Finding::divergence("kernels", divergence),
            None => Finding::pass("kernels", "every kernel agrees with the reference on generated data"),
        });
        let Some(ModelTrace { weights, traces }) = &self.model_trace else { return Ok(()) };

        begin("weights");
        let backend = load(weights)?;
        found.push(match backend.first_damaged_weight()? {
            Some(name) => Finding::fault("weights", format!("{name} reads back different from the file")),
            None => Finding::pass("weights", "all read back as the file has them"),
        });

        begin("graph");
        found.push(match compare(traces, &*backend)? {
            Err(divergence) => Finding::divergence("graph", divergence),
            Ok(Agreement { steps, worst_step, whole_graph }) => Finding::pass(
                "graph",
                format!("{steps} ops agree: the worst is off by {worst_step:.1e}, the whole by {whole_graph:.1e}"),
            ),
        });
        Ok(())
    }
}
