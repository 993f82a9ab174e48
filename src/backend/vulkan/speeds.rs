//! How fast a device's tiers and tiles measured when it was first used, and what is chosen from that.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::kernels::set::{Access, Kernel, PipelineSpec};
use super::run::backend::VulkanBackend;
use super::run::context::DeviceContext;
use super::{DeviceInfo, Tier};
use crate::backend::speed::Workload;
use crate::backend::{Backend, cpu};
use crate::pool::Pool;
use crate::weights::Element;

/// The sizes of tile that are candidates for large matmuls. Smaller ones are for few rows.
const TIMED_SIZES: usize = 2;
/// A short measurement is noisy, so the usual choice stands unless another is this much faster.
const CLEAR_LEAD: f64 = 1.1;
/// Twice what integer dot products reach on a core of an H200.
const MATRIX_UNITS_GFLOPS_PER_CORE: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Speeds {
    /// Best first.
    pub tiers: Vec<TierSpeed>,
    /// With all its threads. It is measured only beside an integrated GPU.
    pub cpu_gflops: Option<u32>,
    cpu_threads: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TierSpeed {
    pub tier: Tier,
    pub largest_tile: usize,
    pub gflops: u32,
}

/// Whether the workload needs a pipeline. A tier that is only to be timed compiles no others.
pub(super) fn is_timed(spec: &PipelineSpec, tier: Tier) -> bool {
    match spec.kernel {
        Kernel::Gemm { .. } if tier != Tier::Portable => false,
        Kernel::Gemm { size }
        | Kernel::DotGemm { size }
        | Kernel::ExpandedGemm { size }
        | Kernel::CoopGemm { size, element: Element::Q8 } => size < TIMED_SIZES && spec.access != Access::Any,
        Kernel::Expand => true,
        Kernel::LayerNorm { .. } | Kernel::Quantize => spec.access == Access::Floats,
        _ => false,
    }
}

/// The index of the first that no later one clearly beats.
fn best(gflops: impl IntoIterator<Item = u32>) -> usize {
    let leads = |later: u32, earlier: u32| f64::from(later) > CLEAR_LEAD * f64::from(earlier);
    let all = gflops.into_iter().enumerate();
    all.reduce(|best, next| if leads(next.1, best.1) { next } else { best }).map_or(0, |(index, _)| index)
}

impl Speeds {
    /// `tiers` are of one device, in their usual order.
    pub(super) fn measure(tiers: &[&Arc<DeviceContext>], workload: &Workload) -> Result<Self> {
        let (pool, mut backends) = (Arc::new(Pool::new(1)), Vec::new());
        for context in tiers {
            for size in 0..TIMED_SIZES {
                let mut backend = VulkanBackend::new(context, &workload.weights, &pool)?;
                backend.forced_tile = Some(size);
                backends.push(backend);
            }
        }
        let gflops = workload.gflops(&Vec::from_iter(backends.iter().map(|backend| backend as &dyn Backend)))?;
        Ok(Self::rank(tiers.iter().map(|context| context.device.tier), &gflops))
    }

    pub(super) fn beside_cpu(self, workload: &Workload) -> Result<Self> {
        let pool = Arc::new(Pool::new(self.cpu_threads));
        Ok(Self { cpu_gflops: Some(workload.cpu_gflops(cpu::kernel_sets()[0], &pool)?), ..self })
    }

    fn rank(tiers: impl Iterator<Item = Tier>, gflops: &[u32]) -> Self {
        let speed = |(tier, sizes): (Tier, &[u32])| {
            let largest_tile = best(sizes.iter().copied());
            TierSpeed { tier, largest_tile, gflops: sizes[largest_tile] }
        };
        let (mut rest, mut tiers) = (Vec::from_iter(tiers.zip(gflops.chunks(TIMED_SIZES)).map(speed)), Vec::new());
        while !rest.is_empty() {
            tiers.push(rest.remove(best(rest.iter().map(|speed| speed.gflops))));
        }
        Self { tiers, cpu_gflops: None, cpu_threads: all_threads() }
    }

    /// Whether no tier without matrix units could match the best.
    pub(super) fn needs_matrix_units(&self, info: &DeviceInfo) -> bool {
        self.tiers[0].gflops as usize > MATRIX_UNITS_GFLOPS_PER_CORE * info.cores
    }

    /// The device's tiers, best first. One that was not timed keeps its usual place.
    pub(crate) fn order(&self, info: &DeviceInfo) -> Vec<Tier> {
        let timed = Vec::from_iter(self.tiers.iter().map(|speed| speed.tier).filter(|tier| info.tiers.contains(tier)));
        let mut best = timed.iter();
        info.tiers.iter().map(|tier| *if timed.contains(tier) { best.next().unwrap_or(tier) } else { tier }).collect()
    }

    pub(super) fn largest_tile(&self, tier: Tier) -> usize {
        self.tiers.iter().find(|speed| speed.tier == tier).map_or(0, |speed| speed.largest_tile.min(TIMED_SIZES))
    }

    /// The GFLOP/s of the GPU and of so many of the CPU's threads, if those are clearly faster.
    pub(crate) fn cpu_lead(&self, threads: usize) -> Option<[u32; 2]> {
        let share = (threads as f64 / self.cpu_threads as f64).min(1.0);
        let both = [self.tiers.first()?.gflops, (f64::from(self.cpu_gflops?) * share) as u32];
        (best(both) == 1).then_some(both)
    }
}

pub(super) fn all_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::vulkan::DeviceKind;

    const TIERS: [Tier; 3] = [Tier::Coopmat, Tier::Dot, Tier::Portable];

    #[test]
    fn only_a_clear_lead_changes_the_tier_or_the_tile() {
        let info = DeviceInfo { tiers: TIERS.into(), ..DeviceInfo::recorded(0, "", DeviceKind::Integrated, 2) };
        let close = Speeds::rank(TIERS.into_iter(), &[900, 950, 940, 700, 500, 400]);
        assert_eq!((close.order(&info), close.largest_tile(Tier::Coopmat)), (TIERS.into(), 0));
        let spilling = Speeds::rank(TIERS.into_iter(), &[200, 600, 940, 700, 500, 400]);
        assert_eq!(spilling.order(&info), [Tier::Dot, Tier::Coopmat, Tier::Portable]);
        assert_eq!(TIERS.map(|tier| spilling.largest_tile(tier)), [1, 0, 0]);
        let without_the_first = Speeds::rank(TIERS.into_iter().skip(1), &[300, 300, 500, 400]);
        assert_eq!(without_the_first.order(&info), [Tier::Coopmat, Tier::Portable, Tier::Dot]);
    }

    #[test]
    fn the_cpu_leads_only_with_enough_threads() {
        let speeds =
            |cpu_gflops| Speeds { cpu_gflops, cpu_threads: 8, ..Speeds::rank([Tier::Dot].into_iter(), &[300, 200]) };
        assert_eq!(speeds(Some(400)).cpu_lead(8), Some([300, 400]));
        assert_eq!(speeds(Some(400)).cpu_lead(4), None);
        assert_eq!(speeds(Some(310)).cpu_lead(8), None);
        assert_eq!(speeds(None).cpu_lead(8), None);
    }
}
