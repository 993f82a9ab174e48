//! The tiles of the GEMM kernels, and the choice among them from a device's limits and a matmul's shape.

use super::shaders::tile;
use crate::backend::vulkan::api::info::{Fragment, Limits};

/// A workgroup is `split_k` teams, which share the depth, of `down` × `across` members. A member is a thread that owns
/// rows and vectors of four columns, or a subgroup that owns fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Design {
    down: usize,
    across: usize,
    split_k: usize,
    own_down: usize,
    own_across: usize,
    /// The depth that shared memory holds at once.
    step: usize,
    /// The steps that are fetched together.
    steps: usize,
}

const fn design([down, across, split_k]: [usize; 3], [own_down, own_across]: [usize; 2], step: usize) -> Design {
    Design { down, across, split_k, own_down, own_across, step, steps: 1 }
}

impl Design {
    /// The rows, columns and threads of a workgroup whose members have `lanes` threads and own units of m × n.
    fn shape(&self, [m, n, lanes]: [usize; 3]) -> [usize; 3] {
        let Self { down, across, split_k, own_down, own_across, .. } = *self;
        [down * own_down * m, across * own_across * n, down * across * split_k * lanes]
    }

    /// The shared memory in which each subgroup lays out a band of its fragments for the epilogue.
    fn result_lines(&self, Fragment { m, n, .. }: Fragment, band_down: usize) -> usize {
        self.down * self.across * self.split_k * band_down * m * (self.own_across * n / 4 + 2)
    }

    /// Every combination, for tiles whose depth is not divided.
    #[cfg(test)]
    pub fn grid(members: &[usize], own_down: &[usize], own_across: &[usize], depths: &[[usize; 2]]) -> Vec<Self> {
        let pairs = |down: &[usize], across: &[usize]| {
            Vec::from_iter(down.iter().flat_map(|&down| across.iter().map(move |&across| [down, across])))
        };
        let mut designs = Vec::new();
        for [down, across] in pairs(members, members) {
            for own in pairs(own_down, own_across) {
                designs
                    .extend(depths.iter().map(|&[step, steps]| Self { steps, ..design([down, across, 1], own, step) }));
            }
        }
        designs
    }
}

pub(crate) const SIZES: usize = 4;

/// From the largest tile to the smallest. Of each size, the first design that fits the device is used. Later
/// ones ask for less shared memory, fewer threads or fewer registers.
const FLOATS: [&[Design]; SIZES] = [
    &[
        design([16, 16, 1], [8, 2], 32),
        design([16, 16, 1], [8, 2], 16),
        design([16, 16, 1], [4, 2], 16),
        design([16, 16, 1], [4, 1], 32),
        design([16, 8, 1], [4, 2], 16),
    ],
    &[design([16, 8, 1], [4, 2], 16), design([16, 16, 1], [4, 1], 32), design([16, 8, 1], [4, 1], 32)],
    &[design([8, 8, 4], [4, 1], 64), design([8, 8, 2], [4, 1], 32)],
    &[design([8, 4, 8], [4, 1], 128), design([8, 4, 4], [4, 1], 64)],
];

const INTEGERS: [&[Design]; SIZES] = [
    &[design([8, 8, 1], [8, 2], 32), design([16, 8, 1], [4, 2], 32), design([16, 16, 1], [4, 1], 64)],
    &[design([16, 8, 1], [2, 2], 64)],
    &[design([8, 8, 2], [4, 1], 64)],
    &[design([8, 4, 4], [2, 1], 128)],
];

