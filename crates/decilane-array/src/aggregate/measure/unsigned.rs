//! What a measure does otherwise for `uint256`.
//!
//! A block holds a value of 2^255 or more as a negative one. A total takes that in, and 2^256 beside
//! it. The extremes of such values are kept apart, as strings.

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{Result, error, i256, u256};
use decilane_lanes::internal::ExactSumInternals;
use decilane_lanes::{BLOCK_LEN, Block, ExactSum, RowMask};

use super::{Measure, MeasureKind};
use crate::ArrayRef;
use crate::aggregate::AggregatePlan;
use crate::aggregate::members::Members;
use crate::aggregate::sortable::u256_of;
use crate::aggregate::stores::grown;
use crate::arrays::with_top_bit;
use crate::driver::for_each_block;

/// Four of these are 2^256.
const QUARTER_TURN: i256 = i256::from_words([0, 0, 0, 1 << 62]);

/// Takes a value of `uint256` off a total.
pub(super) fn subtract(total: &mut ExactSum, bits: i256) {
    // `-x` is `!x + 1`, and the complement cannot wrap.
    total.add(i256::from(-1).wrapping_sub(bits));
    total.add(i256::ONE);
    if bits.is_negative() {
        total.add_repeated(QUARTER_TURN.wrapping_neg(), 4);
    }
}

impl Measure {
    pub(super) fn take_in_unsigned(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        let high = with_top_bit(block, &mut self.range_scratch);
        let high = valid.map_or(high, |valid| high & *valid);
        let mut high_rows = Vec::new();
        if !high.is_empty() {
            members.for_each(Some(&high), |row, group| high_rows.push((row, group)));
        }
        if self.kind == MeasureKind::Total {
            for &(_, group) in &high_rows {
                self.wide_total(group)?.add_repeated(QUARTER_TURN, 4);
            }
            return self.add(block, valid, members, groups);
        }
        for &(row, group) in &high_rows {
            grown(&mut self.sortable_extremes, groups, None)?;
            self.offer_sortable(group, &u256::from_bits(block.get(row)).to_be_bytes())?;
        }
        let low = valid.copied().unwrap_or(RowMask::first(block.len())).without(high);
        self.offer(block, if high.is_empty() { valid } else { Some(&low) }, members, groups)
    }

    /// Takes in the valid rows of an array as values of group 0.
    pub(super) fn take_in_whole_unsigned(&mut self, array: &ArrayRef) -> Result<()> {
        for_each_block(array, |block, valid| {
            let all = RowMask::first(block.len());
            self.take_in_unsigned(block, valid, &Members::Ids(&[0; BLOCK_LEN], &all), 1)
        })
    }

    /// A group's extreme, given that of its values below 2^255.
    pub(super) fn with_high_extreme(&self, group: usize, low: Option<i256>) -> Option<i256> {
        let high = self.sortable_extremes.get(group).and_then(Option::as_deref);
        let high = high.map(|bytes| u256_of(bytes).to_bits());
        if self.kind == MeasureKind::Least { low.or(high) } else { high.or(low) }
    }

    pub(in crate::aggregate) fn unsigned_sum(
        &self,
        plan: &AggregatePlan,
        group: u32,
        rows: &[u64],
    ) -> Result<Option<u256>> {
        let (upper, lowest) = self.total(group).to_parts();
        match (upper.to_words(), plan.options.on_failure) {
            _ if self.count(group, rows) == 0 => Ok(None),
            ([a, b, c, 0], _) => Ok(Some(u256::from_words([lowest, a, b, c]))),
            (_, OnFailure::Null) => Ok(None),
            (_, OnFailure::Error) => Err(error!(
                Overflow,
                "the sum is past 2^256 - 1, where uint256 ends; filter out the largest rows, such as unlimited approvals"
            )),
        }
    }
}
