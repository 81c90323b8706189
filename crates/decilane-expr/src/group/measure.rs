//! The running state of an aggregate, for every group.
//!
//! Narrow and wide values go to separate stores, which are added up at the end, so a wide block
//! slows only itself. A store grows when it is used, and a group beyond its end has nothing in it.

use decilane_array::internal::CanonicalInternals;
use decilane_array::{Aggregate, Array, ArrayRef, Buffer, Canonical, DecimalArray, PrimitiveArray};
use decilane_dtype::{DType, DecimalDType, MAX_PRECISION, Nullability, PType, Result, bail, i256};
use decilane_lanes::internal::{ExactSumInternals, Output};
use decilane_lanes::{
    BLOCK_LEN, Block, ExactSum, LaneType, LaneVec, Lanes, RowMask, block_ranges, extremes,
};

use super::sortable::{self, Sortable};
use super::stores::grown;
use super::{Mask, Members};
use crate::value::{Data, Space, Value};

pub(super) const COUNT: DType = DType::Primitive(PType::I64, Nullability::NonNullable);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Count,
    Total,
    Least,
    Greatest,
}

fn upper_words() -> DType {
    let widest = DecimalDType::try_new(MAX_PRECISION, 0).expect("a possible type");
    DType::Decimal(widest, Nullability::Nullable)
}

impl Kind {
    pub(super) fn of(aggregate: Aggregate) -> Self {
        match aggregate {
            Aggregate::Sum | Aggregate::Avg => Self::Total,
            Aggregate::Min => Self::Least,
            Aggregate::Max => Self::Greatest,
            _ => Self::Count,
        }
    }

    /// A total is `high * 2^64 + low`. That holds one beyond its type, which may yet come back.
    pub(super) fn partial_columns(self, dtype: &DType) -> Vec<(&'static str, DType)> {
        let low = DType::Primitive(PType::U64, Nullability::NonNullable);
        match self {
            Self::Count => vec![("nulls", COUNT)],
            Self::Total => vec![("nulls", COUNT), ("high", upper_words()), ("low", low)],
            Self::Least => vec![("min", dtype.clone())],
            Self::Greatest => vec![("max", dtype.clone())],
        }
    }
}

pub(super) struct Measure {
    kind: Kind,
    /// The nullable type of the values.
    dtype: DType,
    nulls: Vec<u64>,
    /// Totals of values of up to 63 bits, which 2^64 rows cannot wrap.
    narrow_totals: Vec<i128>,
    wide_totals: Vec<ExactSum>,
    /// The greatest value of under 63 bits, or `i64::MIN`. For the least, all are complemented.
    narrow_extremes: Vec<i64>,
    wide_extremes: Vec<Option<i256>>,
    sortable_extremes: Vec<Option<Box<[u8]>>>,
    scratch: LaneVec,
}

/// Visits each group with its valid rows, or `None` if those are the whole block.
#[inline]
fn each_mask(
    masks: &[Mask],
    valid: Option<&RowMask>,
    mut visit: impl FnMut(usize, Option<&RowMask>),
) {
    for Mask { group, rows, is_whole } in masks {
        match valid {
            Some(valid) => visit(*group, Some(&(*rows & *valid))),
            None => visit(*group, (!is_whole).then_some(rows)),
        }
    }
}

impl Measure {
    pub(super) fn new(kind: Kind, dtype: &DType) -> Self {
        let (nulls, narrow_totals, wide_totals, scratch) = Default::default();
        let (narrow_extremes, wide_extremes, sortable_extremes) = Default::default();
        let dtype = dtype.clone();
        Self {
            kind,
            dtype,
            nulls,
            narrow_totals,
            wide_totals,
            narrow_extremes,
            wide_extremes,
            sortable_extremes,
            scratch,
        }
    }

