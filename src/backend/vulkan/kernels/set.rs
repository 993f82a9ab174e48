//! The kernels of a tier: which shader each one is, and with what constants.

use super::shaders::{attention, coop_attention, coop_gemm, fragments, gemv, kv_attention, layer_norm, top_k, values};
use super::tiles::{self, SIZES, Tile};
use crate::backend::vulkan::api::info::{Fragment, Limits};
use crate::backend::vulkan::{DeviceInfo, Tier};
use crate::weights::Element;

/// The columns of a head that one workgroup of attention covers.
pub(crate) const SPANS: [usize; 2] = [64, 128];
pub(crate) const PORTABLE_QUERIES: usize = 32;
/// Published models have next to no unaligned matrices, so one size of tile serves them all.
pub(crate) const UNALIGNED_TILE: usize = 1;
const ATTENTION_SUBGROUPS: usize = 4;
/// The rows and columns of one workgroup of `shaders/gemv.comp`.
pub(crate) const GEMV_TILE: [usize; 2] = [4, 8];
/// The threads that share a row in `shaders/layer_norm.comp`. The second is its whole workgroup.
pub(crate) const NORM_TEAMS: [usize; 2] = [32, 128];
/// The most threads for a row of logits: among many rows, and among too few to fill a device.
pub(crate) const TOP_K_THREADS: [usize; 2] = [256, 1024];
/// The id that every shader of a chosen size gives `local_size_x`.
const WORKGROUP_SIZE: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Gemm { size: usize },
    CoopGemm { size: usize, element: Element },
    Gemv { element: Element },
    Attention { span: usize },
    CoopAttention { span: usize },
    CacheWrite,
    KvAttention,
    LayerNorm { team: usize },
    ChannelNorm,
    Fsmn,
    Positions,
    Copy,
    TopK { most: usize },
}

/// What a pipeline assumes of its matrices, with the codes of `shaders/values.glsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Any = 0,
    /// Both are aligned vectors, and the source holds floats.
    Floats = 1,
    Halves = 2,
}

#[derive(Clone, Copy)]
pub(crate) struct Shader {
    pub name: &'static str,
    pub spirv: &'static [u8],
}

/// All that a pipeline is made from.
pub(crate) struct PipelineSpec {
    pub kernel: Kernel,
    pub access: Access,
    pub shader: Shader,
    /// The id and value of each specialisation constant.
    pub constants: Vec<(u32, usize)>,
    /// The subgroup size that the shader relies on, if any.
    pub lanes: Option<usize>,
}

pub(crate) struct Kernels {
    pub portable_tiles: [Tile; SIZES],
    /// Only in the cooperative-matrix tier.
    pub coopmat: Option<(Fragment, [Tile; SIZES])>,
    limits: Limits,
}

/// The code of `shaders/gemm.glsl` for a weight format.
pub(crate) fn element_code(element: Element) -> usize {
    match element {
        Element::F32 => 0,
        Element::F16 => 1,
        Element::Q8 => 2,
        Element::Bf16 => unreachable!("no matrix is held as BF16"),
    }
}

pub(crate) fn coopmat_queries(fragment: Fragment) -> usize {
    ATTENTION_SUBGROUPS * fragment.m
}

macro_rules! shader {
    ($name:literal) => {
        Shader { name: $name, spirv: include_bytes!(concat!("../../../../shaders/spirv/", $name, ".spv")) }
    };
}

impl Kernels {
    pub fn new(info: &DeviceInfo, tier: Tier) -> Self {
        let fragment = info.fragment.filter(|_| tier == Tier::Coopmat);
        // Beside cooperative matrices the portable GEMM is rare, and its largest tile would hold up the first run.
        let portable_limits = if fragment.is_some() { &Limits::GUARANTEED } else { &info.limits };
        Self {
            portable_tiles: tiles::fitting(portable_limits, None),
            coopmat: fragment.map(|fragment| (fragment, tiles::fitting(&info.limits, Some(fragment)))),
            limits: info.limits,
        }
    }