const FRAGMENTS: [&[Design]; SIZES] = [
    &[
        design([2, 2, 1], [4, 4], 64),
        design([2, 4, 1], [4, 2], 64),
        design([4, 2, 1], [2, 2], 64),
        design([8, 4, 1], [2, 1], 64),
        design([8, 4, 1], [1, 1], 128),
    ],
    &[
        design([2, 2, 1], [2, 2], 128),
        design([2, 2, 1], [2, 2], 64),
        design([4, 4, 1], [2, 1], 64),
        design([8, 4, 1], [1, 1], 128),
    ],
    &[
        design([2, 2, 2], [2, 1], 128),
        design([4, 2, 2], [1, 1], 128),
        design([2, 2, 2], [2, 1], 64),
        design([2, 2, 1], [2, 1], 128),
    ],
    &[
        Design { steps: 2, ..design([2, 1, 2], [1, 1], 256) },
        design([2, 1, 4], [1, 1], 128),
        design([2, 1, 2], [1, 1], 128),
    ],
];

/// A subgroup must span a step of a row, and the steps together the whole row.
const NORMALISING: [Design; 2] =
    [Design { steps: 4, ..design([1, 4, 2], [1, 1], 128) }, Design { steps: 3, ..design([1, 4, 2], [1, 1], 64) }];

/// For the rows of one fragment, as in a decoder's step. The first of each fetches the depth of a large model at once.
const FLAT: [Design; 2] = [flat(1, 256, 5), flat(2, 64, 2)];
/// Wider, since each workgroup normalises the rows again.
const NORMALISING_FLAT: [Design; 2] = [flat(2, 256, 5), flat(2, 64, 2)];

/// For a head, whose many workgroups hide each other's waits.
const WIDE_FLAT: [Design; 2] = [design([1, 2, 4], [1, 2], 256), design([1, 2, 4], [1, 2], 64)];

const fn flat(own_across: usize, step: usize, steps: usize) -> Design {
    Design { steps, ..design([1, 1, 8], [1, own_across], step) }
}

/// For expanded weights. No two subgroups read the same ones, and each team takes a whole step. A large card runs at its
/// limit of power, so the first is as wide as a core can hold, to move the fewest bytes.
const EXPANDED: [Design; SIZES] = [
    design([1, 8, 1], [8, 2], 64),
    design([1, 4, 1], [4, 2], 64),
    design([1, 2, 4], [2, 2], 64),
    design([1, 1, 8], [1, 2], 64),
];
const NORMALISING_EXPANDED: Design = design([1, 2, 4], [2, 2], 128);
/// As in `shaders/expanded.glsl`.
pub(crate) const EXPANDED_GROUP: usize = 64;
pub(crate) const EXPANDED_DEPTH: usize = 512;

/// A `conv2d` has few outputs, and many rows for them.
const NARROW: [Design; 2] = [design([32, 4, 1], [4, 2], 32), design([16, 8, 1], [4, 1], 32)];

/// What a GEMM kernel multiplies.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operands {
    Floats,
    Integers,
    Fragments(Fragment),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    pub rows: usize,
    pub columns: usize,
    pub threads: usize,
    /// In units of 16 bytes.
    pub shared_lines: usize,
    /// The words of sums and operands that a thread holds.
    pub registers: usize,
    pub design: Design,
}

impl Tile {
    /// `None` unless the device allows it, and every thread has the same whole number of loads.
    pub fn new(design: Design, operands: Operands, limits: &Limits) -> Option<Self> {
        let Design { split_k, own_down, own_across, step, steps, .. } = design;
        let [m, n, lanes] = match operands {
            Operands::Fragments(Fragment { lanes, m, n, .. }) => [m, n, lanes],
            _ => [1, 4, 1],
        };
        let [rows, columns, threads] = design.shape([m, n, lanes]);
        let split_sums = if split_k > 1 { split_k * rows * columns / 4 } else { 0 };
        let divides = |[left, right]: [usize; 2]| {
            (rows * step / left).is_multiple_of(threads) && (columns * step / right).is_multiple_of(threads)
        };
        let (is_even, shared_lines) = match operands {
            Operands::Floats => (divides([4, 8]), (step / 4 * (rows + 1 + columns)).max(split_sums)),
            Operands::Integers => (divides([16, 16]), ((rows + columns + 4) * (step / 16)).max(split_sums)),
            Operands::Fragments(fragment) => (
                divides([8, 16])
                    && [columns, step / 8].iter().all(|&items| threads.is_multiple_of(items))
                    && (split_k * lanes).is_multiple_of(own_across * n / 4)
                    && step.is_multiple_of(split_k * fragment.k),
                ((rows + columns) * (step / 8 + 1)).max(design.result_lines(fragment, 1)),
            ),
        };
        let fetched = (rows + columns) * step * steps / threads;
        let registers = split_k * rows * columns / threads
            + match operands {
                Operands::Floats => fetched + 4 * own_down,
                Operands::Integers => fetched / 4 + 9 * own_down,
                Operands::Fragments(Fragment { k, .. }) => fetched / 2 + (m + own_across * n) * k / lanes,
            };
        let scales_bytes = if matches!(operands, Operands::Integers) { (rows + columns + 4) * step / 8 } else { 0 };
        let is_allowed = limits.allows(threads, 16 * shared_lines + scales_bytes);
        (is_even && is_allowed).then_some(Self { rows, columns, threads, shared_lines, registers, design })
    }

