//! The kernels of a tier: which shader each one is, and with what constants.
//!
//! There is no tier of 8-bit cooperative matrices: with a scale for every 32 weights they are slower than f16 ones. Packed
//! f16 arithmetic would need f16 sums, which cannot hold every model's values.

use super::attention_tiles::AttentionTile;
use super::shaders::{
    advance, attention, coop_gemm, coop_position_scores, fragments, fsmn, gated_depthwise, gemm, gemv, kv_attention,
    layer_norm, lstm, repeat, values,
};
use super::tiles::{self, ExpandedTiles, FlatTiles, Operands, SIZES, Tile};
use crate::backend::vulkan::api::info::{Fragment, Limits};
use crate::backend::vulkan::{DeviceInfo, Tier};
use crate::weights::Element;

/// The columns of a head that one workgroup of attention covers.
pub(crate) const SPANS: [usize; 2] = [64, 128];
pub(crate) const PORTABLE_QUERIES: usize = 32;
/// The queries, and the keys, of one workgroup that scores relative positions.
pub(crate) const POSITION_TILE: usize = 64;
/// The distances that a fragment of those queries needs.
const POSITION_BAND: usize = POSITION_TILE + 16;
/// Published models have next to no unaligned matrices, so one size of tile serves them all.
pub(crate) const UNALIGNED_TILE: usize = 1;
/// The rows and columns of one workgroup of `shaders/gemv.comp`.
pub(crate) const GEMV_TILE: [usize; 2] = [4, 8];
/// The depth that its threads cover with a run each.
const GEMV_ROUND: usize = 256;
/// For narrow rows and for wide ones. Each holds the widths of common models with few threads to spare.
pub(crate) const NORM_TEAMS: [NormTeam; 2] = [NormTeam { threads: 32, held: 4 }, NormTeam { threads: 64, held: 5 }];
const FEW_FSMN_ROWS: usize = 4;
/// Those of one workgroup of `shaders/coop_expand.comp`.
const EXPANDING_SUBGROUPS: usize = 4;
/// The id that every shader of a chosen size gives `local_size_x`.
const WORKGROUP_SIZE: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Gemm { size: usize },
    Conv2d,
    DotGemm { size: usize },
    CoopGemm { size: usize, element: Element },
    NormCoopGemm { element: Element },
    FlatGemm { is_wide: bool, element: Element },
    NormFlatGemm { element: Element },
    Expand,
    ExpandedGemm { size: usize },
    NormExpandedGemm,
    Gemv { element: Element },
    Attention { span: usize },
    CoopAttention { tile: usize },
    CacheWrite,
    KvAttention,
    LayerNorm { is_wide: bool },
    ChannelNorm,
    Affine,
    Gate,
    Statistics,
    Fsmn { rows: usize },
    Positions,
    Copy,
    Quantize,
    TopK,
    Sinusoids,
    Embedding,
    PositionScores,
    CoopPositionScores,
    Depthwise,
    GatedDepthwise,
    Stem,
    MaxPool,
    Lstm,
    LstmCell,
    Advance,
}

/// The threads that share a row in `shaders/layer_norm.comp`, and the vectors that each keeps in registers.
#[derive(Clone, Copy)]
pub(crate) struct NormTeam {
    threads: usize,
    held: usize,
}

impl NormTeam {
    pub fn columns(self) -> usize {
        4 * self.threads * self.held
    }

    /// Of one workgroup.
    pub fn rows(self) -> usize {
        128 / self.threads
    }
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
    pub float_tiles: [Tile; SIZES],
    pub conv2d_tile: Tile,
    /// Only in the tier of integer dot products.
    pub integer_tiles: Option<[Tile; SIZES]>,
    /// Only in the cooperative-matrix tier.
    pub coopmat: Option<CoopTiles>,
    limits: Limits,
    packs_to_nearest: bool,
}

pub(crate) struct CoopTiles {
    pub fragment: Fragment,
    pub gemm: [Tile; SIZES],
    pub normalising: Option<Tile>,
    pub flat: Option<FlatTiles>,
    pub expanded: Option<ExpandedTiles>,
    pub attention: Vec<AttentionTile>,
}

