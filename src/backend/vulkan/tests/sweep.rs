//! The kernel benchmark: checks and times a matmul kernel with every tile that fits the device, in one run.
//! `docs/performance.md` lists its variables.

use std::collections::HashMap;
use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Sabotage;
use crate::backend::Backend;
use crate::backend::speed::Workload;
use crate::backend::verify::{Trace, Tracer, compare};
use crate::backend::vulkan::api::device::Device;
use crate::backend::vulkan::kernels::pipelines::Pipelines;
use crate::backend::vulkan::kernels::set::{Kernel, Kernels, PipelineSpec};
use crate::backend::vulkan::kernels::tiles::{Design, Operands, Tile};
use crate::backend::vulkan::run::backend::VulkanBackend;
use crate::backend::vulkan::run::budget::SubmissionBudget;
use crate::backend::vulkan::run::context::DeviceContext;
use crate::backend::vulkan::speeds::{all_threads, is_timed};
use crate::backend::vulkan::{DeviceInfo, DeviceKind, Driver, Tier, ranked};
use crate::graph::{Op, Runner};
use crate::pool::Pool;

/// Enough for weights to be expanded, and a multiple of no tile.
const CHECKED_ROWS: usize = 137;
const ROUNDS: usize = 5;
/// With fewer sums a thread only waits for its operands.
const MIN_SUMS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Matmul {
    Expanded,
    Coop,
    Dot,
    Portable,
}

impl Matmul {
    fn tier(self) -> Tier {
        match self {
            Self::Expanded | Self::Coop => Tier::Coopmat,
            Self::Dot => Tier::Dot,
            Self::Portable => Tier::Portable,
        }
    }

    fn shader(self) -> &'static str {
        match self {
            Self::Expanded => "coop_expanded_gemm",
            Self::Coop => "coop_gemm",
            Self::Dot => "dot_gemm",
            Self::Portable => "gemm",
        }
    }

    /// The tile that the device uses today, if it has this kernel.
    fn tile_in(self, kernels: &mut Kernels) -> Option<&mut Tile> {
        match self {
            Self::Expanded => Some(&mut kernels.coopmat.as_mut()?.expanded.as_mut()?.sizes[0]),
            Self::Coop => Some(&mut kernels.coopmat.as_mut()?.gemm[0]),
            Self::Dot => Some(&mut kernels.integer_tiles.as_mut()?[0]),
            Self::Portable => Some(&mut kernels.float_tiles[0]),
        }
    }

    fn tiles(self, info: &DeviceInfo) -> Vec<Tile> {
        let (limits, sides) = (&info.limits, &[1, 2, 4, 8]);
        let of_threads = |operands| {
            let designs = Design::grid(&[8, 16, 32], &[2, 4, 8, 16], &[1, 2, 4], &[[16, 1], [32, 1], [64, 1]]);
            let whole_blocks = |tile: &Tile| self == Self::Portable || tile.span() >= 32;
            designs.into_iter().filter_map(|design| Tile::new(design, operands, limits)).filter(whole_blocks).collect()
        };
        let mut tiles: Vec<_> = match (self, info.fragment) {
            (Self::Expanded, Some(fragment)) => {
                let designs = Design::grid(sides, sides, &sides[..3], &[[32, 1], [64, 1], [128, 1]]);
                designs.into_iter().filter_map(|design| Tile::for_expanded(design, 2, fragment, limits)).collect()
            }
            (Self::Coop, Some(fragment)) => {
                let designs = Design::grid(sides, sides, sides, &[[32, 1], [32, 2], [64, 1], [128, 1]]);
                designs.into_iter().filter_map(|own| Tile::new(own, Operands::Fragments(fragment), limits)).collect()
            }
            (Self::Dot, _) => of_threads(Operands::Integers),
            _ => of_threads(Operands::Floats),
        };
        // lavapipe takes many minutes to compile a large tile.
        let max_sums = if info.kind == DeviceKind::Software { 2 * MIN_SUMS } else { limits.registers };
        tiles.retain(|tile| (MIN_SUMS..=max_sums).contains(&(tile.rows * tile.columns / tile.threads)));
        tiles
    }
}

fn variable<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    std::env::var(format!("SENSEVOX_SWEEP_{name}")).map_or(default, |value| value.parse().unwrap())
}

struct Sweep {
    driver: Arc<Driver>,
    info: DeviceInfo,
    workload: Workload,
    traces: Vec<Trace>,
    rows: usize,
    max_tiles: usize,
}

impl Sweep {
    /// A software device only shows that the tiles are right.
    fn new() -> Self {
        let driver = Driver::open().unwrap();
        let info = ranked(driver.devices())[0].clone();
        let [width, rows, tiles] = if info.kind == DeviceKind::Software { [128, 256, 8] } else { [512, 16_000, 999] };
        let (workload, tracer) = (Workload::of_width(variable("WIDTH", width)), Tracer::default());
        workload.with_job(CHECKED_ROWS, |job| tracer.run(job)).unwrap();
        let (rows, max_tiles) = (variable("ROWS", rows), variable("TILES", tiles));
        Self { driver, info, workload, traces: tracer.into_traces(), rows, max_tiles }
    }

