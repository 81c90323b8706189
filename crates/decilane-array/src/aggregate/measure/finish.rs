//! From a measure's state to the values of an aggregate.

use decilane_dtype::internal::{DTypeInternals, DecimalOverflowInternals, OnFailure};
use decilane_dtype::{DType, DecimalDType, Result, ResultStorage, Rounding, i256, u256};
use decilane_lanes::internal::{ExactSumInternals, Output};
use decilane_lanes::{Block, ExactSum, Lanes, block_ranges};

use super::{Measure, MeasureKind};
use crate::aggregate::plan::averaged_as;
use crate::aggregate::sortable::array_of_sortables;
use crate::aggregate::{Aggregate, AggregatePlan};
use crate::canonical::default_lane_type;
use crate::elementwise::decimal_output;
use crate::internal::CanonicalInternals;
use crate::numeric::exact_type;
use crate::{ArrayRef, BitmapBuilder, Canonical, DecimalArray, PrimitiveArray, Validity};

impl Measure {
    /// An aggregate's value in some groups, given the rows in every group.
    pub(in crate::aggregate) fn finish(
        &self,
        plan: &AggregatePlan,
        groups: &[u32],
        rows: &[u64],
    ) -> Result<ArrayRef> {
        let count = |group: u32| self.count(group, rows);
        let each = groups.iter().copied();
        if let Some(sums) = self.narrow_sums(plan, groups, rows) {
            return Ok(sums);
        }
        match plan.aggregate {
            Aggregate::Sum if plan.result.is_uint256() => {
                let sum = |group| Ok(self.unsigned_sum(plan, group, rows)?.map(u256::to_bits));
                integer_array(&plan.result, plan.options.storage, each.map(sum))
            }
            Aggregate::Sum | Aggregate::Avg => {
                let dtype = exact_type(&plan.result)?;
                let values = each.map(|group| self.total_or_mean(plan, dtype, group, count(group)));
                integer_array(&plan.result, plan.options.storage, values)
            }
            Aggregate::Count => {
                Ok(PrimitiveArray::from(Vec::from_iter(each.map(|group| count(group) as i64)))
                    .into())
            }
            Aggregate::Min | Aggregate::Max => self.extremes(groups, plan.options.storage),
        }
    }

    /// The sums, without a step through 256 bits, if all fit 128 and their type.
    fn narrow_sums(&self, plan: &AggregatePlan, groups: &[u32], rows: &[u64]) -> Option<ArrayRef> {
        let dtype = plan.result.as_decimal().filter(|_| plan.aggregate == Aggregate::Sum)?;
        let totals = self.narrow_totals_of(groups)?;
        let has_values = || groups.iter().map(|&group| self.count(group, rows) > 0);
        let validity =
            if has_values().all(|has| has) { Validity::AllValid } else { has_values().collect() };
        let sums = DecimalArray::try_new(totals, dtype, validity).ok()?;
        let by_type = dtype.smallest_decimal_value_type();
        let stored = match plan.options.storage {
            ResultStorage::ByValue => sums.narrowed_decimal(),
            ResultStorage::AtLeast(least) => sums.with_storage(by_type.max(least)),
            _ => sums.with_storage(by_type),
        };
        stored.ok().map(Into::into)
    }

    /// The totals of some groups, if all fit 128 bits.
    pub(super) fn narrow_totals_of(&self, groups: &[u32]) -> Option<Vec<i128>> {
        let mut totals = vec![0; groups.len()];
        for (total, &group) in totals.iter_mut().zip(groups) {
            let wide = self.wide_totals.get(group as usize);
            *total = match wide.filter(|&&wide| wide != ExactSum::default()) {
                None => self.narrow_totals.get(group as usize).copied().unwrap_or(0),
                Some(_) => self.total(group).scaled_quotient(0, 1, Rounding::Down)?.to_i128()?,
            };
        }
        Some(totals)
    }

    /// The values that a group has.
    pub(in crate::aggregate) fn count(&self, group: u32, rows: &[u64]) -> u64 {
        rows.get(group as usize).map_or(0, |rows| rows.saturating_sub(self.nulls(group)))
    }

    /// The unscaled sum or mean of a group's `count` values, in the plan's `dtype`.
    #[inline]
    pub(in crate::aggregate) fn total_or_mean(
        &self,
        plan: &AggregatePlan,
        dtype: DecimalDType,
        group: u32,
        count: u64,
    ) -> Result<Option<i256>> {
        if count == 0 {
            return Ok(None);
        }
        let rounding = plan.options.rules.rounding();
        let (value, what) = match (plan.aggregate, self.narrow_totals.get(group as usize)) {
            (Aggregate::Sum, Some(&total)) if group as usize >= self.wide_totals.len() => {
                (Some(total.into()), "the sum")
            }
            (Aggregate::Sum, _) => (self.total(group).scaled_quotient(0, 1, rounding), "the sum"),
            _ => {
                let places = dtype.scale().abs_diff(averaged_as(&self.dtype)?.scale());
                (self.total(group).scaled_quotient(places.into(), count, rounding), "the mean")
            }
        };
        match (value.filter(|&value| dtype.fits_in_precision(value)), plan.options.on_failure) {
            (None, OnFailure::Error) => Err(dtype.overflow(what)),
            (fitting, _) => Ok(fitting),
        }
    }

    pub(super) fn extremes(&self, groups: &[u32], storage: ResultStorage) -> Result<ArrayRef> {
        let groups = groups.iter().map(|&group| group as usize);
        if !self.dtype.is_integer_backed() {
            let strings = groups.map(|group| self.sortable_extremes.get(group)?.as_deref());
            return array_of_sortables(&self.dtype, &Vec::from_iter(strings));
        }
        let extreme = |group| {
            let narrow = self.narrow_extremes.get(group).filter(|&&best| best != i64::MIN);
            let narrow = narrow.map(|best| i256::from(best ^ self.flip()));
            let both = narrow.into_iter().chain(self.wide_extremes.get(group).copied().flatten());
            let best = if self.kind == MeasureKind::Least { both.min() } else { both.max() };
            Ok(if self.dtype.is_uint256() { self.with_high_extreme(group, best) } else { best })
        };
        integer_array(&self.dtype, storage, groups.map(extreme))
    }
}

/// A nullable array of an integer-backed type. An error gets the row of its value.
pub fn integer_array(
    dtype: &DType,
    storage: ResultStorage,
    mut values: impl ExactSizeIterator<Item = Result<Option<i256>>>,
) -> Result<ArrayRef> {
    let len = values.len();
    let mut output = match dtype.as_decimal() {
        Some(decimal) => decimal_output(decimal, storage, len)?,
        None => Output::fixed(default_lane_type(dtype), len)?,
    };
    let (mut block, mut valid) = (Vec::new(), BitmapBuilder::with_capacity(len));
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
