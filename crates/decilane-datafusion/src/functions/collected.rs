//! Aggregates that must keep their values: medians, and those of distinct values.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use datafusion::arrow::array::{self as arrow, AsArray, BooleanArray, LargeBinaryArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use decilane_array::encoding::for_each_block;
use decilane_array::internal::integer_array;
use decilane_array::{Array, ArrayRef, ChunkedArray};
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, DecimalDType, Result, ResultStorage, Rounding, i256};
use decilane_lanes::{Lane, LaneVec, RowMask};

use super::accumulators::rows_of;
use super::kernels::evaluate;
use super::{Aggregate, Manner};
use crate::SqlOptions;
use crate::arrays::{export, import};
use crate::errors::unplaced;
use crate::types::{dtype_of, scale_of};

/// An integer in which values are kept.
trait Word: Lane + Hash {}

impl<T: Lane + Hash> Word for T {}

/// The values of one group without their points. A `uint256` is the signed integer with its bits.
#[derive(Clone, Debug)]
enum Values<T> {
    All(Vec<T>),
    /// With how often each is there, so that a window can let go of it.
    Distinct(HashMap<T, usize>),
}

impl<T: Word> Values<T> {
    fn add(&mut self, value: T) {
        match self {
            Self::All(all) => all.push(value),
            Self::Distinct(counts) => *counts.entry(value).or_default() += 1,
        }
    }

    fn remove(&mut self, value: T) {
        match self {
            Self::All(all) => {
                if let Some(position) = all.iter().position(|&each| each == value) {
                    all.swap_remove(position);
                }
            }
            Self::Distinct(counts) => match counts.get_mut(&value) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(counts.remove(&value)),
            },
        }
    }

    fn into_vec(self) -> Vec<T> {
        match self {
            Self::All(all) => all,
            Self::Distinct(counts) => counts.into_keys().collect(),
        }
    }

    fn into_bytes(self) -> Vec<u8> {
        bytemuck::cast_slice(&self.into_vec()).to_vec()
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::All(all) => all.capacity() * size_of::<T>(),
            Self::Distinct(counts) => counts.capacity() * size_of::<(T, usize)>(),
        }
    }
}

#[derive(Debug)]
struct Collected<T> {
    aggregate: Aggregate,
    groups: Vec<Values<T>>,
    /// What all of those hold.
    heap_bytes: usize,
    empty: Values<T>,
    input: DType,
    result: DataType,
    options: SqlOptions,
}

/// What DataFusion asks such an aggregate to be.
pub(super) trait Collector {
    fn for_one_group(self: Box<Self>) -> Box<dyn Accumulator>;
    fn for_many_groups(self: Box<Self>) -> Box<dyn GroupsAccumulator>;
}

impl<T: Word> Collector for Collected<T> {
    fn for_one_group(mut self: Box<Self>) -> Box<dyn Accumulator> {
        self.grow(1);
        Box::new(OneGroup(*self))
    }

    fn for_many_groups(self: Box<Self>) -> Box<dyn GroupsAccumulator> {
        self
    }
}

/// It keeps the values in the narrowest integers that hold their type.
pub(super) fn collector(
    aggregate: Aggregate,
    args: &AccumulatorArgs<'_>,
    options: SqlOptions,
) -> Result<Box<dyn Collector>> {
    let input = dtype_of(args.expr_fields[0].data_type())?;
    Ok(match input.as_exact_number().map(DecimalDType::precision) {
        Some(..=18) => Box::new(Collected::<i64>::new(aggregate, input, args, options)),
        Some(..=38) => Box::new(Collected::<i128>::new(aggregate, input, args, options)),
        _ => Box::new(Collected::<i256>::new(aggregate, input, args, options)),
    })
}

/// The values one after another.
pub(super) fn state_field() -> Field {
    Field::new("values", DataType::LargeBinary, true)
}

impl<T: Word> Collected<T> {
    fn new(
        aggregate: Aggregate,
        input: DType,
        args: &AccumulatorArgs<'_>,
        options: SqlOptions,
    ) -> Self {
        let empty = match args.is_distinct {
            true => Values::Distinct(HashMap::new()),
            false => Values::All(Vec::new()),
        };
        let result = args.return_type().clone();
        Self { aggregate, groups: Vec::new(), heap_bytes: 0, empty, input, result, options }
    }

    fn grow(&mut self, group_count: usize) {
        self.groups.resize(group_count.max(self.groups.len()), self.empty.clone());
    }

    fn add(&mut self, group: usize, value: T) {
        let values = &mut self.groups[group];
        self.heap_bytes -= values.heap_bytes();
        values.add(value);
        self.heap_bytes += values.heap_bytes();
    }

    fn give_up(&mut self, emit_to: EmitTo) -> Vec<Values<T>> {
        let groups = emit_to.take_needed(&mut self.groups);
        self.heap_bytes = self.groups.iter().map(Values::heap_bytes).sum();
        groups
    }

    fn column_of(&self, values: impl ExactSizeIterator<Item = Option<i256>>) -> Result<ArrayRef> {
        integer_array(&self.input, ResultStorage::ByValue, values.map(Ok))
    }