    /// The access of the pipeline that runs a kernel on matrices which would allow `best`.
    pub fn access(&self, kernel: Kernel, best: Access) -> Access {
        let is_coopmat = self.coopmat.is_some();
        let fast = match kernel {
            Kernel::CoopGemm { .. } | Kernel::CoopAttention { .. } => return Access::Halves,
            Kernel::CacheWrite | Kernel::KvAttention => return Access::Floats,
            Kernel::Gemv { .. } if is_coopmat && best == Access::Halves => return best,
            Kernel::Gemv { .. } => return Access::Floats,
            Kernel::Fsmn if is_coopmat => Access::Halves,
            Kernel::Attention { .. } if is_coopmat => Access::Any,
            Kernel::Gemm { .. } | Kernel::Attention { .. } | Kernel::LayerNorm { .. } | Kernel::Fsmn => Access::Floats,
            Kernel::ChannelNorm | Kernel::Positions | Kernel::Copy | Kernel::TopK { .. } => Access::Any,
        };
        if best == fast { fast } else { Access::Any }
    }

    pub fn specs(&self) -> Vec<PipelineSpec> {
        let mut specs = Vec::new();
        let mut add = |kernel, shader: Shader, lanes, constants: &[(u32, usize)]| {
            let serves_unaligned = match kernel {
                Kernel::Gemm { size } => size == UNALIGNED_TILE,
                Kernel::Attention { span } => span == SPANS[0],
                Kernel::LayerNorm { team } => team == NORM_TEAMS[0],
                _ => true,
            };
            for access in [Access::Floats, Access::Halves, Access::Any] {
                if self.access(kernel, access) == access && (access != Access::Any || serves_unaligned) {
                    let constants = [constants, &[(values::ACCESS, access as usize)]].concat();
                    specs.push(PipelineSpec { kernel, access, shader, constants, lanes });
                }
            }
        };
        let elements = &[Element::Q8, Element::F16, Element::F32][..if self.coopmat.is_some() { 2 } else { 3 }];
        if let Some((Fragment { lanes, m, n, k }, tiles)) = self.coopmat.clone() {
            let fragment = [(fragments::LANES, lanes), (fragments::M, m), (fragments::N, n), (fragments::K, k)];
            for span in SPANS {
                let own = [
                    (WORKGROUP_SIZE, ATTENTION_SUBGROUPS * lanes),
                    (coop_attention::SUBGROUPS, ATTENTION_SUBGROUPS),
                    (coop_attention::SPAN, span),
                ];
                add(
                    Kernel::CoopAttention { span },
                    shader!("coop_attention"),
                    Some(lanes),
                    &[&fragment[..], &own].concat(),
                );
            }
            for (size, tile) in tiles.iter().enumerate() {
                for &element in elements {
                    let own = [(WORKGROUP_SIZE, tile.threads), (coop_gemm::ELEMENT, element_code(element))];
                    let constants = [&fragment[..], &tile.constants(), &own].concat();
                    add(Kernel::CoopGemm { size, element }, shader!("coop_gemm"), Some(lanes), &constants);
                }
            }
        }
        let mut add = |kernel, shader, constants: &[(u32, usize)]| add(kernel, shader, None, constants);
        let threads =
            |id: u32, most: usize| [WORKGROUP_SIZE, id].map(|id| (id, 1 << self.limits.threads.min(most).ilog2()));
        for (size, tile) in self.portable_tiles.iter().enumerate() {
            add(
                Kernel::Gemm { size },
                shader!("gemm"),
                &[&tile.constants()[..], &[(WORKGROUP_SIZE, tile.threads)]].concat(),
            );
        }
        for &element in elements {
            let constants = [&threads(gemv::THREADS, 256)[..], &[(gemv::ELEMENT, element_code(element))]].concat();
            add(Kernel::Gemv { element }, shader!("gemv"), &constants);
        }
        for span in SPANS {
            add(Kernel::Attention { span }, shader!("attention"), &[(attention::OWN_VECTORS, span / SPANS[0])]);
        }
        // It takes 36 bytes of shared memory a thread, beside 6.5 KiB.
        let kv_threads = if self.limits.shared_bytes >= 32 << 10 { 512 } else { 256 };
        add(Kernel::KvAttention, shader!("kv_attention"), &threads(kv_attention::THREADS, kv_threads));
        add(Kernel::CacheWrite, shader!("cache_write"), &[]);
        for team in NORM_TEAMS {
            add(Kernel::LayerNorm { team }, shader!("layer_norm"), &[(layer_norm::TEAM, team)]);
        }
        add(Kernel::ChannelNorm, shader!("channel_norm"), &[]);
        add(Kernel::Fsmn, shader!("fsmn"), &[]);
        add(Kernel::Positions, shader!("positions"), &[]);
        add(Kernel::Copy, shader!("copy"), &[]);
        for most in TOP_K_THREADS {
            add(Kernel::TopK { most }, shader!("top_k"), &threads(top_k::THREADS, most));
        }
        specs
    }
}