/// The code of `shaders/panels.glsl` for a weight format.
pub(crate) fn element_code(element: Element) -> usize {
    match element {
        Element::F32 => 0,
        Element::F16 => 1,
        Element::Q8 => 2,
        Element::Bf16 => unreachable!("no matrix is held as BF16"),
    }
}

macro_rules! shader {
    ($name:literal) => {
        Shader { name: $name, spirv: include_bytes!(concat!("../../../../shaders/spirv/", $name, ".spv")) }
    };
}

impl Kernels {
    pub fn new(info: &DeviceInfo, tier: Tier) -> Self {
        let fragment = info.fragment.filter(|_| tier == Tier::Coopmat);
        // Beside cooperative matrices the f32 GEMM is rare, and its largest tile would hold up the first run.
        let float_limits = &if fragment.is_some() {
            Limits { registers: Limits::GUARANTEED.registers, ..info.limits }
        } else {
            info.limits
        };
        Self {
            float_tiles: tiles::fitting(float_limits, Operands::Floats),
            conv2d_tile: Tile::narrow(&info.limits),
            integer_tiles: (tier == Tier::Dot).then(|| tiles::fitting(&info.limits, Operands::Integers)),
            coopmat: fragment.map(|fragment| CoopTiles {
                fragment,
                gemm: tiles::fitting(&info.limits, Operands::Fragments(fragment)),
                normalising: Tile::normalising(&info.limits, fragment),
                flat: FlatTiles::fitting(&info.limits, fragment),
                expanded: ExpandedTiles::fitting(&info.limits, fragment)
                    .filter(|_| info.habits.shares_fragments_evenly),
                attention: AttentionTile::fitting(info, fragment),
            }),
            limits: info.limits,
            packs_to_nearest: info.habits.packs_to_nearest,
        }
    }

    /// The depth that a matmul of few rows holds at once, and so can normalise.
    pub fn gemv_span(&self) -> usize {
        GEMV_ROUND * if self.limits.has_ample_registers() { 5 } else { 2 }
    }

