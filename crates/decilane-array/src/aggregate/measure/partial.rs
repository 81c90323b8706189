//! A measure's state as plain columns, which can be stored and merged.

use decilane_dtype::internal::{DTypeInternals, DecimalDTypeInternals};
use decilane_dtype::{DType, DecimalDType, Nullability, PType, Result, ResultStorage, bail, i256};
use decilane_lanes::internal::ExactSumInternals;
use decilane_lanes::{BLOCK_LEN, ExactSum, LaneVec, RowMask};

use super::{COUNT, Measure, MeasureKind, Values, integer_array, offer_wide};
use crate::aggregate::members::Members;
use crate::aggregate::states::{GroupMove, for_each_input};
use crate::aggregate::stores::grown;
use crate::{Array, ArrayRef, Buffer, DecimalArray, PrimitiveArray, Validity};

fn upper_words() -> DType {
    DType::Decimal(DecimalDType::widest_whole(), Nullability::Nullable)
}

impl Measure {
    /// A total is `high * 2^64 + low`. That holds one beyond its type, which may yet come back.
    pub(in crate::aggregate) fn partial_columns(&self) -> Vec<(&'static str, DType)> {
        let low = DType::Primitive(PType::U64, Nullability::NonNullable);
        match self.kind {
            MeasureKind::Count => vec![("nulls", COUNT)],
            MeasureKind::Total => vec![("nulls", COUNT), ("high", upper_words()), ("low", low)],
            MeasureKind::Least => vec![("min", self.dtype.clone())],
            MeasureKind::Greatest => vec![("max", self.dtype.clone())],
        }
    }

    /// The [columns](Self::partial_columns) of some groups.
    pub(in crate::aggregate) fn to_partial(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        let nulls = groups.iter().map(|&group| self.nulls(group) as i64);
        let nulls = || PrimitiveArray::from(Vec::from_iter(nulls)).into_array();
        Ok(match self.kind {
            MeasureKind::Count => vec![nulls()],
            MeasureKind::Total => [nulls()].into_iter().chain(self.high_and_low(groups)?).collect(),
            MeasureKind::Least | MeasureKind::Greatest => {
                vec![self.extremes(groups, ResultStorage::ByValue)?]
            }
        })
    }

    fn high_and_low(&self, groups: &[u32]) -> Result<[ArrayRef; 2]> {
        if let Some(totals) = self.narrow_totals_of(groups) {
            let high = Vec::from_iter(totals.iter().map(|&total| (total >> 64) as i64));
            let low = Vec::from_iter(totals.iter().map(|&total| total as u64));
            let high =
                DecimalArray::try_new(high, DecimalDType::widest_whole(), Validity::AllValid)?;
            return Ok([high.into_array(), PrimitiveArray::from(low).into_array()]);
        }
        let parts = || groups.iter().map(|&group| self.total(group).to_parts());
        let high = parts().map(|(high, _)| Ok(Some(high)));
        Ok([
            integer_array(&upper_words(), ResultStorage::ByValue, high)?,
            PrimitiveArray::from(Vec::from_iter(parts().map(|(_, low)| low))).into_array(),
        ])
    }

