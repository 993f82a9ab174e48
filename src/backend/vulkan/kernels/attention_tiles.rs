//! The workgroups of attention on cooperative matrices.

use super::shaders::coop_attention;
use crate::backend::vulkan::api::info::{DeviceInfo, Fragment};

const SUBGROUPS: usize = 4;
/// What a thread can hold on Intel's GPUs, beside its scores and addresses.
const SUMS_OF_FEW_REGISTERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AttentionTile {
    /// The widest head that it takes.
    pub span: usize,
    /// The columns of that head that one workgroup adds up.
    pub value_span: usize,
    /// Whether queries and the next keys stay in registers, beside the sums.
    holds_operands: bool,
    /// Whether the softmax's weights stay in registers.
    keeps_weights: bool,
    /// The subgroups that share each query's keys, so that a short clip can still occupy the device.
    pub split_keys: usize,
    /// The fragments of queries that a subgroup owns.
    own_down: usize,
    fragment: Fragment,
}

impl AttentionTile {
    /// Narrow heads come first, and among those of one width, the most work.
    pub fn fitting(DeviceInfo { limits, habits, .. }: &DeviceInfo, fragment: Fragment) -> Vec<Self> {
        let is_square = [fragment.m, fragment.k] == [fragment.n; 2];
        let tile = |span, split_keys, own_down| Self {
            span,
            value_span: span,
            holds_operands: true,
            keeps_weights: habits.holds_sums_as_operands && is_square && limits.has_ample_registers(),
            split_keys,
            own_down,
            fragment,
        };
        // The kernel's other shared arrays take up to 2 KiB.
        let fits = |tile: &Self| 16 * tile.shared_lines() + 2048 <= limits.shared_bytes;
        if !limits.has_ample_registers() {
            let value_span = (SUMS_OF_FEW_REGISTERS * fragment.lanes / fragment.m).clamp(32, 64);
            let frugal =
                |held: Self| Some(Self { value_span, holds_operands: false, ..held }).filter(fits).unwrap_or(held);
            return [tile(64, 1, 1), tile(128, 1, 1)].map(frugal).into();
        }
        // The queries and the scores take about twice as many registers again as the sums.
        let has_registers = 3 * (2 * fragment.m * 64 / fragment.lanes) <= limits.registers;
        let split = [tile(128, 2, 1), Self { value_span: 64, ..tile(128, 2, 1) }].into_iter().filter(fits);
        [tile(64, 1, if has_registers { 2 } else { 1 }), tile(128, 1, 1)].into_iter().chain(split).collect()
    }

    pub fn threads(&self) -> usize {
        SUBGROUPS * self.fragment.lanes
    }

    pub fn queries(&self) -> usize {
        SUBGROUPS / self.split_keys * self.own_down * self.fragment.m
    }

    fn shared_lines(&self) -> usize {
        let (Fragment { m, n, .. }, pitch) = (self.fragment, self.span / 8 + 1);
        let operands = 4 * self.split_keys * n * pitch + SUBGROUPS * self.own_down * m * (n / 4 + 1);
        let queries = self.queries() * pitch;
        if self.holds_operands { operands.max(queries) } else { operands + queries }.max(SUBGROUPS * m * 18)
    }

    pub fn constants(&self) -> [(u32, usize); 8] {
        [
            (coop_attention::DOWN, SUBGROUPS / self.split_keys),
            (coop_attention::SPLIT_KEYS, self.split_keys),
            (coop_attention::OWN_DOWN, self.own_down),
            (coop_attention::SPAN, self.span),
            (coop_attention::VALUE_SPAN, self.value_span),
            (coop_attention::HOLDS_OPERANDS, self.holds_operands.into()),
            (coop_attention::KEEPS_WEIGHTS, self.keeps_weights.into()),
            (coop_attention::SHARED_LINES, self.shared_lines()),
        ]
    }
}