    /// The tile that normalises its rows as it reads them.
    pub fn normalising(limits: &Limits, fragment: Fragment) -> Option<Self> {
        Self::first_normalising(&NORMALISING, limits, fragment)
    }

    fn first_normalising(designs: &[Design], limits: &Limits, fragment: Fragment) -> Option<Self> {
        let designs = designs.iter().filter(|design| design.step / 8 <= fragment.lanes);
        let mut tiles = designs.filter_map(|&design| Self::new(design, Operands::Fragments(fragment), limits));
        tiles.find(|tile| tile.registers <= limits.registers)
    }

    /// A tile for expanded weights. Fragments must be square, with eight halves for each lane.
    pub fn for_expanded(design: Design, stages: usize, fragment: Fragment, limits: &Limits) -> Option<Self> {
        let (Fragment { lanes, m, n, k }, span) = (fragment, design.split_k * design.step);
        let [rows, columns, threads] = design.shape([m, n, lanes]);
        let shared_lines = (stages * rows * (span / 8 + 1)).max(design.result_lines(fragment, design.own_down.min(2)));
        let is_even = threads.is_multiple_of(span / 8) && (rows * span / 8).is_multiple_of(threads);
        let is_allowed = limits.allows(threads, 16 * shared_lines);
        let registers = design.split_k * rows * columns / threads;
        ([m, n, k] == [n; 3] && n * k == 8 * lanes && is_even && is_allowed).then_some(Self {
            rows,
            columns,
            threads,
            shared_lines,
            registers,
            design,
        })
    }

    pub fn narrow(limits: &Limits) -> Self {
        Self::first_fitting(&NARROW, Operands::Floats, limits)
    }

    fn first_fitting(designs: &[Design], operands: Operands, limits: &Limits) -> Self {
        let allowed = designs.iter().filter_map(|&design| Self::new(design, operands, limits));
        let fitting = allowed.min_by_key(|tile| tile.registers.saturating_sub(limits.registers));
        fitting.expect("a design fits the tier's least limits")
    }

    pub fn constants(&self) -> [(u32, usize); 8] {
        let Design { down, across, split_k, own_down, own_across, step, steps } = self.design;
        [
            (tile::DOWN, down),
            (tile::ACROSS, across),
            (tile::SPLIT_K, split_k),
            (tile::OWN_DOWN, own_down),
            (tile::OWN_ACROSS, own_across),
            (tile::STEP, step),
            (tile::STEPS, steps),
            (tile::SHARED_LINES, self.shared_lines),
        ]
    }

    /// The depth that it fetches at once.
    pub fn span(&self) -> usize {
        self.design.steps * self.design.step
    }

    /// The depth that all its teams take in a round, of expanded weights.
    pub fn expanded_span(&self) -> usize {
        self.design.split_k * self.design.step
    }

    pub fn grid(&self, rows: usize, columns: usize) -> [usize; 2] {
        [columns.div_ceil(self.columns), rows.div_ceil(self.rows)]
    }
}

