//! A measure's state as plain columns, which can be stored and merged.

use decilane_dtype::{
    DType, DecimalDType, MAX_PRECISION, Nullability, PType, Result, ResultStorage, bail, i256,
};
use decilane_lanes::internal::ExactSumInternals;
use decilane_lanes::{BLOCK_LEN, ExactSum, RowMask};

use super::{COUNT, Measure, MeasureKind, integer_array};
use crate::aggregate::members::Members;
use crate::aggregate::states::for_each_input;
use crate::aggregate::stores::grown;
use crate::{Array, ArrayRef, Buffer, DecimalArray, PrimitiveArray};

fn upper_words() -> DType {
    let widest = DecimalDType::try_new(MAX_PRECISION, 0).expect("a possible type");
    DType::Decimal(widest, Nullability::Nullable)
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
        let parts = || groups.iter().map(|&group| self.total(group).to_parts());
        Ok(match self.kind {
            MeasureKind::Count => vec![nulls()],
            MeasureKind::Total => vec![
                nulls(),
                integer_array(
                    &upper_words(),
                    ResultStorage::ByValue,
                    parts().map(|(high, _)| Ok(Some(high))),
                )?,
                PrimitiveArray::from(Vec::from_iter(parts().map(|(_, low)| low))).into_array(),
            ],
            MeasureKind::Least | MeasureKind::Greatest => {
                vec![self.extremes(groups, ResultStorage::ByValue)?]
            }
        })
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
            let (high, low) = (high.execute::<DecimalArray>()?, low.execute::<PrimitiveArray>()?);
            for (row, &low) in low.buffer::<u64>()?.iter().enumerate() {
                let high = high.unscaled(row).unwrap_or_default();
                self.merge_total(high, low, rows[row] as u64, ids[row] as usize, groups)?;
            }
        }
        Ok(rest)
    }

    fn merge_total(
        &mut self,
        high: i256,
        low: u64,
        rows: u64,
        group: usize,
        groups: usize,
    ) -> Result<()> {
        let row_bits = rows.checked_ilog2().unwrap_or(0);
        let total = high
            .to_i128()
            .and_then(|high| high.checked_mul(1 << 64))
            .map(|high| high + i128::from(low));
        if let Some(total) = total.filter(|total| total.unsigned_abs() <= u128::from(rows) << 63) {
            grown(&mut self.narrow_totals, groups, 0)?[group] += total;
        } else if rows > 0 && high.significant_bits() + 64 <= row_bits + 254 {
            let mut total = ExactSum::default();
            total.add(high);
            total.shift_word();
            total.add(low.into());
            grown(&mut self.wide_totals, groups, ExactSum::default())?[group].merge(&total);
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
