//! Aggregates that must keep their values: medians, and those of distinct values.

use std::collections::HashMap;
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
use decilane_dtype::{DType, Result, ResultStorage, Rounding, i256};

use super::accumulators::rows_of;
use super::kernels::evaluate;
use super::{Aggregate, Manner};
use crate::SqlOptions;
use crate::arrays::{export, import};
use crate::errors::unplaced;
use crate::types::{dtype_of, scale_of};

const VALUE_BYTES: usize = 32;

/// The values of one group without their points. A `uint256` is the signed integer with its bits.
#[derive(Clone, Debug)]
enum Values {
    All(Vec<i256>),
    /// With how often each is there, so that a window can let go of it.
    Distinct(HashMap<i256, usize>),
}

impl Values {
    fn add(&mut self, value: i256) {
        match self {
            Self::All(all) => all.push(value),
            Self::Distinct(counts) => *counts.entry(value).or_default() += 1,
        }
    }

    fn remove(&mut self, value: i256) {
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

    fn into_vec(self) -> Vec<i256> {
        match self {
            Self::All(all) => all,
            Self::Distinct(counts) => counts.into_keys().collect(),
        }
    }

    fn into_bytes(self) -> Vec<u8> {
        Vec::from_iter(self.into_vec().into_iter().map(i256::to_le_bytes)).into_flattened()
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::All(all) => all.capacity() * VALUE_BYTES,
            Self::Distinct(counts) => counts.capacity() * size_of::<(i256, usize)>(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Collected {
    aggregate: Aggregate,
    groups: Vec<Values>,
    /// What all of those hold.
    heap_bytes: usize,
    empty: Values,
    input: DType,
    result: DataType,
    options: SqlOptions,
}

impl Collected {
    pub(super) fn try_new(
        aggregate: Aggregate,
        args: &AccumulatorArgs<'_>,
        options: SqlOptions,
    ) -> Result<Self> {
        let empty = match args.is_distinct {
            true => Values::Distinct(HashMap::new()),
            false => Values::All(Vec::new()),
        };
        let (input, result) =
            (dtype_of(args.expr_fields[0].data_type())?, args.return_type().clone());
        Ok(Self { aggregate, groups: Vec::new(), heap_bytes: 0, empty, input, result, options })
    }

    pub(super) fn for_one_group(mut self) -> Box<dyn Accumulator> {
        self.grow(1);
        Box::new(OneGroup(self))
    }

    /// The values one after another.
    pub(super) fn state_field() -> Field {
        Field::new("values", DataType::LargeBinary, true)
    }

    fn grow(&mut self, group_count: usize) {
        self.groups.resize(group_count.max(self.groups.len()), self.empty.clone());
    }

    fn add(&mut self, group: usize, value: i256) {
        let values = &mut self.groups[group];
        self.heap_bytes -= values.heap_bytes();
        values.add(value);
        self.heap_bytes += values.heap_bytes();
    }

    fn give_up(&mut self, emit_to: EmitTo) -> Vec<Values> {
        let groups = emit_to.take_needed(&mut self.groups);
        self.heap_bytes = self.groups.iter().map(Values::heap_bytes).sum();
        groups
    }

    fn column_of(&self, values: impl ExactSizeIterator<Item = Option<i256>>) -> Result<ArrayRef> {
        integer_array(&self.input, ResultStorage::ByValue, values.map(Ok))
    }

    fn results(&self, groups: Vec<Values>) -> Result<arrow::ArrayRef> {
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
        let total = |values: Vec<i256>| {
            let column = self.column_of(values.iter().copied().map(Some))?;
            evaluate(&text, vec![column], values.len())
        };
        let dtype = total(Vec::new())?.dtype().clone();
        let totals = ChunkedArray::try_new(dtype, groups.map(total).collect::<Result<Vec<_>>>()?)?;
        export(&totals.into_array(), &self.result, manner.cast_options())
    }
}

/// The two values in the middle, which are the same one if the count is odd.
fn middle(mut values: Vec<i256>, is_unsigned: bool) -> Option<[i256; 2]> {
    let order = |value: &i256| (is_unsigned && value.is_negative(), *value);
    let len = Some(values.len()).filter(|&len| len > 0)?;
    let (below, &mut upper, _) = values.select_nth_unstable_by_key(len / 2, order);
    let lower = below.iter().copied().max_by_key(order).filter(|_| len.is_multiple_of(2));
    Some([lower.unwrap_or(upper), upper])
}

/// Visits each value that is not null and passes the filter, with its row.
fn for_each_value(
    column: &arrow::ArrayRef,
    filter: Option<&BooleanArray>,
    mut visit: impl FnMut(usize, i256),
) -> Outcome<()> {
    let (filter, mut start) = (rows_of(filter).map_err(unplaced)?, 0);
    let visited = for_each_block(&import(column).map_err(unplaced)?, |block, valid| {
        for row in (0..block.len()).filter(|&row| valid.is_none_or(|valid| valid.contains(row))) {
            if filter.as_ref().is_none_or(|filter| filter.get(start + row)) {
                visit(start + row, block.get(row));
            }
        }
        start += block.len();
        Ok(())
    });
    visited.map_err(unplaced)
}

impl GroupsAccumulator for Collected {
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
            let (values, _) = bytes.unwrap_or_default().as_chunks::<VALUE_BYTES>();
            values.iter().for_each(|value| self.add(group, i256::from_le_bytes(*value)));
        }
        Ok(())
    }

    fn convert_to_state(
        &self,
        values: &[arrow::ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Outcome<Vec<arrow::ArrayRef>> {
        let mut rows = vec![None; values[0].len()];
        for_each_value(&values[0], filter, |row, value| rows[row] = Some(value.to_le_bytes()))?;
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
        size_of::<Self>() + self.groups.capacity() * size_of::<Values>() + self.heap_bytes
    }
}

/// It keeps its values after it has given a result, as a window needs.
#[derive(Debug)]
struct OneGroup(Collected);

impl Accumulator for OneGroup {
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