/// One tile of each size.
pub(crate) fn fitting(limits: &Limits, operands: Operands) -> [Tile; SIZES] {
    let designs = match operands {
        Operands::Floats => FLOATS,
        Operands::Integers => INTEGERS,
        Operands::Fragments(_) => FRAGMENTS,
    };
    designs.map(|designs| Tile::first_fitting(designs, operands, limits))
}

pub(crate) struct FlatTiles {
    /// The narrow one and the wide one.
    pub plain: [Tile; 2],
    pub normalising: Tile,
}

impl FlatTiles {
    /// `None` unless the device allows them all.
    pub fn fitting(limits: &Limits, fragment: Fragment) -> Option<Self> {
        let fit = |designs| Tile::first_normalising(designs, limits, fragment).filter(|_| limits.has_ample_registers());
        Some(Self { plain: [fit(&FLAT)?, fit(&WIDE_FLAT)?], normalising: fit(&NORMALISING_FLAT)? })
    }
}

pub(crate) struct ExpandedTiles {
    pub sizes: [Tile; SIZES],
    pub normalising: Tile,
}

impl ExpandedTiles {
    /// `None` unless the device allows them all.
    pub fn fitting(limits: &Limits, fragment: Fragment) -> Option<Self> {
        let fit = |design: Design, stages| {
            // A step is unrolled. With lavapipe's small fragments, a whole one takes minutes to compile.
            let step = if fragment.k < 16 { 4 * fragment.k } else { design.step };
            Tile::for_expanded(Design { step, ..design }, stages, fragment, limits)
        };
        let (sizes, normalising) =
            (EXPANDED.into_iter().filter_map(|design| fit(design, 2)), fit(NORMALISING_EXPANDED, 1)?);
        Some(Self { sizes: Vec::from_iter(sizes).try_into().ok()?, normalising })
    }
}

/// The largest tile, from `largest` on, that still gives most cores work.
pub(crate) fn choose(
    tiles: &[Tile; SIZES],
    largest: usize,
    cores: usize,
    [rows, columns, groups]: [usize; 3],
) -> usize {
    let fills = |tile: &Tile| {
        let workgroups = groups * tile.grid(rows, columns).iter().product::<usize>();
        10 * workgroups >= 7 * cores && 2 * rows > tile.rows && 2 * columns > tile.columns
    };
    (largest..SIZES).find(|&size| fills(&tiles[size])).unwrap_or(SIZES - 1)
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    #[test]
    fn every_device_of_a_tier_has_a_tile_of_each_size() {
        let shrinks = |tiles: [Tile; SIZES]| tiles.is_sorted_by(|a, b| a.rows * a.columns > b.rows * b.columns);
        assert!(shrinks(fitting(&Limits::GUARANTEED, Operands::Floats)));
        assert!(shrinks(fitting(&Limits::GUARANTEED, Operands::Integers)));
        let limits = Limits { shared_bytes: 32 << 10, threads: 256, ..Limits::GUARANTEED };
        for fragment in Fragment::all_usable() {
            let with = |registers| fitting(&Limits { registers, ..limits }, Operands::Fragments(fragment));
            assert!(shrinks(with(255)), "{fragment}");
            // With few registers, the two largest sizes may be one tile.
            assert!(with(limits.registers).is_sorted_by_key(|tile| Reverse(tile.rows * tile.columns)), "{fragment}");
        }
    }

    #[test]
    fn tiles_shrink_as_rows_become_few_for_the_cores_or_a_larger_one_measures_slower() {
        let tiles = fitting(&Limits::GUARANTEED, Operands::Floats);
        assert_eq!(choose(&tiles, 0, 128, [16_000, 512, 1]), 0);
        assert_eq!(choose(&tiles, 0, 128, [87, 512, 1]), SIZES - 1);
        assert_eq!(choose(&tiles, 0, 4, [500, 512, 1]), 0);
        assert_eq!(choose(&tiles, 2, 4, [500, 512, 1]), 2);
    }
}
