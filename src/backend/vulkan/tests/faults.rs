//! A lost device, a time-out or a lack of memory at each Vulkan call that can report one.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use ash::vk;

use super::{Sabotage, Validated};
use crate::backend::Fault;
use crate::backend::verify::noise;
use crate::backend::vulkan::run::budget::SubmissionBudget;
use crate::backend::vulkan::{Gpu, Settings, Tier};
use crate::graph::{Activation, Builder, Graph, Job, Norm, Weights};
use crate::testing::POOL;

/// Long enough for two submissions.
fn chain() -> (Arc<Weights>, Graph) {
    let mut weights = Weights::default();
    let norm = Norm { table: weights.add_table("norm", noise(1).take(32).collect()), epsilon: 1e-5 };
    let weights = Arc::new(weights);
    let mut builder = Builder::new(&weights);
    let input = builder.input([3], 16);
    let output = (0..40).fold(input, |x, _| builder.layer_norm(x, norm, Activation::None));
    (weights, builder.finish(&[output]))
}

/// Makes every kind of call. A run that lacks memory is tried again, as the engine would.
fn lifetime(validated: &Validated, settings: &Settings) -> (Result<()>, Option<Vec<Vec<f32>>>) {
    let ((weights, graph), input, mut result) = (chain(), Vec::from_iter(noise(2).take(48)), None);
    let job = Job::whole(&graph, vec![vec![&input]]);
    let mut steps = || {
        let mut gpu = Gpu::untested(&validated.driver, validated.info(), Tier::Portable, settings, &[])?;
        Arc::get_mut(&mut gpu.context).unwrap().budget = SubmissionBudget::unhurried();
        gpu.context.pipelines.cache_data()?;
        let (backend, _) = gpu.load(&weights, &POOL)?;
        backend.first_damaged_weight()?;
        // The second run records its commands to keep, and the third replays them.
        let outcome =
            (0..3).try_for_each(|_| backend.run(&job, &|_| {}).map(drop)).and_then(|()| backend.profile(&job));
        if !outcome.as_ref().is_err_and(|cause| cause.downcast_ref() == Some(&Fault::Lost)) {
            result = Some(backend.run(&job, &|_| {})?);
        }
        outcome.map(drop)
    };
    (steps(), result)
}

fn failures(call: &str) -> Vec<(vk::Result, Fault)> {
    let mut failures = vec![(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, Fault::OutOfMemory)];
    if ["vkCreateDevice", "vkQueueSubmit", "vkWaitForFences", "vkGetQueryPoolResults"].contains(&call) {
        failures.push((vk::Result::ERROR_DEVICE_LOST, Fault::Lost));
    }
    failures.extend((call == "vkWaitForFences").then_some((vk::Result::TIMEOUT, Fault::Lost)));
    failures
}

fn inject_where(mut is_chosen: impl FnMut(&'static str) -> bool) {
    let validated = Validated::new();
    // In order, so that an index means the same call each time.
    let settings = |failure| Settings { serial: true, ..Sabotage { failure, ..Sabotage::default() }.settings() };
    let sound = settings(None);
    let (outcome, expected) = lifetime(&validated, &sound);
    outcome.unwrap();
    let calls = sound.sabotage.calls.lock().unwrap().clone();
    for (index, call) in calls.into_iter().enumerate().rev().filter(|(_, call)| is_chosen(call)) {
        for (code, fault) in failures(call) {
            let (outcome, result) = lifetime(&validated, &settings(Some((index, code))));
            let cause = outcome.expect_err(call);
            assert!(cause.downcast_ref() == Some(&fault) && format!("{cause:#}").contains(call), "{index}: {cause:#}");
            assert!(result.is_none() || result == expected, "{call}, call {index}");
        }
    }
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn each_kind_of_call_can_fail_cleanly() {
    let mut seen = HashSet::new();
    inject_where(|call| seen.insert(call));
}

mod slow {
    #[test]
    #[ignore = "needs a Vulkan driver and the validation layer"]
    fn every_call_can_fail_cleanly() {
        super::inject_where(|_| true);
    }
}
