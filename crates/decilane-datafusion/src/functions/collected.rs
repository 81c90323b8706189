//! Aggregates that must keep their values: medians, and those of distinct values.

use std::collections::HashMap;

use datafusion::arrow::array::{self as arrow, AsArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::Accumulator;
use datafusion::logical_expr::function::AccumulatorArgs;
use decilane_array::ArrayRef;
use decilane_dtype::internal::{DTypeInternals, ScalarInternals};
use decilane_dtype::{DType, Result, Rounding, Scalar, i256, u256};

use super::kernels::evaluate;
use super::{Aggregate, Manner};
use crate::SqlOptions;
use crate::arrays::{export_scalar, import};
use crate::errors::unplaced;
use crate::types::{dtype_of, scale_of};

const VALUE_BYTES: usize = 32;

/// The values without their points. A `uint256` is the signed integer with its bits.
#[derive(Debug)]
enum Values {
    All(Vec<i256>),
    /// With how often each is there, so that a window can let go of it.
    Distinct(HashMap<i256, usize>),
}

#[derive(Debug)]
pub(super) struct Collected {
    aggregate: Aggregate,
    values: Values,
    input: DType,
    result: DataType,
    options: SqlOptions,
}

impl Collected {
    pub(super) fn boxed(
        aggregate: Aggregate,
        args: &AccumulatorArgs<'_>,
        options: SqlOptions,
    ) -> Result<Box<dyn Accumulator>> {
        let values = match args.is_distinct {
            true => Values::Distinct(HashMap::new()),
            false => Values::All(Vec::new()),
        };
        let input = dtype_of(args.expr_fields[0].data_type())?;
        Ok(Box::new(Self { aggregate, values, input, result: args.return_type().clone(), options }))
    }

    /// The values one after another.
    pub(super) fn state_field() -> Field {
        Field::new("values", DataType::LargeBinary, true)
    }

    fn add(&mut self, value: i256) {
        match &mut self.values {
            Values::All(all) => all.push(value),
            Values::Distinct(counts) => *counts.entry(value).or_default() += 1,
        }
    }

    fn remove(&mut self, value: i256) {
        match &mut self.values {
            Values::All(all) => {
                if let Some(position) = all.iter().position(|&each| each == value) {
                    all.swap_remove(position);
                }
            }
            Values::Distinct(counts) => match counts.get_mut(&value) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(counts.remove(&value)),
            },
        }
    }

    fn finish(&mut self) -> Result<ScalarValue> {
        let mut distinct;
        let values = match &mut self.values {
            Values::All(all) => &mut all[..],
            Values::Distinct(counts) => {
                distinct = Vec::from_iter(counts.keys().copied());
                &mut distinct[..]
            }
        };
        let is_unsigned = self.input.is_uint256();
        let values = match self.aggregate {
            Aggregate::Median => &middle(values, is_unsigned),
            _ => &*values,
        };
        let scalars = values.iter().map(|&value| match is_unsigned {
            true => Ok(Scalar::from(u256::from_bits(value)).into_nullable()),
            false => Scalar::try_new(self.input.clone(), Some(value.into())),
        });
        let column = ArrayRef::from_scalars(&self.input, &scalars.collect::<Result<Vec<_>>>()?)?;

        let manner = Manner::of(self.options);
        let rounding = if self.options.are_ours() { Rounding::HalfEven } else { manner.rounding };
        let text = match self.aggregate {
            Aggregate::Sum => "sum(\"x\")".to_owned(),
            _ => format!("round(avg(\"x\"), {}, '{rounding}')", scale_of(&self.result)),
        };
        let result = evaluate(&text, vec![column], values.len())?.scalar_at(0)?;
        export_scalar(result, &self.result, manner.cast_options())
    }
}

/// The one or two values in the middle.
fn middle(values: &mut [i256], is_unsigned: bool) -> Vec<i256> {
    if values.is_empty() {
        return Vec::new();
    }
    let order = |value: &i256| (is_unsigned && value.is_negative(), *value);
    let has_two = values.len().is_multiple_of(2);
    let (below, upper, _) = values.select_nth_unstable_by_key(values.len() / 2, order);
    let lower = below.iter().copied().max_by_key(order).filter(|_| has_two);
    lower.into_iter().chain([*upper]).collect()
}

fn values_of(column: &arrow::ArrayRef) -> Outcome<impl Iterator<Item = i256>> {
    let scalars = import(column).and_then(|column| column.to_scalars()).map_err(unplaced)?;
    Ok(scalars.into_iter().filter_map(|scalar| scalar.in_block()))
}

impl Accumulator for Collected {
    fn update_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        values_of(&values[0])?.for_each(|value| self.add(value));
        Ok(())
    }

    fn retract_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        values_of(&values[0])?.for_each(|value| self.remove(value));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Outcome<Vec<ScalarValue>> {
        let bytes = match &self.values {
            Values::All(all) => all.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Values::Distinct(counts) => counts.keys().flat_map(|value| value.to_le_bytes()).collect(),
        };
        Ok(vec![ScalarValue::LargeBinary(Some(bytes))])
    }

    fn merge_batch(&mut self, states: &[arrow::ArrayRef]) -> Outcome<()> {
        for bytes in states[0].as_binary::<i64>().iter().flatten() {
            let (values, _) = bytes.as_chunks::<VALUE_BYTES>();
            values.iter().for_each(|value| self.add(i256::from_le_bytes(*value)));
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Outcome<ScalarValue> {
        self.finish().map_err(unplaced)
    }

    fn size(&self) -> usize {
        let held = match &self.values {
            Values::All(all) => all.capacity() * VALUE_BYTES,
            Values::Distinct(counts) => counts.capacity() * size_of::<(i256, usize)>(),
        };
        size_of::<Self>() + held
    }
}