    /// Takes in its own columns of a partial result, given the group of each row and how many rows
    /// that stands for. Returns the columns after them.
    pub(in crate::aggregate) fn merge<'a>(
        &mut self,
        columns: &'a [ArrayRef],
        ids: &[u32],
        rows: &[i64],
        groups: usize,
    ) -> Result<&'a [ArrayRef]> {
        let (own, rest) = columns.split_at(self.partial_columns().len());
        if self.kind.is_extreme() {
            return self.merge_extremes(&own[0], ids, groups).map(|()| rest);
        }
        for ((&group, &rows), &nulls) in ids.iter().zip(rows).zip(counts_of(&own[0])?.iter()) {
            if nulls > rows {
                bail!(InvalidData, "a partial result has more nulls than rows");
            } else if nulls > 0 {
                grown(&mut self.nulls, groups, 0)?[group as usize] += nulls as u64;
            }
        }
        if let [_, high, low] = own {
            self.merge_totals(
                high,
                &low.execute::<PrimitiveArray>()?.buffer()?,
                ids,
                rows,
                groups,
            )?;
        }
        Ok(rest)
    }

    /// Takes in some groups of another measure of the same kind and type, when it has so many `groups`.
    pub(in crate::aggregate) fn absorb(
        &mut self,
        other: &Self,
        moves: &[GroupMove],
        groups: usize,
    ) -> Result<()> {
        /// Each move with the item of its group, where the store has one.
        fn moved<'a, T>(
            store: &'a [T],
            moves: &'a [GroupMove],
        ) -> impl Iterator<Item = (usize, &'a T)> {
            let moves = if store.is_empty() { &[] } else { moves };
            moves.iter().filter_map(|each| Some((each.to as usize, store.get(each.from as usize)?)))
        }
        for (group, nulls) in moved(&other.nulls, moves) {
            grown(&mut self.nulls, groups, 0)?[group] += nulls;
        }
        if !other.narrow_totals.is_empty() {
            grown(&mut self.narrow_totals, groups, 0)?;
        }
        for (group, &total) in moved(&other.narrow_totals, moves) {
            self.add_to_total(group, total)?;
        }
        // One wide total makes a store for all groups, in which most stay empty.
        let wide_totals = moved(&other.wide_totals, moves);
        for (group, total) in wide_totals.filter(|&(_, total)| *total != ExactSum::default()) {
            grown(&mut self.wide_totals, groups, ExactSum::default())?[group].merge(total);
        }
        for (group, &value) in moved(&other.narrow_extremes, moves) {
            let best = &mut grown(&mut self.narrow_extremes, groups, i64::MIN)?[group];
            *best = value.max(*best);
        }
        let order = self.wanted_order();
        for (group, value) in moved(&other.wide_extremes, moves) {
            let best = &mut grown(&mut self.wide_extremes, groups, None)?[group];
            value.inspect(|&value| offer_wide(best, value, order));
        }
        for (group, value) in moved(&other.sortable_extremes, moves) {
            grown(&mut self.sortable_extremes, groups, None)?;
            value.as_deref().map_or(Ok(()), |value| self.offer_sortable(group, value))?;
        }
        Ok(())
    }

    fn merge_totals(
        &mut self,
        high: &ArrayRef,
        low: &[u64],
        ids: &[u32],
        rows: &[i64],
        groups: usize,
    ) -> Result<()> {
        let mut scratch = LaneVec::default();
        for_each_input(high, MeasureKind::Total, &mut |range, input| {
            let Values::Integers(block) = input.values else {
                unreachable!("the upper words are decimals");
            };
            let (low, ids, rows) = (&low[range.clone()], &ids[range.clone()], &rows[range]);
            let is_narrow =
                input.valid.is_none() && (block.bits() < 64 || block.measured(None).bits() < 64);
            let high = if is_narrow { block.to_slice::<i64>(&mut scratch) } else { &[] };
            let totals = grown(&mut self.narrow_totals, if is_narrow { groups } else { 0 }, 0)?;
            // This loop is short, so that many of its cache misses overlap.
            let mut left = Vec::from_iter(high.len()..low.len());
            for (row, &high) in high.iter().enumerate() {
                let (total, own) =
                    (i128::from(high) << 64 | i128::from(low[row]), &mut totals[ids[row] as usize]);
                match own.checked_add(total) {
                    Some(sum) if rows[row] > 0 => *own = sum,
                    _ => left.push(row),
                }
            }
            left.into_iter().try_for_each(|row| {
                let is_valid = input.valid.is_none_or(|valid| valid.contains(row));
                let high = if is_valid { block.get(row) } else { i256::ZERO };
                self.merge_total(high, low[row], rows[row] as u64, ids[row] as usize)
            })
        })
    }

    fn merge_total(&mut self, high: i256, low: u64, rows: u64, group: usize) -> Result<()> {
        let row_bits = rows.checked_ilog2().unwrap_or(0);
        let value_bits = if self.dtype.is_uint256() { 257 } else { 254 };
        let total = high
            .to_i128()
            .and_then(|high| high.checked_mul(1 << 64))
            .map(|high| high + i128::from(low));
        if let Some(total) = total.filter(|total| total.unsigned_abs() <= u128::from(rows) << 63) {
            self.add_to_total(group, total)?;
        } else if rows > 0 && high.significant_bits() + 64 <= row_bits + value_bits {
            let mut total = ExactSum::default();
            total.add(high);
            total.shift_word();
            total.add(low.into());
            self.wide_total(group)?.merge(&total);
        } else {
            bail!(InvalidData, "a partial result has a total beyond what its rows can add up to");
        }
        Ok(())
    }

    fn merge_extremes(&mut self, extremes: &ArrayRef, ids: &[u32], groups: usize) -> Result<()> {
        let mut block_ids = [0; BLOCK_LEN];
        for_each_input(extremes, self.kind, &mut |rows, input| {
            let all = RowMask::first(rows.len());
            block_ids[..rows.len()].copy_from_slice(&ids[rows.clone()]);
            self.update(input, rows.len(), &Members::Ids(&block_ids, &all), groups)
        })
    }
}

/// Reads a column of counts.
pub(in crate::aggregate) fn counts_of(column: &ArrayRef) -> Result<Buffer<i64>> {
    let counts = column.execute::<PrimitiveArray>()?.buffer::<i64>()?;
    if counts.iter().any(|&count| count < 0) {
        bail!(InvalidData, "a partial result has a negative count");
    }
    Ok(counts)
}
