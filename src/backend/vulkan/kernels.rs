//! The kernels of a tier: which shader each one is, and with what constants.

use super::info::{Fragment, Limits};
use super::tiles::{self, SIZES, Tile};
use super::{DeviceInfo, Tier};
use crate::weights::Element;

/// The columns of a head that one workgroup of attention covers.
pub(super) const SPANS: [usize; 2] = [64, 128];
pub(super) const PORTABLE_QUERIES: usize = 32;
/// Published models have next to no unaligned matrices, so one size of tile serves them all.
pub(super) const UNALIGNED_TILE: usize = 1;
const ATTENTION_SUBGROUPS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kernel {
    Product { size: usize },
    CoopProduct { size: usize, element: Element },
    Attention { span: usize },
    CoopAttention { span: usize },
    LayerNorm,
    ChannelNorm,
    Fsmn,
    Positions,
    Copy,
    BestTokens,
}

/// What a pipeline assumes of its matrices, with the codes of `shaders/values.glsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Any = 0,
    /// Both are aligned vectors, and the source holds floats.
    Floats = 1,
    Halves = 2,
}

#[derive(Clone, Copy)]
pub(super) struct Shader {
    pub name: &'static str,
    pub spirv: &'static [u8],
}

/// All that a pipeline is made from.
pub(super) struct Recipe {
    pub kernel: Kernel,
    pub access: Access,
    pub shader: Shader,
    /// Specialisation constants, by id.
    pub constants: Vec<usize>,
    /// The subgroup size that the shader relies on, if any.
    pub lanes: Option<usize>,
}

pub(super) struct Kernels {
    pub portable_tiles: [Tile; SIZES],
    /// Only in the cooperative-matrix tier.
    pub coopmat: Option<(Fragment, [Tile; SIZES])>,
    threads: usize,
}

/// The code of `shaders/panels.glsl` for a weight format.
pub(super) fn element_code(element: Element) -> usize {
    match element {
        Element::F32 => 0,
        Element::F16 => 1,
        Element::Q8 => 2,
    }
}

pub(super) fn coopmat_queries(fragment: Fragment) -> usize {
    ATTENTION_SUBGROUPS * fragment.m
}

macro_rules! shader {
    ($name:literal) => {
        Shader { name: $name, spirv: include_bytes!(concat!("../../../shaders/spirv/", $name, ".spv")) }
    };
}

impl Kernels {
    pub fn new(info: &DeviceInfo, tier: Tier) -> Self {
        let fragment = info.fragment.filter(|_| tier == Tier::Coopmat);
        // Beside cooperative matrices the portable product is rare, and its largest tile would hold up the first run.
        let portable_limits = if fragment.is_some() { &Limits::GUARANTEED } else { &info.limits };
        Self {
            portable_tiles: tiles::fitting(portable_limits, None),
            coopmat: fragment.map(|fragment| (fragment, tiles::fitting(&info.limits, Some(fragment)))),
            threads: info.limits.threads,
        }
    }

    /// The access of the pipeline that runs a kernel on matrices which would allow `best`.
    pub fn access(&self, kernel: Kernel, best: Access) -> Access {
        let is_coopmat = self.coopmat.is_some();
        let fast = match kernel {
            Kernel::CoopProduct { .. } | Kernel::CoopAttention { .. } => return Access::Halves,
            Kernel::Fsmn if is_coopmat => Access::Halves,
            Kernel::Attention { .. } if is_coopmat => Access::Any,
            Kernel::Product { .. } | Kernel::Attention { .. } | Kernel::LayerNorm | Kernel::Fsmn => Access::Floats,
            Kernel::ChannelNorm | Kernel::Positions | Kernel::Copy | Kernel::BestTokens => Access::Any,
        };
        if best == fast { fast } else { Access::Any }
    }

    pub fn recipes(&self) -> Vec<Recipe> {
        let mut recipes = Vec::new();
        if let Some((fragment @ Fragment { lanes, m, n, k }, tiles)) = &self.coopmat {
            let mut add = |kernel, shader, threads, own: &[usize]| {
                let constants = [&[threads, *lanes, *m, *n, *k], own].concat();
                recipes.push(Recipe { kernel, access: Access::Halves, shader, constants, lanes: Some(fragment.lanes) });
            };
            for span in SPANS {
                let threads = ATTENTION_SUBGROUPS * lanes;
                add(Kernel::CoopAttention { span }, shader!("coop_attention"), threads, &[ATTENTION_SUBGROUPS, span]);
            }
            for (size, tile) in tiles.iter().enumerate() {
                for element in [Element::Q8, Element::F16] {
                    let own = [&tile.constants()[..], &[element_code(element)]].concat();
                    add(Kernel::CoopProduct { size, element }, shader!("coop_product"), tile.threads, &own);
                }
            }
        }
        let mut add = |kernel, shader: Shader, constants: Vec<usize>| {
            let serves_unaligned = match kernel {
                Kernel::Product { size } => size == UNALIGNED_TILE,
                Kernel::Attention { span } => span == SPANS[0],
                _ => true,
            };
            let fast = [Access::Floats, Access::Halves].into_iter().filter(|&best| self.access(kernel, best) == best);
            for access in fast.chain(serves_unaligned.then_some(Access::Any)) {
                recipes.push(Recipe { kernel, access, shader, constants: constants.clone(), lanes: None });
            }
        };
        for (size, tile) in self.portable_tiles.iter().enumerate() {
            add(Kernel::Product { size }, shader!("product"), [&[tile.threads], &tile.constants()[..]].concat());
        }
        for span in SPANS {
            add(Kernel::Attention { span }, shader!("attention"), vec![span / SPANS[0]]);
        }
        add(Kernel::LayerNorm, shader!("layer_norm"), vec![]);
        add(Kernel::ChannelNorm, shader!("channel_norm"), vec![]);
        add(Kernel::Fsmn, shader!("fsmn"), vec![]);
        add(Kernel::Positions, shader!("positions"), vec![]);
        add(Kernel::Copy, shader!("copy"), vec![]);
        add(Kernel::BestTokens, shader!("best_tokens"), vec![1 << self.threads.min(256).ilog2()]);
        recipes
    }
}
