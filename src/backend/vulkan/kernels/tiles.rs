//! The tiles of the GEMM kernels, and the choice among them from a device's limits and a product's shape.

use super::shaders::tile;
use crate::backend::vulkan::api::info::{Fragment, Limits};

/// A workgroup is `split_k` teams, which share the depth, of `down` × `across` members. A member is a thread that owns
/// rows and vectors of four columns, or a subgroup that owns fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Design {
    down: usize,
    across: usize,
    split_k: usize,
    own_down: usize,
    own_across: usize,
    /// The depth that shared memory holds at once.
    step: usize,
}

pub(crate) const SIZES: usize = 4;

/// From the largest tile to the smallest. Of each size, the first design that fits the device is used.
const PORTABLE: [&[Design]; SIZES] = [
    &[
        Design { down: 16, across: 16, split_k: 1, own_down: 8, own_across: 2, step: 32 },
        Design { down: 16, across: 16, split_k: 1, own_down: 8, own_across: 2, step: 16 },
        Design { down: 16, across: 8, split_k: 1, own_down: 8, own_across: 2, step: 16 },
    ],
    &[Design { down: 16, across: 8, split_k: 1, own_down: 4, own_across: 2, step: 16 }],
    &[
        Design { down: 8, across: 8, split_k: 4, own_down: 4, own_across: 1, step: 64 },
        Design { down: 8, across: 8, split_k: 2, own_down: 4, own_across: 1, step: 32 },
    ],
    &[
        Design { down: 8, across: 4, split_k: 8, own_down: 4, own_across: 1, step: 128 },
        Design { down: 8, across: 4, split_k: 4, own_down: 4, own_across: 1, step: 64 },
    ],
];

const COOPMAT: [&[Design]; SIZES] = [
    &[
        Design { down: 2, across: 2, split_k: 1, own_down: 4, own_across: 4, step: 64 },
        Design { down: 2, across: 4, split_k: 1, own_down: 4, own_across: 2, step: 64 },
        Design { down: 2, across: 4, split_k: 1, own_down: 4, own_across: 2, step: 32 },
        Design { down: 2, across: 2, split_k: 1, own_down: 4, own_across: 2, step: 64 },
    ],
    &[Design { down: 2, across: 2, split_k: 1, own_down: 2, own_across: 2, step: 64 }],
    &[
        Design { down: 2, across: 2, split_k: 2, own_down: 1, own_across: 1, step: 256 },
        Design { down: 1, across: 2, split_k: 2, own_down: 2, own_across: 1, step: 128 },
    ],
    &[
        Design { down: 1, across: 1, split_k: 8, own_down: 1, own_across: 1, step: 512 },
        Design { down: 1, across: 1, split_k: 4, own_down: 1, own_across: 1, step: 256 },
    ],
];

/// Vulkan does not say how many registers a subgroup has, but one of fewer than 32 threads has fewer for its sums.
const NARROW_SUBGROUP_FRAGMENTS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    pub rows: usize,
    pub columns: usize,
    pub threads: usize,
    /// In units of 16 bytes.
    shared_lines: usize,
    /// Whether every thread has the same whole number of loads.
    is_even: bool,
    design: Design,
}

impl Tile {
    fn portable(design: Design) -> Self {
        let Design { down, across, split_k, own_down, own_across, step } = design;
        let (rows, columns, threads) = (down * own_down, 4 * across * own_across, down * across * split_k);
        let shared_lines =
            (step / 4 * (rows + 1 + columns)).max(if split_k > 1 { split_k * rows * columns / 4 } else { 0 });
        let is_even = [rows * step / 4, columns * step / 8].iter().all(|loads| loads.is_multiple_of(threads));
        Self { rows, columns, threads, shared_lines, is_even, design }
    }

    fn coopmat(design: Design, Fragment { lanes, m, n, k }: Fragment) -> Self {
        let Design { down, across, split_k, own_down, own_across, step } = design;
        let (rows, columns, threads) = (down * own_down * m, across * own_across * n, down * across * split_k * lanes);
        let shared_lines = ((rows + columns) * (step / 8 + 1)).max(split_k * down * m * (columns / 4 + 2));
        let is_even = [rows * step / 8, columns * step / 16].iter().all(|loads| loads.is_multiple_of(threads))
            && threads.is_multiple_of(columns / 4)
            && step.is_multiple_of(split_k * k);
        Self { rows, columns, threads, shared_lines, is_even, design }
    }

    /// The specialisation constants that both GEMMs share.
    pub fn constants(&self) -> [(u32, usize); 7] {
        let Design { down, across, split_k, own_down, own_across, step } = self.design;
        [
            (tile::DOWN, down),
            (tile::ACROSS, across),
            (tile::SPLIT_K, split_k),
            (tile::OWN_DOWN, own_down),
            (tile::OWN_ACROSS, own_across),
            (tile::STEP, step),
            (tile::SHARED_LINES, self.shared_lines),
        ]
    }

    pub fn grid(&self, rows: usize, columns: usize) -> [usize; 2] {
        [columns.div_ceil(self.columns), rows.div_ceil(self.rows)]
    }
}

/// One tile of each size, for the portable product or for the one on these fragments.
pub(crate) fn fitting(limits: &Limits, fragment: Option<Fragment>) -> [Tile; SIZES] {
    let tile = |&design| fragment.map_or_else(|| Tile::portable(design), |fragment| Tile::coopmat(design, fragment));
    let most_owned =
        if fragment.is_some_and(|fragment| fragment.lanes < 32) { NARROW_SUBGROUP_FRAGMENTS } else { usize::MAX };
    let fits = |tile: &Tile| {
        tile.is_even
            && tile.threads <= limits.threads
            && 16 * tile.shared_lines <= limits.shared_bytes
            && tile.design.own_down * tile.design.own_across <= most_owned
    };
    let designs = if fragment.is_some() { COOPMAT } else { PORTABLE };
    designs.map(|designs| designs.iter().map(tile).find(fits).expect("the last design fits the tier's least limits"))
}

/// The largest tile that still gives every core work.
pub(crate) fn choose(tiles: &[Tile; SIZES], cores: usize, rows: usize, columns: usize, groups: usize) -> usize {
    let fills = |tile: &Tile| {
        let workgroups = groups * tile.grid(rows, columns).iter().product::<usize>();
        workgroups >= cores && 2 * rows > tile.rows && 2 * columns > tile.columns
    };
    tiles.iter().position(fills).unwrap_or(SIZES - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_device_of_a_tier_has_a_tile_of_each_size() {
        let shrinks = |tiles: [Tile; SIZES]| tiles.is_sorted_by(|a, b| a.rows * a.columns > b.rows * b.columns);
        assert!(shrinks(fitting(&Limits::GUARANTEED, None)));
        let limits = Limits { shared_bytes: 32 << 10, threads: 256, ..Limits::GUARANTEED };
        for lanes in [8, 16, 32] {
            for shape in 0..8 {
                let [m, n, k] = [0, 1, 2].map(|bit| 8 << (shape >> bit & 1));
                assert!(shrinks(fitting(&limits, Some(Fragment { lanes, m, n, k }))));
            }
        }
    }

    #[test]
    fn tiles_shrink_as_rows_become_few_for_the_cores() {
        let tiles = fitting(&Limits::GUARANTEED, None);
        assert_eq!(choose(&tiles, 128, 16_000, 512, 1), 0);
        assert_eq!(choose(&tiles, 128, 87, 512, 1), SIZES - 1);
        assert_eq!(choose(&tiles, 4, 500, 512, 1), 0);
    }
}
