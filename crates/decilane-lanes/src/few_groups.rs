//! The totals of a few groups, from one pass over a block.

use fearless_simd::SimdIntElement;
use fearless_simd::prelude::*;

use crate::lane::Lane;
use crate::simd::{vectorized, with_simd};
use crate::{BLOCK_LEN, Block, LaneVec, RowMask};

/// So many groups have their totals in registers at once.
pub const GROUPS_PER_PASS: usize = 4;

/// A lane takes in so many values before it is emptied.
const VALUES_PER_LANE: usize = 128;

/// The group of each row of a block, or -1 for a row that does not count.
#[derive(Debug, Default)]
pub struct FewGroups {
    narrow: Vec<i32>,
    wide: Vec<i64>,
}

impl FewGroups {
    /// Wider values could wrap a lane.
    pub const MAX_BITS: u32 = i64::BITS - 1 - VALUES_PER_LANE.ilog2();

    /// Moves on to a block, whose rows in `keep` count.
    pub fn set(&mut self, groups: &[u32; BLOCK_LEN], keep: &RowMask) {
        self.narrow.resize(BLOCK_LEN, 0);
        self.wide.resize(BLOCK_LEN, 0);
        let targets = self.narrow.iter_mut().zip(&mut self.wide);
        vectorized(
            #[inline(always)]
            move || {
                for ((narrow, wide), (&group, kept)) in
                    targets.zip(groups.iter().zip(&keep.expand()))
                {
                    *narrow = group as i32 | !i32::from(*kept);
                    *wide = i64::from(*narrow);
                }
            },
        )
    }

    /// The totals of some groups, in a block of at most [`MAX_BITS`](Self::MAX_BITS).
    pub fn totals(
        &self,
        block: Block<'_>,
        groups: [u8; GROUPS_PER_PASS],
        scratch: &mut LaneVec,
    ) -> [i128; GROUPS_PER_PASS] {
        assert!(block.bits() <= Self::MAX_BITS);
        if block.bits() + VALUES_PER_LANE.ilog2() < i32::BITS {
            let values = block.to_multiple::<i32>(64, scratch);
            with_simd!(|simd| totals_in(simd, values, &self.narrow, groups))
        } else {
            let values = block.to_multiple::<i64>(64, scratch);
            with_simd!(|simd| totals_in(simd, values, &self.wide, groups))
        }
    }
}

#[inline(always)]
fn totals_in<S: Simd, T: Lane + SimdIntElement + From<u8> + Into<i128>>(
    simd: S,
    values: &[T],
    row_groups: &[T],
    groups: [u8; GROUPS_PER_PASS],
) -> [i128; GROUPS_PER_PASS] {
    let step = <T::Native<S>>::LEN;
    let zeros = <T::Native<S>>::splat(simd, T::from(0));
    let mut totals = [0; GROUPS_PER_PASS];
    let rows_per_round = step * VALUES_PER_LANE;
    for (values, row_groups) in values.chunks(rows_per_round).zip(row_groups.chunks(rows_per_round))
    {
        let mut lanes = [zeros; GROUPS_PER_PASS];
        for (values, row_groups) in values.chunks_exact(step).zip(row_groups.chunks_exact(step)) {
            let values = <T::Native<S>>::from_slice(simd, values);
            let row_groups = <T::Native<S>>::from_slice(simd, row_groups);
            for (lanes, group) in lanes.iter_mut().zip(groups) {
                *lanes += row_groups.simd_eq(T::from(group)).select(values, zeros);
            }
        }
        for (total, lanes) in totals.iter_mut().zip(lanes) {
            *total += lanes.as_slice().iter().map(|&lane| -> i128 { lane.into() }).sum::<i128>();
        }
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Lanes, SimdLevel};

    #[test]
    fn no_lane_wraps_at_the_bound_of_its_values() {
        let groups = std::array::from_fn(|row| u32::from(row >= 1000) + 2 * u32::from(row == 1003));
        let (keep, mut few) = (RowMask::first(1010), FewGroups::default());
        for level in SimdLevel::available() {
            for bits in [23, 24, 25, FewGroups::MAX_BITS] {
                for value in [(1i64 << bits) - 1, -1 << bits] {
                    let values = [value; 1020];
                    let block = Block::new(Lanes::I64(&values)).bounded(bits);
                    let totals = level.scope(|| {
                        few.set(&groups, &keep);
                        few.totals(block, [0, 1, 2, 3], &mut LaneVec::default())
                    });
                    assert_eq!(totals, [1000, 9, 0, 1].map(|rows| rows * i128::from(value)));
                }
            }
        }
    }
}