    /// The rows of a thread of `shaders/fsmn.comp`, most first. More share their taps and neighbours, but take longer.
    pub fn fsmn_rows(&self) -> &'static [usize] {
        if self.limits.has_ample_registers() { &[16, FEW_FSMN_ROWS] } else { &[FEW_FSMN_ROWS] }
    }

    /// The same for `shaders/gated_depthwise.comp`.
    pub fn gated_rows(&self) -> usize {
        if self.limits.has_ample_registers() { 8 } else { 4 }
    }

    /// The access of the pipeline that runs a kernel on matrices which would allow `best`.
    pub fn access(&self, kernel: Kernel, best: Access) -> Access {
        let is_coopmat = self.coopmat.is_some();
        let fast = match kernel {
            Kernel::CoopGemm { .. } | Kernel::ExpandedGemm { .. } | Kernel::FlatGemm { .. } => return Access::Halves,
            Kernel::CoopAttention { .. } | Kernel::CoopPositionScores => {
                return Access::Halves;
            }
            Kernel::CacheWrite | Kernel::KvAttention | Kernel::Quantize => return Access::Floats,
            Kernel::Conv2d | Kernel::Affine | Kernel::Stem | Kernel::Expand => return Access::Floats,
            Kernel::Sinusoids | Kernel::LstmCell | Kernel::Advance => return Access::Floats,
            Kernel::MaxPool | Kernel::Lstm | Kernel::Embedding => return Access::Floats,
            Kernel::DotGemm { .. } | Kernel::NormCoopGemm { .. } | Kernel::NormExpandedGemm => return Access::Floats,
            Kernel::Gemv { .. } | Kernel::GatedDepthwise if is_coopmat && best == Access::Halves => {
                return best;
            }
            Kernel::Gemv { .. } | Kernel::NormFlatGemm { .. } => return Access::Floats,
            Kernel::GatedDepthwise | Kernel::Depthwise => return Access::Floats,
            Kernel::Fsmn { .. } if is_coopmat => Access::Halves,
            Kernel::Attention { .. } if is_coopmat => Access::Any,
            Kernel::Gemm { .. } | Kernel::Attention { .. } | Kernel::LayerNorm { .. } => Access::Floats,
            Kernel::Fsmn { .. } => Access::Floats,
            Kernel::ChannelNorm | Kernel::Positions | Kernel::Copy | Kernel::TopK => Access::Any,
            Kernel::Gate | Kernel::Statistics | Kernel::PositionScores => Access::Any,
        };
        if best == fast { fast } else { Access::Any }
    }

    /// The slowest to compile come first.
    pub fn specs(&self) -> Vec<PipelineSpec> {
        let mut specs = Vec::new();
        let mut add = |kernel, shader: Shader, lanes, constants: &[(u32, usize)]| {
            let serves_unaligned = match kernel {
                Kernel::Gemm { size } => size == UNALIGNED_TILE,
                Kernel::Attention { span } => span == SPANS[0],
                Kernel::LayerNorm { is_wide } => !is_wide,
                Kernel::Fsmn { rows } => rows == FEW_FSMN_ROWS,
                _ => true,
            };
            for access in [Access::Floats, Access::Halves, Access::Any] {
                if self.access(kernel, access) == access && (access != Access::Any || serves_unaligned) {
                    let rounds = self.coopmat.is_some() && !self.packs_to_nearest;
                    let common = [(values::ACCESS, access as usize), (values::ROUNDS_BEFORE_PACKING, rounds.into())];
                    specs.push(PipelineSpec {
                        kernel,
                        access,
                        shader,
                        constants: [constants, &common].concat(),
                        lanes,
                    });
                }
            }
        };
        let of_tile = |tile: &Tile| [&tile.constants()[..], &[(WORKGROUP_SIZE, tile.threads)]].concat();
        let elements = &[Element::Q8, Element::F16, Element::F32][..if self.coopmat.is_some() { 2 } else { 3 }];
        if let Some(CoopTiles { fragment, gemm, normalising, flat, expanded, attention }) = &self.coopmat {
            let Fragment { lanes, m, n, k } = fragment;
            let fragment = [(fragments::LANES, *lanes), (fragments::M, *m), (fragments::N, *n), (fragments::K, *k)];
            let mut add = |kernel, shader, own: &[_]| add(kernel, shader, Some(*lanes), &[&fragment[..], own].concat());
            for (index, tile) in attention.iter().enumerate() {
                let constants = [&tile.constants()[..], &[(WORKGROUP_SIZE, tile.threads())]].concat();
                add(Kernel::CoopAttention { tile: index }, shader!("coop_attention"), &constants);
            }
            let across = if *n == 8 && m * POSITION_BAND / lanes > self.limits.registers { 2 } else { 1 };
            let constants = [
                (coop_position_scores::ACROSS, across),
                (repeat::UNROLLS, (across == 1).into()),
                (WORKGROUP_SIZE, POSITION_TILE / m * across * lanes),
            ];
            add(Kernel::CoopPositionScores, shader!("coop_position_scores"), &constants);
            if let Some(tiles) = expanded {
                for (size, tile) in tiles.sizes.iter().enumerate() {
                    add(Kernel::ExpandedGemm { size }, shader!("coop_expanded_gemm"), &of_tile(tile));
                }
                add(Kernel::NormExpandedGemm, shader!("coop_expanded_gemm"), &of_tile(&tiles.normalising));
                add(Kernel::Expand, shader!("coop_expand"), &[(WORKGROUP_SIZE, EXPANDING_SUBGROUPS * lanes)]);
            }
            for &element in elements {
                let sized = gemm.iter().enumerate().map(|(size, tile)| (Kernel::CoopGemm { size, element }, tile));
                let normalising = normalising.iter().map(|tile| (Kernel::NormCoopGemm { element }, tile));
                let flat = flat.iter().flat_map(|FlatTiles { plain: [narrow, wide], normalising }| {
                    let plain = |is_wide| Kernel::FlatGemm { is_wide, element };
                    [(plain(false), narrow), (plain(true), wide), (Kernel::NormFlatGemm { element }, normalising)]
                });
                for (kernel, tile) in sized.chain(normalising).chain(flat) {
                    let constants = [of_tile(tile), vec![(coop_gemm::ELEMENT, element_code(element))]].concat();
                    add(kernel, shader!("coop_gemm"), &constants);
                }
            }
        }
        let mut add = |kernel, shader, constants: &[(u32, usize)]| add(kernel, shader, None, constants);
        for (size, tile) in self.float_tiles.iter().enumerate() {
            add(Kernel::Gemm { size }, shader!("gemm"), &of_tile(tile));
        }
        let unrolls = self.conv2d_tile.registers <= self.limits.registers;
        let constants = [of_tile(&self.conv2d_tile), vec![(gemm::IS_CONV2D, 1), (repeat::UNROLLS, unrolls.into())]];
        add(Kernel::Conv2d, shader!("gemm"), &constants.concat());
        if let Some(tiles) = &self.integer_tiles {
            for (size, tile) in tiles.iter().enumerate() {
                add(Kernel::DotGemm { size }, shader!("dot_gemm"), &of_tile(tile));
            }
            add(Kernel::Quantize, shader!("quantize"), &[]);
        }
        for span in SPANS {
            let unrolls = self.limits.has_ample_registers();
            let constants = [(attention::OWN_VECTORS, span / SPANS[0]), (repeat::UNROLLS, unrolls.into())];
            add(Kernel::Attention { span }, shader!("attention"), &constants);
        }
        for &element in elements {
            let rounds = self.integer_tiles.is_some() && element == Element::Q8;
            let constants = [
                (gemv::ELEMENT, element_code(element)),
                (gemv::ROUNDS_SOURCE, rounds.into()),
                (gemv::OWN_RUNS, self.gemv_span() / GEMV_ROUND),
            ];
            add(Kernel::Gemv { element }, shader!("gemv"), &constants);
        }
        let kv_threads = self.limits.threads.min(256);
        let constants = [WORKGROUP_SIZE, kv_attention::THREADS].map(|id| (id, 1 << kv_threads.ilog2()));
        add(Kernel::KvAttention, shader!("kv_attention"), &constants);
        add(Kernel::CacheWrite, shader!("cache_write"), &[]);
        for (is_wide, team) in [false, true].into_iter().zip(NORM_TEAMS) {
            let constants = [(layer_norm::TEAM, team.threads), (layer_norm::HELD, team.held)];
            add(Kernel::LayerNorm { is_wide }, shader!("layer_norm"), &constants);
        }
        add(Kernel::ChannelNorm, shader!("channel_norm"), &[]);
        add(Kernel::Affine, shader!("affine"), &[]);
        add(Kernel::Gate, shader!("gate"), &[]);
        add(Kernel::Statistics, shader!("statistics"), &[]);
        for &rows in self.fsmn_rows() {
            add(Kernel::Fsmn { rows }, shader!("fsmn"), &[(fsmn::OWN_ROWS, rows)]);
        }
        add(Kernel::Positions, shader!("positions"), &[]);
        add(Kernel::Copy, shader!("copy"), &[]);
        add(Kernel::TopK, shader!("top_k"), &[]);
        add(Kernel::Sinusoids, shader!("sinusoids"), &[]);
        add(Kernel::Embedding, shader!("embedding"), &[]);
        add(Kernel::PositionScores, shader!("position_scores"), &[]);
        add(Kernel::Depthwise, shader!("depthwise"), &[]);
        add(Kernel::GatedDepthwise, shader!("gated_depthwise"), &[(gated_depthwise::OWN_ROWS, self.gated_rows())]);
        add(Kernel::Stem, shader!("stem"), &[]);
        add(Kernel::LstmCell, shader!("lstm_cell"), &[]);
        let threads = 1 << self.limits.threads.min(512).ilog2();
        add(Kernel::MaxPool, shader!("max_pool"), &[]);
        add(Kernel::Lstm, shader!("lstm"), &[WORKGROUP_SIZE, lstm::THREADS].map(|id| (id, threads)));
        add(Kernel::Advance, shader!("advance"), &[WORKGROUP_SIZE, advance::THREADS].map(|id| (id, threads)));
        specs
    }
}