    /// Takes in a block of `len` rows, when `groups` have been numbered.
    pub(super) fn update(
        &mut self,
        value: &Value<'_>,
        len: usize,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        let valid = value.valid;
        if let (Kind::Count | Kind::Total, Some(valid)) = (self.kind, valid) {
            let nulls = grown(&mut self.nulls, groups, 0)?;
            match members {
                Members::Masks(masks) => {
                    for Mask { group, rows, .. } in *masks {
                        nulls[*group] += rows.without(*valid).count() as u64;
                    }
                }
                _ => members.for_each(Some(&RowMask::first(len).without(*valid)), |_, group| {
                    nulls[group] += 1
                }),
            }
        }
        match (self.kind, value.data) {
            (Kind::Count, _) => {}
            (Kind::Total, _) => self.add(value.block(), valid, members, groups)?,
            (_, Data::Integers(block)) => self.offer(block, valid, members, groups)?,
            _ => {
                let values = Sortable::of(&value.to_array(&self.dtype, len, value.valid)?)?;
                grown(&mut self.sortable_extremes, groups, None)?;
                members.for_each(valid, |row, group| self.offer_sortable(group, values.get(row)));
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        if let Members::Masks(masks) = members {
            let totals = grown(&mut self.wide_totals, groups, ExactSum::default())?;
            // Narrow lanes are widened once, and not for each group.
            let is_narrow =
                block.as_lanes().is_some_and(|lanes| lanes.lane_type().byte_width() < 8);
            let words = is_narrow.then(|| Lanes::I64(block.to_slice(&mut self.scratch)));
            let block = words.map_or(block, |words| Block::new(words).bounded(block.bits()));
            let mut unused = LaneVec::default();
            each_mask(masks, valid, |group, rows| {
                totals[group].add_block(block, rows, &mut unused)
            });
        } else if block.bits() < 64 {
            let values = block.to_slice::<i64>(&mut self.scratch);
            let totals = grown(&mut self.narrow_totals, groups, 0)?;
            members.for_each(valid, |row, group| totals[group] += i128::from(values[row]));
        } else {
            let values = block.to_slice::<i256>(&mut self.scratch);
            let totals = grown(&mut self.wide_totals, groups, ExactSum::default())?;
            members.for_each(valid, |row, group| totals[group].add(values[row]));
        }
        Ok(())
    }

    fn offer(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        let is_least = self.kind == Kind::Least;
        let offer_wide = |best: &mut Option<i256>, value: i256| {
            if best.is_none_or(|best| (value < best) == is_least) {
                *best = Some(value);
            }
        };
        if let Members::Masks(masks) = members {
            let best = grown(&mut self.wide_extremes, groups, None)?;
            each_mask(masks, valid, |group, rows| {
                if let Some((least, greatest)) = extremes(block, rows, &mut self.scratch) {
                    offer_wide(&mut best[group], if is_least { least } else { greatest });
                }
            });
        } else if block.bits() < 63 || block.measured(valid).bits() < 63 {
            let (values, flip) = (block.to_slice::<i64>(&mut self.scratch), -i64::from(is_least));
            let best = grown(&mut self.narrow_extremes, groups, i64::MIN)?;
            members.for_each(valid, |row, group| best[group] = best[group].max(values[row] ^ flip));
        } else {
            let values = block.to_slice::<i256>(&mut self.scratch);
            let best = grown(&mut self.wide_extremes, groups, None)?;
            members.for_each(valid, |row, group| offer_wide(&mut best[group], values[row]));
        }
        Ok(())
    }

    #[inline]
    fn offer_sortable(&mut self, group: usize, value: &[u8]) {
        let best = &mut self.sortable_extremes[group];
        let is_better =
            |best: &[u8]| if self.kind == Kind::Least { value < best } else { value > best };
        if best.as_deref().is_none_or(is_better) {
            *best = Some(value.into());
        }
    }

    fn nulls(&self, group: u32) -> u64 {
        self.nulls.get(group as usize).copied().unwrap_or(0)
    }

    fn total(&self, group: u32) -> ExactSum {
        let mut total = self.wide_totals.get(group as usize).copied().unwrap_or_default();
        total.add(self.narrow_totals.get(group as usize).copied().unwrap_or(0).into());
        total
    }

    fn extremes(&self, groups: &[u32]) -> Result<ArrayRef> {
        let groups = groups.iter().map(|&group| group as usize);
        if !self.dtype.is_integer_backed() {
            let strings = groups.map(|group| self.sortable_extremes.get(group)?.as_deref());
            return sortable::to_array(&self.dtype, &Vec::from_iter(strings));
        }
        let is_least = self.kind == Kind::Least;
        let extreme = |group| {
            let narrow = self.narrow_extremes.get(group).filter(|&&best| best != i64::MIN);
            let narrow = narrow.map(|best| i256::from(best ^ -i64::from(is_least)));
            let both = narrow.into_iter().chain(self.wide_extremes.get(group).copied().flatten());
            Ok(if is_least { both.min() } else { both.max() })
        };
        integer_array(&self.dtype, groups.map(extreme))
    }

    /// An aggregate's value in some groups, given the rows in every group.
    pub(super) fn finish(
        &self,
        aggregate: Aggregate,
        groups: &[u32],
        rows: &[u64],
    ) -> Result<ArrayRef> {
        let count = |group: u32| rows[group as usize] - self.nulls(group);
        let (result, each) = (aggregate.result_type(&self.dtype)?, groups.iter().copied());
        match (aggregate, self.dtype.as_exact_number()) {
            (Aggregate::Sum, Some(input)) => {
                let dtype = input.sum_type();
                let total = |group: u32| {
                    let narrow = self
                        .narrow_totals
                        .get(group as usize)
                        .filter(|_| group as usize >= self.wide_totals.len());
                    let fitting = narrow
                        .map(|&total| total.into())
                        .filter(|&total| dtype.fits_in_precision(total));
                    fitting.map_or_else(|| self.total(group).total(dtype), Ok)
                };
                integer_array(
                    &result,
                    each.map(|group| (count(group) > 0).then(|| total(group)).transpose()),
                )
            }
            (Aggregate::Avg, Some(input)) => {
                let mean = |group| self.total(group).mean(count(group), input);
                integer_array(&result, each.map(|group| Ok(mean(group))))
            }
            (Aggregate::Count, _) => {
                Ok(PrimitiveArray::from(Vec::from_iter(each.map(|group| count(group) as i64)))
                    .into())
            }
            _ => self.extremes(groups),
        }
    }

    /// The [columns](Kind::partial_columns) of some groups.
    pub(super) fn to_partial(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        let nulls = groups.iter().map(|&group| self.nulls(group) as i64);
        let nulls = || PrimitiveArray::from(Vec::from_iter(nulls)).into_array();
        let parts = || groups.iter().map(|&group| self.total(group).to_parts());
        Ok(match self.kind {
            Kind::Count => vec![nulls()],
            Kind::Total => vec![
                nulls(),
                integer_array(&upper_words(), parts().map(|(high, _)| Ok(Some(high))))?,
                PrimitiveArray::from(Vec::from_iter(parts().map(|(_, low)| low))).into_array(),
            ],
            Kind::Least | Kind::Greatest => vec![self.extremes(groups)?],
        })
    }

    /// Takes in its own columns of a partial result, given each row's group and number of rows.
    /// Returns the columns after them.
    pub(super) fn merge<'a>(
        &mut self,
        columns: &'a [ArrayRef],
        (ids, rows): (&[u32], &[i64]),
        groups: usize,
    ) -> Result<&'a [ArrayRef]> {
        let (own, rest) = columns.split_at(self.kind.partial_columns(&self.dtype).len());
        if matches!(self.kind, Kind::Least | Kind::Greatest) {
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
                self.merge_total((high, low), rows[row] as u64, ids[row] as usize, groups)?;
            }
        }
        Ok(rest)
    }

    fn merge_total(
        &mut self,
        (high, low): (i256, u64),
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
        let (extremes, mut block_ids) =
            (extremes.execute::<Canonical>()?.into_array(), [0; BLOCK_LEN]);
        let mut space = Space::default();
        for rows in block_ranges(ids.len()) {
            block_ids[..rows.len()].copy_from_slice(&ids[rows.clone()]);
            let members = Members::Ids(&block_ids, RowMask::first(rows.len()));
            self.update(&space.load(extremes.slice(rows.clone())?)?, rows.len(), &members, groups)?;
        }
        Ok(())
    }
}