    /// The built-in shader, and those in the folder whose names start with its name.
    fn shaders(matmul: Matmul) -> Vec<(String, HashMap<&'static str, Vec<u8>>)> {
        let folder = std::env::var_os("SENSEVOX_SWEEP_SHADERS").map(|folder| std::fs::read_dir(folder).unwrap());
        let others = folder.into_iter().flatten().map(Result::unwrap).filter_map(|entry| {
            let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(matmul.shader()))?;
            Some((name, [(matmul.shader(), std::fs::read(entry.path()).unwrap())].into()))
        });
        [("built in".into(), HashMap::new())].into_iter().chain(others).collect()
    }

    fn compile(&self, device: &Arc<Device>, matmul: Matmul, tile: &Tile) -> Result<Arc<DeviceContext>> {
        let mut kernels = Kernels::new(&self.info, matmul.tier());
        *matmul.tile_in(&mut kernels).expect("the device has this kernel") = tile.clone();
        if let (Matmul::Coop, Some(tiles)) = (matmul, &mut kernels.coopmat) {
            tiles.expanded = None;
        }
        // A step that is checked by itself may need its input converted.
        let wanted = |spec: &PipelineSpec| is_timed(spec, matmul.tier()) || spec.kernel == Kernel::Copy;
        let pipelines = Pipelines::new(device, kernels, &[], &wanted, &Pool::new(1))?;
        Ok(Arc::new(DeviceContext::new(device.clone(), pipelines, SubmissionBudget::new(false))))
    }

    /// The TFLOP/s of the matmul that widens, and of the one that narrows.
    fn measure(&self, context: &Arc<DeviceContext>) -> Result<[f64; 2]> {
        let mut backend = VulkanBackend::new(context, &self.workload.weights, &Arc::new(Pool::new(1)))?;
        backend.forced_tile = Some(0);
        if let Err(divergence) = compare(&self.traces, &backend)? {
            bail!("{divergence}");
        }
        self.workload.with_job(self.rows, |job| {
            let mut best = [Duration::MAX; 2];
            for _ in 0..ROUNDS {
                let steps = job.graph.nodes.iter().zip(backend.profile(job)?.1);
                for (index, (_, time)) in steps.filter(|(node, _)| matches!(node.op, Op::Linear { .. })).enumerate() {
                    best[index % 2] = time.min(best[index % 2]);
                }
            }
            Ok(best.map(|time| self.workload.matmul_flops(self.rows) / time.as_secs_f64() / 1e12))
        })
    }

    /// Prints the variants, fastest first, and gives what is wrong with any.
    fn run(&self, matmul: Matmul) -> Vec<String> {
        let mut kernels = Kernels::new(&self.info, matmul.tier());
        let usual = matmul.tile_in(&mut kernels).expect("the device lacks this kernel").clone();
        let others = Vec::from_iter(matmul.tiles(&self.info).into_iter().filter(|tile| *tile != usual));
        let others = others.iter().step_by(others.len().div_ceil(self.max_tiles.max(1))).take(self.max_tiles);
        let tiles = Vec::from_iter([&usual].into_iter().chain(others));
        let (mut rows, mut failures) = (Vec::new(), Vec::new());
        for (name, shaders) in Self::shaders(matmul) {
            let settings = Sabotage { shaders, ..Sabotage::default() }.settings();
            let device = Device::open(&self.driver, &self.info, matmul.tier(), &settings).unwrap();
            let compiled = Pool::new(all_threads()).map(&tiles, |tile| self.compile(&device, matmul, tile));
            for (&tile, context) in tiles.iter().zip(compiled) {
                let mark = if *tile == usual { " (in use)" } else { "" };
                let label = format!("{name}, {}×{}, {:?}{mark}", tile.rows, tile.columns, tile.design);
                match context.and_then(|context| self.measure(&context)) {
                    Ok(tflops) => rows.push((tflops, label)),
                    Err(cause) => failures.push(format!("{label}: {cause:#}")),
                }
            }
        }
        let time = |[up, down]: [f64; 2]| up.recip() + down.recip();
        rows.sort_by(|left, right| time(left.0).total_cmp(&time(right.0)));
        println!("\n{matmul:?} on {}, {} rows: TFLOP/s widening and narrowing", self.info.name, self.rows);
        rows.iter().for_each(|([up, down], label)| println!("{up:9.3} {down:9.3}  {label}"));
        failures
    }
}

mod slow {
    use super::*;

    fn every_tile_is_right(matmul: Matmul) {
        let failures = Sweep::new().run(matmul);
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices"]
    fn tiles_of_expanded_weights_are_right() {
        every_tile_is_right(Matmul::Expanded);
    }

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices"]
    fn tiles_of_cooperative_matrices_are_right() {
        every_tile_is_right(Matmul::Coop);
    }

    #[test]
    #[ignore = "needs a Vulkan driver with integer dot products"]
    fn tiles_of_dot_products_are_right() {
        every_tile_is_right(Matmul::Dot);
    }

    #[test]
    #[ignore = "needs a Vulkan driver"]
    fn tiles_of_floats_are_right() {
        every_tile_is_right(Matmul::Portable);
    }
}