    fn results(&self, groups: Vec<Values<T>>) -> Result<arrow::ArrayRef> {
        let manner = Manner::of(self.options);
        let rounding = if self.options.are_ours() { Rounding::HalfEven } else { manner.rounding };
        let rounded =
            |text: &str| format!("round({text}, {}, '{rounding}')", scale_of(&self.result));
        let groups = groups.into_iter().map(Values::into_vec);
        let text = match self.aggregate {
            Aggregate::Sum => "sum(\"x\")".to_owned(),
            Aggregate::Avg => rounded("avg(\"x\")"),
            Aggregate::Median => {
                let middles =
                    Vec::from_iter(groups.map(|values| middle(values, self.input.is_uint256())));
                let side =
                    |side: usize| self.column_of(middles.iter().map(|both| Some((*both)?[side])));
                let text = rounded("(\"lower\" + \"upper\") / 2");
                let medians = evaluate(&text, vec![side(0)?, side(1)?], middles.len())?;
                return export(&medians, &self.result, manner.cast_options());
            }
        };
        let total = |values: Vec<T>| {
            let column = self.column_of(values.iter().map(|&value| Some(value.into())))?;
            evaluate(&text, vec![column], values.len())
        };
        let dtype = total(Vec::new())?.dtype().clone();
        let totals = ChunkedArray::try_new(dtype, groups.map(total).collect::<Result<Vec<_>>>()?)?;
        export(&totals.into_array(), &self.result, manner.cast_options())
    }
}

/// The two values in the middle, which are the same one if the count is odd.
fn middle<T: Word>(mut values: Vec<T>, is_unsigned: bool) -> Option<[i256; 2]> {
    let zero = T::wrapping_from(i256::ZERO);
    let order = |value: &T| (is_unsigned && *value < zero, *value);
    let len = Some(values.len()).filter(|&len| len > 0)?;
    let (below, &mut upper, _) = match is_unsigned {
        true => values.select_nth_unstable_by_key(len / 2, order),
        false => values.select_nth_unstable(len / 2),
    };
    let lower = len.is_multiple_of(2).then(|| below.iter().copied().max_by_key(order)).flatten();
    Some([lower.unwrap_or(upper), upper].map(Into::into))
}

/// Visits each value that is not null and passes the filter, with its row.
fn for_each_value<T: Word>(
    column: &arrow::ArrayRef,
    filter: Option<&BooleanArray>,
    mut visit: impl FnMut(usize, T),
) -> Outcome<()> {
    let (filter, mut start) = (rows_of(filter).map_err(unplaced)?, 0);
    let mut scratch = LaneVec::default();
    let visited = for_each_block(&import(column).map_err(unplaced)?, |block, valid| {
        let mut rows = valid.copied().unwrap_or(RowMask::first(block.len()));
        if let Some(filter) = &filter {
            rows = rows & filter.block(start..start + block.len());
        }
        let values = block.to_slice::<T>(&mut scratch);
        rows.for_each(|row| visit(start + row, values[row]));
        start += block.len();
        Ok(())
    });
    visited.map_err(unplaced)
}

impl<T: Word> GroupsAccumulator for Collected<T> {
    fn update_batch(
        &mut self,
        values: &[arrow::ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Outcome<()> {
        self.grow(group_count);
        for_each_value(&values[0], filter, |row, value| self.add(groups[row], value))
    }

    fn merge_batch(
        &mut self,
        states: &[arrow::ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Outcome<()> {
        self.grow(group_count);
        for (bytes, &group) in states[0].as_binary::<i64>().iter().zip(groups) {
            let values = bytes.unwrap_or_default().chunks_exact(size_of::<T>());
            values.for_each(|value| self.add(group, bytemuck::pod_read_unaligned(value)));
        }
        Ok(())
    }

    fn convert_to_state(
        &self,
        values: &[arrow::ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Outcome<Vec<arrow::ArrayRef>> {
        let mut rows = vec![None; values[0].len()];
        for_each_value(&values[0], filter, |row, value: T| rows[row] = Some(value))?;
        let rows = rows.iter().map(|value| value.as_ref().map(bytemuck::bytes_of));
        Ok(vec![Arc::new(LargeBinaryArray::from_iter(rows))])
    }

    fn state(&mut self, emit_to: EmitTo) -> Outcome<Vec<arrow::ArrayRef>> {
        let rows = self.give_up(emit_to).into_iter().map(Values::into_bytes);
        Ok(vec![Arc::new(LargeBinaryArray::from_iter_values(rows))])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Outcome<arrow::ArrayRef> {
        let groups = self.give_up(emit_to);
        self.results(groups).map_err(unplaced)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.groups.capacity() * size_of::<Values<T>>() + self.heap_bytes
    }
}

/// It keeps its values after it has given a result, as a window needs.
#[derive(Debug)]
struct OneGroup<T>(Collected<T>);

impl<T: Word> Accumulator for OneGroup<T> {
    fn update_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        for_each_value(&values[0], None, |_, value| self.0.groups[0].add(value))
    }

    fn retract_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        for_each_value(&values[0], None, |_, value| self.0.groups[0].remove(value))
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Outcome<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::LargeBinary(Some(self.0.groups[0].clone().into_bytes()))])
    }

    fn merge_batch(&mut self, states: &[arrow::ArrayRef]) -> Outcome<()> {
        self.0.merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn evaluate(&mut self) -> Outcome<ScalarValue> {
        ScalarValue::try_from_array(&self.0.results(self.0.groups.clone()).map_err(unplaced)?, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.0.groups[0].heap_bytes()
    }
}