/// Reads a column of counts.
pub(super) fn counts_of(column: &ArrayRef) -> Result<Buffer<i64>> {
    let counts = column.execute::<PrimitiveArray>()?.buffer::<i64>()?;
    if counts.iter().any(|&count| count < 0) {
        bail!(InvalidData, "a partial result has a negative count");
    }
    Ok(counts)
}

/// A nullable array of an integer-backed type. An error gets the row of its value.
pub(super) fn integer_array(
    dtype: &DType,
    mut values: impl ExactSizeIterator<Item = Result<Option<i256>>>,
) -> Result<ArrayRef> {
    let len = values.len();
    let mut output = match dtype.storage_ptype().and_then(LaneType::of_ptype) {
        Some(lane_type) => Output::fixed(lane_type, len)?,
        None => Output::narrowest(len),
    };
    let (mut block, mut valid) = (Vec::new(), decilane_array::BitmapBuilder::with_capacity(len));
    for rows in block_ranges(len) {
        block.clear();
        for (row, value) in rows.zip(&mut values) {
            let value = value.map_err(|error| error.at_row(row))?;
            valid.push(value.is_some());
            block.push(value.unwrap_or_default());
        }
        output.push(Block::new(Lanes::I256(&block)), None)?;
    }
    Canonical::from_output(dtype, output, valid.finish().into()).map(Canonical::into_array)
}
