//! The fewest edits between two sequences: 64 rows of Levenshtein's table at a time by Myers's bit-parallel method,
//! within a band around the diagonal, and traced in linear memory by Hirschberg's.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

const BLOCK_ROWS: usize = u64::BITS as usize;

/// A place on the left and on the right, where the side has one.
pub(crate) type Pair = [Option<usize>; 2];

pub(super) fn distance<T: Eq + Hash>(left: &[T], right: &[T]) -> usize {
    let (mut table, [left, right]) = Table::of([left, right]);
    table.distance(&left, &right)
}

pub(crate) fn align<T: Eq + Hash>(left: &[T], right: &[T]) -> Vec<Pair> {
    let ((mut table, [left, right]), mut pairs) = (Table::of([left, right]), Vec::new());
    let edits = table.distance(&left, &right);
    table.trace([&left, &right], [0, 0], edits, &mut pairs);
    pairs
}

/// Divides both sides into pieces of about `length` pairs, each cut in the middle of the longest run that is the same on
/// both. Work that takes the square of its length can then be done piece by piece.
pub(crate) fn pieces<T: Eq>(sides: [&[T]; 2], pairs: &[Pair], length: usize) -> Vec<[Range<usize>; 2]> {
    let is_same = |&[left, right]: &Pair| left.map(|at| &sides[0][at]) == right.map(|at| &sides[1][at]);
    let cut = |pairs: &[Pair]| {
        let runs = pairs.chunk_by(|before, after| is_same(before) && is_same(after));
        let middles = runs.filter_map(|run| Some((run.len(), run[run.len() / 2][0]?, run[run.len() / 2][1]?)));
        middles.max().map(|(_, left, right)| [left, right])
    };
    let mut cuts = vec![[0, 0]];
    cuts.extend(pairs.chunks(length).skip(1).filter_map(cut).chain([sides.map(<[T]>::len)]));
    cuts.windows(2).map(|ends| [0, 1].map(|side| ends[0][side]..ends[1][side])).collect()
}

struct Table {
    /// For each symbol, the rows of the present block that hold it.
    rows_with: Vec<u64>,
}

impl Table {
    /// Also gives the sequences as symbols, which count from 0.
    fn of<T: Eq + Hash>(sides: [&[T]; 2]) -> (Self, [Vec<usize>; 2]) {
        let mut symbols = HashMap::new();
        let mut symbol = |item| {
            let next = symbols.len();
            *symbols.entry(item).or_insert(next)
        };
        let sides = sides.map(|side| side.iter().map(&mut symbol).collect());
        (Self { rows_with: vec![0; symbols.len()] }, sides)
    }

    fn distance(&mut self, left: &[usize], right: &[usize]) -> usize {
        let mut edits = left.len().abs_diff(right.len()) + BLOCK_ROWS;
        loop {
            match self.last_row(left, right, band(left.len(), right.len(), edits))[right.len()] {
                found if found <= edits => return found,
                found => edits = found.min(4 * edits),
            }
        }
    }

    fn trace(&mut self, [left, right]: [&[usize]; 2], first: [usize; 2], edits: usize, pairs: &mut Vec<Pair>) {
        match (left, right) {
            ([], _) => pairs.extend((0..right.len()).map(|at| [None, Some(first[1] + at)])),
            (_, []) => pairs.extend((0..left.len()).map(|at| [Some(first[0] + at), None])),
            ([only], _) => {
                let partner = right.iter().position(|symbol| symbol == only).unwrap_or(0);
                pairs.extend((0..right.len()).map(|at| [(at == partner).then_some(first[0]), Some(first[1] + at)]));
            }
            _ => {
                let ((head, tail), band) = (left.split_at(left.len() / 2), band(left.len(), right.len(), edits));
                let reversed = |side: &[usize]| Vec::from_iter(side.iter().rev().copied());
                let forwards = self.last_row(head, right, band);
                let backwards = reversed(&self.last_row(&reversed(tail), &reversed(right), band));
                let cut = (0..=right.len()).rev().min_by_key(|&cut| forwards[cut] + backwards[cut]).unwrap_or(0);
                self.trace([head, &right[..cut]], first, forwards[cut], pairs);
                self.trace([tail, &right[cut..]], [first[0] + head.len(), first[1] + cut], backwards[cut], pairs);
            }
        }
    }

    /// From all of `left` to each leading part of `right`. Where the best path leaves the band, the cost is too high.
    fn last_row(&mut self, left: &[usize], right: &[usize], [below, above]: [usize; 2]) -> Vec<usize> {
        // What each cell of the last row costs more than the one before it.
        let mut steps = vec![1i8; right.len()];
        for (block, first) in left.chunks(BLOCK_ROWS).zip((0usize..).step_by(BLOCK_ROWS)) {
            block.iter().enumerate().for_each(|(row, &symbol)| self.rows_with[symbol] |= 1 << row);
            let columns = first.saturating_sub(below).min(right.len())..right.len().min(first + block.len() + above);
            let (mut rises, mut falls, last) = (u64::MAX, 0, block.len() - 1);
            for (step, &symbol) in steps[columns.clone()].iter_mut().zip(&right[columns]) {
                let (gains_above, loses_above) = (u64::from(*step > 0), u64::from(*step < 0));
                let matches = self.rows_with[symbol] | loses_above;
                let free_diagonals = ((matches & rises).wrapping_add(rises) ^ rises) | matches | falls;
                let (gains, losses) = (falls | !(free_diagonals | rises), rises & free_diagonals);
                *step = (gains >> last & 1) as i8 - (losses >> last & 1) as i8;
                let (gains, losses) = (gains << 1 | gains_above, losses << 1 | loses_above);
                (rises, falls) = (losses | !(free_diagonals | gains), gains & free_diagonals);
            }
            block.iter().for_each(|&symbol| self.rows_with[symbol] = 0);
        }
        let costs = steps.into_iter().scan(left.len(), |cost, step| {
            *cost = cost.wrapping_add_signed(step.into());
            Some(*cost)
        });
        [left.len()].into_iter().chain(costs).collect()
    }
}

/// How far below and above the diagonal a path of so many edits can stray.
fn band(rows: usize, columns: usize, edits: usize) -> [usize; 2] {
    let slack = (edits - rows.abs_diff(columns)).div_ceil(2);
    [rows.saturating_sub(columns) + slack, columns.saturating_sub(rows) + slack]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{align, distance};

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_edits_are_the_fewest_and_keep_both_sides_whole(
            parts in prop::collection::vec(("[abc]{0,90}", "[abc]{0,200}", "[abcd]{0,90}"), 0..4),
        ) {
            let left = Vec::from_iter(parts.iter().flat_map(|(own, shared, _)| own.bytes().chain(shared.bytes())));
            let right = Vec::from_iter(parts.iter().flat_map(|(_, shared, own)| shared.bytes().chain(own.bytes())));
            let (min, pairs) = (strsim::generic_levenshtein(&left, &right), align(&left, &right));
            let edits = pairs.iter().filter(|[said, heard]| said.map(|at| left[at]) != heard.map(|at| right[at]));
            prop_assert_eq!([distance(&left, &right), edits.count()], [min; 2]);
            for (side, length) in [left.len(), right.len()].into_iter().enumerate() {
                prop_assert!(pairs.iter().filter_map(|pair| pair[side]).eq(0..length));
            }
        }
    }
}
